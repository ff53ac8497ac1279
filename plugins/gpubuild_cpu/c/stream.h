/* Streams: queues of work, each with a thread of its own. */
#pragma once

#include "scheduler/scheduler.h"

typedef struct gb_cpu_stream gb_cpu_stream;

typedef struct gb_cpu_device {
  pthread_mutex_t lock; /* of every stream and event */
  gb_cpu_stream *streams, *default_stream;
  gb_cpu_executor executor;
  atomic_uint launches;
  uint32_t stream_count;
  gb_cpu_order host; /* the work that any host thread has waited for */
} gb_cpu_device;

/* The point at which a stream has done `count` pieces of work. Streams are reused
 * and never freed while the device is open, so it stays good. */
typedef struct gb_cpu_event {
  gb_cpu_stream *stream; /* NULL for one that is always complete */
  uint64_t count;
  gb_cpu_order order; /* if races are checked, all that a wait for it comes after */
} gb_cpu_event;

typedef struct gb_cpu_work {
  enum { GB_CPU_LAUNCH, GB_CPU_COPY, GB_CPU_FILL, GB_CPU_CALL, GB_CPU_RELEASE, GB_CPU_AWAIT } kind;
  bool is_prompt;   /* it is done before the host goes on, unless it may wait for a kernel */
  bool is_blocking; /* and even then */
  union {
    gb_cpu_grid grid;
    struct {
      gb_transfer transfer;
      uint32_t word; /* what a fill repeats */
    };
    struct {
      gb_status (*run)(const void *pack, const gb_cpu_order *order, gb_error *error);
      const void *pack;
    } call;
    gb_cpu_region *region;
    gb_cpu_event target;
  };
} gb_cpu_work;

static inline gb_cpu_stream *gb_cpu_stream_of(void *device, void *stream) {
  return stream ? stream : ((gb_cpu_device *)device)->default_stream;
}

gb_cpu_stream *gb_cpu_stream_open(gb_cpu_device *device);
void gb_cpu_stream_close(gb_cpu_stream *stream);
void gb_cpu_streams_destroy(gb_cpu_device *device);

/* Copies `work`, and the `pack_size` bytes of a launch's parameters or a call's pack. */
gb_status gb_cpu_enqueue(gb_cpu_stream *stream, const gb_cpu_work *work, size_t pack_size,
                         gb_error *error);

/* After a failure a stream skips its work, as do those that wait for it, until this reports it. */
gb_status gb_cpu_finish(gb_cpu_stream *stream, gb_error *error);

void gb_cpu_record(gb_cpu_stream *stream, gb_cpu_event *event);
gb_cpu_event gb_cpu_event_snapshot(gb_cpu_device *device, const gb_cpu_event *event);
gb_status gb_cpu_await(gb_cpu_event target, gb_error *error);
