/* The shadow state of an instrumented kernel, for finding races and counting memory transactions.
 *
 * A core runs one thread at a time, so one counter gives every access and every synchronisation a
 * time. It never goes back, so nothing has to be cleared between clusters. Threads are numbered
 * through the cluster, with each block padded to whole warps. */
#pragma once

#include "../core/core.h"

/* One lane's part in a request. */
typedef struct gb_cpu_lane_access {
  uint64_t request; /* the same in the lanes that run one instruction together */
  uintptr_t address;
  uint32_t place;
  uint8_t bytes, width, lane;
  bool is_shared;
} gb_cpu_lane_access;

typedef struct gb_cpu_epoch {
  uint64_t time;
  uint32_t place;
  uint16_t thread, access;
} gb_cpu_epoch;

/* The latest accesses to a byte. Two of those that may be concurrent are enough: no thread is both.
 * The first cell of a word stands for all four until they are used apart. */
typedef struct gb_cpu_cell {
  gb_cpu_epoch write, reads[2], updates[2];
  bool is_split;
} gb_cpu_cell;

typedef struct gb_cpu_copy_in_flight {
  uint32_t offset, bytes, group;
} gb_cpu_copy_in_flight;

/* For each thread, the time up to which its accesses happen before. NULL is all zeros. */
typedef uint64_t *gb_cpu_vector_clock;

typedef struct gb_cpu_shadow_thread {
  uint64_t path, fenced_at;
  uint64_t flags_read; /* a bit for each of `flags`, since its last fence */
  gb_cpu_vector_clock clock;
  gb_cpu_copy_in_flight *copies;
  uint32_t copy_count, copy_capacity, groups, accesses;
} gb_cpu_shadow_thread;

typedef struct gb_cpu_shadow_warp {
  gb_cpu_vector_clock clock;
  gb_cpu_lane_access *parts;
  uint32_t part_count, part_capacity;
  uint32_t returned, cluster_phase;
} gb_cpu_shadow_warp;

enum { GB_CPU_FLAGS = 61 };

struct gb_cpu_shadow {
  uint64_t now, cluster_began;
  uint32_t warps_per_block, thread_count;
  gb_cpu_shadow_thread *threads;
  gb_cpu_shadow_warp *warps;
  gb_cpu_cell *cells; /* four planes, one for each byte of a word */
  size_t words;
  gb_cpu_vector_clock barriers[GB_CPU_MAX_CLUSTER][GB_CPU_BARRIERS], cluster[2];
  gb_cpu_vector_clock flags[GB_CPU_FLAGS]; /* what was released at an address, by its remainder */
  gb_counts *counts;                       /* by place */
};

static inline uint32_t gb_cpu_first_warp(const gb_cpu_core *core, const gb_cpu_block *block) {
  return (uint32_t)(block - core->blocks) * core->shadow->warps_per_block;
}

static inline uint32_t gb_cpu_number(const gb_cpu_thread *thread) {
  return gb_cpu_first_warp(thread->core, thread->block) * GB_CPU_LANES + thread->context.index;
}

static inline uint64_t gb_cpu_mix(uint64_t path, uint64_t step) {
  uint64_t mixed = (path ^ path >> 29) * 0x9E3779B97F4A7C15u + step;
  return (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93u + 1;
}

/* Fails the launch if `memory` is NULL. */
static inline void *gb_cpu_check_allocation(void *memory) {
  if (!memory) gb_cpu_fail(gb_cpu_running(), "there is no host memory left to count its accesses");
  return memory;
}

/* vector_clocks.c: how the threads synchronise. */
void gb_cpu_order_arrival(gb_cpu_core *core, gb_cpu_block *block, uint32_t id, uint32_t warp);
void gb_cpu_order_departure(gb_cpu_core *core, gb_cpu_block *block, uint32_t id, uint32_t warp);
void gb_cpu_order_lanes(const gb_cpu_thread *thread, uint32_t lanes);
void gb_cpu_order_cluster_arrival(gb_cpu_thread *thread);
void gb_cpu_order_cluster_departure(gb_cpu_thread *thread);
void gb_cpu_order_exit(gb_cpu_thread *thread);
bool gb_cpu_happens_before(const gb_cpu_shadow *shadow, gb_cpu_epoch epoch, uint32_t thread);

/* coalescing.c. Counting leaves the requests that a lane may yet join, unless told to take `all`.
 */
void gb_cpu_add_lane_access(gb_cpu_thread *thread, gb_cpu_lane_access part);
bool gb_cpu_count_requests(gb_cpu_core *core, uint32_t warp, bool all);

/* races.c. An offset is from the start of the core's shared memory. */
void gb_cpu_check_race(gb_cpu_thread *thread, size_t offset, size_t bytes, gb_cpu_access access,
                       uint32_t place);
void gb_cpu_complete_copies(gb_cpu_shadow *shadow, uint32_t thread, uint32_t groups, uint64_t time);

/* shadow.c. The first two are false if memory ran out. */
bool gb_cpu_shadow_create(gb_cpu_core *core);
bool gb_cpu_shadow_end_cluster(gb_cpu_core *core);
void gb_cpu_shadow_destroy(gb_cpu_core *core, gb_counts *by_place);
gb_status gb_cpu_report_counts(const gb_cpu_grid *grid, const gb_counts *by_place, gb_error *error);
