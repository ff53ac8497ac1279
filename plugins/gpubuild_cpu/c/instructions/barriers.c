#include "barriers.h"

#include "../core/paths.h"
#include "../sanitizer/clocks.h"
#include "instructions.h"

enum {
  WAITS = 1,
  ALIGNED = 2,  /* a warp's lanes must all be at this instruction */
  ONE_SITE = 4, /* and so must the block's */
};

typedef struct operands {
  uint32_t flags;
  gb_cpu_register id, threads, predicate, votes;
} operands;

static bool is_at(const gb_cpu_path *path, gb_cpu_wait wait, uint32_t id) {
  return path->wait == wait && path->key == id;
}

static void go_on(gb_cpu_warp *warp, gb_cpu_path *path) {
  path->at++;
  path->wait = GB_CPU_READY;
  warp->can_run = true;
}

static void try_release(gb_cpu_warp *any, uint32_t id) {
  gb_cpu_block *block = any->block;
  gb_cpu_barrier *barrier = &block->barriers[id];
  uint32_t warps = any->core->warps_per_block;
  bool is_whole = !barrier->threads || barrier->threads == warps * GB_CPU_LANES;
  uint32_t needed = is_whole ? block->awaited_warps : barrier->threads / GB_CPU_LANES;
  if (!barrier->arrivals || barrier->arrivals < needed) return;
  for (gb_cpu_warp *warp = block->warps; warp < block->warps + warps; warp++) {
    bool departs = false;
    GB_CPU_EACH_PATH(path, warp) {
      if (!is_at(path, GB_CPU_AT_BARRIER, id)) continue;
      const operands *op = path->at->operands;
      GB_CPU_EACH_LANE(lane, id < GB_CPU_BARRIERS && op->votes ? path->lanes : 0)
        gb_cpu_words(warp, op->votes)[lane] = barrier->votes;
      go_on(warp, path);
      departs = true;
    }
    if (departs && warp->shadow) gb_cpu_order_departure(warp, id);
  }
  if (any->shadow) gb_cpu_order_reset(any, id);
  *barrier = (gb_cpu_barrier){0};
}

static void count_arrival(gb_cpu_warp *warp, uint32_t id) {
  warp->block->barriers[id].arrivals++;
  warp->core->progress++;
  warp->has_stored = false;
  if (warp->shadow) {
    warp->shadow->accessed = 0;
    gb_cpu_order_arrival(warp, id);
  }
  try_release(warp, id);
}

static void check_agreement(gb_cpu_warp *warp, uint32_t lane, uint32_t id, uint32_t threads,
                            uint32_t flags) {
  if (id >= GB_CPU_BARRIERS)
    gb_cpu_fail(warp, lane, "used barrier %u; a block has barriers 0 to %d", id,
                GB_CPU_BARRIERS - 1);
  if (threads % GB_CPU_LANES || (!threads && !(flags & WAITS))) {
    gb_cpu_fail(warp, lane,
                "expects %u threads at barrier %u; that must be a positive multiple of %d", threads,
                id, GB_CPU_LANES);
  }
  gb_cpu_barrier *barrier = &warp->block->barriers[id];
  const gb_cpu_instruction *other = flags & ONE_SITE ? barrier->site : NULL;
  GB_CPU_EACH_PATH(path, warp) {
    if (flags & ALIGNED && is_at(path, GB_CPU_ARRIVING, id) && path->at != warp->at)
      other = path->at;
  }
  if (other && other != warp->at) {
    gb_cpu_fail(warp, lane,
                "reached a barrier while other threads of its block wait at a different one%s; all "
                "must reach the same barrier",
                gb_cpu_name_place(gb_cpu_site_of(warp, other)).text);
  }
  if (threads && barrier->threads && threads != barrier->threads) {
    gb_cpu_fail(warp, lane, "expects %u threads at barrier %u, where others expect %u", threads, id,
                barrier->threads);
  }
  if (flags & ONE_SITE) barrier->site = warp->at;
}

static void barrier(gb_cpu_warp *warp, const void *given, uint32_t lanes) {
  const operands *op = given;
  uint32_t first = gb_cpu_first(lanes), id = gb_cpu_words(warp, op->id)[first], present = 0;
  uint32_t threads = op->threads ? gb_cpu_words(warp, op->threads)[first] : 0;
  check_agreement(warp, first, id, threads, op->flags);
  gb_cpu_park(warp, lanes, GB_CPU_ARRIVING, id);
  gb_cpu_leave_path(warp);
  GB_CPU_EACH_PATH(path, warp) present |= is_at(path, GB_CPU_ARRIVING, id) ? path->lanes : 0;
  gb_cpu_barrier *state = &warp->block->barriers[id];
  if (present != (warp->live | warp->returned)) return;
  if (threads) state->threads = threads;
  GB_CPU_EACH_PATH(path, warp) {
    const operands *own = path->at->operands;
    uint32_t votes = own->predicate ? gb_cpu_ballot(gb_cpu_words(warp, own->predicate)) : 0;
    state->votes += (uint32_t)__builtin_popcount(votes & path->lanes);
    if (own->flags & WAITS) path->wait = GB_CPU_AT_BARRIER;
    else go_on(warp, path);
  }
  count_arrival(warp, id);
}

void gb_cpu_await_warpgroup(gb_cpu_warp *warp) {
  uint32_t id = GB_CPU_BARRIERS + warp->index / GB_CPU_WARPGROUP;
  warp->block->barriers[id].threads = GB_CPU_WARPGROUP * GB_CPU_LANES;
  gb_cpu_park(warp, GB_CPU_ALL_LANES, GB_CPU_AT_BARRIER, id);
  gb_cpu_leave_path(warp);
  bool has_stored = warp->has_stored;
  count_arrival(warp, id);
  warp->has_stored = has_stored;
}

void gb_cpu_leave_barriers(gb_cpu_warp *warp) {
  gb_cpu_retry(warp, GB_CPU_ARRIVING);
  if (warp->live | warp->returned) return;
  warp->block->awaited_warps--;
  for (uint32_t id = 0; id < GB_CPU_BARRIERS; id++)
    if (warp->block->barriers[id].arrivals) try_release(warp, id);
}

static void try_release_cluster(gb_cpu_core *core) {
  if (!core->cluster_arrived || core->cluster_arrived < core->cluster_awaited) return;
  core->cluster_arrived = 0;
  core->cluster_phase++;
  for (uint32_t number = 0; number < core->warp_count; number++)
    gb_cpu_retry(&gb_cpu_warps(core)[number], GB_CPU_AT_CLUSTER);
}

/* Those that have arrived in the phase that is still open. */
static uint32_t in_open_phase(const gb_cpu_warp *warp) {
  return warp->cluster_arrived &
         (warp->core->cluster_phase % 2 ? warp->cluster_parity : ~warp->cluster_parity);
}

void gb_cpu_leave_cluster(gb_cpu_warp *warp, uint32_t lanes) {
  gb_cpu_core *core = warp->core;
  core->cluster_awaited -= (uint32_t)__builtin_popcount(lanes);
  core->cluster_arrived -= (uint32_t)__builtin_popcount(lanes & in_open_phase(warp));
  try_release_cluster(core);
}

static void cluster_arrive(gb_cpu_warp *warp, const void *none, uint32_t lanes) {
  (void)none;
  gb_cpu_core *core = warp->core;
  if (lanes & warp->cluster_arrived) {
    gb_cpu_fail(warp, gb_cpu_first(lanes & warp->cluster_arrived),
                "arrived at the cluster's barrier twice without waiting at it");
  }
  uint32_t parity = core->cluster_phase % 2;
  warp->cluster_arrived |= lanes;
  warp->cluster_parity = parity ? warp->cluster_parity | lanes : warp->cluster_parity & ~lanes;
  core->cluster_arrived += (uint32_t)__builtin_popcount(lanes);
  core->progress++;
  gb_cpu_order_cluster_arrival(warp, parity);
  try_release_cluster(core);
}

static void cluster_wait(gb_cpu_warp *warp, const void *none, uint32_t lanes) {
  (void)none;
  if (lanes & ~warp->cluster_arrived) {
    gb_cpu_fail(warp, gb_cpu_first(lanes & ~warp->cluster_arrived),
                "waits at the cluster's barrier without having arrived at it");
  }
  uint32_t early = lanes & in_open_phase(warp);
  warp->cluster_arrived &= ~(lanes & ~early);
  if (early != lanes) gb_cpu_order_cluster_departure(warp, (warp->core->cluster_phase + 1) % 2);
  if (!early) return;
  gb_cpu_park(warp, early, GB_CPU_AT_CLUSTER, 0);
  gb_cpu_leave_path(warp);
}

const gb_cpu_operation gb_cpu_barrier_actions[] = {
    GB_CPU_ACTS(barrier), GB_CPU_ACTS(cluster_arrive), GB_CPU_ACTS(cluster_wait), {0}};
