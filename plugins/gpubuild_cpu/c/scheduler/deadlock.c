/* Explains a cluster that cannot go on: who waits, and where a thread that it waits for is. */
#include <stdio.h>
#include <stdlib.h>

#include "scheduler.h"

static const char *place_of(const gb_cpu_thread *thread) {
  if (thread->wait == GB_CPU_AT_WARP_OP) return "warp operation";
  return thread->wait == GB_CPU_AT_CLUSTER ? "cluster barrier" : "barrier";
}

static bool waits_for(const gb_cpu_thread *waiter, const gb_cpu_block *block, uint32_t index) {
  uint32_t warp = index / GB_CPU_LANES, lane = 1u << index % GB_CPU_LANES;
  if (!(block->live[warp] & lane)) return false;
  if (waiter->wait != GB_CPU_AT_CLUSTER && block != waiter->block) return false;
  bool in_warp = waiter->wait == GB_CPU_AT_WARP_OP || waiter->wait == GB_CPU_ARRIVING;
  if (in_warp && warp != waiter->context.index / GB_CPU_LANES) return false;
  if (waiter->wait == GB_CPU_AT_WARP_OP && !(waiter->mask & lane)) return false;
  const gb_cpu_thread *other = block->waiting[index];
  if (!other || other->wait != waiter->wait || other->op != waiter->op) return true;
  return waiter->wait == GB_CPU_AT_WARP_OP && other->mask != waiter->mask;
}

static _Noreturn void blame(const gb_cpu_thread *waiter, const gb_cpu_block *block,
                            uint32_t index) {
  const gb_cpu_thread *other = block->waiting[index];
  const uint16_t *tid = waiter->core->tids[index].axes;
  const uint32_t *ctaid = block->registers.ctaid;
  char of_block[64] = "";
  if (block != waiter->block) {
    snprintf(of_block, sizeof of_block, " of block [%u,%u,%u]", ctaid[0], ctaid[1], ctaid[2]);
  }
  gb_cpu_fail(waiter, "waits at a %s that cannot complete: thread [%u,%u,%u]%s %s%s",
              place_of(waiter), tid[0], tid[1], tid[2], of_block,
              other ? "waits at a different " : "returned without reaching it",
              other ? place_of(other) : "");
}

static const gb_cpu_thread *first_waiter(const gb_cpu_core *core) {
  for (const gb_cpu_block *block = core->blocks; block < core->blocks + core->block_count;
       block++) {
    for (uint32_t index = 0; index < core->thread_count; index++) {
      if (block->waiting[index]) return block->waiting[index];
    }
  }
  abort();
}

void gb_cpu_fail_deadlock(gb_cpu_core *core) {
  const gb_cpu_thread *waiter = first_waiter(core);
  for (const gb_cpu_block *block = core->blocks; block < core->blocks + core->block_count;
       block++) {
    for (uint32_t index = 0; index < core->thread_count; index++) {
      if (waits_for(waiter, block, index)) blame(waiter, block, index);
    }
  }
  gb_cpu_fail(waiter, "waits at a %s that cannot complete: it expects more threads than there are",
              place_of(waiter));
}
