/* The turn that a call has at the models' mutable globals. */
#ifndef GPUBUILD_STATE_H
#define GPUBUILD_STATE_H

#include "../streams/queue.h"

/* Lets the next call have them, after the work that this one leaves. It never unwinds. */
void gb_state_release(void);

/* Gives back what orders that work on the entered `device`. */
void gb_state_unload(gb_device *device);

#endif
