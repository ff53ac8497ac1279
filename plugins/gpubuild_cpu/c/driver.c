/* The cpu device's driver table. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "stream.h"

/* The functions of a table take what it says, whether they need it or not. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

typedef struct loaded_module {
  const gb_cpu_module *module;
  gb_cpu_function functions[];
} loaded_module;

static gb_status count_devices(int *count, gb_error *error) {
  *count = 1;
  return GB_OK;
}

static gb_status check_ordinal(int ordinal, gb_error *error) {
  if (ordinal == 0) return GB_OK;
  return gb_error_set(error, GB_NO_DEVICE, "there is no cpu device %d, only device 0", ordinal);
}

static gb_status describe(int ordinal, gb_device_info *info, gb_error *error) {
  *info = (gb_device_info){
      .target = "cpu",
      .max_grid = {INT32_MAX, 65535, 65535},
      .max_block = {GB_CPU_MAX_THREADS, GB_CPU_MAX_THREADS, 64},
      .max_threads = GB_CPU_MAX_THREADS,
      .max_shared = GB_CPU_MAX_SHARED,
      .max_cluster = GB_CPU_MAX_CLUSTER,
  };
  struct utsname host = {0};
  uname(&host);
  snprintf(info->model, sizeof info->model, "%s host", host.machine);
  return check_ordinal(ordinal, error);
}

static int fit(const gb_device_info *info, const char *target) {
  return strcmp(info->target, target) == 0;
}

static void close_device(void *opened) {
  gb_cpu_device *device = opened;
  gb_cpu_streams_destroy(device);
  gb_cpu_executor_destroy(&device->executor);
  gb_cpu_empty_heap();
  pthread_mutex_destroy(&device->lock);
  free(device);
}

static gb_status open_device(int ordinal, void **opened, gb_error *error) {
  gb_status status = check_ordinal(ordinal, error);
  if (status) return status;
  gb_cpu_device *device = calloc(1, sizeof *device);
  if (!device) return gb_cpu_no_memory(error);
  pthread_mutex_init(&device->lock, NULL);
  gb_cpu_executor_init(&device->executor);
  device->default_stream = gb_cpu_stream_open(device);
  if (!device->default_stream) {
    close_device(device);
    return gb_cpu_no_memory(error);
  }
  *opened = device;
  return GB_OK;
}

static gb_status enter(void *device, gb_error *error) { return GB_OK; }

static void leave(void *device) {}

static gb_status load(void *device, const gb_blob *blob, void **handle, gb_error *error) {
  const gb_cpu_module *module = blob->data;
  loaded_module *loaded = malloc(sizeof *loaded + module->kernel_count * sizeof(gb_cpu_function));
  if (!loaded) return gb_cpu_no_memory(error);
  loaded->module = module;
  for (uint32_t index = 0; index < module->kernel_count; index++) {
    loaded->functions[index] = (gb_cpu_function){module, &module->kernels[index], 0};
  }
  *handle = loaded;
  return GB_OK;
}

/* For a module or an event. */
static void free_handle(void *device, void *handle) { free(handle); }

static gb_status find(void *device, void *handle, const char *name, void **function,
                      gb_error *error) {
  loaded_module *loaded = handle;
  for (uint32_t index = 0; index < loaded->module->kernel_count; index++) {
    if (strcmp(loaded->module->kernels[index].name, name) != 0) continue;
    *function = &loaded->functions[index];
    return GB_OK;
  }
  return gb_error_set(error, GB_DEVICE_ERROR, "the code for the cpu device has no kernel %s", name);
}

static gb_status launch(void *device, void *stream, const gb_dispatch *dispatch, gb_error *error) {
  gb_cpu_function *function = dispatch->function;
  const char *reverse = getenv("GPUBUILD_CPU_REVERSE");
  gb_cpu_work work = {
      .kind = GB_CPU_LAUNCH,
      .grid = {function, dispatch->kernel->name, .dynamic_shared = dispatch->dynamic_shared,
               .pack = dispatch->pack, .reverse = reverse && *reverse},
  };
  for (int axis = 0; axis < 3; axis++) {
    work.grid.blocks[axis] = dispatch->grid[axis];
    work.grid.threads[axis] = dispatch->block[axis];
    work.grid.cluster[axis] = dispatch->cluster[axis] ? dispatch->cluster[axis] : 1;
    if (work.grid.blocks[axis] % work.grid.cluster[axis]) {
      return gb_error_set(error, GB_DEVICE_ERROR,
                          "kernel %s: its grid is not a whole number of clusters", work.grid.name);
    }
  }
  uint32_t threads = dispatch->block[0] * dispatch->block[1] * dispatch->block[2];
  if (function->kernel->max_threads && threads > function->kernel->max_threads) {
    return gb_error_set(error, GB_DEVICE_ERROR,
                        "kernel %s: a block of %u threads is past its launch bound of %u",
                        work.grid.name, threads, function->kernel->max_threads);
  }
  work.grid.id = ((gb_cpu_device *)device)->launches++ % INT32_MAX + 1;
  return gb_cpu_enqueue(gb_cpu_stream_of(device, stream), &work, dispatch->pack_size, error);
}

static gb_status stream_create(void *device, void **stream, gb_error *error) {
  *stream = gb_cpu_stream_open(device);
  return *stream ? GB_OK : gb_cpu_no_memory(error);
}

static void stream_destroy(void *device, void *stream) { gb_cpu_stream_close(stream); }

static gb_status stream_finish(void *device, void *stream, gb_error *error) {
  return gb_cpu_finish(gb_cpu_stream_of(device, stream), error);
}

static gb_status event_create(void *device, void **event, gb_error *error) {
  *event = calloc(1, sizeof(gb_cpu_event));
  return *event ? GB_OK : gb_cpu_no_memory(error);
}

static gb_status event_record(void *device, void *event, void *stream, gb_error *error) {
  gb_cpu_record(gb_cpu_stream_of(device, stream), event);
  return GB_OK;
}

static gb_status event_wait(void *device, void *event, void *stream, gb_error *error) {
  gb_cpu_work work = {.kind = GB_CPU_AWAIT, .target = gb_cpu_event_snapshot(device, event)};
  return work.target.count ? gb_cpu_enqueue(gb_cpu_stream_of(device, stream), &work, 0, error)
                           : GB_OK;
}

static gb_status event_finish(void *device, void *event, gb_error *error) {
  return gb_cpu_await(gb_cpu_event_snapshot(device, event), error);
}

static gb_status allocate(void *device, void *stream, gb_memory kind, size_t bytes, void **data,
                          gb_error *error) {
  *data = gb_cpu_allocate(kind, GB_CPU_ALLOCATED, bytes);
  if (*data) return GB_OK;
  return gb_error_set(error, GB_OUT_OF_MEMORY,
                      "the cpu device is out of memory: cannot allocate %zu bytes", bytes);
}

static gb_status release(void *device, void *stream, gb_memory kind, void *data, gb_error *error) {
  gb_cpu_work work = {.kind = GB_CPU_RELEASE, .region = gb_cpu_claim(data, GB_CPU_ALLOCATED)};
  if (!work.region) {
    return gb_error_set(error, GB_DEVICE_ERROR,
                        "cannot free %p: it is already freed, or no allocation starts there", data);
  }
  if (kind == GB_MEMORY_DEVICE)
    return gb_cpu_enqueue(gb_cpu_stream_of(device, stream), &work, 0, error);
  gb_cpu_remove(work.region);
  return GB_OK;
}

static gb_status pin(void *device, void *data, size_t bytes, void **mapped, gb_error *error) {
  *mapped = data;
  return gb_cpu_register(data, bytes, error);
}

static gb_status unpin(void *device, void *data, gb_error *error) {
  gb_cpu_region *region = gb_cpu_claim(data, GB_CPU_REGISTERED);
  if (!region) {
    return gb_error_set(error, GB_DEVICE_ERROR, "cannot unregister %p: it is not registered", data);
  }
  gb_cpu_remove(region);
  return GB_OK;
}

static gb_memory locate(void *device, const void *data) { return gb_cpu_locate((uintptr_t)data); }

static gb_status copy(void *device, void *stream, const gb_transfer *transfer, gb_error *error) {
  gb_cpu_work work = {.kind = GB_CPU_COPY, .transfer = *transfer};
  return gb_cpu_enqueue(gb_cpu_stream_of(device, stream), &work, 0, error);
}

static gb_status fill(void *device, void *stream, const gb_transfer *transfer, size_t size,
                      gb_error *error) {
  gb_cpu_work work = {.kind = GB_CPU_FILL, .transfer = *transfer};
  for (size_t at = 0; at < sizeof work.word; at += size) {
    memcpy((char *)&work.word + at, transfer->from, size);
  }
  return gb_cpu_enqueue(gb_cpu_stream_of(device, stream), &work, 0, error);
}

const gb_driver gb_driver_cpu = {
    .name = "cpu",
    .is_gpu = false,
    .count = count_devices,
    .describe = describe,
    .fit = fit,
    .open = open_device,
    .close = close_device,
    .enter = enter,
    .leave = leave,
    .load = load,
    .unload = free_handle,
    .find = find,
    .launch = launch,
    .stream_create = stream_create,
    .stream_destroy = stream_destroy,
    .stream_finish = stream_finish,
    .event_create = event_create,
    .event_destroy = free_handle,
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
};
