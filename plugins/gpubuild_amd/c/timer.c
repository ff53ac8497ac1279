/* A timer is a pair of HIP events. */
#include <stdlib.h>

#include "device.h"

static void destroy(void *device, void *timer) {
  (void)device;
  hip_event *events = timer;
  for (int end = 0; end < 2; end++)
    if (events[end]) gb_hip.hipEventDestroy(events[end]);
  free(events);
}

static gb_status create_events(hip_event *events, gb_error *error) {
  for (int end = 0; end < 2; end++)
    GB_HIP(hipEventCreateWithFlags, &events[end], GB_hipEventDefault);
  return GB_OK;
}

static gb_status create(void *device, void **timer, gb_error *error) {
  hip_event *events = calloc(2, sizeof *events);
  if (!events) return gb_error_set(error, GB_OUT_OF_MEMORY, "out of host memory");
  gb_status status = create_events(events, error);
  if (status == GB_OK) *timer = events;
  else destroy(device, events);
  return status;
}

static gb_status mark(void *device, void *stream, void *timer, bool end, gb_error *error) {
  (void)device;
  GB_HIP(hipEventRecord, ((hip_event *)timer)[end], stream);
  return GB_OK;
}

static gb_status read_seconds(void *device, void *timer, double *seconds, gb_error *error) {
  (void)device;
  hip_event *events = timer;
  float milliseconds;
  GB_HIP(hipEventElapsedTime, &milliseconds, events[0], events[1]);
  *seconds = milliseconds / 1e3;
  return GB_OK;
}

const gb_driver_timer gb_hip_timer = {"HIP events", create, destroy, mark, read_seconds};
