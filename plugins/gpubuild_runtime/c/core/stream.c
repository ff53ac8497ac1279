#include "stream.h"

#include <stdlib.h>

#include "../base/assertions.h"

gb_lane *gb_first_lane(const gb_device *device) {
  gb_invocation *call = gb_current->call;
  for (size_t index = 0; index < call->lane_count; index++)
    if (call->lanes[index]->device == device) return call->lanes[index];
  return NULL;
}

bool gb_is_captured(gb_device *device, void *stream) {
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
  if (gb_try_enter(lane->device) && gb_is_captured(lane->device, lane->stream)) call->captured = lane;
  if (entered) gb_try_enter(entered);
  return call->captured;
}

const gb_faults *gb_find_faults(void) {
  gb_invocation *call = gb_current->call;
  for (size_t index = 0; call->asserting && index < call->lane_count; index++) {
    gb_faults *faults = call->lanes[index]->faults;
    if (faults && __atomic_load_n(&faults->failed, __ATOMIC_RELAXED)) return faults;
  }
  return NULL;
}

static void report_faults(void) {
  const gb_faults *record = gb_find_faults();
  gb_invocation *call = gb_current->call;
  if (!record || call->status != GB_OK) return;
  char *message = NULL;
  size_t length;
  FILE *text = open_memstream(&message, &length);
  if (text) {
    gb_describe_faults(text, record);
    fclose(text);
  }
  gb_report(GB_ASSERTION_FAILED, "%s", message ? message : "an assertion failed in a kernel");
  free(message);
}

void gb_scraps_free(gb_lane *lane) {
  for (; lane->scrap_count; lane->scrap_count--) {
    struct gb_scrap *scrap = lane->scraps;
    lane->scraps = scrap->next;
    free(scrap);
  }
}

void gb_lane_pass(gb_lane *lane, uint64_t count) {
  if (lane->passed < count) lane->passed = count;
  if (lane->passed == lane->issued) gb_scraps_free(lane);
}

gb_status gb_lane_finish(gb_lane *lane) {
  uint64_t count = lane->issued;
  void *stream = lane->stream;
  unsigned depth = gb_suspend_lock();
  gb_status status = GB_DRIVE(lane->device, stream_finish, stream);
  gb_resume_lock(depth);
  if (lane->proven < count) lane->proven = count;
  gb_lane_pass(lane, count);
  return status;
}

void gb_drain(void) {
  gb_context *context = gb_lock_quietly();
  gb_invocation *call = context->call;
  gb_status first = GB_OK;
  gb_error error;
  for (size_t index = 0; index < call->lane_count; index++) {
    gb_lane *lane = call->lanes[index];
    /* A failure may have come between enqueuing an op and counting it. */
    bool busy = lane->proven < lane->issued || call->status != GB_OK;
    if (!busy || lane == gb_captured_lane() || !gb_try_enter(lane->device)) continue;
    gb_status status = gb_lane_finish(lane);
    if (status != GB_OK && first == GB_OK) first = status, error = context->error;
  }
  /* A failed assertion is the likely cause of any fault after it. */
  report_faults();
  if (first != GB_OK) gb_report(first, "%s", error.message);
  gb_unlock();
}
