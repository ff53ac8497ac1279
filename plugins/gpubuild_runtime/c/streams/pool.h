/* The streams and events that a device keeps between calls, and the memory that goes with a stream.
 * The call's lock must be held. What gives back does not unwind. */
#pragma once

#include "../core/failure.h"
#include "../core/stream.h"

gb_lane *gb_lane_take(gb_device *device, gb_role role);
void gb_lanes_give_back(void);
void *gb_event_take(gb_device *device);
void gb_event_give_back(gb_device *device, void *event);
void gb_empty_pools(gb_device *device);

/* Host memory that lasts until the stream's next op is complete. */
void *gb_scrap(gb_lane *lane, size_t bytes);

/* The call's record of failed assertions on the entered device, where it has a stream. */
gb_faults *gb_faults_of(gb_device *device);
