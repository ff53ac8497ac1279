/* Device copies of constant globals, which all calls share. The call's lock must be held. */
#pragma once

#include "../streams/queue.h"

bool gb_is_constant(gb_span span);

/* The constant that `span` lies in; {0, 0} if there is none. */
gb_span gb_constant_around(gb_span span);

/* If `span` lies in a constant, gives what to add to its addresses on the entered `device`. The
 * first use there waits for the copy. */
bool gb_constant_shift(gb_device *device, gb_span span, uintptr_t *shift);

/* Frees the copies on the entered `device`; forgets the constants that have no copy left. */
void gb_constants_unload(gb_device *device);
void gb_constants_forget(void);
