/* The barriers of a block, and of a cluster. */
#pragma once

#include "../core/core.h"

/* The whole warp waits at the barrier of its warpgroup, which orders no access. */
void gb_cpu_await_warpgroup(gb_cpu_warp *warp);

/* Completes what waited only for some lanes that have exited. */
void gb_cpu_leave_barriers(gb_cpu_warp *warp);
void gb_cpu_leave_cluster(gb_cpu_warp *warp, uint32_t lanes);
