/* Sets a core up for a launch, and runs one cluster after another. */
#include <sched.h>

#include "../copies/async_copies.h"
#include "../copies/bulk_copies.h"
#include "../core/paths.h"
#include "../sanitizer/peers.h"
#include "../sanitizer/watch.h"
#include "scheduler.h"

enum { SHARED_ALIGNMENT = 1024, ROUNDS_PER_CHECK = 64, LONG_SPIN_NS = 10 * 1000 * 1000 };

/* A loop that gives up on an mbarrier after more polls than this is taken for a deadlock. */
enum { MAX_IDLE_ROUNDS = 100 * 1000 };

/* How long a launch may go on to find the race behind its use of uninitialized memory. */
static const uint64_t SUSPICION_NS = 5000000000;

static void split(uint64_t index, const uint32_t sizes[3], uint32_t coordinates[3]) {
  coordinates[0] = (uint32_t)(index % sizes[0]);
  index /= sizes[0];
  coordinates[1] = (uint32_t)(index % sizes[1]);
  coordinates[2] = (uint32_t)(index / sizes[1]);
}

static void set_up(gb_cpu_core *core) {
  const gb_cpu_grid *grid = core->grid;
  const gb_cpu_description *kernel = core->kernel->description;
  core->thread_count = grid->threads[0] * grid->threads[1] * grid->threads[2];
  core->block_count = grid->cluster[0] * grid->cluster[1] * grid->cluster[2];
  core->warps_per_block = (core->thread_count + GB_CPU_LANES - 1) / GB_CPU_LANES;
  size_t count = core->warp_count = core->block_count * core->warps_per_block;
  core->shared_bytes = kernel->static_shared + grid->dynamic_shared;
  core->shared_stride =
      (core->shared_bytes + SHARED_ALIGNMENT - 1) / SHARED_ALIGNMENT * SHARED_ALIGNMENT;
  core->local_stride = kernel->local_bytes;
  char *shared =
      gb_cpu_reserve(core, &core->shared, core->block_count * core->shared_stride + 1, 1);
  char *registers = gb_cpu_reserve(core, &core->registers, count * kernel->register_bytes, 1);
  gb_cpu_reserve(core, &core->local, count * GB_CPU_LANES * core->local_stride + 1, 1);
  gb_cpu_warp *warps = gb_cpu_reserve(core, &core->warps, count, sizeof *warps);
  while (core->warps.count < count) warps[core->warps.count++] = (gb_cpu_warp){.core = core};
  core->bulk_copies.count = 0;

  for (uint32_t rank = 0; rank < core->block_count; rank++) {
    gb_cpu_block *block = &core->blocks[rank];
    *block = (gb_cpu_block){rank, .shared = shared + rank * core->shared_stride,
                            .warps = warps + rank * core->warps_per_block};
    split(rank, grid->cluster, block->id_in_cluster);
  }
  uint32_t checks = core->checks;
  core->checks &= GB_CPU_NANS; /* the prologue uses no memory */
  for (uint32_t number = 0; number < count; number++) {
    gb_cpu_warp *warp = &warps[number];
    warp->registers = registers + (size_t)number * kernel->register_bytes;
    warp->block = &core->blocks[number / core->warps_per_block];
    warp->number = number, warp->index = number % core->warps_per_block;
    warp->active = warp->live = GB_CPU_ALL_LANES;
    warp->shadow = NULL;
    warp->copies.count = 0;
    gb_cpu_run_path(warp, core->kernel->code);
  }
  if ((core->checks = checks)) gb_cpu_watch_launch(core);
}

void gb_cpu_distribute(gb_cpu_launch *launch) {
  gb_cpu_thread_pool *pool = &launch->executor->pool;
  uint32_t others = pool->processors - 1;
  uint32_t wanted = launch->clusters - 1 < others ? (uint32_t)launch->clusters - 1 : others;
  if (wanted) gb_cpu_pool_offer(pool, &launch->job, wanted, others);
}

static bool take_chunk(gb_cpu_launch *launch, gb_cpu_core *core) {
  uint64_t count = launch->chunk_size, first = atomic_fetch_add(&launch->taken, count);
  if (first >= launch->clusters) return false;
  core->cluster = first;
  core->clusters_end = launch->clusters - first < count ? launch->clusters : first + count;
  if (first && !launch->job.offered && gb_cpu_clock() - launch->began > GB_CPU_BRIEF_NS)
    gb_cpu_distribute(launch);
  return true;
}

static void begin_cluster(gb_cpu_core *core) {
  const gb_cpu_grid *grid = core->grid;
  uint32_t counts[3], id[3];
  for (int axis = 0; axis < 3; axis++) counts[axis] = grid->blocks[axis] / grid->cluster[axis];
  split(core->cluster++, counts, id);
  for (gb_cpu_block *block = core->blocks; block < core->blocks + core->block_count; block++) {
    for (int axis = 0; axis < 3; axis++) {
      block->cluster_id[axis] = id[axis];
      block->id[axis] = id[axis] * grid->cluster[axis] + block->id_in_cluster[axis];
    }
    block->awaited_warps = core->warps_per_block;
    memset(block->barriers, 0, sizeof block->barriers);
    if (core->shared_bytes) gb_cpu_poison(block->shared, core->shared_bytes);
  }
  core->live_warps = core->warp_count;
  core->cluster_awaited = core->block_count * core->thread_count;
  core->cluster_arrived = core->cluster_phase = 0;
  for (gb_cpu_warp *warp = gb_cpu_warps(core); warp < gb_cpu_warps(core) + core->warp_count;
       warp++) {
    uint32_t threads = core->thread_count - warp->index * GB_CPU_LANES;
    warp->active = warp->live = threads < GB_CPU_LANES ? (1u << threads) - 1 : GB_CPU_ALL_LANES;
    warp->resume = core->kernel->code + core->kernel->description->entry;
    warp->returned = warp->cluster_arrived = warp->wgmma_groups = warp->path_count = 0;
    warp->patience = GB_CPU_PATIENCE;
    warp->can_run = true;
    warp->has_stored = warp->has_async_groups = false;
  }
  if (core->shadow) gb_cpu_watch_cluster(core);
}

/* The cluster may be waiting for one that has not begun, which on a GPU would be resident too. */
static void check_spin(gb_cpu_core *core, uint64_t *began) {
  gb_cpu_launch *launch = core->launch;
  uint64_t now = gb_cpu_clock(), suspected = launch->suspected_at;
  if (launch->failed) longjmp(core->escape, 1);
  if (suspected && now > suspected + SUSPICION_NS)
    gb_cpu_fail_with(core, GB_DEVICE_ERROR, &launch->suspicion);
  if (!*began) *began = now;
  if (now - *began < LONG_SPIN_NS || !core->has_polled) return;
  bool could_be_resident = launch->clusters <= GB_CPU_MAX_WORKERS;
  if (could_be_resident && launch->taken < launch->clusters)
    gb_cpu_pool_offer(&launch->executor->pool, &launch->job, 1, GB_CPU_MAX_WORKERS);
  core->has_polled = false;
  sched_yield();
}

static void run_warps(gb_cpu_core *core) {
  gb_cpu_warp *warps = gb_cpu_warps(core), *end = warps + core->warp_count;
  uint64_t began = 0;
  core->has_polled = false;
  for (uint32_t rounds = 1, idle_rounds = 0; core->live_warps; rounds++) {
    uint64_t progress = core->progress;
    bool has_run = false;
    for (gb_cpu_warp *warp = warps; warp < end; warp++) {
      if (!warp->can_run) continue;
      has_run = true;
      gb_cpu_run_warp(warp);
    }
    idle_rounds = core->progress == progress ? idle_rounds + 1 : 0;
    if (!has_run || idle_rounds > MAX_IDLE_ROUNDS) gb_cpu_fail_deadlock(core);
    if (rounds % ROUNDS_PER_CHECK == 0) check_spin(core, &began);
  }
  if (core->bulk_copies.count) gb_cpu_finish_bulk_copies(core);
  for (gb_cpu_warp *warp = warps; warp < end; warp++)
    if (warp->copies.count) gb_cpu_forget_copies(warp);
  if (core->shadow && core->block_count > 1) gb_cpu_check_peers(core);
}

void gb_cpu_run_clusters(gb_cpu_core *core) {
  gb_cpu_launch *launch = core->launch;
  if (!take_chunk(launch, core)) return;
  set_up(core);
  while (!launch->failed && (core->cluster < core->clusters_end || take_chunk(launch, core))) {
    begin_cluster(core);
    run_warps(core);
  }
}
