/* cp.async. A copy spoils its destination at once, and fills it only when its thread waits for it.
 * So a read that comes too early, or a copy over what others still read, gives wrong numbers. */
#include <stdlib.h>
#include <string.h>

#include "matrix.h"

struct gb_cpu_pending_copy {
  void *to;
  uint32_t site, bytes;
  uint64_t group;
  uint8_t data[16];
};

void gb_cpu_forget_copies(void) { gb_cpu_running()->copies.count = 0; }

static gb_cpu_pending_copy *add_copy(gb_cpu_thread *thread) {
  gb_cpu_copies *copies = &thread->copies;
  if (copies->count == copies->capacity) {
    size_t capacity = 2 * copies->capacity + 16;
    gb_cpu_pending_copy *larger = realloc(copies->pending, capacity * sizeof *larger);
    if (!larger) gb_cpu_fail(thread, "has more async copies pending than host memory can hold");
    copies->pending = larger;
    copies->capacity = capacity;
  }
  return &copies->pending[copies->count++];
}

void gb_cpu_copy_async(uint32_t site, void *to, const void *from, uint32_t bytes, uint32_t given) {
  gb_cpu_thread *thread = gb_cpu_running();
  const gb_cpu_registers *block = thread->context.registers;
  gb_cpu_require_shared("cp.async", to, bytes, true);
  if (given > bytes) {
    gb_cpu_fail(thread, "gave cp.async %d bytes of source for a copy of %u", (int)given, bytes);
  }
  gb_cpu_pending_copy *copy = add_copy(thread);
  *copy = (gb_cpu_pending_copy){to, site, bytes, thread->copies.groups, {0}};
  if (given) {
    uintptr_t source = (uintptr_t)from;
    if (source - (uintptr_t)block->shared < block->total_smem_size ||
        source - (uintptr_t)thread->fiber.stack < thread->fiber.size) {
      gb_cpu_fail(thread, "gave cp.async a source that is not in global memory");
    }
    if (source % bytes) {
      gb_cpu_fail(thread,
                  "gave cp.async the source %p: it is misaligned; it must be a multiple of %u",
                  from, bytes);
    }
    memcpy(copy->data, (const void *)(source + gb_cpu_reach(from, given, false)), given);
  }
  memset(to, GB_CPU_POISON, bytes);
}

void gb_cpu_commit_copies(void) { gb_cpu_running()->copies.groups++; }

void gb_cpu_await_copies(uint32_t groups_left) {
  gb_cpu_copies *copies = &gb_cpu_running()->copies;
  size_t done = 0;
  for (; done < copies->count; done++) {
    const gb_cpu_pending_copy *copy = &copies->pending[done];
    if (copies->groups - copy->group <= groups_left) break;
    memcpy(copy->to, copy->data, copy->bytes);
  }
  if (!done) return;
  copies->count -= done;
  memmove(copies->pending, copies->pending + done, copies->count * sizeof *copies->pending);
}
