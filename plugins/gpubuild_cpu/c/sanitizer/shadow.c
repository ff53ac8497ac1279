/* The life of a core's shadow state, and the counts that a launch ends with. */
#include <stdlib.h>

#include "sanitizer.h"

bool gb_cpu_shadow_create(gb_cpu_core *core) {
  gb_cpu_shadow *shadow = core->shadow = calloc(1, sizeof *shadow);
  if (!shadow) return false;
  shadow->warps_per_block = (core->thread_count + GB_CPU_LANES - 1) / GB_CPU_LANES;
  uint32_t warps = shadow->warps_per_block * core->block_count;
  shadow->words = core->shared_stride * core->block_count / 4;
  shadow->threads = calloc(warps * GB_CPU_LANES, sizeof *shadow->threads);
  shadow->warps = calloc(warps, sizeof *shadow->warps);
  shadow->cells = calloc(shadow->words * 4, sizeof *shadow->cells);
  shadow->counts = calloc(core->grid->function->module->place_count, sizeof *shadow->counts);
  if (!shadow->threads || !shadow->warps || !shadow->cells || !shadow->counts) return false;
  shadow->thread_count = warps * GB_CPU_LANES;
  return true;
}

bool gb_cpu_shadow_end_cluster(gb_cpu_core *core) {
  gb_cpu_shadow *shadow = core->shadow;
  bool counted = true;
  for (uint32_t warp = 0; warp < shadow->thread_count / GB_CPU_LANES; warp++) {
    counted &= gb_cpu_count_requests(core, warp, true);
    shadow->warps[warp].returned = 0;
  }
  for (uint32_t thread = 0; thread < shadow->thread_count; thread++) {
    gb_cpu_complete_copies(shadow, thread, UINT32_MAX, 0);
    shadow->threads[thread].path = shadow->threads[thread].accesses = 0;
  }
  shadow->cluster_began = shadow->now;
  return counted;
}

static void add(gb_counts *sum, const gb_counts *more) {
  __atomic_fetch_add(&sum->transactions, more->transactions, __ATOMIC_RELAXED);
  __atomic_fetch_add(&sum->fewest_transactions, more->fewest_transactions, __ATOMIC_RELAXED);
  __atomic_fetch_add(&sum->shared_accesses, more->shared_accesses, __ATOMIC_RELAXED);
  __atomic_fetch_add(&sum->bank_conflicts, more->bank_conflicts, __ATOMIC_RELAXED);
}

void gb_cpu_shadow_destroy(gb_cpu_core *core, gb_counts *by_place) {
  gb_cpu_shadow *shadow = core->shadow;
  for (uint32_t at = 0; shadow->counts && at < core->grid->function->module->place_count; at++) {
    add(&by_place[at], &shadow->counts[at]);
  }
  for (uint32_t thread = 0; thread < shadow->thread_count; thread++) {
    free(shadow->threads[thread].clock);
    free(shadow->threads[thread].copies);
  }
  for (uint32_t warp = 0; warp < shadow->thread_count / GB_CPU_LANES; warp++) {
    free(shadow->warps[warp].clock);
    free(shadow->warps[warp].parts);
  }
  for (uint32_t rank = 0; rank < GB_CPU_MAX_CLUSTER; rank++) {
    for (uint32_t id = 0; id < GB_CPU_BARRIERS; id++) free(shadow->barriers[rank][id]);
  }
  for (uint32_t flag = 0; flag < GB_CPU_FLAGS; flag++) free(shadow->flags[flag]);
  free(shadow->cluster[0]);
  free(shadow->cluster[1]);
  free(shadow->threads);
  free(shadow->warps);
  free(shadow->cells);
  free(shadow->counts);
  free(shadow);
  core->shadow = NULL;
}

gb_status gb_cpu_report_counts(const gb_cpu_grid *grid, const gb_counts *by_place,
                               gb_error *error) {
  const gb_cpu_module *module = grid->function->module;
  gb_counts total = {0};
  uint64_t max_wasted = 0, max_conflicts = 0;
  for (uint32_t place = 0; place < module->place_count; place++) {
    const gb_counts *counts = &by_place[place];
    add(&total, counts);
    if (counts->transactions - counts->fewest_transactions > max_wasted) {
      max_wasted = counts->transactions - counts->fewest_transactions;
      total.worst_transactions_at = module->places[place];
    }
    if (counts->bank_conflicts > max_conflicts) {
      max_conflicts = counts->bank_conflicts;
      total.worst_conflicts_at = module->places[place];
    }
  }
  return gb_trace_counts("cpu", grid->name, &total, error);
}
