/* cp.async.bulk and cp.reduce.async.bulk, of bytes or by a tensor map. A copy spoils its
 * destination in shared memory at once, and is made only when a thread waits for it. */
#pragma once

#include "../core/core.h"

void gb_cpu_deliver_bulk_copies(gb_cpu_warp *waiter, uint32_t lane, uint32_t mbarrier);

/* Makes the copies that the cluster has left. */
void gb_cpu_finish_bulk_copies(gb_cpu_core *core);
