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
