/* The HIP driver's table. Its modules, functions, streams and events are HIP's own. */
#include <pthread.h>
#include <string.h>

#include "device.h"

/* The thread's current device is the one that counts, so these ignore theirs. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

static int fit(const gb_device_info *info, const char *target) {
  return strcmp(info->target, target) == 0;
}

static gb_status load(void *device, const gb_blob *blob, void **module, gb_error *error) {
  hip_module loaded;
  GB_HIP(hipModuleLoadData, &loaded, blob->data);
  *module = loaded;
  return GB_OK;
}

static void unload(void *device, void *module) { gb_hip.hipModuleUnload(module); }

static gb_status find(void *device, void *module, const char *name, void **function,
                      gb_error *error) {
  hip_function found;
  GB_HIP_FOR((" for kernel %s", name), hipModuleGetFunction, &found, module, name);
  *function = found;
  return GB_OK;
}

#define LOWER_STACK "lower stage.outline.thread-stack"

/* The limit is the whole process's, so it is only ever raised. */
static gb_status raise_stack(size_t bytes, gb_error *error) {
  /* Older releases take a larger limit, and then give a launch no more than this. */
  enum { CAP = 16 * 1024, FIRST_WITHOUT_CAP = 7 };
  if (bytes > CAP && gb_hip.major < FIRST_WITHOUT_CAP)
    return gb_error_set(error, GB_DEVICE_ERROR,
                        "a thread needs %zu bytes of stack, and HIP %d gives %d; " LOWER_STACK,
                        bytes, gb_hip.major, CAP);
  size_t limit;
  GB_HIP(hipDeviceGetLimit, &limit, GB_hipLimitStackSize);
  if (limit < bytes)
    GB_HIP_FOR((" for %zu bytes of stack (" LOWER_STACK ")", bytes), hipDeviceSetLimit,
               GB_hipLimitStackSize, bytes);
  return GB_OK;
}

static gb_status reserve_stack(void *device, size_t bytes, gb_error *error) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&lock);
  gb_status status = raise_stack(bytes, error);
  pthread_mutex_unlock(&lock);
  return status;
}

/* HIP lays out the parameters, and the implicit ones after them, by the code object's metadata. */
static gb_status launch(void *device, void *stream, const gb_dispatch *dispatch, gb_error *error) {
  const uint32_t *grid = dispatch->grid, *block = dispatch->block;
  for (int axis = 0; axis < 3; axis++)
    if ((uint64_t)grid[axis] * block[axis] > UINT32_MAX)
      return gb_error_set(error, GB_DEVICE_ERROR,
                          "%u blocks of %u threads along %c pass HIP's limit of %u threads",
                          grid[axis], block[axis], "xyz"[axis], UINT32_MAX);
  gb_status status = dispatch->stack ? reserve_stack(device, dispatch->stack, error) : GB_OK;
  if (status != GB_OK) return status;
  GB_HIP_FOR((" with grid %ux%ux%u, block %ux%ux%u and %u bytes of dynamic shared memory", grid[0],
              grid[1], grid[2], block[0], block[1], block[2], dispatch->dynamic_shared),
             hipModuleLaunchKernel, dispatch->function, grid[0], grid[1], grid[2], block[0],
             block[1], block[2], dispatch->dynamic_shared, stream, dispatch->parameters, NULL);
  return GB_OK;
}

static gb_status stream_create(void *device, void **stream, gb_error *error) {
  hip_stream created;
  GB_HIP(hipStreamCreateWithFlags, &created, GB_hipStreamNonBlocking);
  *stream = created;
  return GB_OK;
}

static void stream_destroy(void *device, void *stream) { gb_hip.hipStreamDestroy(stream); }

static gb_status stream_finish(void *device, void *stream, gb_error *error) {
  GB_HIP(hipStreamSynchronize, stream);
  return GB_OK;
}

static gb_status is_captured(void *device, void *stream, bool *captured, gb_error *error) {
  hip_capture_status status;
  GB_HIP(hipStreamIsCapturing, stream, &status);
  *captured = status != GB_hipStreamCaptureStatusNone;
  return GB_OK;
}

static bool knows(const void *data) {
  gb_error ignored;
  return gb_hip_start(&ignored) == GB_OK &&
         gb_hip_locate(&(gb_hip_device){0}, data) != GB_MEMORY_HOST;
}

static gb_status finish(void *device, gb_error *error) {
  GB_HIP(hipDeviceSynchronize, );
  return GB_OK;
}

static gb_status finish_owner(void *device, const void *data, gb_error *error) {
  hip_pointer found;
  GB_HIP(hipPointerGetAttributes, &found, data);
  gb_hip_device owner = {.ordinal = found.ordinal};
  gb_status status = gb_hip_enter(&owner, error);
  if (status != GB_OK) return status;
  status = stream_finish(&owner, NULL, error);
  gb_hip_leave(&owner);
  return status;
}

static gb_status event_create(void *device, void **event, gb_error *error) {
  hip_event created;
  GB_HIP(hipEventCreateWithFlags, &created, GB_hipEventDisableTiming);
  *event = created;
  return GB_OK;
}

static void event_destroy(void *device, void *event) { gb_hip.hipEventDestroy(event); }

static gb_status event_record(void *device, void *event, void *stream, gb_error *error) {
  GB_HIP(hipEventRecord, event, stream);
  return GB_OK;
}

static gb_status event_wait(void *device, void *event, void *stream, gb_error *error) {
  GB_HIP(hipStreamWaitEvent, stream, event, 0);
  return GB_OK;
}

static gb_status event_finish(void *device, void *event, gb_error *error) {
  GB_HIP(hipEventSynchronize, event);
  return GB_OK;
}

const gb_driver gb_driver_rocm = {
    .name = "rocm",
    .is_gpu = true,
    .count = gb_hip_count,
    .describe = gb_hip_describe,
    .fit = fit,
    .open = gb_hip_open,
    .close = gb_hip_close,
    .enter = gb_hip_enter,
    .leave = gb_hip_leave,
    .load = load,
    .unload = unload,
    .find = find,
    .launch = launch,
    .stream_create = stream_create,
    .stream_destroy = stream_destroy,
    .stream_finish = stream_finish,
    .finish = finish,
    .event_create = event_create,
    .event_destroy = event_destroy,
    .event_record = event_record,
    .event_wait = event_wait,
    .event_finish = event_finish,
    .allocate = gb_hip_allocate,
    .release = gb_hip_release,
    .pin = gb_hip_pin,
    .unpin = gb_hip_unpin,
    .locate = gb_hip_locate,
    .copy = gb_hip_copy,
    .fill = gb_hip_fill,
    .timer = &gb_hip_timer,
    .is_captured = is_captured,
    .library = "libamdhip64",
    .knows = knows,
    .finish_owner = finish_owner,
    .reserve_stack = reserve_stack,
};
