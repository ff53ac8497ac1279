/* What the end of a call runs and frees. gpubuild/support.h has the rest. */
#pragma once

#include "failure.h"

/* The data of the latest gb_defer of `cleanup` in this call, or NULL: a place for per-call state.
 * Hold gb_lock across this and the gb_defer that follows a miss. */
void *gb_deferred(void (*cleanup)(void *data));

/* It does not unwind. */
void gb_run_cleanups(void);
