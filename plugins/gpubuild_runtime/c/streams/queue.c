#include "queue.h"

#include "../core/span_set.h"

/* With more independent chains of async ops than this, some share a stream. */
enum { MAX_ASYNC_STREAMS = 32 };

/* A stream with nothing on it; failing that, if `bounded`, perhaps the one longest unused. */
static gb_stream *pick(gb_device *device, gb_stream_role role, bool bounded) {
  gb_invocation *call = gb_current->call;
  gb_stream *oldest = NULL;
  size_t busy = 0;
  for (size_t index = 0; index < call->stream_count; index++) {
    gb_stream *stream = call->streams[index];
    if (stream->role != GB_STREAM_ASYNC || stream->device != device) continue;
    if (stream->completed == stream->issued) {
      stream->role = role;
      return stream;
    }
    busy++;
    if (!oldest || stream->last_used < oldest->last_used) oldest = stream;
  }
  if (!bounded || busy < MAX_ASYNC_STREAMS) return gb_stream_take(device, role);
  oldest->role = role;
  return oldest;
}

gb_stream *gb_idle_stream(gb_device *device) { return pick(device, GB_STREAM_ASYNC, false); }

gb_stream *gb_any_stream(gb_device *device) {
  gb_stream *first = gb_first_stream(device);
  return first ? first : gb_idle_stream(device);
}

gb_stream *gb_stream_of(gb_queue queue) {
  gb_context *context = gb_current;
  gb_stream *stream = context->stream;
  if (queue != GB_CALL_QUEUE) {
    stream = context->call->streams[queue - 1];
  } else if (!stream) {
    gb_adopt_callers_stream();
    if (!context->stream) context->stream = pick(gb_need_device(), GB_STREAM_BLOCKING, false);
    stream = context->stream;
  }
  if (context->entered != stream->device) gb_enter(stream->device);
  if (stream->default_waited != context->call->foreign_epoch) gb_wait_for_default_stream(stream);
  return stream;
}

void gb_expect_callers_work(void) { gb_issue(gb_stream_of(GB_CALL_QUEUE)); }

/* Counting an op takes the stream, so that no earlier token is its last any longer. */
static gb_queue claim(gb_stream *stream) {
  gb_context *context = gb_current;
  if (context->stream) gb_stream_wait(stream, gb_last_token(context->stream, false));
  stream->last_used = ++context->call->use_clock;
  gb_issue(stream);
  return stream->number;
}

static gb_stream *continued(gb_device *device, int64_t count, const gb_token *tokens) {
  for (int64_t index = 0; index < count; index++) {
    if (!tokens[index]) continue;
    gb_stream *stream = gb_token_stream(tokens[index]);
    if (stream->role == GB_STREAM_ASYNC && stream->device == device &&
        gb_last_token(stream, false) == tokens[index])
      return stream;
  }
  return NULL;
}

gb_queue gb_after(int32_t async, int64_t count, const gb_token *tokens) {
  gb_queue queue = GB_CALL_QUEUE;
  gb_lock();
  if (async) {
    gb_adopt_callers_stream();
    gb_device *device = gb_need_device();
    gb_stream *stream = continued(device, count, tokens);
    if (!stream) stream = pick(device, GB_STREAM_ASYNC, true);
    for (int64_t index = 0; index < count; index++) gb_stream_wait(stream, tokens[index]);
    queue = claim(stream);
  } else {
    for (int64_t index = 0; index < count; index++) gb_queue_wait(queue, tokens[index]);
  }
  gb_unlock();
  return queue;
}

void gb_queue_wait(gb_queue queue, gb_token token) {
  gb_lock();
  if (!gb_is_complete(token)) {
    gb_stream *stream = gb_stream_of(queue);
    gb_stream_wait(stream, token);
    gb_issue(stream);
    /* The host may now count on all that came before the token, whatever memory it used. */
    if (queue == GB_CALL_QUEUE) gb_spans_add(&gb_current->host_in_use, GB_EVERYWHERE);
  }
  gb_unlock();
}

gb_token gb_mark(gb_queue queue, int32_t shared) {
  gb_lock();
  gb_token token = gb_last_token(gb_stream_of(queue), shared);
  gb_unlock();
  return token;
}

void gb_wait(int64_t count, const gb_token *tokens) {
  gb_lock();
  if (count == 0) gb_synchronize_all();
  for (int64_t index = 0; index < count; index++) gb_synchronize(tokens[index]);
  gb_unlock();
}

void gb_finish_blocking_ops(void) {
  gb_context *context = gb_current;
  if (context->stream) {
    gb_lock();
    gb_synchronize(gb_last_token(context->stream, false));
    context->host_in_use.count = 0;
    gb_unlock();
  }
  gb_poll();
  /* C code may run next, which must find the thread's vendor state as it left it. */
  gb_leave();
}

void gb_settle(void) {
  if (!gb_current) return; /* a thread that C code started has nothing in flight */
  gb_invocation *call = gb_current->call;
  gb_finish_blocking_ops();
  call->foreign_epoch++;
  if (!call->foreign_has_shared_memory) return;
  gb_lock();
  gb_invalidate_touches(call);
  gb_unlock();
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
    if (context->stream)
      context->stream->role = gb_on_callers_stream() ? GB_STREAM_HELD : GB_STREAM_ASYNC;
    context->stream = NULL;
    context->device = device;
    gb_invalidate_touches(context->call);
  }
  gb_unlock();
}

void gb_queue_finish(gb_queue queue) {
  gb_lock();
  gb_synchronize(gb_issue(gb_stream_of(queue)));
  gb_unlock();
}

static gb_stream *stream_with(const void *handle) {
  gb_invocation *call = gb_current->call;
  for (size_t index = 0; index < call->stream_count; index++)
    if (call->streams[index]->handle == handle) return call->streams[index];
  return NULL;
}

void *gb_stream_hold(void) {
  gb_lock();
  gb_adopt_callers_stream();
  void *handle = pick(gb_need_device(), GB_STREAM_HELD, true)->handle;
  gb_unlock();
  return handle;
}

void gb_stream_drop(void *handle) {
  gb_lock();
  gb_stream *stream = stream_with(handle);
  if (stream && stream->role == GB_STREAM_HELD && !stream->borrowed) stream->role = GB_STREAM_ASYNC;
  gb_unlock();
}

gb_queue gb_queue_of(void *handle) {
  if (!handle) return GB_CALL_QUEUE;
  gb_lock();
  gb_stream *stream = stream_with(handle);
  if (!stream) stream = gb_borrow_stream(gb_need_device(), handle, GB_STREAM_HELD);
  gb_queue queue = claim(stream);
  gb_unlock();
  return queue;
}
