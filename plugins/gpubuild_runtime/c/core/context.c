#include "context.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../streams/queue.h"
#include "trace.h"

_Thread_local gb_context *gb_current;

void gb_context_open(gb_context *context, gb_invocation *call, bool is_task) {
  memset(context, 0, offsetof(gb_context, touched));
  context->call = call;
  context->outer = gb_current;
  context->is_task = is_task;
  gb_current = context;
}

void gb_context_close(gb_context *context) {
  if (context->entered) context->entered->driver->leave(context->entered->handle);
  if (context->exposed.items) free(context->exposed.items);
  gb_current = context->outer;
}

void gb_attempt(void (*body)(void *data), void *data) {
  gb_context *const context = gb_current;
  jmp_buf unwind, *const before = context->unwind;
  context->unwind = &unwind;
  if (!setjmp(unwind)) body(data);
  context->unwind = before;
}

void gb_unwind(void) {
  gb_suspend_lock();
  if (!gb_current->is_task) gb_join_tasks();
  gb_drain();
  longjmp(*gb_current->unwind, 1);
}

static void report(gb_status status, const char *format, va_list arguments) {
  gb_invocation *call = gb_lock_quietly()->call;
  if (call->status == GB_OK) {
    if (vasprintf(&call->message, format, arguments) < 0) call->message = NULL;
    call->status = status;
    gb_wake();
  }
  gb_unlock();
}

void gb_report(gb_status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  report(status, format, arguments);
  va_end(arguments);
}

void gb_fail(gb_status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  report(status, format, arguments);
  va_end(arguments);
  gb_unwind();
}

gb_status gb_error_set(gb_error *error, gb_status status, const char *format, ...) {
  /* The arguments may include the message that this one replaces. */
  char message[sizeof error->message];
  GB_FORMAT(message, format);
  strcpy(error->message, message);
  return status;
}

void gb_note(gb_status status) {
  if (status != GB_OK) gb_report(status, "%s", gb_current->error.message);
}

void gb_check(gb_status status) {
  if (status != GB_OK) gb_fail(status, "%s", gb_current->error.message);
}

void gb_assertion_failed(const char *place, const char *message) {
  gb_settle();
  gb_fail(GB_ASSERTION_FAILED, "%s: Assertion `%s` failed.", place, message);
}

void gb_warn(const char *place, const char *message) {
  static _Thread_local const char *latest;
  if (place != latest) gb_notice("%s: %s", place, message);
  latest = place;
}

void *gb_new(size_t bytes) {
  void *data = calloc(1, bytes ? bytes : 1);
  if (!data) gb_fail(GB_OUT_OF_MEMORY, "the host is out of memory");
  return data;
}

void *gb_grow(void *items, size_t count, size_t *capacity, size_t size) {
  if (count < *capacity) return items;
  size_t larger = count ? 2 * count : 4;
  items = realloc(items, larger * size);
  if (!items) gb_fail(GB_OUT_OF_MEMORY, "the host is out of memory");
  *capacity = larger;
  return items;
}

/* There is no call to unwind to, and no status to return. */
void gb_abort_outside_call(void) {
  gb_notice("a function that C code runs outside any call cannot use a device, copy a memref, "
            "start a task or fail; call an exported function instead");
  abort();
}

unsigned gb_suspend_lock(void) {
  gb_context *context = gb_current;
  unsigned depth = context->lock_depth;
  context->lock_depth = 0;
  if (depth && context->call->shared) pthread_mutex_unlock(&context->call->lock);
  return depth;
}

void gb_resume_lock(unsigned depth) {
  gb_context *context = gb_current;
  context->lock_depth = depth;
  if (!depth) return;
  if (context->call->shared) pthread_mutex_lock(&context->call->lock);
  context->call->moves++;
}
