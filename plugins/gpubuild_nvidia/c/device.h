/* An open GPU, and the functions of gb_driver_cuda. driver.h says what each must do. */
#pragma once

#include <stdatomic.h>

#include "libcuda.h"

typedef struct gb_cuda_device {
  struct gb_cuda_device *next;
  int ordinal;
  int opens;
  atomic_long allocations; /* not yet released */
  cu_device handle;
  cu_context context;
  cu_pool pool; /* NULL if the GPU has no memory pools */
  int max_shared;
  int max_pitch;
  bool has_peers; /* the machine has other GPUs */
  int migrates; /* the host may use managed memory while kernels run */
} gb_cuda_device;

/* device.c */
gb_status gb_cuda_count(int *count, gb_error *error);
gb_status gb_cuda_describe(int ordinal, gb_device_info *info, gb_error *error);
gb_status gb_cuda_open(int ordinal, void **device, gb_error *error);
void gb_cuda_close(void *device);
gb_status gb_cuda_enter(void *device, gb_error *error);
void gb_cuda_leave(void *device);

/* images.c. CUDA chooses among a fatbin's images by rules that change with its version and its
 * environment, so it is given a fatbin of one, which the caller frees. */
int gb_cuda_fit(const gb_device_info *info, const char *target);
gb_status gb_cuda_single_image(const gb_blob *blob, void **fatbin, gb_error *error);

/* kernels.c */
gb_status gb_cuda_load(void *device, const gb_blob *blob, void **module, gb_error *error);
void gb_cuda_unload(void *device, void *module);
gb_status gb_cuda_find(void *device, void *module, const char *name, void **function,
                       gb_error *error);
gb_status gb_cuda_launch(void *device, void *stream, const gb_dispatch *dispatch, gb_error *error);
gb_status gb_cuda_reserve_stack(void *device, size_t bytes, gb_error *error);

/* memory.c */
gb_status gb_cuda_allocate(void *device, void *stream, gb_memory kind, size_t bytes, void **data,
                           gb_error *error);
gb_status gb_cuda_release(void *device, void *stream, gb_memory kind, void *data, gb_error *error);
gb_status gb_cuda_pin(void *device, void *data, size_t bytes, void **mapped, gb_error *error);
gb_status gb_cuda_unpin(void *device, void *data, gb_error *error);
gb_memory gb_cuda_locate(void *device, const void *data);

/* The ordinal of the GPU whose own memory holds `data`; -1 for any other memory. */
int gb_cuda_owner(const void *data);

/* timer.c */
extern const gb_driver_timer gb_cuda_timer;

/* tensor_maps.c */
gb_status gb_cuda_encode_map(void *device, const gb_tensor_map *map, void *first, void *encoded,
                             gb_error *error);

/* transfers.c */
gb_status gb_cuda_copy(void *device, void *stream, const gb_transfer *transfer, gb_error *error);
gb_status gb_cuda_fill(void *device, void *stream, const gb_transfer *transfer, size_t size,
                       gb_error *error);
