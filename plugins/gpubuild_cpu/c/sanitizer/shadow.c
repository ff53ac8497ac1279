/* The life of a core's shadow state, and the counts that a launch ends with. */
#include <stdlib.h>

#include "sanitizer.h"

bool gb_cpu_start_watching(gb_cpu_core *core) {
  gb_cpu_watch *watch = core->watch = calloc(1, sizeof *watch);
  if (!watch) return false;
  watch->warps_per_block = (core->thread_count + GB_CPU_LANES - 1) / GB_CPU_LANES;
  uint32_t warps = watch->warps_per_block * core->block_count;
  watch->words = core->shared_stride * core->block_count / 4;
  watch->threads = calloc(warps * GB_CPU_LANES, sizeof *watch->threads);
  watch->warps = calloc(warps, sizeof *watch->warps);
  watch->cells = calloc(watch->words * 4, sizeof *watch->cells);
  watch->counts = calloc(core->grid->function->module->place_count, sizeof *watch->counts);
  if (!watch->threads || !watch->warps || !watch->cells || !watch->counts) return false;
  watch->thread_count = warps * GB_CPU_LANES;
  return true;
}

bool gb_cpu_end_watched_cluster(gb_cpu_core *core) {
  gb_cpu_watch *watch = core->watch;
  bool counted = true;
  for (uint32_t warp = 0; warp < watch->thread_count / GB_CPU_LANES; warp++) {
    counted &= gb_cpu_count_requests(core, warp, true);
    watch->warps[warp].returned = 0;
  }
  for (uint32_t thread = 0; thread < watch->thread_count; thread++) {
    gb_cpu_land_copies(watch, thread, UINT32_MAX, 0);
    watch->threads[thread].path = watch->threads[thread].accesses = 0;
  }
  watch->cluster_began = watch->now;
  return counted;
}

static void add(gb_counts *sum, const gb_counts *more) {
  __atomic_fetch_add(&sum->transactions, more->transactions, __ATOMIC_RELAXED);
  __atomic_fetch_add(&sum->fewest_transactions, more->fewest_transactions, __ATOMIC_RELAXED);
  __atomic_fetch_add(&sum->shared_accesses, more->shared_accesses, __ATOMIC_RELAXED);
  __atomic_fetch_add(&sum->bank_conflicts, more->bank_conflicts, __ATOMIC_RELAXED);
}

void gb_cpu_stop_watching(gb_cpu_core *core, gb_counts *by_place) {
  gb_cpu_watch *watch = core->watch;
  for (uint32_t at = 0; watch->counts && at < core->grid->function->module->place_count; at++) {
    add(&by_place[at], &watch->counts[at]);
  }
  for (uint32_t thread = 0; thread < watch->thread_count; thread++) {
    free(watch->threads[thread].knows);
    free(watch->threads[thread].copies);
  }
  for (uint32_t warp = 0; warp < watch->thread_count / GB_CPU_LANES; warp++) {
    free(watch->warps[warp].knows);
    free(watch->warps[warp].parts);
  }
  for (uint32_t rank = 0; rank < GB_CPU_MOST_CLUSTER; rank++) {
    for (uint32_t id = 0; id < GB_CPU_BARRIERS; id++) free(watch->barriers[rank][id]);
  }
  for (uint32_t flag = 0; flag < GB_CPU_FLAGS; flag++) free(watch->flags[flag]);
  free(watch->cluster[0]);
  free(watch->cluster[1]);
  free(watch->threads);
  free(watch->warps);
  free(watch->cells);
  free(watch->counts);
  free(watch);
  core->watch = NULL;
}

gb_status gb_cpu_report_counts(const gb_cpu_grid *grid, const gb_counts *by_place,
                               gb_error *error) {
  const gb_cpu_module *module = grid->function->module;
  gb_counts total = {0};
  uint64_t most_wasted = 0, most_conflicts = 0;
  for (uint32_t place = 0; place < module->place_count; place++) {
    const gb_counts *counts = &by_place[place];
    add(&total, counts);
    if (counts->transactions - counts->fewest_transactions > most_wasted) {
      most_wasted = counts->transactions - counts->fewest_transactions;
      total.worst_transactions_at = module->places[place];
    }
    if (counts->bank_conflicts > most_conflicts) {
      most_conflicts = counts->bank_conflicts;
      total.worst_conflicts_at = module->places[place];
    }
  }
  return gb_trace_counts("cpu", grid->name, &total, error);
}
