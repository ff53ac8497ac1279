/* The first plain stores of a cluster. Where several threads have stored one value, they tell a
 * reader that comes after one of those stores from a reader that races with them all. */
#pragma once

#include "state.h"

void gb_cpu_log_store(const gb_cpu_access *access, const gb_cpu_extent *extent, uint32_t lanes,
                      const uint8_t *data);

/* Whether a store of the bytes that are at `memory` may happen before a lane's read of them. */
bool gb_cpu_may_follow_store(const gb_cpu_warp *warp, uint32_t lane, const char *memory,
                             size_t bytes);
