/* An open GPU, and the functions of gb_driver_rocm that are outside driver.c. */
#pragma once

#include <stdatomic.h>

#include "libhip.h"

typedef struct gb_hip_device {
  int ordinal;
  int opens;
  int pitch_limit;
  int migrates;       /* the host may use managed memory while kernels run */
  hip_pool pool;      /* NULL if the GPU has none */
  atomic_long pooled; /* allocations from it that are not yet released */
} gb_hip_device;

/* device.c */
gb_status gb_hip_count(int *count, gb_error *error);
gb_status gb_hip_describe(int ordinal, gb_device_info *info, gb_error *error);
gb_status gb_hip_open(int ordinal, void **device, gb_error *error);
void gb_hip_close(void *device);
gb_status gb_hip_enter(void *device, gb_error *error);
void gb_hip_leave(void *device);

/* memory.c */
gb_status gb_hip_allocate(void *device, void *stream, gb_memory kind, size_t bytes, void **data,
                          gb_error *error);
gb_status gb_hip_release(void *device, void *stream, gb_memory kind, void *data, gb_error *error);
gb_status gb_hip_pin(void *device, void *data, size_t bytes, void **mapped, gb_error *error);
gb_status gb_hip_unpin(void *device, void *data, gb_error *error);
gb_memory gb_hip_locate(void *device, const void *data);
gb_status gb_hip_copy(void *device, void *stream, const gb_transfer *transfer, gb_error *error);
gb_status gb_hip_fill(void *device, void *stream, const gb_transfer *transfer, size_t size,
                      gb_error *error);

/* timer.c */
extern const gb_driver_timer gb_hip_timer;
