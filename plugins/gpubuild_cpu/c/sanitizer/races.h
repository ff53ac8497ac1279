/* Finds two accesses to one byte, not both reads or both atomic, that nothing orders. It does not
 * depend on the order in which they happened to run. Plain writes of one value do not race with
 * each other, nor with a read that comes after one of them. */
#pragma once

#include "shadow.h"

/* How an earlier access stands to the one at hand. */
typedef struct gb_cpu_verdict {
  uint32_t number;
  enum { GB_CPU_ORDERED, GB_CPU_BY_LANE, GB_CPU_CONCURRENT } order;
  uint8_t distance; /* 1 in the same warp, 2 in the same cluster, and else 3 */
  uint8_t kind;
  bool conflicts, lacks_proxy_fence;
  uint32_t time;
} gb_cpu_verdict;

enum { GB_CPU_WRITE, GB_CPU_LATEST, GB_CPU_FARTHEST };

/* A read replaces the latest access, or demotes it to the farthest. A write overwrites all. */
typedef enum gb_cpu_change {
  GB_CPU_UNUSUAL,
  GB_CPU_REPLACES,
  GB_CPU_DEMOTES,
  GB_CPU_OVERWRITES,
} gb_cpu_change;

/* What was done to the last cell, and all that decided it: in each plane the record's number, and
 * then a bit for whether the access there was the lane's own, if that matters. */
typedef struct gb_cpu_step {
  gb_cpu_change change;
  uint32_t keys[GB_CPU_CELLS], is_by_lane[GB_CPU_CELLS];
} gb_cpu_step;

/* One record's visit to some ranges of a shadow. */
typedef struct gb_cpu_visit {
  gb_cpu_shadow *shadow;
  const gb_cpu_order *order;
  const gb_cpu_warp *warp; /* NULL for a copy, a fill or a library's call */
  uint32_t number;

  const gb_cpu_record *own;
  const char *memory; /* and `bytes`: the range at hand */
  size_t bytes;
  bool may_change; /* else it has the new data already, and others may be reading that */
  gb_cpu_page *page;
  uint32_t added;
  gb_cpu_verdict verdicts[GB_CPU_CELLS];
  struct {
    uint32_t number, count;
  } dropped[GB_CPU_CELLS];
  gb_cpu_step step;

  enum { GB_CPU_SOUND, GB_CPU_RACE, GB_CPU_NO_PROXY_FENCE, GB_CPU_EXHAUSTED } outcome;
  gb_cpu_record other;
  uint32_t other_cell, lane;
} gb_cpu_visit;

/* The first four members must be set, and the rest zero. */
void gb_cpu_visit_begin(gb_cpu_visit *visit);

/* False once there is an `outcome`. A warp gives the `memory`, and for a plain write its new
 * `data`, which are then stored at once, so that another core sees the cell and the value change
 * together. */
bool gb_cpu_visit_range(gb_cpu_visit *visit, size_t offset, size_t bytes, uint32_t lane,
                        char *memory, const uint8_t *data);

/* With an outcome, it gives its status and says what is wrong. */
gb_status gb_cpu_visit_end(gb_cpu_visit *visit, gb_error *error);
