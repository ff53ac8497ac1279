#include "token.h"

#include "../core/span_set.h"

enum { COUNT_BITS = 48 };

/* Beyond this many spans, waiting at every touch is cheaper than keeping them apart. */
enum { MAX_TRACKED_SPANS = 64 };

static uint64_t count_of(gb_token token) { return token & ((UINT64_C(1) << COUNT_BITS) - 1); }
static uint64_t number_of(gb_token token) { return token >> COUNT_BITS; }
static gb_token token_at(const gb_stream *stream, uint64_t count) {
  return (uint64_t)stream->number << COUNT_BITS | count;
}

gb_stream *gb_token_stream(gb_token token) {
  gb_invocation *call = gb_current->call;
  uint64_t index = number_of(token) - 1;
  if (index >= call->stream_count || count_of(token) > call->streams[index]->issued + 1)
    gb_fail(GB_BAD_ARGUMENT, "a gpu.async.token was used after the call that made it ended");
  return call->streams[index];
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

gb_token gb_issue(gb_stream *stream) {
  gb_invalidate_touches(gb_current->call);
  return token_at(stream, ++stream->issued);
}

gb_token gb_next_token(const gb_stream *stream) { return token_at(stream, stream->issued + 1); }

bool gb_is_complete(gb_token token) {
  return !token || count_of(token) <= gb_token_stream(token)->completed;
}

/* The earliest event that comes after `count` ops, recorded now if the ring has none. */
static void *event_after(gb_stream *stream, uint64_t count) {
  uint64_t oldest = stream->records > GB_STREAM_EVENTS ? stream->records - GB_STREAM_EVENTS : 0;
  for (uint64_t record = oldest; record < stream->records; record++)
    if (stream->ring[record % GB_STREAM_EVENTS].count >= count)
      return stream->ring[record % GB_STREAM_EVENTS].event;
  uint64_t slot = stream->records % GB_STREAM_EVENTS;
  if (!stream->ring[slot].event) stream->ring[slot].event = gb_event_take(stream->device);
  gb_check(GB_DRIVER(stream->device, event_record, stream->ring[slot].event, stream->handle));
  stream->ring[slot].count = stream->issued;
  stream->records++;
  return stream->ring[slot].event;
}

gb_token gb_last_token(gb_stream *stream, bool exact) {
  if (exact && stream->completed < stream->issued) event_after(stream, stream->issued);
  return token_at(stream, stream->issued);
}

void gb_stream_wait(gb_stream *stream, gb_token token) {
  if (number_of(token) == stream->number || gb_is_complete(token)) return;
  const gb_token *known = find(&stream->waited_for, token);
  if (known && *known >= token) return;

  gb_stream *other = gb_token_stream(token);
  gb_enter(other->device);
  void *event = event_after(other, count_of(token));
  if (other->device == stream->device) {
    gb_check(GB_DRIVER(stream->device, event_wait, event, stream->handle));
  } else {
    gb_check(GB_DRIVER(other->device, event_finish, event));
    gb_enter(stream->device);
  }
  gb_tokens_add(&stream->waited_for, token);
}

void gb_stream_wait_each(gb_stream *stream, const gb_tokens *tokens) {
  for (size_t index = 0; index < tokens->count; index++)
    gb_stream_wait(stream, tokens->items[index]);
}

void gb_stream_wait_all(gb_stream *stream) {
  gb_invocation *call = gb_current->call;
  if (call->stream_count == 1) return;
  for (size_t index = 0; index < call->stream_count; index++)
    gb_stream_wait(stream, gb_last_token(call->streams[index], false));
  gb_issue(stream);
}

void gb_synchronize(gb_token token) {
  if (gb_is_complete(token)) return;
  gb_refuse_in_capture("wait for the device");
  gb_stream *stream = gb_token_stream(token);
  gb_enter(stream->device);
  gb_status status;
  if (count_of(token) == stream->issued) {
    status = gb_stream_finish(stream);
  } else {
    void *event = event_after(stream, count_of(token));
    unsigned depth = gb_suspend_lock();
    status = GB_DRIVER(stream->device, event_finish, event);
    gb_resume_lock(depth);
    gb_stream_advance(stream, count_of(token));
  }
  if (gb_find_faults()) gb_synchronize_all();
  gb_check(status);
  gb_poll();

  /* Streams that this one waited for to their end are done too. Finishing them costs no time,
   * brings their failures to light, and frees them for other ops. */
  for (size_t index = 0; index < stream->waited_for.count && stream->completed == stream->issued;
       index++) {
    gb_token earlier = stream->waited_for.items[index];
    if (count_of(earlier) == gb_token_stream(earlier)->issued) gb_synchronize(earlier);
  }
}

void gb_synchronize_all(void) {
  gb_refuse_in_capture("wait for the device");
  gb_drain();
  gb_poll();
}

void gb_track_host_use(gb_stream *stream, gb_span span) {
  gb_context *context = gb_current;
  gb_refuse_in_capture("use host memory");
  context->call->uses_host_memory = true;
  if (stream != context->stream) return;
  gb_spans_add(&context->host_in_use,
               context->host_in_use.count < MAX_TRACKED_SPANS ? span : GB_EVERYWHERE);
}
