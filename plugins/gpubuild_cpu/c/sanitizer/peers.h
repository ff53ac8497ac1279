/* A block's shared memory ends with it, so another block's use of that must come before its end. */
#pragma once

#include "records.h"

/* For an access to the shared memory in `extent`, whichever block's that is. */
void gb_cpu_note_peer(const gb_cpu_access *access, const gb_cpu_extent *extent, uint32_t lanes);

/* Once all of a cluster's threads have ended. */
void gb_cpu_check_peers(gb_cpu_core *core);
