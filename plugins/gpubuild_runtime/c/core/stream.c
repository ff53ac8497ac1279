#include "stream.h"

#include <stdlib.h>

#include "../base/assertions.h"

gb_stream *gb_first_stream(const gb_device *device) {
  gb_invocation *call = gb_current->call;
  for (size_t index = 0; index < call->stream_count; index++)
    if (call->streams[index]->device == device) return call->streams[index];
  return NULL;
}

bool gb_is_captured(gb_device *device, void *handle) {
  bool captured = false;
  if (device->driver->is_captured)
    gb_report_status(GB_DRIVER(device, is_captured, handle, &captured));
  return captured;
}

/* It asks only when that matters, so that a call that only launches costs no more than those. */
gb_stream *gb_captured_stream(void) {
  gb_invocation *call = gb_current->call;
  gb_stream *stream = call->perhaps_captured;
  if (!stream) return call->captured;
  call->perhaps_captured = NULL;
  gb_device *entered = gb_current->entered;
  if (gb_try_enter(stream->device) && gb_is_captured(stream->device, stream->handle))
    call->captured = stream;
  if (entered) gb_try_enter(entered);
  return call->captured;
}

const gb_faults *gb_find_faults(void) {
  gb_invocation *call = gb_current->call;
  for (size_t index = 0; call->has_assertions && index < call->stream_count; index++) {
    gb_faults *faults = call->streams[index]->faults;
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

void gb_staging_free(gb_stream *stream) {
  for (; stream->staging_count; stream->staging_count--) {
    struct gb_staging *staging = stream->staging_buffers;
    stream->staging_buffers = staging->next;
    free(staging);
  }
}

void gb_stream_advance(gb_stream *stream, uint64_t count) {
  if (stream->completed < count) stream->completed = count;
  if (stream->completed == stream->issued) gb_staging_free(stream);
}

gb_status gb_stream_finish(gb_stream *stream) {
  uint64_t count = stream->issued;
  void *handle = stream->handle;
  unsigned depth = gb_suspend_lock();
  gb_status status = GB_DRIVER(stream->device, stream_finish, handle);
  gb_resume_lock(depth);
  if (stream->synchronized < count) stream->synchronized = count;
  gb_stream_advance(stream, count);
  return status;
}

void gb_drain(void) {
  gb_context *context = gb_lock_unchecked();
  gb_invocation *call = context->call;
  gb_status first = GB_OK;
  gb_error error;
  for (size_t index = 0; index < call->stream_count; index++) {
    gb_stream *stream = call->streams[index];
    /* A failure may have come between enqueuing an op and counting it. */
    bool busy = stream->synchronized < stream->issued || call->status != GB_OK;
    if (!busy || stream == gb_captured_stream() || !gb_try_enter(stream->device)) continue;
    gb_status status = gb_stream_finish(stream);
    if (status != GB_OK && first == GB_OK) first = status, error = context->error;
  }
  /* A failed assertion is the likely cause of any fault after it. */
  report_faults();
  if (first != GB_OK) gb_report(first, "%s", error.message);
  gb_unlock();
}
