/* The mutable globals of models. Calls use them one at a time, and those that only kernels use stay
 * on the device. */
#pragma once

#include "../streams/queue.h"

/* Lets the next call have them, after the work that this one leaves. It never unwinds. */
void gb_state_release(void);

/* Gives back what orders that work on the entered `device`. */
void gb_state_unload(gb_device *device);
