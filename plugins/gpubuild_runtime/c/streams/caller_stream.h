/* The streams of whoever calls into the artifact. All of it needs the call's lock held. */
#ifndef GPUBUILD_CALLER_H
#define GPUBUILD_CALLER_H

#include "queue.h"

/* A lane for a stream that is not the runtime's. What its owner has put on it counts as one op. */
gb_lane *gb_borrow(gb_device *device, void *stream, gb_role role);

/* Makes the stream of gb_use_stream, if there is one, the call's queue; and whether it is that. */
void gb_adopt_callers_stream(void);
bool gb_on_callers_stream(void);

/* Later work on `lane`, whose device is entered, follows what C code has put on the default stream
 * so far, unless the caller has named a stream of its own. */
void gb_follow_default_stream(gb_lane *lane);

/* The host is about to use memory that the caller's enqueued work may still use. */
void gb_expect_callers_work(void);

/* The lane whose stream is being captured into a graph, if one is. It does not unwind. */
gb_lane *gb_captured_lane(void);

/* Fails if the caller's stream is being captured into a graph, which `what` could not be part of:
 * "use host memory". */
void gb_refuse_in_capture(const char *what);

#endif
