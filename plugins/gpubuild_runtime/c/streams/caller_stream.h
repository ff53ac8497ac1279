/* The streams of whoever calls into the artifact. All of it needs the call's lock held. */
#pragma once

#include "token.h"

/* A stream for a stream that is not the runtime's. What its owner has put on it counts as one op.
 */
gb_stream *gb_borrow_stream(gb_device *device, void *handle, gb_stream_role role);

/* Makes the stream of gb_use_stream, if there is one, the call's queue; and whether it is that. */
void gb_adopt_callers_stream(void);
bool gb_on_callers_stream(void);

/* Later work on `stream`, whose device is entered, waits for what C code has put on the default
 * stream so far, unless the caller has named a stream of its own. */
void gb_wait_for_default_stream(gb_stream *stream);

/* The same for the default stream of the other device that holds `data`; here the host waits. */
void gb_wait_for_owner(gb_stream *stream, const void *data);
