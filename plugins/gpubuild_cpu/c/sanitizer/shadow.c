/* The calls with which a kernel tells of its accesses, and the counts that a launch ends with. */
#include "sanitizer.h"

#include <stdlib.h>

/* Lanes that take turns keep few requests open, however long their loops are. */
enum { ACCESSES_PER_TURN = 512, WIDEST = 16 };

void *gb_cpu_needed(void *memory) {
  if (!memory) gb_cpu_fail(gb_cpu_running(), "there is no host memory left to count its accesses");
  return memory;
}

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

static gb_cpu_watched_thread *watched(const gb_cpu_thread *thread) {
  return &thread->core->watch->threads[gb_cpu_number(thread)];
}

uint64_t gb_cpu_step(uint64_t path, uint64_t step) { return gb_cpu_mix(path, step); }

uint64_t gb_cpu_path(void) { return watched(gb_cpu_running())->path; }

void gb_cpu_set_path(uint64_t path) { watched(gb_cpu_running())->path = path; }

void gb_cpu_note_return(void) {
  gb_cpu_thread *thread = gb_cpu_running();
  uint32_t number = gb_cpu_number(thread);
  thread->core->watch->warps[number / GB_CPU_LANES].returned |= 1u << number % GB_CPU_LANES;
}

void gb_cpu_note(uint64_t request, uint32_t place, const void *pointer, uint64_t bytes,
                 uint32_t width, gb_cpu_access access) {
  gb_cpu_thread *thread = gb_cpu_running();
  gb_cpu_core *core = thread->core;
  uintptr_t address = (uintptr_t)pointer, offset = address - (uintptr_t)core->shared;
  if (!bytes || address - (uintptr_t)thread->fiber.stack < thread->fiber.size) return;
  if (++watched(thread)->accesses % ACCESSES_PER_TURN == 0) gb_cpu_take_turns(thread);
  bool is_shared = offset < core->shared_stride * core->block_count;
  /* An access that is out of bounds is about to fail for that. */
  if (is_shared) {
    size_t size = core->blocks[0].registers.total_smem_size;
    if (!gb_cpu_lies_in(offset % core->shared_stride, bytes, 0, size)) return;
    gb_cpu_check_race(thread, offset, bytes, access, place);
  } else if (bytes > WIDEST) {
    gb_cpu_reach(pointer, bytes, access >= GB_CPU_WRITE);
  }
  if (!width) width = 1u << __builtin_ctzll(address | bytes | WIDEST);
  for (uint64_t done = 0, piece; done < bytes; done += piece) {
    piece = width;
    while (piece > bytes - done && access != GB_CPU_ASYNC_READ) piece /= 2;
    uint8_t used = (uint8_t)(piece < bytes - done ? piece : bytes - done);
    gb_cpu_add_part(thread, (gb_cpu_part){gb_cpu_mix(request, done), address + done, place, used,
                                          (uint8_t)piece, 0, is_shared});
  }
}

void gb_cpu_note_rows(uint64_t request, uint32_t place, const void *row, uint32_t rows,
                      gb_cpu_access access) {
  gb_cpu_warp(GB_CPU_SYNC, UINT32_MAX, 0, 0, 0);
  if (gb_cpu_running()->context.index % GB_CPU_LANES < rows)
    gb_cpu_note(request, place, row, WIDEST, WIDEST, access);
  gb_cpu_warp(GB_CPU_SYNC, UINT32_MAX, 0, 0, 0);
}

/* The layout of a fragment is not documented. This takes eight rows of 16 bytes at a time, as
 * ldmatrix does. */
void gb_cpu_note_tile(uint64_t request, uint32_t place, const void *tile, uint32_t rows,
                      uint32_t row_bytes, uint64_t pitch, gb_cpu_access access) {
  uint32_t width = row_bytes < WIDEST ? row_bytes : WIDEST, across = row_bytes / width;
  gb_cpu_warp(GB_CPU_SYNC, UINT32_MAX, 0, 0, 0);
  for (uint32_t at = gb_cpu_running()->context.index % GB_CPU_LANES; at < rows * across;
       at += GB_CPU_LANES) {
    uintptr_t offset = (at / 8 / across * 8 + at % 8) * pitch + at / 8 % across * width;
    gb_cpu_note(gb_cpu_mix(request, at / GB_CPU_LANES), place,
                (const void *)((uintptr_t)tile + offset), width, width, access);
  }
  gb_cpu_warp(GB_CPU_SYNC, UINT32_MAX, 0, 0, 0);
}

void gb_cpu_note_commit(void) { watched(gb_cpu_running())->groups++; }

void gb_cpu_note_wait(uint32_t pending) {
  gb_cpu_thread *thread = gb_cpu_running();
  gb_cpu_watch *watch = thread->core->watch;
  uint32_t groups = watched(thread)->groups;
  if (groups > pending)
    gb_cpu_land_copies(watch, gb_cpu_number(thread), groups - pending, ++watch->now);
}
