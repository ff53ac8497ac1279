/* Which thread runs next, on which core. Each part uses only those before it. */
#pragma once

#include "../sanitizer/sanitizer.h"

/* deadlock.c: some threads wait and none can run. */
_Noreturn void gb_cpu_fail_deadlock(gb_cpu_core *core);

/* cluster.c. A launch that takes less than GB_CPU_BRIEF_NS does not repay waking other threads. */
enum { GB_CPU_BRIEF_NS = 100 * 1000 };
void gb_cpu_distribute(gb_cpu_launch *launch);
void gb_cpu_start_core(gb_cpu_core *core, gb_cpu_launch *launch);
bool gb_cpu_next_cluster(gb_cpu_core *core);

/* threads.c. To wait, a thread parks, then wakes whom it can, itself included, and then pauses. */
void gb_cpu_run_threads(gb_cpu_core *core);
void gb_cpu_park(gb_cpu_thread *thread, gb_cpu_wait wait);
void gb_cpu_wake(gb_cpu_block *block, uint32_t warp, uint32_t lanes);
void gb_cpu_pause(gb_cpu_thread *thread);
void gb_cpu_reschedule(gb_cpu_thread *thread);

/* To end early, a thread leaves those after it to another fiber, and then gives up its own. */
void gb_cpu_detach(gb_cpu_thread *thread);
_Noreturn void gb_cpu_retire(gb_cpu_thread *thread);

/* launch.c */
void gb_cpu_executor_init(gb_cpu_executor *executor);
void gb_cpu_executor_destroy(gb_cpu_executor *executor);
gb_status gb_cpu_run_grid(gb_cpu_executor *executor, const gb_cpu_grid *grid, gb_error *error);
