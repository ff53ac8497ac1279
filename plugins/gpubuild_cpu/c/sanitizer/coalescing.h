/* What a warp's request costs: sectors of global memory, and wavefronts of shared memory. */
#pragma once

#include "state.h"

void gb_cpu_count(const gb_cpu_access *access, uint32_t lanes, bool is_shared);

/* Adds a core's counts to its launch's. */
void gb_cpu_collect_counts(gb_cpu_core *core);

gb_status gb_cpu_report_counts(const gb_cpu_launch *launch);
