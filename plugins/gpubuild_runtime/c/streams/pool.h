/* The streams and events that a device keeps between calls, and the memory that goes with a stream.
 * The call's lock must be held. What gives back does not unwind. */
#pragma once

#include "../core/failure.h"
#include "../core/stream.h"

gb_stream *gb_stream_take(gb_device *device, gb_stream_role role);
void gb_streams_put_back(void);
void *gb_event_take(gb_device *device);
void gb_event_put_back(gb_device *device, void *event);
void gb_empty_pools(gb_device *device);

/* Host memory that lasts until the stream's next op is complete. */
void *gb_staging(gb_stream *stream, size_t bytes);

/* The call's record of failed assertions on the entered device, where it has a stream. */
gb_faults *gb_faults_of(gb_device *device);
