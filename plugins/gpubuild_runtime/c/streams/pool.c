#include "pool.h"

#include <stdlib.h>
#include <string.h>

/* A token has 16 bits for its stream. */
enum { MAX_STREAMS = UINT16_MAX };

static gb_stream *create_stream(gb_device *device) {
  gb_stream *stream = gb_new(sizeof *stream);
  stream->device = device;
  gb_status status = GB_DRIVER(device, stream_create, &stream->own_handle);
  if (status != GB_OK) free(stream);
  gb_check(status);
  return stream;
}

static gb_stream *take_idle(gb_device *device) {
  gb_stream *stream = atomic_exchange(&device->spare_stream, NULL);
  if (stream) return stream;
  pthread_mutex_lock(&device->pool_lock);
  stream = device->idle_streams;
  if (stream) device->idle_streams = stream->next_idle;
  pthread_mutex_unlock(&device->pool_lock);
  return stream;
}

/* The spare stream that `stream` replaces joins the list. */
static void make_spare(gb_device *device, gb_stream *stream) {
  gb_stream *older = atomic_exchange(&device->spare_stream, stream);
  if (!older) return;
  pthread_mutex_lock(&device->pool_lock);
  older->next_idle = device->idle_streams;
  device->idle_streams = older;
  pthread_mutex_unlock(&device->pool_lock);
}

static void reserve_stream(gb_invocation *call) {
  if (call->stream_count < GB_INLINE_STREAMS) {
    call->streams = call->inline_streams;
    return;
  }
  bool spills = call->streams == call->inline_streams;
  call->streams = gb_grow(spills ? NULL : call->streams, call->stream_count, &call->stream_capacity,
                          sizeof(gb_stream *));
  if (spills) memcpy(call->streams, call->inline_streams, sizeof call->inline_streams);
}

gb_stream *gb_stream_take(gb_device *device, gb_stream_role role) {
  gb_invocation *call = gb_current->call;
  if (call->stream_count == MAX_STREAMS)
    gb_fail(GB_DEVICE_ERROR, "a call cannot use more than %d streams at once", MAX_STREAMS);
  gb_refuse_in_capture("use async ops, or upload constants as a first call does,");
  reserve_stream(call);
  gb_stream *stream = take_idle(device);
  if (!stream) stream = create_stream(device);

  call->streams[call->stream_count++] = stream;
  stream->number = (uint32_t)call->stream_count;
  stream->role = role;
  stream->handle = stream->own_handle;
  stream->borrowed = false;
  stream->last_used = stream->issued = stream->completed = stream->synchronized = stream->records =
      0;
  stream->waited_for.count = stream->default_waited = stream->default_recorded = 0;
  return stream;
}

void gb_streams_put_back(void) {
  gb_context *context = gb_current;
  gb_invocation *call = context->call;
  while (call->stream_count) {
    gb_stream *stream = call->streams[--call->stream_count];
    gb_staging_free(stream);
    if (call->has_assertions && stream->faults && stream->faults->failed)
      *stream->faults = (gb_faults){0};
    make_spare(stream->device, stream);
  }
  if (call->streams != call->inline_streams) free(call->streams);
  call->streams = NULL;
  call->stream_capacity = 0;
  context->stream = call->captured = call->perhaps_captured = NULL;
}

void *gb_event_take(gb_device *device) {
  void *event = NULL;
  pthread_mutex_lock(&device->pool_lock);
  if (device->idle_event_count) event = device->idle_events[--device->idle_event_count];
  pthread_mutex_unlock(&device->pool_lock);
  if (!event) gb_check(GB_DRIVER(device, event_create, &event));
  return event;
}

void gb_event_put_back(gb_device *device, void *event) {
  pthread_mutex_lock(&device->pool_lock);
  bool kept = device->idle_event_count < GB_IDLE_EVENTS;
  if (kept) device->idle_events[device->idle_event_count++] = event;
  pthread_mutex_unlock(&device->pool_lock);
  if (!kept) device->driver->event_destroy(device->handle, event);
}

void *gb_staging(gb_stream *stream, size_t bytes) {
  gb_refuse_in_capture("use host memory");
  struct gb_staging *staging = gb_new(sizeof *staging + bytes);
  staging->next = stream->staging_buffers;
  stream->staging_buffers = staging;
  stream->staging_count++;
  gb_current->call->uses_host_memory = true;
  return staging->data;
}

void gb_empty_pools(gb_device *device) {
  const gb_driver *driver = device->driver;
  make_spare(device, NULL);
  for (gb_stream *stream = device->idle_streams; stream; stream = stream->next_idle)
    gb_report_status(GB_DRIVER(device, stream_finish, stream->own_handle));
  while (device->idle_streams) {
    gb_stream *stream = device->idle_streams;
    device->idle_streams = stream->next_idle;
    for (int slot = 0; slot < GB_STREAM_EVENTS; slot++)
      if (stream->ring[slot].event) driver->event_destroy(device->handle, stream->ring[slot].event);
    if (stream->default_event) driver->event_destroy(device->handle, stream->default_event);
    if (stream->faults)
      gb_report_status(
          GB_DRIVER(device, release, stream->own_handle, GB_MEMORY_PINNED, stream->faults));
    driver->stream_destroy(device->handle, stream->own_handle);
    free(stream->waited_for.items);
    free(stream);
  }
  while (device->idle_event_count)
    driver->event_destroy(device->handle, device->idle_events[--device->idle_event_count]);
}

gb_faults *gb_faults_of(gb_device *device) {
  gb_refuse_in_capture("check a kernel's assertions");
  gb_stream *stream = gb_first_stream(device);
  if (!stream->faults) {
    void *data;
    gb_check(
        GB_DRIVER(device, allocate, stream->handle, GB_MEMORY_PINNED, sizeof(gb_faults), &data));
    stream->faults = memset(data, 0, sizeof(gb_faults));
  }
  return stream->faults;
}
