#include "invocation.h"

#include <stdlib.h>

#include "../core/cleanup.h"
#include "../core/modules.h"
#include "../core/trace.h"
#include "../memory/constant.h"
#include "../memory/mirror.h"
#include "../memory/pin.h"
#include "../memory/workspace.h"
#include "../ops/ops.h"

/* Enough for a line about each of a kernel's recorded faults. */
static _Thread_local char last_error[1024 * (GB_FAULT_CAPACITY + 1)];

/* gb_unload holds `gate` and sets `closed` while it works, and only if no other call runs. */
static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool closed;
static atomic_size_t running;

const char *gb_last_error(void) { return last_error; }

static gb_status outcome(gb_invocation *call) {
  gb_status status = call->status;
  if (status != GB_OK)
    snprintf(last_error, sizeof last_error, "%s",
             call->message ? call->message : "the host is out of memory");
  return status;
}

/* A nested call has its own mirrors, so the outer one's must be written back first. */
static void prepare_nested_call(void *unused) {
  (void)unused;
  gb_lock();
  gb_mirrors_evict(GB_EVERYWHERE, true);
  gb_unlock();
  gb_settle();
}

static void finish_call(void *unused) {
  (void)unused;
  gb_context *context = gb_lock();
  gb_invocation *call = context->call;
  gb_mirrors_evict(GB_EVERYWHERE, true);
  if (gb_on_callers_stream() && !call->uses_host_memory && !call->has_assertions &&
      !call->registrations) {
    gb_stream *stream = gb_stream_of(GB_CALL_QUEUE);
    gb_stream_wait_all(stream);
    gb_blocks_record_events(stream);
  } else {
    if (call->status == GB_OK) gb_refuse_in_capture("wait for the device");
    gb_drain();
  }
  gb_unlock();
}

/* All that the call has done is to put work on its caller's stream, which needs no ending. */
static bool only_enqueued(const gb_context *context) {
  const gb_invocation *call = context->call;
  return call->status == GB_OK && call->stream_count == 1 && context->stream &&
         context->stream->borrowed && !call->shared && !call->cleanups && !call->blocks &&
         !call->mirrors && !call->registrations && !call->uses_host_memory && !call->has_assertions;
}

gb_status gb_invoke(void (*body)(void *data), void *data) {
  if (gb_current) {
    gb_attempt(prepare_nested_call, NULL);
    if (gb_current->call->status != GB_OK) return outcome(gb_current->call);
  }
  for (running++; closed; running++) {
    running--;
    pthread_mutex_lock(&gate);
    pthread_mutex_unlock(&gate);
  }

  gb_invocation call = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
  call.device = gb_chosen_device();
  call.foreign_epoch = 1;
  gb_context context;
  gb_context_open(&context, &call, false);
  gb_attempt(body, data);
  if (!only_enqueued(&context)) {
    gb_join_tasks();
    gb_run_cleanups();
    gb_attempt(finish_call, NULL);
    gb_workspace_end(); /* while a failure can still free the results */
    gb_mirrors_discard();
    gb_pins_end();
    gb_blocks_end();
  }
  if (call.workspace) gb_workspace_end();
  if (call.holds_state) gb_state_release();
  gb_streams_put_back();
  gb_context_close(&context);
  free(call.buffers);
  running--;

  gb_status status = outcome(&call);
  if (status != GB_OK) free(call.message);
  if (call.shared) {
    pthread_cond_destroy(&call.changed);
    pthread_mutex_destroy(&call.lock);
  }
  return status;
}

/* Calls may have left work on their callers' streams that uses the device's code and constants. */
static void finish_callers_streams(gb_device *device) {
  if (!atomic_exchange(&device->has_borrowed, false)) return;
  const gb_driver *driver = device->driver;
  gb_report_status(driver->finish ? driver->finish(device->handle, &gb_current->error)
                                  : GB_DRIVER(device, stream_finish, NULL));
}

static void unload_device(void *data) {
  gb_device *device = data;
  gb_lock_unchecked();
  gb_enter(device);
  finish_callers_streams(device);
  gb_state_unload(device);
  gb_constants_unload(device);
  gb_blocks_unload(device);
  gb_workspaces_unload(device);
  gb_streams_put_back();
  gb_empty_pools(device);
  if (device->close_sessions) device->close_sessions(device);
  gb_unlock();
  gb_unload_kernels(device);
  gb_leave();
  device->driver->close(device->handle);
  device->open = false;
}

static void unload(void *unused) {
  (void)unused;
  pthread_mutex_lock(&gate);
  closed = true;
  if (running > 1) {
    gb_report(GB_BAD_ARGUMENT, "cannot unload %s while a call into it is running",
              gb_this_program.name);
  } else {
    for (gb_device *device = gb_devices(); device; device = device->next)
      if (device->open) gb_attempt(unload_device, device);
    gb_constants_forget();
    gb_forget_choice();
    gb_trace_close();
  }
  closed = false;
  pthread_mutex_unlock(&gate);
}

gb_status gb_unload(void) { return gb_invoke(unload, NULL); }
