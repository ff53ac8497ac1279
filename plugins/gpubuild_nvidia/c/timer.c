/* A timer is a pair of CUDA events. */
#include <stdlib.h>

#include "device.h"

static void destroy(void *device, void *timer) {
  (void)device;
  cu_event *events = timer;
  for (int end = 0; end < 2; end++)
    if (events[end]) gb_cuda.cuEventDestroy(events[end]);
  free(events);
}

static gb_status create(void *device, void **timer, gb_error *error) {
  cu_event *events = calloc(2, sizeof *events);
  if (!events) return gb_cuda_no_host_memory(error);
  gb_status status = GB_OK;
  for (int end = 0; end < 2 && status == GB_OK; end++)
    status = GB_CUDA(error, cuEventCreate, &events[end], GB_CU_EVENT_DEFAULT);
  if (status == GB_OK) *timer = events;
  else destroy(device, events);
  return status;
}

static gb_status mark(void *device, void *stream, void *timer, bool end, gb_error *error) {
  (void)device;
  return GB_CUDA(error, cuEventRecord, ((cu_event *)timer)[end], stream);
}

static gb_status read_seconds(void *device, void *timer, double *seconds, gb_error *error) {
  (void)device;
  cu_event *events = timer;
  float milliseconds;
  GB_CUDA_TRY(GB_CUDA(error, cuEventElapsedTime, &milliseconds, events[0], events[1]));
  *seconds = milliseconds / 1e3;
  return GB_OK;
}

const gb_driver_timer gb_cuda_timer = {"CUDA events", create, destroy, mark, read_seconds};
