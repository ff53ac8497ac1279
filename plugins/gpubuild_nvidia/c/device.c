/* Finding GPUs, and sharing each one's primary context with the rest of the process. */
#include "device.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The largest cluster of any GPU. CUDA can say what one GPU allows only for a given kernel and
 * block, so it is left to refuse the sizes between this and the portable 8. */
enum { MAX_CLUSTER = 16 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Those that are open, and those that are closed but hold memory that callers own. */
static gb_cuda_device *devices;

gb_status gb_cuda_count(int *count, gb_error *error) {
  *count = 0;
  GB_CUDA_TRY(gb_cuda_start(error));
  if (GB_CUDA(error, cuDeviceGetCount, count) != GB_OK) return GB_NO_DEVICE;
  return *count ? GB_OK : gb_cuda_fail(error, GB_CUDA_ERROR_NO_DEVICE, "cuDeviceGetCount", NULL);
}

static gb_status find_device(int ordinal, cu_device *handle, gb_error *error) {
  int count;
  GB_CUDA_TRY(gb_cuda_count(&count, error));
  if (ordinal < 0 || ordinal >= count)
    return gb_error_set(error, GB_NO_DEVICE, "there is no cuda:%d; the last GPU is cuda:%d",
                        ordinal, count - 1);
  return GB_CUDA(error, cuDeviceGet, handle, ordinal);
}

/* Returns from the caller on failure. */
#define READ(value, attribute)                                                                     \
  do {                                                                                             \
    int read;                                                                                      \
    GB_CUDA_TRY(                                                                                   \
        GB_CUDA(error, cuDeviceGetAttribute, &read, GB_CU_DEVICE_ATTRIBUTE_##attribute, handle));  \
    value = read;                                                                                  \
  } while (0)

/* Says why the driver takes only PTX, if that is so. */
static void describe_limitation(gb_device_info *info) {
  const char *forced = getenv("CUDA_FORCE_PTX_JIT");
  if (gb_cuda.version < GB_CUDA_CUBINS_VERSION)
    snprintf(info->limitation, sizeof info->limitation,
             "its driver is for CUDA %d.%d and sm_ targets need CUDA %d", gb_cuda.version / 1000,
             gb_cuda.version % 1000 / 10, GB_CUDA_CUBINS_VERSION / 1000);
  else if (forced && strcmp(forced, "1") == 0)
    strcpy(info->limitation, "CUDA_FORCE_PTX_JIT is set");
}

gb_status gb_cuda_describe(int ordinal, gb_device_info *info, gb_error *error) {
  cu_device handle;
  GB_CUDA_TRY(find_device(ordinal, &handle, error));
  *info = (gb_device_info){0};
  GB_CUDA_TRY(GB_CUDA(error, cuDeviceGetName, info->model, sizeof info->model - 1, handle));
  int major, minor, has_clusters;
  READ(major, COMPUTE_CAPABILITY_MAJOR);
  READ(minor, COMPUTE_CAPABILITY_MINOR);
  READ(info->max_grid[0], MAX_GRID_DIM_X);
  READ(info->max_grid[1], MAX_GRID_DIM_Y);
  READ(info->max_grid[2], MAX_GRID_DIM_Z);
  READ(info->max_block[0], MAX_BLOCK_DIM_X);
  READ(info->max_block[1], MAX_BLOCK_DIM_Y);
  READ(info->max_block[2], MAX_BLOCK_DIM_Z);
  READ(info->max_threads, MAX_THREADS_PER_BLOCK);
  READ(info->max_shared, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  READ(info->multiprocessors, MULTIPROCESSOR_COUNT);
  READ(has_clusters, CLUSTER_LAUNCH);
  describe_limitation(info);
  snprintf(info->target, sizeof info->target, "%s_%d%d", *info->limitation ? "compute" : "sm",
           major, minor);
  info->max_cluster = has_clusters ? MAX_CLUSTER : 0;
  return GB_OK;
}

static gb_status create_pool(gb_cuda_device *device, gb_error *error) {
  /* A pool of our own, since the settings of the default one belong to the whole process. */
  cu_pool_properties properties = {
      .allocation_type = GB_CU_MEM_ALLOCATION_TYPE_PINNED,
      .location_type = GB_CU_MEM_LOCATION_TYPE_DEVICE,
      .ordinal = device->ordinal,
  };
  cu_pool pool;
  GB_CUDA_TRY(GB_CUDA(error, cuMemPoolCreate, &pool, &properties));
  device->pool = pool;
  /* By default every wait for a stream empties the pool. */
  uint64_t keep = UINT64_MAX;
  GB_CUDA_TRY(
      GB_CUDA(error, cuMemPoolSetAttribute, pool, GB_CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep));
  /* To reuse memory, CUDA would else make one stream wait for another that must run beside it. */
  int allowed = 0;
  return GB_CUDA(error, cuMemPoolSetAttribute, pool,
                 GB_CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, &allowed);
}

static gb_status attach(gb_cuda_device *device, gb_error *error) {
  GB_CUDA_TRY(find_device(device->ordinal, &device->handle, error));
  cu_device handle = device->handle;
  int has_pools, count;
  GB_CUDA_TRY(GB_CUDA(error, cuDeviceGetCount, &count));
  device->has_peers = count > 1;
  READ(has_pools, MEMORY_POOLS_SUPPORTED);
  READ(device->max_shared, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  READ(device->max_pitch, MAX_PITCH);
  READ(device->migrates, CONCURRENT_MANAGED_ACCESS);

  cu_context context;
  GB_CUDA_TRY(GB_CUDA(error, cuDevicePrimaryCtxRetain, &context, handle));
  device->context = context;
  if (!has_pools) return GB_OK;
  GB_CUDA_TRY(gb_cuda_enter(device, error));
  gb_status status = create_pool(device, error);
  gb_cuda_leave(device);
  return status;
}

/* Gives the pool's unused memory back to the system, and with `destroy` the pool too. */
static void empty_pool(gb_cuda_device *device, bool destroy) {
  if (!device->pool) return;
  gb_error ignored;
  bool entered = gb_cuda_enter(device, &ignored) == GB_OK;
  if (destroy) gb_cuda.cuMemPoolDestroy(device->pool);
  else gb_cuda.cuMemPoolTrimTo(device->pool, 0);
  if (entered) gb_cuda_leave(device);
}

/* Undoes as much as `attach` did. */
static void detach(gb_cuda_device *device) {
  empty_pool(device, true);
  if (device->context) gb_cuda.cuDevicePrimaryCtxRelease(device->handle);
  free(device);
}

static gb_status open_locked(int ordinal, void **opened, gb_error *error) {
  gb_cuda_device *device = devices;
  while (device && device->ordinal != ordinal) device = device->next;
  if (!device) {
    if (!(device = calloc(1, sizeof *device))) return gb_cuda_no_host_memory(error);
    device->ordinal = ordinal;
    gb_status status = attach(device, error);
    if (status != GB_OK) {
      detach(device);
      return status;
    }
    device->next = devices;
    devices = device;
  }
  device->opens++;
  *opened = device;
  return GB_OK;
}

gb_status gb_cuda_open(int ordinal, void **device, gb_error *error) {
  pthread_mutex_lock(&lock);
  gb_status status = open_locked(ordinal, device, error);
  pthread_mutex_unlock(&lock);
  return status;
}

static void close_locked(gb_cuda_device *device) {
  if (--device->opens) return;
  /* The last release of a context frees all of its memory, so callers' memory keeps it alive. */
  if (atomic_load(&device->allocations)) {
    empty_pool(device, false);
    return;
  }
  gb_cuda_device **link = &devices;
  while (*link != device) link = &(*link)->next;
  *link = device->next;
  detach(device);
}

void gb_cuda_close(void *device) {
  pthread_mutex_lock(&lock);
  close_locked(device);
  pthread_mutex_unlock(&lock);
}

/* For each of this thread's first 64 levels of nesting, whether its context was current already,
 * as it is beside PyTorch or the CUDA runtime. Asking is one call, and a push and a pop are two. */
static _Thread_local struct {
  uint64_t found;
  unsigned depth;
} levels;

gb_status gb_cuda_enter(void *device, gb_error *error) {
  cu_context ours = ((gb_cuda_device *)device)->context, current = NULL;
  unsigned depth = levels.depth;
  if (depth < 64) GB_CUDA_TRY(GB_CUDA(error, cuCtxGetCurrent, &current));
  if (current == ours) levels.found |= UINT64_C(1) << depth;
  else GB_CUDA_TRY(GB_CUDA(error, cuCtxPushCurrent, ours));
  levels.depth = depth + 1;
  return GB_OK;
}

void gb_cuda_leave(void *device) {
  (void)device;
  unsigned depth = --levels.depth;
  cu_context popped;
  if (depth < 64 && levels.found >> depth) levels.found ^= UINT64_C(1) << depth;
  else gb_cuda.cuCtxPopCurrent(&popped);
}
