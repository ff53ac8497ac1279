/* Which accesses happen before which, by vector clocks. A warp's lanes share one clock,
 * so a thread has a clock of its own only if it synchronises apart from its warp. */
#include <stdlib.h>

#include "sanitizer.h"

bool gb_cpu_happens_before(const gb_cpu_shadow *shadow, gb_cpu_epoch epoch, uint32_t thread) {
  if (epoch.time <= shadow->cluster_began || epoch.thread == thread) return true;
  gb_cpu_vector_clock warp = shadow->warps[thread / GB_CPU_LANES].clock;
  gb_cpu_vector_clock own = shadow->threads[thread].clock;
  return (warp && epoch.time <= warp[epoch.thread]) || (own && epoch.time <= own[epoch.thread]);
}

static gb_cpu_vector_clock allocated(const gb_cpu_shadow *shadow, gb_cpu_vector_clock *clock) {
  if (!*clock) *clock = gb_cpu_check_allocation(calloc(shadow->thread_count, sizeof **clock));
  return *clock;
}

static void join(const gb_cpu_shadow *shadow, gb_cpu_vector_clock *clock,
                 gb_cpu_vector_clock from) {
  if (!from) return;
  gb_cpu_vector_clock to = allocated(shadow, clock);
  for (uint32_t at = 0; at < shadow->thread_count; at++) {
    to[at] = from[at] > to[at] ? from[at] : to[at];
  }
}

/* Joins into `clock` all that these lanes have done so far, and each one's own clock. */
static void join_lanes(gb_cpu_shadow *shadow, gb_cpu_vector_clock *clock, uint32_t warp,
                       uint32_t lanes) {
  while (lanes) {
    uint32_t thread = warp * GB_CPU_LANES + gb_cpu_pop_bit(&lanes);
    join(shadow, clock, shadow->threads[thread].clock);
    allocated(shadow, clock)[thread] = shadow->now;
  }
}

void gb_cpu_order_arrival(gb_cpu_core *core, gb_cpu_block *block, uint32_t id, uint32_t warp) {
  gb_cpu_shadow *shadow = core->shadow;
  gb_cpu_vector_clock *barrier = &shadow->barriers[block - core->blocks][id];
  warp += gb_cpu_first_warp(core, block);
  join(shadow, barrier, shadow->warps[warp].clock);
  join_lanes(shadow, barrier, warp, UINT32_MAX);
}

void gb_cpu_order_departure(gb_cpu_core *core, gb_cpu_block *block, uint32_t id, uint32_t warp) {
  gb_cpu_shadow *shadow = core->shadow;
  join(shadow, &shadow->warps[gb_cpu_first_warp(core, block) + warp].clock,
       shadow->barriers[block - core->blocks][id]);
}

void gb_cpu_order_exit(gb_cpu_thread *thread) {
  gb_cpu_shadow *shadow = thread->core->shadow;
  uint32_t number = gb_cpu_number(thread);
  allocated(shadow, &shadow->barriers[thread->block - thread->core->blocks][0])[number] =
      shadow->now;
  for (int phase = 0; phase < 2; phase++)
    allocated(shadow, &shadow->cluster[phase])[number] = shadow->now;
}

void gb_cpu_order_lanes(const gb_cpu_thread *thread, uint32_t lanes) {
  gb_cpu_shadow *shadow = thread->core->shadow;
  uint32_t number = gb_cpu_number(thread), warp = number / GB_CPU_LANES;
  if (lanes == thread->block->live[thread->context.index / GB_CPU_LANES]) {
    join_lanes(shadow, &shadow->warps[warp].clock, warp, UINT32_MAX);
    return;
  }
  gb_cpu_vector_clock *own = &shadow->threads[number].clock;
  join_lanes(shadow, own, warp, lanes);
  while (lanes) {
    join(shadow, &shadow->threads[warp * GB_CPU_LANES + gb_cpu_pop_bit(&lanes)].clock, *own);
  }
}

void gb_cpu_order_cluster_arrival(gb_cpu_thread *thread) {
  gb_cpu_shadow *shadow = thread->core->shadow;
  allocated(shadow, &shadow->cluster[thread->arrived_in % 2])[gb_cpu_number(thread)] = shadow->now;
}

void gb_cpu_order_cluster_departure(gb_cpu_thread *thread) {
  gb_cpu_shadow *shadow = thread->core->shadow;
  gb_cpu_shadow_warp *warp = &shadow->warps[gb_cpu_number(thread) / GB_CPU_LANES];
  if (warp->cluster_phase == thread->arrived_in + 1) return;
  warp->cluster_phase = thread->arrived_in + 1;
  join(shadow, &warp->clock, shadow->cluster[thread->arrived_in % 2]);
}

/* A relaxed write after a fence releases what came before the fence, and a fence after a relaxed
 * read acquires. Addresses that share a flag can hide a race, but never invent one. */
void gb_cpu_note_order(const void *address, uint32_t order) {
  gb_cpu_thread *running = gb_cpu_running();
  gb_cpu_shadow *shadow = running->core->shadow;
  uint32_t number = gb_cpu_number(running), flag = (uintptr_t)address % GB_CPU_FLAGS;
  gb_cpu_shadow_thread *thread = &shadow->threads[number];
  if (order & GB_CPU_ACQUIRES) join(shadow, &thread->clock, shadow->flags[flag]);
  else if (order & GB_CPU_OBSERVES) thread->flags_read |= (uint64_t)1 << flag;
  uint64_t until = order & GB_CPU_RELEASES ? shadow->now : thread->fenced_at;
  if (!(order & GB_CPU_PUBLISHES) || until <= shadow->cluster_began) return;
  join(shadow, &shadow->flags[flag], shadow->warps[number / GB_CPU_LANES].clock);
  join(shadow, &shadow->flags[flag], thread->clock);
  gb_cpu_vector_clock released = allocated(shadow, &shadow->flags[flag]);
  if (released[number] < until) released[number] = until;
}

void gb_cpu_note_fence(void) {
  gb_cpu_thread *running = gb_cpu_running();
  gb_cpu_shadow *shadow = running->core->shadow;
  gb_cpu_shadow_thread *thread = &shadow->threads[gb_cpu_number(running)];
  thread->fenced_at = ++shadow->now;
  for (; thread->flags_read; thread->flags_read &= thread->flags_read - 1) {
    join(shadow, &thread->clock, shadow->flags[__builtin_ctzll(thread->flags_read)]);
  }
}
