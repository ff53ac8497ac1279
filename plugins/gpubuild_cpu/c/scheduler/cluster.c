/* Sets a core up for a launch, and for each cluster in turn. */
#include <stdlib.h>
#include <string.h>

#include "scheduler.h"

enum { SHARED_ALIGNMENT = 1024 };

static size_t align_shared(size_t bytes) {
  return (bytes + SHARED_ALIGNMENT - 1) / SHARED_ALIGNMENT * SHARED_ALIGNMENT;
}

static bool reserve_spans(gb_cpu_core *core, uint32_t count) {
  if (count <= core->span_capacity) return true;
  free(core->spans);
  free(core->filled);
  core->spans = calloc(count, sizeof *core->spans);
  core->filled = calloc(count, sizeof *core->filled);
  core->span_capacity = core->spans && core->filled ? count : 0;
  return core->span_capacity != 0;
}

static bool reserve_shared(gb_cpu_core *core, size_t bytes) {
  if (bytes <= core->shared_capacity) return true;
  free(core->shared);
  core->shared = aligned_alloc(SHARED_ALIGNMENT, bytes);
  core->shared_capacity = core->shared ? bytes : 0;
  return core->shared != NULL;
}

static void number_threads(gb_cpu_core *core, const uint32_t threads[3]) {
  if (memcmp(core->tids_for, threads, sizeof core->tids_for) == 0) return;
  memcpy(core->tids_for, threads, sizeof core->tids_for);
  gb_cpu_tid *tid = core->tids;
  for (uint16_t z = 0; z < threads[2]; z++) {
    for (uint16_t y = 0; y < threads[1]; y++) {
      for (uint16_t x = 0; x < threads[0]; x++) *tid++ = (gb_cpu_tid){{x, y, z}};
    }
  }
}

static void split(uint64_t index, const uint32_t sizes[3], uint32_t coordinates[3]) {
  coordinates[0] = (uint32_t)(index % sizes[0]);
  index /= sizes[0];
  coordinates[1] = (uint32_t)(index % sizes[1]);
  coordinates[2] = (uint32_t)(index / sizes[1]);
}

static void reset_block(gb_cpu_block *block, uint32_t threads) {
  if (block->used) {
    memset(block->at_warp_op, 0, sizeof block->at_warp_op);
    memset(block->barriers, 0, sizeof block->barriers);
  }
  block->used = false;
  block->live_warps = (threads + GB_CPU_LANES - 1) / GB_CPU_LANES;
  for (uint32_t warp = 0; warp < block->live_warps; warp++) block->live[warp] = UINT32_MAX;
  block->live[block->live_warps - 1] >>= -threads % GB_CPU_LANES;
}

static bool set_up(gb_cpu_core *core, const gb_cpu_grid *grid) {
  uint32_t fixed = grid->function->kernel->shared;
  size_t dynamic_at = grid->dynamic_shared ? align_shared(fixed) : fixed;
  core->thread_count = grid->threads[0] * grid->threads[1] * grid->threads[2];
  core->block_count = grid->cluster[0] * grid->cluster[1] * grid->cluster[2];
  core->shared_stride = align_shared(dynamic_at + grid->dynamic_shared + 1);
  if (!reserve_spans(core, grid->function->module->span_count)) return false;
  if (!reserve_shared(core, core->shared_stride * core->block_count)) return false;
  number_threads(core, grid->threads);
  for (uint32_t rank = 0; rank < core->block_count; rank++) {
    gb_cpu_registers *registers = &core->blocks[rank].registers;
    registers->shared = core->shared + rank * core->shared_stride;
    registers->dynamic_shared = registers->shared + dynamic_at;
    registers->dynamic_smem_size = grid->dynamic_shared;
    registers->total_smem_size = (uint32_t)dynamic_at + grid->dynamic_shared;
    registers->gridid = grid->id;
    registers->cluster_nctarank = core->block_count;
    registers->cluster_ctarank = rank;
    split(rank, grid->cluster, registers->cluster_ctaid);
    for (int axis = 0; axis < 3; axis++) {
      registers->ntid[axis] = grid->threads[axis];
      registers->nctaid[axis] = grid->blocks[axis];
      registers->cluster_nctaid[axis] = grid->cluster[axis];
      registers->nclusterid[axis] = grid->blocks[axis] / grid->cluster[axis];
    }
    reset_block(&core->blocks[rank], core->thread_count);
  }
  return !grid->function->module->place_count || gb_cpu_shadow_create(core);
}

static void fail_for_memory(gb_cpu_core *core) {
  gb_cpu_record_failure(core->launch, GB_OUT_OF_MEMORY, "the cpu device is out of host memory");
  core->failed = true;
}

void gb_cpu_start_core(gb_cpu_core *core, gb_cpu_launch *launch) {
  core->launch = launch;
  core->grid = launch->grid;
  core->cluster = core->clusters_end = 0;
  core->failed = false;
  if (!set_up(core, launch->grid)) fail_for_memory(core);
}

void gb_cpu_distribute(gb_cpu_launch *launch) {
  gb_cpu_thread_pool *pool = &launch->executor->pool;
  uint32_t others = pool->processors - 1;
  uint32_t wanted = launch->clusters - 1 < others ? (uint32_t)launch->clusters - 1 : others;
  if (wanted) gb_cpu_pool_offer(pool, &launch->job, wanted, others);
}

static bool take_chunk(gb_cpu_launch *launch, gb_cpu_core *core) {
  uint64_t count = launch->chunk_size, first = atomic_fetch_add(&launch->taken, count);
  if (first >= launch->clusters || launch->failed) return false;
  core->cluster = first;
  core->clusters_end = launch->clusters - first < count ? launch->clusters : first + count;
  if (first && !launch->job.offered && gb_cpu_clock() - launch->began > GB_CPU_BRIEF_NS)
    gb_cpu_distribute(launch);
  return true;
}

bool gb_cpu_next_cluster(gb_cpu_core *core) {
  if (core->shadow && !gb_cpu_shadow_end_cluster(core)) {
    fail_for_memory(core);
    return false;
  }
  if (core->cluster == core->clusters_end && !take_chunk(core->launch, core)) return false;
  for (gb_cpu_block *block = core->blocks; block < core->blocks + core->block_count; block++) {
    gb_cpu_registers *registers = &block->registers;
    split(core->cluster, registers->nclusterid, registers->clusterid);
    for (int axis = 0; axis < 3; axis++) {
      if (core->grid->reverse)
        registers->clusterid[axis] = registers->nclusterid[axis] - 1 - registers->clusterid[axis];
      registers->ctaid[axis] = registers->clusterid[axis] * registers->cluster_nctaid[axis] +
                               registers->cluster_ctaid[axis];
    }
    memset(registers->shared, GB_CPU_POISON, registers->total_smem_size);
    if (block->used) reset_block(block, core->thread_count);
  }
  core->cluster++;
  core->cluster_live = core->block_count * core->thread_count;
  core->cluster_arrived = core->yields = 0;
  return true;
}
