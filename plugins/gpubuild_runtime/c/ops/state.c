/* The mutable globals of models. Calls use them one at a time, and those that only kernels use stay
 * on the device. */
#include "../memory/constant.h"
#include "../memref/view.h"
#include "ops.h"

/* Not a mutex alone, since a task may take it for its call. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t released = PTHREAD_COND_INITIALIZER;
static bool is_held;

void gb_hold_state(void) {
  if (!gb_current) return;
  gb_invocation *call = gb_lock()->call;
  bool has_it = false;
  for (const gb_context *context = gb_current; context; context = context->outer)
    has_it |= context->call->holds_state;
  if (!has_it) {
    pthread_mutex_lock(&lock);
    while (is_held) pthread_cond_wait(&released, &lock);
    is_held = call->holds_state = true;
    pthread_mutex_unlock(&lock);
  }
  gb_unlock();
}

/* An earlier call may have left its work on another stream. A graph is its user's to order. */
static void wait_for_earlier_calls(gb_stream *stream) {
  gb_invocation *call = gb_current->call;
  if (call->state_stream || gb_captured_stream()) return;
  gb_device *device = stream->device;
  if (!device->state_event) device->state_event = gb_event_take(device);
  if (device->state_unfinished) {
    gb_check(GB_DRIVER(device, event_wait, device->state_event, stream->handle));
    gb_issue(stream);
  }
  call->state_stream = stream;
}

void gb_state_release(void) {
  gb_invocation *call = gb_current->call;
  gb_stream *stream = call->state_stream;
  if (stream && gb_try_enter(stream->device)) {
    gb_device *device = stream->device;
    if ((device->state_unfinished = stream->completed != stream->issued))
      gb_report_status(GB_DRIVER(device, event_record, device->state_event, stream->handle));
  }
  pthread_mutex_lock(&lock);
  is_held = false;
  pthread_cond_signal(&released);
  pthread_mutex_unlock(&lock);
}

void gb_state_unload(gb_device *device) {
  if (device->state_unfinished)
    gb_report_status(GB_DRIVER(device, event_finish, device->state_event));
  if (device->state_event) gb_event_put_back(device, device->state_event);
  device->state_event = NULL;
  device->state_unfinished = false;
}

/* The host's bytes are only the initial value, so the device copy is made as a constant's is. */
void *gb_state(int64_t size, int64_t rank, const void *pack) {
  gb_view view = gb_view_of(size, rank, pack);
  uintptr_t shift = 0;
  gb_constant(size, rank, pack);
  gb_lock();
  gb_stream *stream = gb_stream_of(GB_CALL_QUEUE);
  wait_for_earlier_calls(stream);
  gb_constant_shift(stream->device, view.span, &shift);
  gb_unlock();
  return (void *)(view.first + shift);
}

void gb_confirm(void) {
  gb_invocation *call = gb_lock()->call;
  if (call->unconfirmed) {
    call->unconfirmed = false;
    gb_synchronize_all();
  }
  gb_unlock();
}
