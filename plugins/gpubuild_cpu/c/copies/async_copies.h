/* cp.async. A copy spoils its destination at once, and fills it only when it is waited for. So a
 * read that comes too early, or a copy over what others still read, gives wrong numbers. */
#pragma once

#include "../core/core.h"

/* Completes the copies behind each pending arrival at an mbarrier, and those arrivals. */
void gb_cpu_deliver_arrivals(gb_cpu_warp *waiter, uint32_t lane, uint32_t mbarrier);

void gb_cpu_forget_copies(gb_cpu_warp *warp);

/* The groups that each lane has committed: of cp.async, or with `is_bulk` of bulk copies. */
static inline uint32_t *gb_cpu_groups(gb_cpu_warp *warp, bool is_bulk) {
  if (!warp->has_async_groups) memset(warp->async_groups, 0, sizeof warp->async_groups);
  warp->has_async_groups = true;
  return warp->async_groups[is_bulk];
}
