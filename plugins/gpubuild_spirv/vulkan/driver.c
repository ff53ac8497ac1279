/* The driver's table. Each entry holds the device's lock while it works. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "device.h"

/* The functions of a table take what it says, whether they need it or not. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

static gb_status describe(int ordinal, gb_device_info *info, gb_error *error) {
  int count;
  GB_TRY(gb_vk_count(&count, error));
  if (ordinal >= count) return gb_error_set(error, GB_NO_DEVICE, "there is no such device");
  VkPhysicalDeviceProperties properties;
  gb_vk.GetPhysicalDeviceProperties(gb_vk_physical(ordinal), &properties);
  snprintf(info->model, sizeof info->model, "%.127s", properties.deviceName);
  if (properties.apiVersion < VK_API_VERSION_1_3)
    return gb_error_set(error, GB_NO_DEVICE, "%s lacks Vulkan 1.3", info->model);
  snprintf(info->target, sizeof info->target, "vulkan");
  info->is_software = properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  const VkPhysicalDeviceLimits *limits = &properties.limits;
  info->max_threads = limits->maxComputeWorkGroupInvocations;
  if (info->max_threads > limits->maxComputeWorkGroupSize[0])
    info->max_threads = limits->maxComputeWorkGroupSize[0];
  for (int axis = 0; axis < 3; axis++) {
    info->max_grid[axis] = axis ? UINT16_MAX : INT32_MAX;
    info->max_block[axis] = info->max_threads;
  }
  info->max_shared = limits->maxComputeSharedMemorySize;
  return GB_OK;
}

static int fit(const gb_device_info *info, const char *target) {
  return strcmp(info->target, target) == 0;
}

static gb_vk_device *lock(void *device) {
  pthread_mutex_lock(&((gb_vk_device *)device)->lock);
  return device;
}

static gb_status unlock(void *device, gb_status status) {
  pthread_mutex_unlock(&((gb_vk_device *)device)->lock);
  return status;
}

static gb_status enter(void *device, gb_error *error) { return GB_OK; }
static void leave(void *device) {}

static gb_status load(void *device, const gb_blob *blob, void **module, gb_error *error) {
  return unlock(device, gb_vk_load(lock(device), blob, module, error));
}

static void unload(void *device, void *module) {
  gb_vk_unload(lock(device), module);
  unlock(device, GB_OK);
}

static gb_status find(void *device, void *module, const char *name, void **function,
                      gb_error *error) {
  return gb_vk_find(module, name, function, error);
}

/* A caller has no stream of ours to name, so any that it does is the default one. */
static gb_vk_stream *stream_of(gb_vk_device *device, const void *handle) {
  gb_vk_stream *stream = device->streams.next;
  while (stream && stream != handle) stream = stream->next;
  return stream ? stream : &device->streams;
}

static gb_status launch(void *device, void *stream, const gb_dispatch *dispatch, gb_error *error) {
  gb_status status = gb_vk_launch(lock(device), dispatch, error);
  stream_of(device, stream)->has_launched = true;
  return unlock(device, status);
}

static gb_status stream_create(void *opened, void **handle, gb_error *error) {
  gb_vk_stream *stream = *handle = calloc(1, sizeof *stream);
  if (!stream) return gb_vk_no_host_memory(error);
  gb_vk_device *device = lock(opened);
  stream->next = device->streams.next;
  device->streams.next = stream;
  return unlock(device, GB_OK);
}

static void stream_destroy(void *device, void *stream) {
  gb_vk_stream *before = &lock(device)->streams;
  while (before->next != stream) before = before->next;
  before->next = before->next->next;
  free(stream);
  unlock(device, GB_OK);
}

static gb_status finish(void *opened, const void *handle, bool clears, gb_error *error) {
  gb_vk_device *device = lock(opened);
  gb_vk_stream *stream = stream_of(device, handle);
  gb_status status = gb_vk_finish(device, error);
  if (status == GB_OK && stream->failure != GB_OK) {
    status = gb_error_set(error, stream->failure, "%s", device->reason.message);
    if (clears) stream->failure = GB_OK;
  }
  return unlock(device, status);
}

static gb_status stream_finish(void *device, void *stream, gb_error *error) {
  return finish(device, stream, true, error);
}

/* An event is only the stream that it was recorded on, and no stream ever waits for another. */
static gb_status event_create(void *device, void **event, gb_error *error) {
  *event = calloc(1, sizeof(void *));
  return *event ? GB_OK : gb_vk_no_host_memory(error);
}

static void event_destroy(void *device, void *event) { free(event); }

static gb_status event_record(void *device, void *event, void *stream, gb_error *error) {
  lock(device);
  *(void **)event = stream;
  return unlock(device, GB_OK);
}

static gb_status event_wait(void *device, void *event, void *stream, gb_error *error) {
  return GB_OK;
}

static gb_status event_finish(void *device, void *event, gb_error *error) {
  lock(device);
  const void *stream = *(void **)event;
  unlock(device, GB_OK);
  return finish(device, stream, false, error);
}

static gb_status allocate(void *device, void *stream, gb_memory kind, size_t bytes, void **data,
                          gb_error *error) {
  return unlock(device, gb_vk_allocate(lock(device), kind, bytes, data, error));
}

static gb_status unpin(void *device, void *data, gb_error *error) {
  return unlock(device, gb_vk_release(lock(device), data, error));
}

static gb_status release(void *device, void *stream, gb_memory kind, void *data, gb_error *error) {
  return unpin(device, data, error);
}

static gb_status pin(void *device, void *data, size_t bytes, void **mapped, gb_error *error) {
  *mapped = data;
  return unlock(device, gb_vk_pin(lock(device), data, bytes, error));
}

/* As is the device memory of another device, or of another artifact. The call only tries to read a
 * signal mask from there, and then refuses what it is asked. */
static bool is_reserved(const void *data) {
  return syscall(SYS_rt_sigprocmask, -1, (uintptr_t)data / 8 * 8, NULL, 8) && errno == EFAULT;
}

static gb_memory locate(void *device, const void *data) {
  const gb_vk_region *region = gb_vk_region_at(lock(device), data);
  gb_memory kind = region ? region->kind : GB_MEMORY_HOST;
  unlock(device, GB_OK);
  return !region && data && is_reserved(data) ? GB_MEMORY_OTHER_DEVICE : kind;
}

static gb_status copy(void *device, void *stream, const gb_transfer *transfer, gb_error *error) {
  return unlock(device, gb_vk_copy(lock(device), transfer, error));
}

static gb_status fill(void *device, void *stream, const gb_transfer *transfer, size_t size,
                      gb_error *error) {
  return unlock(device, gb_vk_fill(lock(device), transfer, size, error));
}

const gb_driver gb_driver_vulkan = {
    .name = "vulkan",
    .is_gpu = true,
    .count = gb_vk_count,
    .describe = describe,
    .fit = fit,
    .open = gb_vk_open,
    .close = gb_vk_close,
    .enter = enter,
    .leave = leave,
    .load = load,
    .unload = unload,
    .find = find,
    .launch = launch,
    .stream_create = stream_create,
    .stream_destroy = stream_destroy,
    .stream_finish = stream_finish,
    .event_create = event_create,
    .event_destroy = event_destroy,
    .event_record = event_record,
    .event_wait = event_wait,
    .event_finish = event_finish,
    .allocate = allocate,
    .release = release,
    .pin = pin,
    .unpin = unpin,
    .locate = locate,
    .copy = copy,
    .fill = fill,
    .timer = &gb_vk_timer,
};
