/* What the sanitizer knows.
 *
 * Races. Each byte has the last plain write to it, and two other accesses since. Each is a cell:
 * a lane, and a record of the warp's instruction. What happens before what is decided by the order
 * of streams between launches, by vector clocks in a cluster, and by stamps for fences and atomics.
 * It errs only towards silence: a release or an acquire by one lane counts for its whole warp.
 *
 * Uninitialized memory. Each byte has a state, and each bit of a register a shadow. They follow the
 * data, and only a use that matters is an error. */
#pragma once

#include "../core/access.h"

#define GB_CPU_IN_FLIGHT UINT32_MAX

typedef struct gb_cpu_record {
  const gb_cpu_site *site;
  atomic_uint references;   /* or while it is free, the next one that is */
  _Atomic uint32_t time;    /* by its agent's clock */
  _Atomic uint32_t near, far; /* the stamps at which it was released to its cluster, and to all */
  uint32_t sequence, cluster; /* `cluster` is 0 for a copy, a fill or a library's call */
  uint32_t block[3];
  uint16_t width, height; /* of its block */
  uint16_t agent;
  uint8_t warp, stream, kind;
  bool is_narrow; /* than a word */
} gb_cpu_record;

/* A state is one of these two, or an origin's number times two, plus one if arithmetic has used it.
 */
enum { GB_CPU_DEFINED, GB_CPU_UNWRITTEN, GB_CPU_COMPUTED = 1 };

enum { GB_CPU_PAGE_SHIFT = 12, GB_CPU_PAGE = 1 << GB_CPU_PAGE_SHIFT, GB_CPU_CELLS = 3 };

/* A page has only what its accesses have needed. */
typedef struct gb_cpu_page {
  atomic_bool is_locked, is_defined;
  uint8_t shift; /* a cell stands for 1 << shift bytes, which no access has split */
  uint16_t undefined;
  uint8_t *states; /* NULL if all are defined, or all unwritten */
  uint32_t *cells[GB_CPU_CELLS];
} gb_cpu_page;

/* A cell is a record's number, then its spread, and then a lane. */
enum { GB_CPU_SPREAD_SHIFT = 5, GB_CPU_RECORD_SHIFT = 7 };

typedef struct gb_cpu_shadow {
  gb_cpu_attachment attachment;
  size_t bytes;
  bool is_global; /* and so it needs locks */
  gb_cpu_page pages[];
} gb_cpu_shadow;

/* A vector clock has a time for each agent: the copies that complete at each of some mbarriers,
 * each warp, and the wgmma of each warpgroup. It also has the latest stamp that it has acquired. */
enum { GB_CPU_MBARRIER_AGENTS = 32, GB_CPU_HORIZON = GB_CPU_MBARRIER_AGENTS, GB_CPU_FIRST_WARP };

enum { GB_CPU_CACHED_RECORDS = 32, GB_CPU_SLOT = GB_CPU_LANES * 4 };

typedef struct gb_cpu_warp_shadow {
  uint32_t time, *clock;
  /* For each lane, until when each other lane's accesses happen before; NULL if they are alike. */
  uint32_t (*lane_clocks)[GB_CPU_LANES];
  uint32_t records[GB_CPU_CACHED_RECORDS];
  uint32_t peers[GB_CPU_MAX_CLUSTER]; /* a cell for its last use of each block's shared memory */
  uint32_t accessed; /* the lanes that have written to memory since their last barrier */

  char *undefined;     /* a bit for each of the register file's */
  uint8_t *origins;    /* a state for each slot of it */
  uint32_t *in_flight; /* for each slot, the group of wgmma that it comes from */
  uint32_t tainted;    /* how many slots have an origin */
  uint32_t wgmma_issued, wgmma_done; /* the last groups */
  gb_cpu_list guesses;
} gb_cpu_warp_shadow;

typedef struct gb_cpu_core_shadow {
  uint32_t cluster; /* a number that no other cluster has */
  uint32_t agents;
  uint32_t *clocks; /* one allocation for those of the warps, and for the next three */
  uint32_t *barriers, *cluster_barrier, *proxy_fenced;
  size_t clock_count;
  gb_cpu_list mbarriers, stores;
  uint32_t mbarrier_times[GB_CPU_MBARRIER_AGENTS];
  gb_cpu_list unreleased[2]; /* records that no fence has released at all, and not to all */
  gb_cpu_shadow *shared, *local;
  gb_counts *counts; /* by place */
  gb_cpu_warp_shadow warps[];
} gb_cpu_core_shadow;

static inline uint32_t gb_cpu_agent(const gb_cpu_warp *warp) {
  return GB_CPU_FIRST_WARP + warp->number;
}

static inline uint32_t gb_cpu_warpgroup_agent(const gb_cpu_warp *warp) {
  return gb_cpu_agent(warp) - warp->index % GB_CPU_WARPGROUP + warp->core->warp_count;
}

static inline bool gb_cpu_finds_races(const gb_cpu_warp *warp) {
  return warp->core->checks & (GB_CPU_RACES | GB_CPU_COUNTS);
}
