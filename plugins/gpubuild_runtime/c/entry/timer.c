#include "timer.h"

#include <time.h>

#include "../memory/mirror.h"

_Thread_local gb_timer *gb_thread_timer;

void gb_use_timer(gb_timer *timer) { gb_thread_timer = timer; }

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void destroy(void *data) {
  gb_timing *timing = data;
  gb_device *device = timing->stream->device;
  if (gb_try_enter(device)) device->driver->timer->destroy(device->handle, timing->timer);
}

void gb_timing_start(gb_timing *timing) {
  gb_stream *stream = gb_stream_of(GB_CALL_QUEUE);
  *timing = (gb_timing){.stream = stream};
  if (stream->device->driver->timer)
    gb_check(GB_DRIVER(stream->device, timer->create, &timing->timer));
  if (timing->timer) {
    gb_defer(destroy, timing);
    gb_check(GB_DRIVER(stream->device, timer->mark, stream->handle, timing->timer, false));
  }
  timing->began = now();
}

void gb_timing_stop(gb_timing *timing) {
  gb_stream *stream = timing->stream;
  gb_device *device = stream->device;
  gb_mirrors_evict(GB_EVERYWHERE, true);
  if (timing->timer) {
    gb_stream_wait_all(stream);
    gb_enter(device);
    gb_check(GB_DRIVER(device, timer->mark, stream->handle, timing->timer, true));
    gb_issue(stream);
  }
  gb_synchronize_all();
  *gb_thread_timer = (gb_timer){
      .seconds = now() - timing->began,
      .clock = timing->timer ? device->driver->timer->name : "the host's clock",
      .device = device->name,
      .model = device->info.model,
      .target = device->info.target,
      .is_gpu = device->driver->is_gpu && !device->info.is_software,
  };
  if (!timing->timer) return;
  gb_enter(device);
  gb_check(GB_DRIVER(device, timer->read, timing->timer, &gb_thread_timer->seconds));
}
