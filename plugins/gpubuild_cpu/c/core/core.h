/* A core runs the clusters of a launch one after another, on whichever host thread holds it.
 *
 * It takes the warps of a cluster in turn, each until it has to wait. All of a warp's state is in
 * its register file and its paths, so that waiting needs no stack. */
#pragma once

#include <setjmp.h>

#include "../host/checks.h"
#include "../host/thread_pool.h"
#include "../memory/memory.h"
#include "grid.h"

typedef struct gb_cpu_core gb_cpu_core;

/* A device's host threads, and the cores that none of them holds. */
typedef struct gb_cpu_executor {
  gb_cpu_thread_pool pool;
  pthread_mutex_t lock;
  gb_cpu_core *idle_cores;
} gb_cpu_executor;

/* What the cores that run one grid share. */
typedef struct gb_cpu_launch {
  gb_cpu_job job;
  gb_cpu_executor *executor;
  const gb_cpu_grid *grid;
  const gb_cpu_order *order;
  uint32_t checks;
  uint64_t clusters, chunk_size, began;
  _Atomic uint64_t taken;
  atomic_bool failed;
  gb_status status;
  gb_error *error;
  gb_counts *by_place;
  /* A use of memory that nothing has written is held back, since a race would explain it. */
  atomic_bool has_suspicion;
  _Atomic uint64_t suspected_at;
  gb_error suspicion;
} gb_cpu_launch;

typedef enum gb_cpu_wait {
  GB_CPU_READY,
  GB_CPU_YIELDED,
  GB_CPU_AT_WARP_OP,
  GB_CPU_ARRIVING, /* at a barrier, for the rest of its warp */
  GB_CPU_AT_BARRIER,
  GB_CPU_AT_CLUSTER,
} gb_cpu_wait;

/* Lanes of a warp that are at one instruction. */
typedef struct gb_cpu_path {
  const gb_cpu_instruction *at;
  uint32_t lanes;
  gb_cpu_wait wait;
  uint32_t key; /* the barrier, or the mask of a warp operation */
} gb_cpu_path;

/* An array that grows, and keeps its memory from launch to launch. */
typedef struct gb_cpu_list {
  void *items;
  size_t count, capacity;
} gb_cpu_list;

/* Hardware counts whole warps at a barrier. */
typedef struct gb_cpu_barrier {
  uint32_t arrivals; /* of warps; one that does not wait may come twice */
  uint32_t threads, votes;
  const gb_cpu_instruction *site; /* where all must wait, if they must */
} gb_cpu_barrier;

typedef struct gb_cpu_block {
  uint32_t rank, id[3], cluster_id[3], id_in_cluster[3];
  char *shared;
  gb_cpu_warp *warps;
  uint32_t awaited_warps; /* those in which some lane has not exited */
  /* After those of PTX comes one for each warpgroup, where its warps wait for `wgmma`. */
  gb_cpu_barrier barriers[GB_CPU_BARRIERS + GB_CPU_MAX_WARPS / GB_CPU_WARPGROUP];
} gb_cpu_block;

struct gb_cpu_warp {
  char *registers;
  const gb_cpu_instruction *at;     /* the action that is running */
  const gb_cpu_instruction *next;   /* where it goes on; NULL leaves the path */
  const gb_cpu_instruction *resume; /* where the running path goes on after a pause */
  uint32_t active;                  /* the lanes of the running path */
  uint32_t live;                    /* those that exist and have not ended */
  uint32_t returned;                /* those that have ended, but that barriers still wait for */
  uint32_t index, number;           /* in its block, and in its cluster */
  int32_t patience;                 /* what is left until a loop yields */
  bool can_run, has_stored;
  const gb_cpu_instruction *stalled_at; /* the wait at an mbarrier that has just failed */
  uint32_t stalled_lane, stalled_address;
  gb_cpu_core *core;
  gb_cpu_block *block;
  struct gb_cpu_warp_shadow *shadow;        /* NULL unless the launch is checked */
  uint32_t cluster_arrived, cluster_parity; /* of each lane, until it has waited */
  uint32_t wgmma_groups;
  bool has_async_groups;
  uint32_t async_groups[2][GB_CPU_LANES]; /* committed by each lane: cp.async, then bulk copies */
  gb_cpu_list copies;
  uint32_t path_count; /* besides the running one */
  gb_cpu_path paths[GB_CPU_LANES];
};

typedef enum gb_cpu_space {
  GB_CPU_GENERIC,
  GB_CPU_GLOBAL,
  GB_CPU_SHARED,
  GB_CPU_CLUSTER, /* the shared memory of any block of the cluster */
  GB_CPU_LOCAL,
  GB_CPU_PARAMETERS,
} gb_cpu_space;

/* Generic addresses that an access may use, and where their data is. */
typedef struct gb_cpu_extent {
  uint64_t start, bytes;
  char *data;
  size_t lane_stride; /* of local memory */
  struct gb_cpu_shadow *shadow;
  size_t shadow_offset; /* of `start` */
  gb_cpu_space space;
  bool is_constant, is_shared_with_host;
  gb_cpu_region *region;
} gb_cpu_extent;

enum { GB_CPU_CACHED_EXTENTS = 32 };

struct gb_cpu_core {
  gb_cpu_launch *launch;
  const gb_cpu_grid *grid;
  const gb_cpu_kernel *kernel;
  uint32_t checks;
  jmp_buf escape;

  uint64_t cluster, clusters_end; /* the next to begin, and the end of those that it has taken */
  uint32_t block_count, thread_count, warps_per_block, warp_count;
  uint32_t live_warps;
  uint64_t progress; /* grows whenever a warp does more than poll an mbarrier */
  bool has_polled;   /* whether a loop has lately read memory that another may change */
  uint32_t cluster_awaited, cluster_arrived, cluster_phase;

  uint32_t shared_bytes, shared_stride, local_stride;
  gb_cpu_list warps, registers, shared, local, bulk_copies;

  gb_cpu_extent extents[GB_CPU_CACHED_EXTENTS]; /* of global memory, by the address's tag */
  gb_cpu_list held; /* an extent of each region that it has used, which no free can pull away */

  struct gb_cpu_core_shadow *shadow; /* NULL unless the launch is checked */
  gb_cpu_core *next;
  gb_cpu_block blocks[GB_CPU_MAX_CLUSTER];
};

static inline gb_u32 *gb_cpu_words(const gb_cpu_warp *warp, gb_cpu_register at) {
  return (gb_u32 *)(warp->registers + at);
}

static inline gb_u64 *gb_cpu_longs(const gb_cpu_warp *warp, gb_cpu_register at) {
  return (gb_u64 *)(warp->registers + at);
}

static inline gb_cpu_warp *gb_cpu_warps(const gb_cpu_core *core) { return core->warps.items; }

static inline const gb_cpu_site *gb_cpu_site_of(const gb_cpu_warp *warp,
                                                const gb_cpu_instruction *at) {
  return &warp->core->kernel->sites[at - warp->core->kernel->code];
}

/* Makes room for `count` items, aligned for any access. If there is none, the launch fails. */
void *gb_cpu_reserve(gb_cpu_core *core, gb_cpu_list *list, size_t count, size_t size);

static inline void *gb_cpu_append(gb_cpu_core *core, gb_cpu_list *list, size_t size) {
  char *items = gb_cpu_reserve(core, list, list->count + 1, size);
  return items + size * list->count++;
}
#define GB_CPU_APPEND(core, list, type) ((type *)gb_cpu_append(core, list, sizeof(type)))

typedef struct gb_cpu_text {
  char text[480];
} gb_cpu_text;

/* "thread [1,0,0]", for the thread with this index in a block of these sizes along x and y. */
gb_cpu_text gb_cpu_name_thread(uint32_t index, uint32_t width, uint32_t height);

/* " at file:line", or "" if the code was built with no lines. */
gb_cpu_text gb_cpu_name_place(const gb_cpu_site *site);

/* Writes the place of `warp->at`, the kernel, the block and the thread, and then `what`. */
void gb_cpu_describe(gb_error *error, const gb_cpu_warp *warp, uint32_t lane, const char *what);

/* Each ends the core's part in the launch. Only a launch's first failure is kept, and for
 * gb_cpu_fail that is its suspicion if it has one. */
_Noreturn void gb_cpu_fail(const gb_cpu_warp *warp, uint32_t lane, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
_Noreturn void gb_cpu_fail_with(gb_cpu_core *core, gb_status status, const gb_error *error);
_Noreturn void gb_cpu_fail_for_memory(gb_cpu_core *core);

void gb_cpu_record_failure(gb_cpu_launch *launch, gb_status status, const gb_error *error);

uint64_t gb_cpu_clock(void);
