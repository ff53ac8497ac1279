/* Puts the accesses of a warp's lanes together into requests, and counts what each costs.
 *
 * A request is one instruction, for the lanes that reach it through the same calls and loop
 * iterations. A vector counts in pieces as wide as its declared alignment, and a subgroup_mma tile
 * as rows of 16 bytes. */
#include <stdlib.h>

#include "sanitizer.h"

enum { SECTOR = 32, BANKS = 32, WORD = 4, FIRST_CAPACITY = 1024 };

typedef struct request {
  uint64_t key;
  uint32_t lanes, last; /* `last` is the index of its latest part */
} request;

/* Parts come nearly in order, which suits an insertion sort. */
static void sort_by_address(const gb_cpu_lane_access **parts, uint32_t count) {
  for (uint32_t next = 1; next < count; next++) {
    const gb_cpu_lane_access *part = parts[next];
    uint32_t at = next;
    for (; at && parts[at - 1]->address > part->address; at--) parts[at] = parts[at - 1];
    parts[at] = part;
  }
}

static void count_sectors(gb_counts *counts, const gb_cpu_lane_access **parts, uint32_t count) {
  uintptr_t covered = 0, next_sector = 0, bytes = 0;
  for (uint32_t at = 0; at < count; at++) {
    uintptr_t start = parts[at]->address, end = start + parts[at]->bytes;
    if (end <= covered) continue;
    bytes += end - (start > covered ? start : covered);
    covered = end;
    uintptr_t first = start / SECTOR > next_sector ? start / SECTOR : next_sector;
    next_sector = (end - 1) / SECTOR + 1;
    counts->transactions += next_sector - first;
  }
  counts->fewest_transactions += (bytes + SECTOR - 1) / SECTOR;
}

/* A wavefront serves one word of each bank, to any number of lanes. Accesses of 8 bytes are served
 * by half warps and those of 16 by quarter warps, and lanes conflict only within one. */
static void count_conflicts(gb_counts *counts, const gb_cpu_lane_access **parts, uint32_t count) {
  uint32_t phases = parts[0]->width > WORD ? parts[0]->width / WORD : 1;
  uint8_t depths[4][BANKS] = {{0}}, deepest[4] = {0};
  uintptr_t next_word[4] = {0};
  for (uint32_t at = 0; at < count; at++) {
    uint32_t phase = parts[at]->lane * phases / GB_CPU_LANES;
    uintptr_t word = parts[at]->address / WORD;
    if (word < next_word[phase]) word = next_word[phase];
    for (; word * WORD < parts[at]->address + parts[at]->bytes; word++) {
      uint8_t depth = ++depths[phase][word % BANKS];
      if (depth > deepest[phase]) deepest[phase] = depth;
    }
    next_word[phase] = word;
  }
  counts->shared_accesses++;
  for (uint32_t phase = 0; phase < phases; phase++) {
    if (deepest[phase]) counts->bank_conflicts += deepest[phase] - 1u;
  }
}

/* Those that do not exist, have ended, or wait at a barrier for the lanes that are still going. */
static uint32_t absent_lanes(const gb_cpu_core *core, uint32_t warp) {
  const gb_cpu_block *block = &core->blocks[warp / core->shadow->warps_per_block];
  uint32_t within = warp % core->shadow->warps_per_block;
  uint32_t lanes = core->shadow->warps[warp].returned | ~block->live[within];
  for (uint32_t lane = 0; lane < GB_CPU_LANES; lane++) {
    const gb_cpu_thread *thread = block->waiting[within * GB_CPU_LANES + lane];
    if (thread && thread->wait == GB_CPU_AT_BARRIER) lanes |= 1u << lane;
  }
  return lanes;
}

/* A lane comes to one request twice only in a loop with several entries. That starts another. */
static request *request_for(request *table, size_t size, const gb_cpu_lane_access *part) {
  uint64_t key = part->request + part->is_shared;
  for (size_t at = (key >> 20) & (size - 1);; at = (at + 1) & (size - 1)) {
    if (!table[at].lanes) table[at].key = key;
    if (table[at].key == key && !(table[at].lanes >> part->lane & 1)) return &table[at];
  }
}

bool gb_cpu_count_requests(gb_cpu_core *core, uint32_t warp, bool all) {
  gb_cpu_shadow_warp *shadowed = &core->shadow->warps[warp];
  uint32_t count = shadowed->part_count, absent = all ? UINT32_MAX : absent_lanes(core, warp);
  if (!count) return true;
  size_t size = 2;
  while (size < count + (size_t)count / 4) size *= 2;
  request *table = calloc(1, size * sizeof *table + count * sizeof(uint32_t));
  if (!table) return false;
  uint32_t *earlier = (uint32_t *)(table + size);
  for (uint32_t at = 0; at < count; at++) {
    request *joined = request_for(table, size, &shadowed->parts[at]);
    earlier[at] = joined->last;
    joined->last = at;
    joined->lanes |= 1u << shadowed->parts[at].lane;
  }
  for (const request *next = table; next < table + size; next++) {
    if (!next->lanes || ~(next->lanes | absent)) continue;
    const gb_cpu_lane_access *parts[GB_CPU_LANES];
    uint32_t lanes = (uint32_t)__builtin_popcount(next->lanes);
    for (uint32_t left = lanes, at = next->last; left; at = earlier[at]) {
      parts[--left] = &shadowed->parts[at];
    }
    sort_by_address(parts, lanes);
    const gb_cpu_lane_access *last = &shadowed->parts[next->last];
    gb_counts *counts = &core->shadow->counts[last->place];
    (last->is_shared ? count_conflicts : count_sectors)(counts, parts, lanes);
    for (uint32_t left = lanes, at = next->last; left--; at = earlier[at]) {
      shadowed->parts[at].bytes = 0;
    }
  }
  free(table);
  shadowed->part_count = 0;
  for (uint32_t at = 0; at < count; at++) {
    if (shadowed->parts[at].bytes) shadowed->parts[shadowed->part_count++] = shadowed->parts[at];
  }
  return true;
}

void gb_cpu_add_lane_access(gb_cpu_thread *thread, gb_cpu_lane_access part) {
  uint32_t number = gb_cpu_number(thread);
  gb_cpu_shadow_warp *warp = &thread->core->shadow->warps[number / GB_CPU_LANES];
  if (warp->part_count == warp->part_capacity) {
    if (!gb_cpu_count_requests(thread->core, number / GB_CPU_LANES, false))
      gb_cpu_check_allocation(NULL);
    if (warp->part_count >= warp->part_capacity / 2) {
      uint32_t capacity = warp->part_capacity ? warp->part_capacity * 2 : FIRST_CAPACITY;
      warp->parts =
          gb_cpu_check_allocation(capacity ? realloc(warp->parts, capacity * sizeof part) : NULL);
      warp->part_capacity = capacity;
    }
  }
  part.lane = number % GB_CPU_LANES;
  warp->parts[warp->part_count++] = part;
}
