/* Which accesses happen before which, by vector clocks. What all lanes of a warp know is kept once,
 * so a thread has a clock of its own only if it synchronises apart from its warp. */
#include <stdlib.h>

#include "sanitizer.h"

bool gb_cpu_is_over(const gb_cpu_watch *watch, gb_cpu_mark mark, uint32_t thread) {
  if (mark.time <= watch->cluster_began || mark.thread == thread) return true;
  gb_cpu_knowledge warp = watch->warps[thread / GB_CPU_LANES].knows;
  gb_cpu_knowledge own = watch->threads[thread].knows;
  return (warp && mark.time <= warp[mark.thread]) || (own && mark.time <= own[mark.thread]);
}

static gb_cpu_knowledge made(const gb_cpu_watch *watch, gb_cpu_knowledge *knowledge) {
  if (!*knowledge) *knowledge = gb_cpu_needed(calloc(watch->thread_count, sizeof **knowledge));
  return *knowledge;
}

static void learn(const gb_cpu_watch *watch, gb_cpu_knowledge *learner, gb_cpu_knowledge from) {
  if (!from) return;
  gb_cpu_knowledge to = made(watch, learner);
  for (uint32_t at = 0; at < watch->thread_count; at++) {
    to[at] = from[at] > to[at] ? from[at] : to[at];
  }
}

/* Tells `learner` of all that these lanes have done so far, and of what each alone knows. */
static void tell_of_lanes(gb_cpu_watch *watch, gb_cpu_knowledge *learner, uint32_t warp,
                          uint32_t lanes) {
  while (lanes) {
    uint32_t thread = warp * GB_CPU_LANES + gb_cpu_pop_bit(&lanes);
    learn(watch, learner, watch->threads[thread].knows);
    made(watch, learner)[thread] = watch->now;
  }
}

void gb_cpu_order_arrival(gb_cpu_core *core, gb_cpu_block *block, uint32_t id, uint32_t warp) {
  gb_cpu_watch *watch = core->watch;
  gb_cpu_knowledge *barrier = &watch->barriers[block - core->blocks][id];
  warp += gb_cpu_first_warp(core, block);
  learn(watch, barrier, watch->warps[warp].knows);
  tell_of_lanes(watch, barrier, warp, UINT32_MAX);
}

void gb_cpu_order_departure(gb_cpu_core *core, gb_cpu_block *block, uint32_t id, uint32_t warp) {
  gb_cpu_watch *watch = core->watch;
  learn(watch, &watch->warps[gb_cpu_first_warp(core, block) + warp].knows,
        watch->barriers[block - core->blocks][id]);
}

void gb_cpu_order_exit(gb_cpu_thread *thread) {
  gb_cpu_watch *watch = thread->core->watch;
  uint32_t number = gb_cpu_number(thread);
  made(watch, &watch->barriers[thread->block - thread->core->blocks][0])[number] = watch->now;
  for (int phase = 0; phase < 2; phase++) made(watch, &watch->cluster[phase])[number] = watch->now;
}

void gb_cpu_order_lanes(const gb_cpu_thread *thread, uint32_t lanes) {
  gb_cpu_watch *watch = thread->core->watch;
  uint32_t number = gb_cpu_number(thread), warp = number / GB_CPU_LANES;
  if (lanes == thread->block->live[thread->context.index / GB_CPU_LANES]) {
    tell_of_lanes(watch, &watch->warps[warp].knows, warp, UINT32_MAX);
    return;
  }
  gb_cpu_knowledge *own = &watch->threads[number].knows;
  tell_of_lanes(watch, own, warp, lanes);
  while (lanes) {
    learn(watch, &watch->threads[warp * GB_CPU_LANES + gb_cpu_pop_bit(&lanes)].knows, *own);
  }
}

void gb_cpu_order_cluster_arrival(gb_cpu_thread *thread) {
  gb_cpu_watch *watch = thread->core->watch;
  made(watch, &watch->cluster[thread->arrived_in % 2])[gb_cpu_number(thread)] = watch->now;
}

void gb_cpu_order_cluster_departure(gb_cpu_thread *thread) {
  gb_cpu_watch *watch = thread->core->watch;
  gb_cpu_watched_warp *warp = &watch->warps[gb_cpu_number(thread) / GB_CPU_LANES];
  if (warp->cluster_phase == thread->arrived_in + 1) return;
  warp->cluster_phase = thread->arrived_in + 1;
  learn(watch, &warp->knows, watch->cluster[thread->arrived_in % 2]);
}

/* A relaxed write after a fence releases what came before the fence, and a fence after a relaxed
 * read acquires. Addresses that share a flag can hide a race, but never invent one. */
void gb_cpu_note_order(const void *address, uint32_t order) {
  gb_cpu_thread *running = gb_cpu_running();
  gb_cpu_watch *watch = running->core->watch;
  uint32_t number = gb_cpu_number(running), flag = (uintptr_t)address % GB_CPU_FLAGS;
  gb_cpu_watched_thread *thread = &watch->threads[number];
  if (order & GB_CPU_ACQUIRES) learn(watch, &thread->knows, watch->flags[flag]);
  else if (order & GB_CPU_OBSERVES) thread->flags_read |= (uint64_t)1 << flag;
  uint64_t until = order & GB_CPU_RELEASES ? watch->now : thread->fenced_at;
  if (!(order & GB_CPU_PUBLISHES) || until <= watch->cluster_began) return;
  learn(watch, &watch->flags[flag], watch->warps[number / GB_CPU_LANES].knows);
  learn(watch, &watch->flags[flag], thread->knows);
  gb_cpu_knowledge released = made(watch, &watch->flags[flag]);
  if (released[number] < until) released[number] = until;
}

void gb_cpu_note_fence(void) {
  gb_cpu_thread *running = gb_cpu_running();
  gb_cpu_watch *watch = running->core->watch;
  gb_cpu_watched_thread *thread = &watch->threads[gb_cpu_number(running)];
  thread->fenced_at = ++watch->now;
  for (; thread->flags_read; thread->flags_read &= thread->flags_read - 1) {
    learn(watch, &thread->knows, watch->flags[__builtin_ctzll(thread->flags_read)]);
  }
}
