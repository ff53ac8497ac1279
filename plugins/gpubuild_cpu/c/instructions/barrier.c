/* The barriers of a block, and of a cluster. A thread that ran nvvm.exit is not waited for. One
 * that returned is, so that a barrier which only some threads reach is found out. */
#include "../scheduler/scheduler.h"
#include "warp.h"

/* Those of the warp's lanes that wait in this way; at the barrier `id`, unless it is the cluster's.
 */
static uint32_t lanes_at(const gb_cpu_block *block, uint32_t warp, gb_cpu_wait wait, uint32_t id,
                         uint32_t *votes) {
  uint32_t lanes = 0;
  for (uint32_t rest = block->live[warp]; rest;) {
    uint32_t lane = gb_cpu_pop_bit(&rest);
    const gb_cpu_thread *thread = block->waiting[warp * GB_CPU_LANES + lane];
    if (!thread || thread->wait != wait || thread->op != id) continue;
    lanes |= 1u << lane;
    *votes += thread->value != 0;
  }
  return lanes;
}

static void release(gb_cpu_core *core, gb_cpu_block *block, uint32_t id) {
  gb_cpu_barrier_state *barrier = &block->barriers[id];
  uint32_t lanes[GB_CPU_MAX_WARPS] = {0}, votes = 0, unfinished = 0;
  for (uint32_t rest = barrier->warps; rest;) {
    uint32_t warp = gb_cpu_pop_bit(&rest);
    lanes[warp] = lanes_at(block, warp, GB_CPU_AT_BARRIER, id, &votes) & ~barrier->lanes[warp];
    if (core->shadow && lanes[warp]) gb_cpu_order_departure(core, block, id, warp);
  }
  for (uint32_t warp = GB_CPU_MAX_WARPS; warp--;) {
    for (uint32_t rest = lanes[warp]; rest;) {
      block->waiting[warp * GB_CPU_LANES + gb_cpu_pop_bit(&rest)]->result = votes;
    }
    gb_cpu_wake(block, warp, lanes[warp]);
    unfinished |= barrier->lanes[warp];
  }
  barrier->warps = barrier->arrivals = 0;
  barrier->open = unfinished != 0;
}

static void try_complete(gb_cpu_core *core, gb_cpu_block *block, uint32_t id, uint32_t warp) {
  gb_cpu_barrier_state *barrier = &block->barriers[id];
  if (barrier->lanes[warp] != block->live[warp]) return;
  if (barrier->lanes[warp]) {
    barrier->lanes[warp] = 0;
    barrier->warps |= 1u << warp;
    barrier->arrivals++;
    if (core->shadow) gb_cpu_order_arrival(core, block, id, warp);
    uint32_t votes = 0;
    if (barrier->threads)
      gb_cpu_wake(block, warp, lanes_at(block, warp, GB_CPU_ARRIVING, id, &votes));
  }
  uint32_t warps = (block->registers.ntid[0] * block->registers.ntid[1] * block->registers.ntid[2] +
                    GB_CPU_LANES - 1) /
                   GB_CPU_LANES;
  bool whole_block = !barrier->threads || barrier->threads == warps * GB_CPU_LANES;
  uint32_t needed = whole_block ? block->live_warps : barrier->threads / GB_CPU_LANES;
  if (barrier->arrivals >= needed) release(core, block, id);
}

static void check_agreement(const gb_cpu_thread *thread, uint32_t id, uint32_t threads,
                            uint32_t site) {
  const gb_cpu_barrier_state *barrier = &thread->block->barriers[id];
  if (site && barrier->site && site != barrier->site) {
    gb_cpu_fail(thread, "reached a barrier while other threads of its block wait at a different "
                        "one; all threads of a block must reach the same barrier");
  }
  if (threads && barrier->threads && threads != barrier->threads) {
    gb_cpu_fail(thread, "expects %u threads at barrier %u, where others expect %u", threads, id,
                barrier->threads);
  }
}

static uint32_t join(gb_cpu_wait wait, uint32_t id, uint32_t threads, uint32_t site,
                     uint32_t vote) {
  gb_cpu_thread *thread = gb_cpu_running();
  if (id >= GB_CPU_BARRIERS) {
    gb_cpu_fail(thread, "used barrier %u; a block has barriers 0 to %d", id, GB_CPU_BARRIERS - 1);
  }
  if (threads % GB_CPU_LANES || (!threads && wait == GB_CPU_ARRIVING)) {
    gb_cpu_fail(thread, "expects %u threads at barrier %u; that must be a positive multiple of %d",
                threads, id, GB_CPU_LANES);
  }
  gb_cpu_barrier_state *barrier = &thread->block->barriers[id];
  if (barrier->open) {
    check_agreement(thread, id, threads, site);
  } else {
    barrier->open = true;
    barrier->threads = 0;
    barrier->site = site;
  }
  if (threads) barrier->threads = threads;
  uint32_t warp = thread->context.index / GB_CPU_LANES;
  barrier->lanes[warp] |= 1u << thread->context.index % GB_CPU_LANES;
  thread->op = id;
  thread->value = vote;
  gb_cpu_park(thread, wait);
  try_complete(thread->core, thread->block, id, warp);
  gb_cpu_pause(thread);
  return (uint32_t)thread->result;
}

uint32_t gb_cpu_barrier(uint32_t id, uint32_t threads, uint32_t site, uint32_t predicate) {
  return join(GB_CPU_AT_BARRIER, id, threads, site, predicate);
}

void gb_cpu_barrier_arrive(uint32_t id, uint32_t threads) {
  join(GB_CPU_ARRIVING, id, threads, 0, 0);
}

/* A thread at the cluster's barrier has the phase that it waits out as its `op`. */
static void try_complete_cluster(gb_cpu_core *core) {
  if (core->cluster_arrived < core->cluster_live) return;
  uint32_t warps = (core->thread_count + GB_CPU_LANES - 1) / GB_CPU_LANES, votes = 0;
  for (uint32_t rank = core->block_count; rank--;) {
    gb_cpu_block *block = &core->blocks[rank];
    for (uint32_t warp = warps; warp--;) {
      gb_cpu_wake(block, warp,
                  lanes_at(block, warp, GB_CPU_AT_CLUSTER, core->cluster_phase, &votes));
    }
  }
  core->cluster_arrived = 0;
  core->cluster_phase++;
}

static bool has_arrived(const gb_cpu_thread *thread) {
  return thread->arrived_as == thread->context.index + 1;
}

void gb_cpu_cluster_arrive(void) {
  gb_cpu_thread *thread = gb_cpu_running();
  gb_cpu_core *core = thread->core;
  if (has_arrived(thread)) {
    gb_cpu_fail(thread, "arrived at the cluster's barrier twice without waiting at it");
  }
  thread->arrived_as = thread->context.index + 1;
  thread->arrived_in = core->cluster_phase;
  core->cluster_arrived++;
  if (core->shadow) gb_cpu_order_cluster_arrival(thread);
  try_complete_cluster(core);
}

void gb_cpu_cluster_wait(void) {
  gb_cpu_thread *thread = gb_cpu_running();
  if (!has_arrived(thread)) {
    gb_cpu_fail(thread, "waits at the cluster's barrier without having arrived at it");
  }
  thread->arrived_as = 0;
  if (thread->arrived_in == thread->core->cluster_phase) {
    thread->op = thread->arrived_in;
    gb_cpu_park(thread, GB_CPU_AT_CLUSTER);
    gb_cpu_pause(thread);
  }
  if (thread->core->shadow) gb_cpu_order_cluster_departure(thread);
}

static void leave_barriers(gb_cpu_thread *thread) {
  gb_cpu_core *core = thread->core;
  for (uint32_t id = 0; id < GB_CPU_BARRIERS; id++) {
    if (thread->block->barriers[id].open) {
      try_complete(core, thread->block, id, thread->context.index / GB_CPU_LANES);
    }
  }
  core->cluster_live--;
  core->cluster_arrived -= has_arrived(thread) && thread->arrived_in == core->cluster_phase;
  try_complete_cluster(core);
}

void gb_cpu_exit(void) {
  gb_cpu_thread *thread = gb_cpu_running();
  uint32_t *live = &thread->block->live[thread->context.index / GB_CPU_LANES];
  gb_cpu_detach(thread);
  *live &= ~(1u << thread->context.index % GB_CPU_LANES);
  thread->block->live_warps -= !*live;
  if (thread->core->shadow) gb_cpu_order_exit(thread);
  gb_cpu_leave_warp(thread);
  leave_barriers(thread);
  gb_cpu_retire(thread);
}
