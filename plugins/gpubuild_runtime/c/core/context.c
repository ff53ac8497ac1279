#include "context.h"

#include <stdlib.h>
#include <string.h>

#include "../base/log.h"

_Thread_local gb_context *gb_current;

void gb_context_open(gb_context *context, gb_invocation *call, bool is_task) {
  memset(context, 0, offsetof(gb_context, touched));
  context->call = call;
  context->outer = gb_current;
  context->is_task = is_task;
  gb_current = context;
}

void gb_context_close(gb_context *context) {
  if (context->entered) gb_leave();
  if (context->host_in_use.items) free(context->host_in_use.items);
  gb_current = context->outer;
}

void gb_vreport(gb_status status, const char *format, va_list arguments) {
  gb_invocation *call = gb_lock_unchecked()->call;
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
  gb_vreport(status, format, arguments);
  va_end(arguments);
}

void gb_report_status(gb_status status) {
  if (status != GB_OK) gb_report(status, "%s", gb_current->error.message);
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
  context->call->relocations++;
}

bool gb_try_enter(gb_device *device) {
  gb_context *context = gb_current;
  if (context->entered == device) return true;
  if (context->entered) gb_leave();
  gb_status status = device->open ? GB_OK : gb_device_open(device, &context->error);
  if (status == GB_OK) status = device->driver->enter(device->handle, &context->error);
  if (status == GB_OK) context->entered = device;
  else gb_report_status(status);
  return status == GB_OK;
}

void gb_leave(void) {
  gb_context *context = gb_current;
  if (context->entered) context->entered->driver->leave(context->entered->handle);
  context->entered = NULL;
}

void gb_join_tasks(void) {
  gb_invocation *call = gb_lock_unchecked()->call;
  while (call->tasks) pthread_cond_wait(&call->changed, &call->lock);
  gb_unlock();
}
