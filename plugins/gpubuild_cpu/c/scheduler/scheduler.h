/* Which warp runs next, on which core. Each part uses only those before it. */
#pragma once

#include "../core/core.h"

/* interpreter.c. A warp runs from an instruction until its path ends or waits, and it has its turn
 * until none of its paths is ready. */
void gb_cpu_run_path(gb_cpu_warp *warp, const gb_cpu_instruction *at);
void gb_cpu_run_warp(gb_cpu_warp *warp);

/* deadlock.c: some warps wait, and none can go on. */
_Noreturn void gb_cpu_fail_deadlock(gb_cpu_core *core);

/* cluster.c. A launch that takes less than GB_CPU_BRIEF_NS does not repay waking other threads. */
enum { GB_CPU_BRIEF_NS = 100 * 1000 };
void gb_cpu_distribute(gb_cpu_launch *launch);
void gb_cpu_run_clusters(gb_cpu_core *core);

/* launch.c */
void gb_cpu_executor_init(gb_cpu_executor *executor);
void gb_cpu_executor_destroy(gb_cpu_executor *executor);
gb_status gb_cpu_run_grid(gb_cpu_executor *executor, const gb_cpu_grid *grid,
                          const gb_cpu_order *order, gb_error *error);
