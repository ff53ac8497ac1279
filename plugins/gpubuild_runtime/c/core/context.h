/* The state of a call from outside. Nothing in this header unwinds. Unless it says otherwise, a
 * function of any header above it needs a current context and unwinds on failure: see failure.h. */
#pragma once

#include <setjmp.h>

#include "../base/ranges.h"
#include "device.h"
#include "gpubuild/calls.h"
#include "gpubuild/support.h"

/* A call of an exported function. */
typedef struct gb_request {
  const gb_function *function;
  void *const *values;
  size_t arrays;         /* how many of `caller_arrays` are arguments */
  struct gb_view *views; /* for each parameter, the caller's array; empty if there is none */
} gb_request;

/* An array that the caller passed in, and where it lies. */
typedef struct gb_caller_array {
  gb_span span;
  gb_memory memory;
  gb_device *device; /* the one that was asked, if any was */
} gb_caller_array;

enum { GB_INLINE_STREAMS = 4 };

/* What all threads of one call share. `lock` guards every member that is not atomic. */
typedef struct gb_invocation {
  pthread_mutex_t lock;
  pthread_cond_t changed;
  bool shared; /* it has had a task; until then it has one thread, which only counts its locks */
  _Atomic gb_status status; /* of the first failure */
  char *message;
  gb_device *device; /* the choice of the caller's thread, if it was made when the call began */
  size_t tasks;
  struct gb_cleanup *cleanups;

  gb_stream **streams, *inline_streams[GB_INLINE_STREAMS]; /* `inline_streams` while they fit */
  size_t stream_count, stream_capacity;
  uint64_t use_clock;    /* counts the streams' `last_used` */
  bool has_assertions;   /* a kernel with assertions was launched */
  bool unconfirmed;      /* and that was since the last gb_confirm */
  bool is_last;          /* it is an executable's, so nothing is worth keeping for another */
  bool uses_host_memory; /* so the call cannot return before its work ends */

  gb_stream *captured, *perhaps_captured; /* for gb_captured_stream */
  _Atomic uint64_t foreign_epoch;         /* grows whenever C code may have run */
  bool has_shared_memory;                 /* which both the host and a device reach */
  atomic_bool foreign_has_shared_memory;  /* and C code may have had it */

  struct gb_workspace *workspace;
  bool holds_state;
  gb_stream *state_stream;   /* where it uses the state that stays on the device */
  const gb_request *request; /* of a call of an exported function */

  gb_caller_array *caller_arrays;
  size_t caller_array_count;
  bool has_unchecked_indices; /* of a sparse argument, which the host could not read */
  gb_range *blocks, *mirrors, *registrations;
  gb_span *buffers; /* stack buffers and globals; see root_buffers.h */
  size_t buffer_count, buffer_capacity;
  _Atomic uint64_t touch_all_count;
  uint64_t relocations;     /* grows whenever a resident address may have gone stale */
  _Atomic uint64_t version; /* grows whenever gb_touch may have new work; 0 while it has none */
} gb_invocation;

/* Tells gb_touch that it may have new work. The call's lock must be held. */
static inline void gb_invalidate_touches(gb_invocation *call) {
  uint64_t version = atomic_load_explicit(&call->version, memory_order_relaxed);
  atomic_store_explicit(&call->version, version + 1, memory_order_relaxed);
}

enum { GB_RECENT_TOUCHES = 8 };

/* One thread's part in a call: the call's own thread, or a task. */
typedef struct gb_context {
  gb_invocation *call;
  struct gb_context *outer; /* what was current on this thread before */
  jmp_buf *unwind;
  bool is_task;
  unsigned lock_depth;
  gb_device *device;    /* NULL until an op needs one */
  gb_device *entered;   /* see gb_enter */
  gb_stream *stream;    /* GB_CALL_QUEUE; NULL until an op needs it */
  gb_spans host_in_use; /* host memory that unfinished blocking ops use */

  uint64_t touch_version; /* `touched` needs no work while the call's version is this */
  unsigned touch_count;
  struct {
    gb_span span;
    bool writable;
  } touched[GB_RECENT_TOUCHES];

  gb_error error; /* for the driver to fill in; see gb_check */
} gb_context;

/* NULL outside a call. */
extern _Thread_local gb_context *gb_current;

/* Makes `context` current, and restores the one before. */
void gb_context_open(gb_context *context, gb_invocation *call, bool is_task);
void gb_context_close(gb_context *context);

/* Calls a function of the driver's table that takes the device first and a gb_error last. */
#define GB_DRIVER(device, function, ...)                                                           \
  ((device)->driver->function((device)->handle, __VA_ARGS__, &gb_current->error))

/* Fails the call, but returns: for code that must run to its end. Only a call's first failure is
 * kept. The second takes the status of a GB_DRIVER. */
void gb_report(gb_status status, const char *format, ...) GB_PRINTF(2);
void gb_report_status(gb_status status);
void gb_vreport(gb_status status, const char *format, va_list arguments);

/* Lets this thread call the driver for `device`, which it opens if need be, until it enters
 * another or leaves. It reports a failure. */
bool gb_try_enter(gb_device *device);
void gb_leave(void);

_Noreturn void gb_abort_outside_call(void);

/* The call's lock. It nests, and waits of every kind release it. These are inline because in a
 * shared library each function that reads gb_current pays a call for it. */
static inline gb_context *gb_lock_unchecked(void) {
  gb_context *context = gb_current;
  if (!context) gb_abort_outside_call();
  if (context->lock_depth++ == 0 && context->call->shared) pthread_mutex_lock(&context->call->lock);
  return context;
}

static inline void gb_unlock_in(gb_context *context) {
  if (--context->lock_depth == 0 && context->call->shared)
    pthread_mutex_unlock(&context->call->lock);
}

static inline void gb_unlock(void) { gb_unlock_in(gb_current); }

/* Releases the lock however deep it is held, if at all, and takes it back. */
unsigned gb_suspend_lock(void);
void gb_resume_lock(unsigned depth);

/* Wakes the call's threads that are in gb_sleep_until. The lock must be held. */
static inline void gb_wake(void) { pthread_cond_broadcast(&gb_current->call->changed); }

void gb_join_tasks(void);
