/* Schedules the threads of a cluster. Fibers switch to each other directly, and to the
 * host thread's own stack only when the cluster has ended or failed. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "scheduler.h"

/* Fixed buffers and those sized at run time may each take the limit. The rest is for spills and for
 * the C library. */
enum { STACK = 2 * GB_CPU_MAX_PRIVATE + 128 * 1024, SPILLS = 16 * 1024 };

enum { YIELDS_PER_CHECK = 64, LONG_SPIN_NS = 10 * 1000 * 1000 };

static void run_first(gb_cpu_core *core, gb_cpu_thread *thread) {
  if (!core->ready) core->last_ready = thread;
  thread->next = core->ready;
  core->ready = thread;
}

static void run_last(gb_cpu_core *core, gb_cpu_thread *thread) {
  *(core->ready ? &core->last_ready->next : &core->ready) = thread;
  thread->next = NULL;
  core->last_ready = thread;
}

static void make_idle(gb_cpu_core *core, gb_cpu_thread *thread) {
  thread->next = core->idle;
  core->idle = thread;
}

static void switch_to_next(gb_cpu_thread *thread, bool last) {
  gb_cpu_core *core = thread->core;
  gb_cpu_thread *next = core->ready;
  if (!next && core->waiting_count) gb_cpu_fail_deadlock(core);
  if (!next) gb_cpu_switch_to_host(core);
  core->ready = next->next;
  if (next == thread) return;
  if (next->next) __builtin_prefetch(next->next->fiber.resume);
  core->running = next;
  gb_cpu_fiber_switch(&thread->fiber, &next->fiber, last);
}

void gb_cpu_retire(gb_cpu_thread *thread) {
  make_idle(thread->core, thread);
  switch_to_next(thread, true);
  abort();
}

static void fiber_main(void) {
  gb_cpu_fiber_begin();
  gb_cpu_core *core = gb_cpu_this_core;
  gb_cpu_thread *thread = core->running;
  for (;;) {
    thread->arrived_as = 0;
    core->grid->function->kernel->run(core->grid->pack);
    bool alone = core->block_count == 1 && !core->ready && !core->waiting_count;
    if (!alone || core->grid->reverse || !gb_cpu_next_cluster(core)) gb_cpu_retire(thread);
    thread->context.index = 0;
    thread->context.end = core->thread_count;
  }
}

static gb_cpu_thread *take_idle(gb_cpu_core *core) {
  gb_cpu_thread *thread = core->idle;
  if (thread) {
    core->idle = thread->next;
    return thread;
  }
  thread = calloc(1, sizeof *thread);
  if (!thread || !gb_cpu_fiber_create(&thread->fiber, STACK)) {
    free(thread);
    return NULL;
  }
  thread->core = core;
  thread->sibling = core->all;
  return core->all = thread;
}

/* Makes a fiber that is next to run, for the threads of `block` from `first` up to `end`. */
static bool spawn(gb_cpu_core *core, gb_cpu_block *block, uint32_t first, uint32_t end) {
  gb_cpu_thread *thread = take_idle(core);
  if (!thread) {
    gb_cpu_record_failure(core->launch, GB_OUT_OF_MEMORY,
                          "the cpu device is out of host memory for the stacks of a block");
    core->failed = true;
    return false;
  }
  thread->block = block;
  thread->context = (gb_cpu_context){core->spans, &block->registers, core->tids, first, end, 0};
  gb_cpu_fiber_prepare(&thread->fiber, fiber_main);
  run_first(core, thread);
  return true;
}

void gb_cpu_detach(gb_cpu_thread *thread) {
  uint32_t following = thread->context.index + 1, end = thread->context.end;
  thread->block->used = true;
  if (following == end) return;
  thread->context.end = following;
  if (!spawn(thread->core, thread->block, following, end)) gb_cpu_switch_to_host(thread->core);
}

static void drop_threads(gb_cpu_core *core) {
  core->ready = core->idle = NULL;
  core->waiting_count = 0;
  for (gb_cpu_thread *thread = core->all; thread; thread = thread->sibling) make_idle(core, thread);
  for (uint32_t rank = 0; rank < core->block_count; rank++) {
    memset(core->blocks[rank].waiting, 0, sizeof core->blocks[rank].waiting);
  }
}

static bool spawn_block(gb_cpu_core *core, gb_cpu_block *block) {
  uint32_t each = core->grid->reverse ? 1 : core->thread_count;
  for (uint32_t first = 0; first < core->thread_count; first += each) {
    if (!spawn(core, block, first, first + each)) return false;
  }
  return true;
}

void gb_cpu_run_threads(gb_cpu_core *core) {
  uint32_t rank = core->block_count;
  while (rank && spawn_block(core, &core->blocks[rank - 1])) rank--;
  if (!core->failed) {
    gb_cpu_this_core = core;
    core->running = core->ready;
    core->ready = core->running->next;
    core->host = (gb_cpu_fiber){0};
    gb_cpu_fiber_switch(&core->host, &core->running->fiber, false);
  }
  if (core->failed) drop_threads(core);
}

void gb_cpu_park(gb_cpu_thread *thread, gb_cpu_wait wait) {
  gb_cpu_detach(thread);
  thread->wait = wait;
  thread->block->waiting[thread->context.index] = thread;
  thread->core->waiting_count++;
}

/* The lanes run next, lowest first, while their stacks are still in the cache. */
void gb_cpu_wake(gb_cpu_block *block, uint32_t warp, uint32_t lanes) {
  while (lanes) {
    uint32_t lane = 31 - (uint32_t)__builtin_clz(lanes);
    lanes ^= 1u << lane;
    gb_cpu_thread *thread = block->waiting[warp * GB_CPU_LANES + lane];
    block->waiting[warp * GB_CPU_LANES + lane] = NULL;
    thread->core->waiting_count--;
    run_first(thread->core, thread);
  }
}

void gb_cpu_pause(gb_cpu_thread *thread) { switch_to_next(thread, false); }

/* The cluster may be waiting for one that has not begun, which on a GPU would be resident too. */
static void check_spin(gb_cpu_core *core) {
  gb_cpu_launch *launch = core->launch;
  if (launch->failed) gb_cpu_abandon(core);
  uint64_t now = gb_cpu_clock();
  if (core->yields == YIELDS_PER_CHECK) core->spin_began = now;
  if (now - core->spin_began < LONG_SPIN_NS) return;
  bool could_be_resident = launch->clusters <= GB_CPU_MAX_WORKERS;
  if (could_be_resident && launch->taken < launch->clusters)
    gb_cpu_pool_offer(&launch->executor->pool, &launch->job, 1, GB_CPU_MAX_WORKERS);
  sched_yield();
}

void gb_cpu_reschedule(gb_cpu_thread *thread) {
  gb_cpu_detach(thread);
  run_last(thread->core, thread);
  switch_to_next(thread, false);
}

void gb_cpu_yield(void) {
  gb_cpu_thread *thread = gb_cpu_running();
  gb_cpu_core *core = thread->core;
  if (++core->yields % YIELDS_PER_CHECK == 0) check_spin(core);
  gb_cpu_reschedule(thread);
}

void gb_cpu_need_stack(uint64_t count, uint64_t size) {
  gb_cpu_thread *thread = gb_cpu_running();
  uint64_t bytes, used = (uintptr_t)thread->fiber.stack + thread->fiber.size -
                         (uintptr_t)__builtin_frame_address(0);
  if (__builtin_mul_overflow(count, size, &bytes) ||
      !gb_cpu_lies_in(used, bytes, 0, GB_CPU_MAX_PRIVATE + SPILLS)) {
    gb_cpu_fail(thread, "overflowed its stack: a thread has %d bytes", GB_CPU_MAX_PRIVATE);
  }
}
