/* Which stream an op goes to. */
#pragma once

#include "../core/device_selection.h"
#include "caller_stream.h"

/* These take the call's lock themselves. */

/* Later work on `queue` waits for `token`. */
void gb_queue_wait(gb_queue queue, gb_token token);

/* Waits for all that is on `queue`. */
void gb_queue_finish(gb_queue queue);

/* As gb_settle, where it is the host's own code that goes on. */
void gb_finish_blocking_ops(void);

/* A stream for the program to hold, as the driver knows it; see gb_queue_of. Dropping it does not
 * wait. The end of the call drops it too. */
void *gb_stream_hold(void);
void gb_stream_drop(void *handle);

/* The rest need the lock held. */

/* The stream of `queue`, with its device entered. */
gb_stream *gb_stream_of(gb_queue queue);

/* A stream with nothing on it, for one op. The device must be entered. */
gb_stream *gb_idle_stream(gb_device *device);

/* The call's first stream on the entered device, or else an idle one. */
gb_stream *gb_any_stream(gb_device *device);

/* The host is about to use memory that the caller's enqueued work may still use. */
void gb_expect_callers_work(void);
