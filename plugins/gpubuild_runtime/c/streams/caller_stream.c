#include "caller_stream.h"

#include "../core/device_selection.h"

static _Thread_local struct {
  void *handle;
  bool enabled;
} callers;

void gb_use_stream(void *handle, bool enabled) {
  callers.handle = handle;
  callers.enabled = enabled;
}

bool gb_on_callers_stream(void) { return gb_current->stream && gb_current->stream->borrowed; }

gb_stream *gb_borrow_stream(gb_device *device, void *handle, gb_stream_role role) {
  gb_stream *stream = gb_stream_take(device, role);
  stream->handle = handle;
  stream->borrowed = true;
  if (!device->has_borrowed) device->has_borrowed = true;
  gb_current->call->perhaps_captured = stream;
  gb_issue(stream);
  return stream;
}

void gb_adopt_callers_stream(void) {
  gb_context *context = gb_current;
  void *handle = callers.handle;
  if (!callers.enabled || context->is_task || context->stream) return;
  if (gb_need_device() == gb_chosen_device())
    context->stream = gb_borrow_stream(context->device, handle, GB_STREAM_BLOCKING);
}

/* The runtime's streams are not ordered with the default one by themselves, since then any work on
 * that one would keep two of them from running side by side. All streams share one event. */
void gb_wait_for_default_stream(gb_stream *stream) {
  gb_invocation *call = gb_current->call;
  gb_device *device = stream->device;
  stream->default_waited = call->foreign_epoch;
  if (stream->borrowed || (callers.enabled && device == gb_chosen_device())) return;
  gb_stream *first = gb_first_stream(device);
  if (first->default_recorded != call->foreign_epoch) {
    /* Asking fails, and harms nothing, where the event would spoil some other stream's capture. */
    gb_is_captured(device, NULL);
    gb_poll();
    if (!first->default_event) first->default_event = gb_event_take(device);
    gb_check(GB_DRIVER(device, event_record, first->default_event, NULL));
    first->default_recorded = call->foreign_epoch;
  }
  gb_check(GB_DRIVER(device, event_wait, first->default_event, stream->handle));
}

void gb_wait_for_owner(gb_stream *stream, const void *data) {
  if (!stream->borrowed && !callers.enabled && stream->device->driver->finish_owner)
    gb_check(GB_DRIVER(stream->device, finish_owner, data));
}
