/* The state of an mbarrier, in its 8 bytes of shared memory. An mbarrier is named by its address in
 * the cluster, which a thread's access has checked. */
#pragma once

#include "../core/access.h"

typedef struct gb_cpu_mbarrier {
  uint64_t phase : 1, pending : 20, expected : 20;
  int64_t bytes : 21; /* that copies still have to deliver */
  uint64_t tag : 2;
} gb_cpu_mbarrier;

enum { GB_CPU_MOST_ARRIVALS = (1 << 20) - 1, GB_CPU_MBARRIER_TAG = 1 };

/* Each lane's mbarrier at an operand. It is an atomic access, or with `kind` 1 a plain write. */
void gb_cpu_touch_mbarriers(gb_cpu_warp *warp, const gb_cpu_address *operand, uint32_t lanes,
                            uint32_t kind, uint32_t addresses[GB_CPU_LANES]);

/* These fail a lane's launch if it is not initialized, or if a count leaves its range. */
gb_cpu_mbarrier gb_cpu_read_mbarrier(const gb_cpu_warp *warp, uint32_t lane, uint32_t address);
void gb_cpu_write_mbarrier(const gb_cpu_warp *warp, uint32_t address, gb_cpu_mbarrier state);

/* Expects more bytes, or fewer, and then counts arrivals, or expects more. Gives whether the phase
 * has completed. */
bool gb_cpu_advance_mbarrier(gb_cpu_warp *warp, uint32_t lane, uint32_t address, int64_t bytes,
                             int64_t arrivals);
