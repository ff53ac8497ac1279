/* The calls with which an instrumented kernel tells of its accesses. */
#include "../scheduler/scheduler.h"

/* Time slices keep few requests open, however long the lanes' loops are. */
enum { ACCESSES_PER_TIME_SLICE = 512, WIDEST = 16 };

static gb_cpu_shadow_thread *shadowed(const gb_cpu_thread *thread) {
  return &thread->core->shadow->threads[gb_cpu_number(thread)];
}

uint64_t gb_cpu_step(uint64_t path, uint64_t step) { return gb_cpu_mix(path, step); }

uint64_t gb_cpu_path(void) { return shadowed(gb_cpu_running())->path; }

void gb_cpu_set_path(uint64_t path) { shadowed(gb_cpu_running())->path = path; }

void gb_cpu_note_return(void) {
  gb_cpu_thread *thread = gb_cpu_running();
  uint32_t number = gb_cpu_number(thread);
  thread->core->shadow->warps[number / GB_CPU_LANES].returned |= 1u << number % GB_CPU_LANES;
}

void gb_cpu_note(uint64_t request, uint32_t place, const void *pointer, uint64_t bytes,
                 uint32_t width, gb_cpu_access access) {
  gb_cpu_thread *thread = gb_cpu_running();
  gb_cpu_core *core = thread->core;
  uintptr_t address = (uintptr_t)pointer, offset = address - (uintptr_t)core->shared;
  if (!bytes || address - (uintptr_t)thread->fiber.stack < thread->fiber.size) return;
  if (++shadowed(thread)->accesses % ACCESSES_PER_TIME_SLICE == 0) gb_cpu_reschedule(thread);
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
    gb_cpu_add_lane_access(thread, (gb_cpu_lane_access){gb_cpu_mix(request, done), address + done,
                                                        place, used, (uint8_t)piece, 0, is_shared});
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

void gb_cpu_note_commit(void) { shadowed(gb_cpu_running())->groups++; }

void gb_cpu_note_wait(uint32_t pending) {
  gb_cpu_thread *thread = gb_cpu_running();
  gb_cpu_shadow *shadow = thread->core->shadow;
  uint32_t groups = shadowed(thread)->groups;
  if (groups > pending)
    gb_cpu_complete_copies(shadow, gb_cpu_number(thread), groups - pending, ++shadow->now);
}
