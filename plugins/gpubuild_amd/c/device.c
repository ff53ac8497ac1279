/* Finding and opening GPUs. HIP has no contexts, only a current device for each thread. */
#include "device.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { MAX_DEVICES = 128, MAX_DEPTH = 32 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static gb_hip_device devices[MAX_DEVICES];

/* The device that was current before each `enter` that is not yet left. */
static _Thread_local int earlier[MAX_DEPTH], depth;

gb_status gb_hip_count(int *count, gb_error *error) {
  *count = 0;
  if (gb_hip_start(error) != GB_OK) return GB_NO_DEVICE;
  hip_result result = gb_hip.hipGetDeviceCount(count);
  if (result == GB_hipSuccess && *count) return GB_OK;
  gb_hip_fail(error, result ? result : GB_hipErrorNoDevice, "hipGetDeviceCount", "%s", "");
  return GB_NO_DEVICE;
}

static bool exists(int ordinal, gb_error *error) {
  int count;
  if (gb_hip_count(&count, error) != GB_OK) return false;
  if (ordinal >= 0 && ordinal < count && ordinal < MAX_DEVICES) return true;
  gb_error_set(error, GB_NO_DEVICE, "there is no rocm:%d; the last GPU is rocm:%d", ordinal,
               count - 1);
  return false;
}

gb_status gb_hip_describe(int ordinal, gb_device_info *info, gb_error *error) {
  if (!exists(ordinal, error)) return GB_NO_DEVICE;
  hip_properties gpu;
  GB_HIP(hipGetDeviceProperties, &gpu, ordinal);
  *info = (gb_device_info){.max_threads = gpu.threads, .max_shared = (int64_t)gpu.shared};
  snprintf(info->model, sizeof info->model, "%.127s", gpu.model);
  /* Our code runs with either setting of the features that follow the chip's name. */
  snprintf(info->target, sizeof info->target, "%.31s", gpu.chip);
  info->target[strcspn(info->target, ":")] = '\0';
  for (int axis = 0; axis < 3; axis++) {
    info->max_grid[axis] = gpu.grid[axis];
    info->max_block[axis] = gpu.block[axis];
  }
  return GB_OK;
}

/* The pool is our own, keeps what is freed, and never makes one stream wait for another. */
static gb_status prepare(gb_hip_device *device, gb_error *error) {
  int ordinal = device->ordinal, has_pools, no = 0;
  GB_HIP(hipDeviceGetAttribute, &device->pitch_limit, GB_hipDeviceAttributeMaxPitch, ordinal);
  GB_HIP(hipDeviceGetAttribute, &device->migrates, GB_hipDeviceAttributeConcurrentManagedAccess,
         ordinal);
  GB_HIP(hipDeviceGetAttribute, &has_pools, GB_hipDeviceAttributeMemoryPoolsSupported, ordinal);
  if (!has_pools || device->pool) return GB_OK;
  hip_pool_properties properties = {.allocation_type = GB_hipMemAllocationTypePinned,
                                    .location_type = GB_hipMemLocationTypeDevice,
                                    .ordinal = ordinal};
  GB_HIP(hipMemPoolCreate, &device->pool, &properties);
  GB_HIP(hipMemPoolSetAttribute, device->pool, GB_hipMemPoolAttrReleaseThreshold,
         &(uint64_t){UINT64_MAX});
  GB_HIP(hipMemPoolSetAttribute, device->pool, GB_hipMemPoolReuseAllowInternalDependencies, &no);
  return GB_OK;
}

/* A pool that holds callers' memory stays, for when the device is opened again to free it. */
static void release_pool(gb_hip_device *device) {
  if (device->pool && atomic_load(&device->pooled)) {
    gb_hip.hipMemPoolTrimTo(device->pool, 0);
  } else if (device->pool) {
    gb_hip.hipMemPoolDestroy(device->pool);
    device->pool = NULL;
  }
}

gb_status gb_hip_open(int ordinal, void **opened, gb_error *error) {
  if (!exists(ordinal, error)) return GB_NO_DEVICE;
  gb_hip_device *device = &devices[ordinal];
  gb_status status = GB_OK;
  pthread_mutex_lock(&lock);
  if (!device->opens) {
    device->ordinal = ordinal;
    status = prepare(device, error);
  }
  if (status == GB_OK) {
    device->opens++;
    *opened = device;
  } else {
    release_pool(device);
  }
  pthread_mutex_unlock(&lock);
  return status;
}

void gb_hip_close(void *opened) {
  gb_hip_device *device = opened;
  pthread_mutex_lock(&lock);
  if (!--device->opens) release_pool(device);
  pthread_mutex_unlock(&lock);
}

gb_status gb_hip_enter(void *device, gb_error *error) {
  int ordinal = ((gb_hip_device *)device)->ordinal;
  if (depth == MAX_DEPTH)
    return gb_error_set(error, GB_DEVICE_ERROR, "uses of AMD GPUs nest over %d deep", MAX_DEPTH);
  GB_HIP(hipGetDevice, &earlier[depth]);
  if (earlier[depth] != ordinal) GB_HIP(hipSetDevice, ordinal);
  depth++;
  return GB_OK;
}

void gb_hip_leave(void *device) {
  if (earlier[--depth] != ((gb_hip_device *)device)->ordinal) gb_hip.hipSetDevice(earlier[depth]);
}
