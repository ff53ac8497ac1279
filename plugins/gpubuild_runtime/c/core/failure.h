/* Failing a call by unwinding to its start, as gb_fail does; and the checks that may do so. */
#pragma once

#include "context.h"

/* Runs `body` in the current context, and returns early if it unwinds. */
void gb_attempt(void (*body)(void *data), void *data);

/* Unwinds a call that has failed. The second does so if any of its threads has. */
_Noreturn void gb_unwind(void);
static inline void gb_poll(void) {
  if (gb_current->call->status != GB_OK) gb_unwind();
}

/* Takes the status of a GB_DRIVER. */
void gb_check(gb_status status);

/* Takes the call's lock, and polls. */
static inline gb_context *gb_lock(void) {
  gb_context *context = gb_lock_unchecked();
  if (context->call->status != GB_OK) gb_unwind();
  return context;
}

/* As gb_try_enter. */
static inline void gb_enter(gb_device *device) {
  if (gb_current->entered != device && !gb_try_enter(device)) gb_poll();
}

/* As calloc; and a realloc that makes space for one more item. */
void *gb_new(size_t bytes);
void *gb_grow(void *items, size_t count, size_t *capacity, size_t size);

/* Fails if the caller's stream is being captured into a graph, which `what` could not be part of:
 * "use host memory". The lock must be held. */
void gb_refuse_in_capture(const char *what);
