#include "token.h"

#include "../core/span_set.h"

enum { COUNT_BITS = 48 };

/* Beyond this many spans, waiting at every touch is cheaper than keeping them apart. */
enum { MOST_EXPOSED = 64 };

static uint64_t count_of(gb_token token) { return token & ((UINT64_C(1) << COUNT_BITS) - 1); }
static uint64_t number_of(gb_token token) { return token >> COUNT_BITS; }
static gb_token token_at(const gb_lane *lane, uint64_t count) {
  return (uint64_t)lane->number << COUNT_BITS | count;
}

gb_lane *gb_token_lane(gb_token token) {
  gb_invocation *call = gb_current->call;
  uint64_t index = number_of(token) - 1;
  if (index >= call->lane_count || count_of(token) > call->lanes[index]->issued + 1)
    gb_fail(GB_BAD_ARGUMENT, "a gpu.async.token was used after the call that made it ended");
  return call->lanes[index];
}

static gb_token *find(const gb_tokens *set, gb_token token) {
  for (size_t index = 0; index < set->count; index++)
    if (number_of(set->items[index]) == number_of(token)) return &set->items[index];
  return NULL;
}

void gb_tokens_add(gb_tokens *set, gb_token token) {
  gb_token *known = find(set, token);
  if (!known) {
    set->items = gb_grow(set->items, set->count, &set->capacity, sizeof token);
    set->items[set->count++] = token;
  } else if (*known < token) {
    *known = token;
  }
}

gb_token gb_issue(gb_lane *lane) {
  gb_stir(gb_current->call);
  return token_at(lane, ++lane->issued);
}

gb_token gb_upcoming(const gb_lane *lane) { return token_at(lane, lane->issued + 1); }

bool gb_has_passed(gb_token token) {
  return !token || count_of(token) <= gb_token_lane(token)->passed;
}

/* The earliest event that comes after `count` ops, recorded now if the ring has none. */
static void *event_after(gb_lane *lane, uint64_t count) {
  uint64_t oldest = lane->records > GB_LANE_EVENTS ? lane->records - GB_LANE_EVENTS : 0;
  for (uint64_t record = oldest; record < lane->records; record++)
    if (lane->ring[record % GB_LANE_EVENTS].count >= count)
      return lane->ring[record % GB_LANE_EVENTS].event;
  uint64_t slot = lane->records % GB_LANE_EVENTS;
  if (!lane->ring[slot].event) lane->ring[slot].event = gb_event_take(lane->device);
  gb_check(GB_DRIVE(lane->device, event_record, lane->ring[slot].event, lane->stream));
  lane->ring[slot].count = lane->issued;
  lane->records++;
  return lane->ring[slot].event;
}

gb_token gb_tail(gb_lane *lane, bool exact) {
  if (exact && lane->passed < lane->issued) event_after(lane, lane->issued);
  return token_at(lane, lane->issued);
}

void gb_follow(gb_lane *lane, gb_token token) {
  if (number_of(token) == lane->number || gb_has_passed(token)) return;
  const gb_token *known = find(&lane->followed, token);
  if (known && *known >= token) return;

  gb_lane *other = gb_token_lane(token);
  gb_enter(other->device);
  void *event = event_after(other, count_of(token));
  if (other->device == lane->device) {
    gb_check(GB_DRIVE(lane->device, event_wait, event, lane->stream));
  } else {
    gb_check(GB_DRIVE(other->device, event_finish, event));
    gb_enter(lane->device);
  }
  gb_tokens_add(&lane->followed, token);
}

void gb_follow_each(gb_lane *lane, const gb_tokens *tokens) {
  for (size_t index = 0; index < tokens->count; index++) gb_follow(lane, tokens->items[index]);
}

void gb_follow_all(gb_lane *lane) {
  gb_invocation *call = gb_current->call;
  if (call->lane_count == 1) return;
  for (size_t index = 0; index < call->lane_count; index++)
    gb_follow(lane, gb_tail(call->lanes[index], false));
  gb_issue(lane);
}

void gb_await(gb_token token) {
  if (gb_has_passed(token)) return;
  gb_refuse_in_capture("wait for the device");
  gb_lane *lane = gb_token_lane(token);
  gb_enter(lane->device);
  gb_status status;
  if (count_of(token) == lane->issued) {
    status = gb_lane_finish(lane);
  } else {
    void *event = event_after(lane, count_of(token));
    unsigned depth = gb_suspend_lock();
    status = GB_DRIVE(lane->device, event_finish, event);
    gb_resume_lock(depth);
    gb_lane_pass(lane, count_of(token));
  }
  if (gb_find_faults()) gb_await_all();
  gb_check(status);
  gb_poll();

  /* Lanes that this one followed to their end are done too. Finishing them costs no time, brings
   * their failures to light, and frees them for other ops. */
  for (size_t index = 0; index < lane->followed.count && lane->passed == lane->issued; index++) {
    gb_token earlier = lane->followed.items[index];
    if (count_of(earlier) == gb_token_lane(earlier)->issued) gb_await(earlier);
  }
}

void gb_await_all(void) {
  gb_refuse_in_capture("wait for the device");
  gb_drain();
  gb_poll();
}

void gb_expose(gb_lane *lane, gb_span span) {
  gb_context *context = gb_current;
  gb_refuse_in_capture("use host memory");
  context->call->host_bound = true;
  if (lane != context->lane) return;
  gb_spans_add(&context->exposed, context->exposed.count < MOST_EXPOSED ? span : GB_EVERYWHERE);
}
