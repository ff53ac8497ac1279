/* Applies the checks to a launch, and to each of its accesses. */
#pragma once

#include "state.h"

/* Gives the core and its warps their shadows, makes them fresh for a cluster, and frees them. */
void gb_cpu_watch_launch(gb_cpu_core *core);
void gb_cpu_watch_cluster(gb_cpu_core *core);
void gb_cpu_end_watch(gb_cpu_core *core);

/* For some lanes of an access, which lie in `extent`. A read gets its states in `data`. Returns
 * whether it has also stored the bytes of a write. */
bool gb_cpu_watch(const gb_cpu_access *access, const gb_cpu_extent *extent, uint32_t lanes,
                  gb_cpu_data *data);

/* An atomic update needs the old value to be defined, unless it only `exchanges` that. */
void gb_cpu_watch_update(const gb_cpu_access *access, const gb_cpu_extent *extent, uint32_t lanes,
                         gb_cpu_data *old, bool exchanges);

/* Turns the states of bytes that the host may have written into those that their values show. */
void gb_cpu_settle_states(const gb_cpu_extent *extent, size_t offset, size_t bytes,
                          uint8_t *states);
