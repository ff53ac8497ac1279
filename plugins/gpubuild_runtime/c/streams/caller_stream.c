#include "caller_stream.h"

#include "../core/device_selection.h"

static _Thread_local struct {
  void *stream;
  bool enabled;
} callers;

void gb_use_stream(void *stream, bool enabled) {
  callers.stream = stream;
  callers.enabled = enabled;
}

bool gb_on_callers_stream(void) { return gb_current->lane && gb_current->lane->borrowed; }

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
    gb_is_captured(device, NULL);
    gb_poll();
    if (!first->default_event) first->default_event = gb_event_take(device);
    gb_check(GB_DRIVE(device, event_record, first->default_event, NULL));
    first->default_recorded = call->excursions;
  }
  gb_check(GB_DRIVE(device, event_wait, first->default_event, lane->stream));
}
