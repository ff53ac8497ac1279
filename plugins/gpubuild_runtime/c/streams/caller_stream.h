/* The streams of whoever calls into the artifact. All of it needs the call's lock held. */
#pragma once

#include "token.h"

/* A lane for a stream that is not the runtime's. What its owner has put on it counts as one op. */
gb_lane *gb_borrow(gb_device *device, void *stream, gb_role role);

/* Makes the stream of gb_use_stream, if there is one, the call's queue; and whether it is that. */
void gb_adopt_callers_stream(void);
bool gb_on_callers_stream(void);

/* Later work on `lane`, whose device is entered, follows what C code has put on the default stream
 * so far, unless the caller has named a stream of its own. */
void gb_follow_default_stream(gb_lane *lane);
