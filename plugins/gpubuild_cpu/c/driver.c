/* The cpu device's driver table. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "copies/tensor_maps.h"
#include "loader.h"
#include "stream.h"

/* The functions of a table take what it says, whether they need it or not. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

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
      .is_checked = gb_cpu_checks(),
      .multiprocessors = 12, /* so few that a persistent block takes several tiles in a test */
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
  if (gb_cpu_checks() & GB_CPU_UNKNOWN_CHECK) {
    return gb_error_set(
        error, GB_BAD_ARGUMENT,
        "GPUBUILD_CPU_CHECKS must be a list of all, none, bounds, races, uninitialized or nan");
  }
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

static gb_status find(void *device, void *handle, const char *name, void **function,
                      gb_error *error) {
  gb_cpu_module *module = handle;
  for (uint32_t index = 0; index < module->kernel_count; index++) {
    if (strcmp(module->kernels[index].name, name) != 0) continue;
    *function = &module->kernels[index];
    return GB_OK;
  }
  return gb_error_set(error, GB_DEVICE_ERROR, "the code for the cpu device has no kernel %s", name);
}

/* It takes the kernel's own cluster if the launch has none. */
static gb_status shape_grid(gb_cpu_grid *grid, const gb_dispatch *dispatch, gb_error *error) {
  const gb_cpu_description *kernel = grid->kernel->description;
  const uint32_t *block = dispatch->block,
                 *cluster = dispatch->cluster[0] ? dispatch->cluster : kernel->cluster;
  const char *name = grid->kernel->name;
  for (int axis = 0; axis < 3; axis++) {
    grid->blocks[axis] = dispatch->grid[axis];
    grid->threads[axis] = block[axis];
    grid->cluster[axis] = cluster[axis] ? cluster[axis] : 1;
    if (grid->blocks[axis] % grid->cluster[axis])
      return gb_error_set(error, GB_DEVICE_ERROR,
                          "kernel %s: its grid is not a whole number of clusters", name);
  }
  const uint32_t *given[] = {block, cluster}, *required[] = {kernel->threads, kernel->cluster};
  for (int at = 0; at < 2; at++) {
    if (!required[at][0] || !memcmp(given[at], required[at], sizeof kernel->threads)) continue;
    return gb_error_set(error, GB_DEVICE_ERROR, "kernel %s: it requires a %s of %ux%ux%u", name,
                        at ? "cluster" : "block", required[at][0], required[at][1],
                        required[at][2]);
  }
  uint32_t threads = block[0] * block[1] * block[2];
  if (!kernel->max_threads || threads <= kernel->max_threads) return GB_OK;
  return gb_error_set(error, GB_DEVICE_ERROR,
                      "kernel %s: a block of %u threads is past its launch bound of %u", name,
                      threads, kernel->max_threads);
}

static gb_status launch(void *device, void *stream, const gb_dispatch *dispatch, gb_error *error) {
  gb_cpu_kernel *kernel = dispatch->function;
  const gb_cpu_description *description = kernel->description;
  char parameters[description->parameter_bytes + 1];
  for (uint32_t at = 0; at < description->parameter_count; at++) {
    char *to = parameters + description->parameters[at].offset;
    if (description->parameters[at].bytes == 8) memcpy(to, dispatch->parameters[at], 8);
    else memcpy(to, dispatch->parameters[at], description->parameters[at].bytes);
  }
  gb_cpu_work work = {
      .kind = GB_CPU_LAUNCH,
      .grid = {kernel, .dynamic_shared = dispatch->dynamic_shared, .parameters = parameters,
               .id = ((gb_cpu_device *)device)->launches++ % INT32_MAX + 1},
  };
  gb_status status = shape_grid(&work.grid, dispatch, error);
  if (status) return status;
  return gb_cpu_enqueue(gb_cpu_stream_of(device, stream), &work, description->parameter_bytes,
                        error);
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

static void event_destroy(void *device, void *event) { free(event); }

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
  return gb_cpu_pin(data, bytes, error);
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
  /* CUDA returns from a copy of pageable memory when it is all but done, as some programs need. */
  gb_cpu_work work = {.kind = GB_CPU_COPY, .transfer = *transfer};
  work.is_prompt = gb_cpu_locate((uintptr_t)transfer->from) == GB_MEMORY_HOST;
  work.is_blocking = gb_cpu_locate((uintptr_t)transfer->to) == GB_MEMORY_HOST;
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

static void trim(void *device, void *data, size_t bytes) {
  gb_cpu_region *region = gb_cpu_retain_own((uintptr_t)data);
  region->first = bytes;
  gb_cpu_release(region);
}

static void poison(void *data, size_t bytes) {
  if (gb_cpu_checks() & GB_CPU_UNINITIALIZED) gb_cpu_poison(data, bytes);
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
    .load = gb_cpu_load,
    .unload = gb_cpu_unload,
    .find = find,
    .launch = launch,
    .encode_map = gb_cpu_encode_map,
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
    .trim = trim,
    .poison = poison,
    .quarantine = gb_cpu_quarantine,
};
