/* A core runs the clusters of a launch one after another, on whichever host thread holds it.
 *
 * A block starts as one fiber that loops over all of its threads. When a thread has to wait, it
 * keeps that fiber and a new one takes the rest of the loop. So a kernel that never waits never
 * switches, and the order of a block's threads is always the same. In a launch that runs in
 * reverse, each thread has a fiber from the start. */
#pragma once

#include "grid.h"
#include "../host/fiber.h"
#include "../host/thread_pool.h"

typedef struct gb_cpu_core gb_cpu_core;
typedef struct gb_cpu_block gb_cpu_block;
typedef struct gb_cpu_shadow gb_cpu_shadow;

/* A device's host threads, and the cores that none of them holds. */
typedef struct gb_cpu_executor {
  gb_cpu_thread_pool pool;
  pthread_mutex_t lock;
  gb_cpu_core *idle_cores;
} gb_cpu_executor;

typedef enum gb_cpu_wait {
  GB_CPU_AT_BARRIER,
  GB_CPU_ARRIVING, /* at a barrier, but only for the rest of its warp */
  GB_CPU_AT_WARP_OP,
  GB_CPU_AT_CLUSTER,
} gb_cpu_wait;

/* The async copies that a thread has begun and not yet waited for, oldest first. */
typedef struct gb_cpu_pending_copy gb_cpu_pending_copy;
typedef struct gb_cpu_copies {
  gb_cpu_pending_copy *pending;
  size_t count, capacity;
  uint64_t groups; /* how many have been committed */
} gb_cpu_copies;

typedef struct gb_cpu_thread {
  gb_cpu_context context;
  gb_cpu_wait wait;
  struct gb_cpu_thread *next; /* among the ready or the idle */
  gb_cpu_core *core;
  gb_cpu_block *block;
  uint32_t op; /* a gb_cpu_warp_op, or a barrier's id */
  uint32_t mask, offset, clamp;
  uint64_t value, result;
  uint32_t arrived_as; /* `index` + 1, between its arrival at the cluster's barrier and its wait */
  uint32_t arrived_in; /* the phase of that arrival */
  gb_cpu_copies copies;
  gb_cpu_fiber fiber;
  struct gb_cpu_thread *sibling; /* among all of the core's */
} gb_cpu_thread;

/* Hardware counts whole warps at a barrier. */
typedef struct gb_cpu_barrier_state {
  uint32_t lanes[GB_CPU_MAX_WARPS]; /* of warps that are still arriving */
  uint32_t warps;                   /* a bit for each that has arrived */
  uint32_t arrivals;                /* of warps; one that does not wait may come twice */
  uint32_t threads, site;
  bool open;
} gb_cpu_barrier_state;

struct gb_cpu_block {
  gb_cpu_registers registers;
  bool used; /* whether anything below has changed since the block began */
  uint32_t live_warps;
  uint32_t live[GB_CPU_MAX_WARPS];       /* lanes that exist and have not run nvvm.exit */
  uint32_t at_warp_op[GB_CPU_MAX_WARPS]; /* lanes that wait at a warp operation */
  gb_cpu_barrier_state barriers[GB_CPU_BARRIERS];
  gb_cpu_thread *waiting[GB_CPU_MAX_THREADS];
};

/* What the cores that run one grid share. */
typedef struct gb_cpu_launch {
  gb_cpu_job job;
  gb_cpu_executor *executor;
  const gb_cpu_grid *grid;
  uint64_t clusters, chunk_size, began;
  _Atomic uint64_t taken;
  atomic_bool failed;
  gb_status status;
  gb_error *error;
  gb_counts *by_place;
} gb_cpu_launch;

enum { GB_CPU_MAX_HELD = 64 };

struct gb_cpu_core {
  gb_cpu_thread *running, *ready, *last_ready, *idle, *all;
  uint32_t waiting_count;
  gb_cpu_fiber host;

  gb_cpu_launch *launch;
  const gb_cpu_grid *grid;
  uint64_t cluster, clusters_end; /* the next to begin, and the end of those that it has taken */
  uint32_t block_count, thread_count;
  bool failed;
  uint32_t yields;     /* since the cluster began */
  uint64_t spin_began; /* by gb_cpu_clock */
  uint32_t cluster_live, cluster_arrived, cluster_phase;

  char *shared; /* each block's, `shared_stride` apart */
  size_t shared_stride, shared_capacity;

  gb_cpu_span *spans;
  uint32_t *filled; /* the spans that are not zero */
  uint32_t span_capacity, filled_count, held_count;
  gb_cpu_region *held[GB_CPU_MAX_HELD];

  gb_cpu_shadow *shadow; /* NULL unless the kernel counts its accesses */

  gb_cpu_core *next;
  uint32_t tids_for[3];
  gb_cpu_tid tids[GB_CPU_MAX_THREADS];
  gb_cpu_block blocks[GB_CPU_MAX_CLUSTER];
};

/* The one that this host thread runs. */
extern _Thread_local gb_cpu_core *gb_cpu_this_core;

static inline gb_cpu_thread *gb_cpu_running(void) { return (gb_cpu_thread *)gb_cpu_self(); }

/* Removes the lowest bit of a mask, and gives its number. */
static inline uint32_t gb_cpu_pop_bit(uint32_t *mask) {
  uint32_t bit = (uint32_t)__builtin_ctz(*mask);
  *mask &= *mask - 1;
  return bit;
}

/* Fails the launch. The message follows the names of the kernel, the block and the thread. */
_Noreturn void gb_cpu_fail(const gb_cpu_thread *thread, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Only a launch's first failure is kept. */
void gb_cpu_record_failure(gb_cpu_launch *launch, gb_status status, const char *message);

/* Switches to the host thread's own stack. The second marks the core as failed. */
_Noreturn void gb_cpu_switch_to_host(gb_cpu_core *core);
_Noreturn void gb_cpu_abandon(gb_cpu_core *core);

/* Empties the spans, and releases the regions that the core holds. */
void gb_cpu_forget_memory(gb_cpu_core *core);
