#include "coalescing.h"

enum { SECTOR = 32, BANKS = 32, WORD = 4 };

/* Addresses come nearly in order, which suits an insertion sort. */
static uint32_t sort_addresses(const gb_cpu_access *access, uint32_t lanes, uint64_t *sorted) {
  uint32_t count = 0;
  GB_CPU_EACH_LANE(lane, lanes) {
    uint32_t at = count++;
    for (; at && sorted[at - 1] > access->addresses[lane]; at--) sorted[at] = sorted[at - 1];
    sorted[at] = access->addresses[lane];
  }
  return count;
}

static void count_sectors(gb_counts *counts, const gb_cpu_access *access, uint32_t lanes) {
  uint64_t sorted[GB_CPU_LANES], covered = 0, next_sector = 0, bytes = 0;
  for (uint32_t at = 0, count = sort_addresses(access, lanes, sorted); at < count; at++) {
    uint64_t start = sorted[at], end = start + access->bytes;
    if (end <= covered) continue;
    bytes += end - (start > covered ? start : covered);
    covered = end;
    uint64_t first = start / SECTOR > next_sector ? start / SECTOR : next_sector;
    next_sector = (end - 1) / SECTOR + 1;
    counts->transactions += next_sector - first;
  }
  counts->fewest_transactions += (bytes + SECTOR - 1) / SECTOR;
}

/* A wavefront serves one word of each bank, to any number of lanes. Accesses of 8 bytes are served
 * by half warps and those of 16 by quarter warps, and lanes conflict only within one. */
static void count_conflicts(gb_counts *counts, const gb_cpu_access *access, uint32_t lanes) {
  uint32_t served = access->bytes > WORD ? GB_CPU_LANES * WORD / access->bytes : GB_CPU_LANES;
  counts->shared_accesses++;
  for (uint32_t first = 0; first < GB_CPU_LANES; first += served) {
    uint64_t sorted[GB_CPU_LANES], word = 0;
    uint8_t depths[BANKS] = {0}, deepest = 1;
    uint32_t phase = lanes & GB_CPU_ALL_LANES >> (GB_CPU_LANES - served) << first;
    for (uint32_t at = 0, count = sort_addresses(access, phase, sorted); at < count; at++) {
      if (word < sorted[at] / WORD) word = sorted[at] / WORD;
      for (; word * WORD < sorted[at] + access->bytes; word++)
        if (++depths[word % BANKS] > deepest) deepest++;
    }
    counts->bank_conflicts += deepest - 1u;
  }
}

void gb_cpu_count(const gb_cpu_access *access, uint32_t lanes, bool is_shared) {
  const gb_cpu_warp *warp = access->warp;
  gb_counts *counts = &warp->core->shadow->counts[gb_cpu_site_of(warp, warp->at)->place_number];
  if (!is_shared) count_sectors(counts, access, lanes);
  else if (!(access->kind & GB_CPU_PROXY)) count_conflicts(counts, access, lanes);
}

static void add(gb_counts *total, const gb_counts *counts) {
  total->transactions += counts->transactions;
  total->fewest_transactions += counts->fewest_transactions;
  total->shared_accesses += counts->shared_accesses;
  total->bank_conflicts += counts->bank_conflicts;
}

void gb_cpu_collect_counts(gb_cpu_core *core) {
  pthread_mutex_lock(&core->launch->executor->lock);
  for (uint32_t place = 0; place < core->kernel->module->string_count; place++)
    add(&core->launch->by_place[place], &core->shadow->counts[place]);
  pthread_mutex_unlock(&core->launch->executor->lock);
}

gb_status gb_cpu_report_counts(const gb_cpu_launch *launch) {
  const gb_cpu_kernel *kernel = launch->grid->kernel;
  gb_counts total = {0};
  uint64_t max_wasted = 0, max_conflicts = 0;
  for (uint32_t place = 0; place < kernel->module->string_count; place++) {
    const gb_counts *counts = &launch->by_place[place];
    const char *name = kernel->module->strings[place];
    add(&total, counts);
    if (counts->transactions - counts->fewest_transactions > max_wasted) {
      max_wasted = counts->transactions - counts->fewest_transactions;
      total.worst_transactions_at = *name ? name : kernel->name;
    }
    if (counts->bank_conflicts > max_conflicts) {
      max_conflicts = counts->bank_conflicts;
      total.worst_conflicts_at = *name ? name : kernel->name;
    }
  }
  return gb_trace_counts("cpu", kernel->name, &total, launch->error);
}
