#include "caller_stream.h"

static _Thread_local struct {
  void *stream;
  bool enabled;
} callers;

void gb_use_stream(void *stream, bool enabled) {
  callers.stream = stream;
  callers.enabled = enabled;
}

bool gb_on_callers_stream(void) { return gb_current->lane && gb_current->lane->borrowed; }

static bool is_captured(gb_device *device, void *stream) {
  bool captured = false;
  if (device->driver->is_captured) gb_note(GB_DRIVE(device, is_captured, stream, &captured));
  return captured;
}

/* It asks only when that matters, so that a call that only launches costs no more than those. */
gb_lane *gb_captured_lane(void) {
  gb_invocation *call = gb_current->call;
  gb_lane *lane = call->perhaps_captured;
  if (!lane) return call->captured;
  call->perhaps_captured = NULL;
  gb_device *entered = gb_current->entered;
  if (gb_try_enter(lane->device) && is_captured(lane->device, lane->stream)) call->captured = lane;
  if (entered) gb_try_enter(entered);
  return call->captured;
}

gb_lane *gb_borrow(gb_device *device, void *stream, gb_role role) {
  gb_lane *lane = gb_lane_take(device, role);
  lane->stream = stream;
  lane->borrowed = true;
  gb_current->call->perhaps_captured = lane;
  gb_issue(lane);
  return lane;
}

void gb_adopt_callers_stream(void) {
  gb_context *context = gb_current;
  void *stream = callers.stream;
  if (!callers.enabled || context->is_task || context->lane) return;
  if (gb_need_device() == gb_chosen_device())
    context->lane = gb_borrow(context->device, stream, GB_LANE_BLOCKING);
}

/* The runtime's streams are not ordered with the default one by themselves, since then any work on
 * that one would keep two of them from running side by side. All lanes share one event. */
void gb_follow_default_stream(gb_lane *lane) {
  gb_invocation *call = gb_current->call;
  gb_device *device = lane->device;
  lane->default_followed = call->excursions;
  if (lane->borrowed || (callers.enabled && device == gb_chosen_device())) return;
  gb_lane *first = gb_first_lane(device);
  if (first->default_recorded != call->excursions) {
    /* Asking fails, and harms nothing, where the event would spoil some other stream's capture. */
    is_captured(device, NULL);
    gb_poll();
    if (!first->default_event) first->default_event = gb_event_take(device);
    gb_check(GB_DRIVE(device, event_record, first->default_event, NULL));
    first->default_recorded = call->excursions;
  }
  gb_check(GB_DRIVE(device, event_wait, first->default_event, lane->stream));
}

void gb_expect_callers_work(void) { gb_issue(gb_lane_of(GB_CALL_QUEUE)); }

void gb_refuse_in_capture(const char *what) {
  if (gb_captured_lane())
    gb_fail(GB_DEVICE_ERROR,
            "a call cannot %s while its stream is being captured into a graph; discard that graph, "
            "and make this call outside a capture",
            what);
}
