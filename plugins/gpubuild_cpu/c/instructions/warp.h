/* Operations of a whole warp. */
#pragma once

#include "../core/core.h"

/* Waits until the whole warp has come to `site`, and has the last lane `perform` for all of them.
 * Each thread's `value` is then its `operands`. */
typedef void gb_cpu_warp_task(gb_cpu_thread *const *lanes);
void gb_cpu_rendezvous(const char *name, uint32_t site, gb_cpu_warp_task *perform, void *operands);
void *gb_cpu_operands(const gb_cpu_thread *lane);

/* Completes what waited only for a thread that has now exited. */
void gb_cpu_leave_warp(gb_cpu_thread *thread);
