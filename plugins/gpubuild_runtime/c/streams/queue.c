#include "queue.h"

#include "../core/span_set.h"

/* With more independent chains of async ops than this, some share a stream. */
enum { MOST_ASYNC_LANES = 32 };

/* A lane with nothing on it; failing that, if `bounded`, perhaps the one longest unused. */
static gb_lane *pick(gb_device *device, gb_role role, bool bounded) {
  gb_invocation *call = gb_current->call;
  gb_lane *oldest = NULL;
  size_t busy = 0;
  for (size_t index = 0; index < call->lane_count; index++) {
    gb_lane *lane = call->lanes[index];
    if (lane->role != GB_LANE_ASYNC || lane->device != device) continue;
    if (lane->passed == lane->issued) {
      lane->role = role;
      return lane;
    }
    busy++;
    if (!oldest || lane->turn < oldest->turn) oldest = lane;
  }
  if (!bounded || busy < MOST_ASYNC_LANES) return gb_lane_take(device, role);
  oldest->role = role;
  return oldest;
}

gb_lane *gb_idle_lane(gb_device *device) { return pick(device, GB_LANE_ASYNC, false); }

gb_lane *gb_any_lane(gb_device *device) {
  gb_lane *first = gb_first_lane(device);
  return first ? first : gb_idle_lane(device);
}

gb_lane *gb_lane_of(gb_queue queue) {
  gb_context *context = gb_current;
  gb_lane *lane = context->lane;
  if (queue != GB_CALL_QUEUE) {
    lane = context->call->lanes[queue - 1];
  } else if (!lane) {
    gb_adopt_callers_stream();
    if (!context->lane) context->lane = pick(gb_need_device(), GB_LANE_BLOCKING, false);
    lane = context->lane;
  }
  if (context->entered != lane->device) gb_enter(lane->device);
  if (lane->default_followed != context->call->excursions) gb_follow_default_stream(lane);
  return lane;
}

void gb_expect_callers_work(void) { gb_issue(gb_lane_of(GB_CALL_QUEUE)); }

/* Counting an op takes the lane, so that no earlier token is its tail any longer. */
static gb_queue claim(gb_lane *lane) {
  gb_context *context = gb_current;
  if (context->lane) gb_follow(lane, gb_tail(context->lane, false));
  lane->turn = ++context->call->turns;
  gb_issue(lane);
  return lane->number;
}

static gb_lane *continued(gb_device *device, int64_t count, const gb_token *tokens) {
  for (int64_t index = 0; index < count; index++) {
    if (!tokens[index]) continue;
    gb_lane *lane = gb_token_lane(tokens[index]);
    if (lane->role == GB_LANE_ASYNC && lane->device == device &&
        gb_tail(lane, false) == tokens[index])
      return lane;
  }
  return NULL;
}

gb_queue gb_after(int32_t async, int64_t count, const gb_token *tokens) {
  gb_queue queue = GB_CALL_QUEUE;
  gb_lock();
  if (async) {
    gb_adopt_callers_stream();
    gb_device *device = gb_need_device();
    gb_lane *lane = continued(device, count, tokens);
    if (!lane) lane = pick(device, GB_LANE_ASYNC, true);
    for (int64_t index = 0; index < count; index++) gb_follow(lane, tokens[index]);
    queue = claim(lane);
  } else {
    for (int64_t index = 0; index < count; index++) gb_queue_follow(queue, tokens[index]);
  }
  gb_unlock();
  return queue;
}

void gb_queue_follow(gb_queue queue, gb_token token) {
  gb_lock();
  if (!gb_has_passed(token)) {
    gb_lane *lane = gb_lane_of(queue);
    gb_follow(lane, token);
    gb_issue(lane);
    /* The host may now count on all that came before the token, whatever memory it used. */
    if (queue == GB_CALL_QUEUE) gb_spans_add(&gb_current->exposed, GB_EVERYWHERE);
  }
  gb_unlock();
}

gb_token gb_mark(gb_queue queue, int32_t shared) {
  gb_lock();
  gb_token token = gb_tail(gb_lane_of(queue), shared);
  gb_unlock();
  return token;
}

void gb_wait(int64_t count, const gb_token *tokens) {
  gb_lock();
  if (count == 0) gb_await_all();
  for (int64_t index = 0; index < count; index++) gb_await(tokens[index]);
  gb_unlock();
}

void gb_settle(void) {
  gb_context *context = gb_current;
  if (!context) return; /* a thread that C code started has nothing in flight */
  if (context->lane) {
    gb_lock();
    gb_await(gb_tail(context->lane, false));
    context->exposed.count = 0;
    gb_unlock();
  }
  gb_poll();
  /* C code may run next, which must find the thread's vendor state as it left it. */
  gb_leave();
  context->call->excursions++;
}

void gb_assertion_failed(const char *place, const char *message) {
  gb_settle();
  gb_fail(GB_ASSERTION_FAILED, "%s: Assertion `%s` failed.", place, message);
}

void gb_set_device(int32_t ordinal) {
  gb_context *context = gb_lock();
  gb_device *before = gb_need_device();
  if (ordinal != before->ordinal) {
    gb_device *device = gb_find_device(before->driver, ordinal);
    gb_settle();
    if (context->lane) context->lane->role = gb_on_callers_stream() ? GB_LANE_HELD : GB_LANE_ASYNC;
    context->lane = NULL;
    context->device = device;
    gb_stir(context->call);
  }
  gb_unlock();
}

void gb_queue_finish(gb_queue queue) {
  gb_lock();
  gb_await(gb_issue(gb_lane_of(queue)));
  gb_unlock();
}

static gb_lane *lane_with(const void *stream) {
  gb_invocation *call = gb_current->call;
  for (size_t index = 0; index < call->lane_count; index++)
    if (call->lanes[index]->stream == stream) return call->lanes[index];
  return NULL;
}

void *gb_stream_hold(void) {
  gb_lock();
  gb_adopt_callers_stream();
  void *stream = pick(gb_need_device(), GB_LANE_HELD, true)->stream;
  gb_unlock();
  return stream;
}

void gb_stream_drop(void *stream) {
  gb_lock();
  gb_lane *lane = lane_with(stream);
  if (lane && lane->role == GB_LANE_HELD && !lane->borrowed) lane->role = GB_LANE_ASYNC;
  gb_unlock();
}

gb_queue gb_queue_of(void *stream) {
  if (!stream) return GB_CALL_QUEUE;
  gb_lock();
  gb_lane *lane = lane_with(stream);
  if (!lane) lane = gb_borrow(gb_need_device(), stream, GB_LANE_HELD);
  gb_queue queue = claim(lane);
  gb_unlock();
  return queue;
}
