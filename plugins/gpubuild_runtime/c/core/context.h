/* The state of a call from outside, and how it fails. Unless it says otherwise, a function in the
 * runtime's own headers needs a current context and unwinds on failure. */
#ifndef GPUBUILD_CONTEXT_H
#define GPUBUILD_CONTEXT_H

#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>

#include "gpubuild/calls.h"
#include "gpubuild/driver.h"
#include "gpubuild/support.h"
#include "../base/ranges.h"

typedef struct gb_device gb_device;
typedef struct gb_lane gb_lane;

/* An array that the caller passed in, and where it lies. */
typedef struct gb_given {
  gb_span span;
  gb_memory memory;
  gb_device *device; /* the one that was asked; NULL if the host can read it and none was open */
} gb_given;

enum { GB_FEW_LANES = 4 };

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

  gb_lane **lanes, *few_lanes[GB_FEW_LANES]; /* the first is the second while that has room */
  size_t lane_count, lane_capacity;
  uint64_t turns;  /* how often an async op has taken a lane */
  bool asserting;  /* a kernel with assertions was launched */
  bool unconfirmed; /* and that was since the last gb_confirm */
  bool is_last;     /* it is an executable's, so nothing is worth keeping for another */
  bool host_bound; /* enqueued work uses host memory, so the call cannot return before it ends */

  gb_lane *captured, *perhaps_captured; /* for gb_captured_lane */
  _Atomic uint64_t excursions; /* how often C code may have run, the caller's own included */

  struct gb_workspace *workspace;
  bool holds_state;
  gb_lane *state_lane; /* where it uses the state that stays on the device */
  const struct gb_request *request; /* of a call of an exported function */

  gb_given *given;
  size_t given_count;
  bool has_unchecked_indices; /* of a sparse argument, which the host could not read */
  gb_range *blocks, *mirrors, *holds;
  gb_span *buffers; /* the stack buffers and globals that it may pass views of */
  size_t buffer_count, buffer_capacity;
  _Atomic uint64_t sweeps;  /* how often gb_touch_all ran */
  uint64_t moves;           /* grows whenever an address from gb_reach may have gone stale */
  _Atomic uint64_t version; /* grows whenever gb_touch may have new work; 0 while it has none */
} gb_invocation;

/* Tells gb_touch that it may have new work. The call's lock must be held. */
static inline void gb_stir(gb_invocation *call) {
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
  gb_device *device;  /* NULL until an op needs one */
  gb_device *entered; /* see gb_enter */
  gb_lane *lane;      /* GB_CALL_QUEUE; NULL until an op needs it */
  gb_spans exposed;   /* host memory that unfinished blocking ops use */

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

/* Failing, with gb_fail. Only the call's first failure is kept. */

/* Fails the call, but returns: for code that must run to its end. */
void gb_report(gb_status status, const char *format, ...) GB_PRINTF(2);

/* gb_fail and gb_report for the status of a driver function given &gb_current->error. */
void gb_check(gb_status status);
void gb_note(gb_status status);

/* Unwinds a call that has failed; and if it has, on any thread. */
_Noreturn void gb_unwind(void);
static inline void gb_poll(void) {
  if (gb_current->call->status != GB_OK) gb_unwind();
}

/* calloc and a growing realloc that fail the call. gb_grow makes room for one item more. */
void *gb_new(size_t bytes);
void *gb_grow(void *items, size_t count, size_t *capacity, size_t size);

_Noreturn void gb_abort_outside_call(void);

/* The call's lock. It nests, and waits of every kind let go of it. gb_lock also polls. These are
 * inline because in a shared library each function that reads gb_current pays a call for it. */
static inline gb_context *gb_lock_quietly(void) {
  gb_context *context = gb_current;
  if (!context) gb_abort_outside_call();
  if (context->lock_depth++ == 0 && context->call->shared) pthread_mutex_lock(&context->call->lock);
  return context;
}

static inline gb_context *gb_lock(void) {
  gb_context *context = gb_lock_quietly();
  if (context->call->status != GB_OK) gb_unwind();
  return context;
}

static inline void gb_unlock_in(gb_context *context) {
  if (--context->lock_depth == 0 && context->call->shared)
    pthread_mutex_unlock(&context->call->lock);
}

static inline void gb_unlock(void) { gb_unlock_in(gb_current); }

/* Lets go of the lock however deep it is held, if at all, and takes it back. Neither unwinds. */
unsigned gb_suspend_lock(void);
void gb_resume_lock(unsigned depth);

/* Tasks: parts of the call that run on other threads. */

typedef struct gb_task gb_task;

/* Waits for this thread's blocking ops and makes a task. The call cannot end until some thread has
 * passed it to gb_task_run, exactly once. */
gb_task *gb_task_create(void);

/* Runs `body` in a context of its own, waits for its blocking ops, and frees the task. It needs no
 * current context and never unwinds. If the call has failed, or `body` is NULL, nothing runs. The
 * call may be gone once this returns. A body that lets another thread go on before it returns must
 * call gb_settle first. */
void gb_task_run(gb_task *task, void (*body)(void *data), void *data);

/* Sleeps until `ready`, which runs under the call's lock; unwinds as soon as the call fails.
 * Whoever makes it true does so under gb_lock and calls gb_wake. */
void gb_sleep_until(bool (*ready)(void *data), void *data);
void gb_wake(void);

/* The data of the latest gb_defer of `cleanup` in this call, or NULL: a place for per-call state.
 * Hold gb_lock across this and the gb_defer that follows a miss. */
void *gb_deferred(void (*cleanup)(void *data));

/* For invocation.c and task.c. */

/* Runs `body` as a call of its own, and returns its status. It needs no current context. */
gb_status gb_invoke(void (*body)(void *data), void *data);

/* Makes `context` current, and restores the one before. */
void gb_context_open(gb_context *context, gb_invocation *call, bool is_task);
void gb_context_close(gb_context *context);

/* Runs `body` in the current context, and returns early if it unwinds. */
void gb_attempt(void (*body)(void *data), void *data);

/* Neither of these unwinds. */
void gb_join_tasks(void);
void gb_run_cleanups(void);

#endif
