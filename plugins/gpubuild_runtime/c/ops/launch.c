/* Kernel launches. */
#include <inttypes.h>
#include <string.h>

#include "../core/modules.h"
#include "../core/trace.h"
#include "../memory/layout.h"
#include "../memref/tensor_map.h"
#include "gpubuild/tensor_maps.h"
#include "ops.h"

/* How many descriptors of unranked memrefs a stream may have staged. */
enum { MAX_STAGING_BUFFERS = 1024 };

static GB_PRINTF(2) _Noreturn void refuse(const gb_kernel *kernel, const char *format, ...) {
  char reason[1024];
  GB_FORMAT(reason, format);
  gb_fail(GB_DEVICE_ERROR, "cannot launch kernel %s: %s", kernel->name, reason);
}

static size_t packed_bytes(const gb_argument *argument) {
  if (argument->kind == GB_MEMREF) return gb_packed_bytes(argument->rank);
  if (argument->kind == GB_TENSOR_MAP) return sizeof(gb_tensor_map);
  return argument->kind == GB_POINTER ? sizeof(void *) : gb_padded(argument->size);
}

static int64_t derive_axis(const gb_kernel *kernel, const gb_axis *axis, const char *pack) {
  int64_t extent = 1;
  for (uint32_t index = 0; index < kernel->argument_count && index < 64; index++) {
    if (axis->arguments >> index & 1) {
      int64_t factor = *(const int64_t *)pack;
      if (factor < 1) return 0;
      if (__builtin_mul_overflow(extent, factor, &extent)) extent = INT64_MAX;
    }
    pack += packed_bytes(&kernel->arguments[index]);
  }
  int64_t blocks = (extent - 1) / axis->per_block + 1;
  return blocks < axis->most ? blocks : axis->most;
}

static void make_persistent(int64_t *grid, int64_t most) {
  for (int axis = 1; axis < 3; axis++) {
    if (__builtin_mul_overflow(grid[0], grid[axis], &grid[0])) grid[0] = INT64_MAX;
    grid[axis] = 1;
  }
  if (grid[0] > most) grid[0] = most;
}

static gb_launch_size derive(const gb_device *device, const gb_kernel *kernel,
                             const gb_shape *shape, const char *pack) {
  gb_launch_size size = {.dynamic_shared = shape->dynamic_shared};
  for (int axis = 0; axis < 3; axis++) {
    size.grid[axis] = derive_axis(kernel, &shape->grid[axis], pack);
    size.block[axis] = shape->block[axis];
    int64_t cluster = size.cluster[axis] = shape->cluster[axis];
    if (cluster) size.grid[axis] = (size.grid[axis] + cluster - 1) / cluster * cluster;
  }
  int64_t multiprocessors = device->info.multiprocessors;
  if (shape->is_persistent)
    make_persistent(size.grid, multiprocessors ? multiprocessors : device->info.max_grid[0]);
  return size;
}

static inline void check_extents(const gb_kernel *kernel, const gb_device *device, const char *what,
                                 const int64_t *extents, const int64_t *limits) {
  for (int axis = 0; axis < 3; axis++)
    if (extents[axis] < 1 || extents[axis] > limits[axis])
      refuse(kernel, "its %s size is %s, and %s allows 1 to %" PRId64 " along %c", what,
             gb_format_list(3, extents).text, device->name, limits[axis], "xyz"[axis]);
}

static void check_cluster(const gb_kernel *kernel, const gb_device *device, gb_launch_size *size) {
  int64_t *cluster = size->cluster, max = device->info.max_cluster;
  if (!cluster[0] && !cluster[1] && !cluster[2]) return;
  if (!max && cluster[0] == 1 && cluster[1] == 1 && cluster[2] == 1) {
    memset(size->cluster, 0, sizeof size->cluster);
    return;
  }
  if (!max) refuse(kernel, "it uses clusters, which %s lacks", device->name);
  check_extents(kernel, device, "cluster", cluster, (int64_t[]){max, max, max});
  int64_t blocks = cluster[0] * cluster[1] * cluster[2];
  if (blocks > max)
    refuse(kernel, "it has %" PRId64 " blocks in a cluster, and %s allows %" PRId64, blocks,
           device->name, max);
  for (int axis = 0; axis < 3; axis++)
    if (size->grid[axis] % cluster[axis])
      refuse(kernel, "its cluster size %s does not divide its grid size %s",
             gb_format_list(3, cluster).text, gb_format_list(3, size->grid).text);
}

/* False if there is nothing to launch. */
static bool check_size(const gb_kernel *kernel, const gb_device *device, uint32_t static_shared,
                       gb_launch_size *size) {
  const gb_device_info *info = &device->info;
  const int64_t *grid = size->grid, *block = size->block;
  if (grid[0] >= 0 && grid[1] >= 0 && grid[2] >= 0 && !(grid[0] && grid[1] && grid[2]))
    return false;
  check_extents(kernel, device, "grid", grid, info->max_grid);
  check_extents(kernel, device, "block", block, info->max_block);
  int64_t threads = block[0] * block[1] * block[2];
  if (threads > info->max_threads)
    refuse(kernel, "it has %" PRId64 " threads in a block, and %s allows %" PRId64, threads,
           device->name, info->max_threads);
  if (size->dynamic_shared < 0 || size->dynamic_shared > info->max_shared - static_shared)
    refuse(kernel,
           "it needs %u static and %" PRId64 " dynamic bytes of shared memory, and %s allows "
           "%" PRId64 " in all",
           static_shared, size->dynamic_shared, device->name, info->max_shared);
  check_cluster(kernel, device, size);
  return true;
}

static void translate(gb_memref *memref, const gb_use *use) {
  if (gb_view_is_empty(&use->view)) {
    memref->allocated = memref->aligned = NULL;
  } else if (use->shift) {
    memref->allocated = memref->aligned = (void *)((uintptr_t)memref->aligned + use->shift);
  }
}

static bool is_wide(const gb_argument *argument) {
  return argument->kind == GB_MEMREF && argument->size % GB_MAX_ACCESS_BYTES == 0;
}

static uintptr_t base_of(const gb_argument *argument, const void *pack) {
  const gb_memref *memref = argument->rank == GB_UNRANKED ? ((gb_unranked *)pack)->memref : pack;
  return (uintptr_t)memref->aligned;
}

/* Fills in a use for each argument, translates pointers, and returns the bytes of the descriptors
 * of unranked memrefs. */
static size_t read_arguments(gb_stream *stream, const gb_kernel *kernel, bool by_address,
                             char *pack, gb_use *uses) {
  static const int64_t one_byte = 1;
  size_t descriptor_bytes = 0;
  char *at = pack;
  for (uint32_t index = 0; index < kernel->argument_count; index++) {
    const gb_argument *argument = &kernel->arguments[index];
    gb_use *use = &uses[index];
    use->view.span = (gb_span){0, 0};
    use->base = 0;
    if (argument->kind == GB_MEMREF) {
      use->view = gb_view_of(argument->size, argument->rank, at);
      use->access = argument->access & (GB_READS | GB_WRITES);
      if (kernel->has_tiles || is_wide(argument) || argument->access & GB_NEEDS_ALIGNMENT)
        use->base = base_of(argument, at);
      /* Other compilers' kernels count on the alignment of a fresh allocation. */
      if (by_address) use->base = use->view.first;
      else if (argument->rank == GB_UNRANKED) descriptor_bytes += gb_packed_bytes(use->view.rank);
      else if (argument->access & GB_REACHES_PAST) gb_widen_to_root(use);
    } else if (argument->kind == GB_TENSOR_MAP) {
      use->view = gb_view_of_map((gb_tensor_map *)at);
      use->access = argument->access;
      use->shift = 0;
    } else if (argument->kind == GB_POINTER && *(void **)at) {
      void *pointer = *(void **)at;
      use->view = gb_view_of_bytes(pointer, &one_byte);
      use->access = GB_READS | GB_IN_PLACE;
      if (!(*(void **)at = gb_device_pointer(stream, pointer)))
        refuse(kernel,
               "argument %u points to memory that %s cannot reach; pass a memref, or use "
               "gpu.alloc or gpu.host_register",
               index, stream->device->name);
    }
    at += packed_bytes(argument);
  }
  return descriptor_bytes;
}

/* Points each memref in `pack` at what the device can reach. The descriptors of unranked ones go
 * to the device, in `descriptors`. */
static void translate_arguments(gb_stream *stream, const gb_kernel *kernel, bool by_address,
                                char *pack, const gb_use *uses, const gb_block *descriptors) {
  char *staged = descriptors ? gb_staging(stream, descriptors->bytes) : NULL;
  size_t offset = 0;
  for (uint32_t index = 0; index < kernel->argument_count; index++) {
    const gb_argument *argument = &kernel->arguments[index];
    const gb_use *use = &uses[index];
    if (!gb_view_is_empty(&use->view) && use->location.memory == GB_MEMORY_OTHER_DEVICE)
      refuse(kernel, "argument %u is on another device than %s", index, stream->device->name);
    if (is_wide(argument) && !gb_view_is_empty(&use->view) &&
        (use->view.first + use->shift) % GB_MAX_ACCESS_BYTES)
      refuse(kernel, "argument %u has elements of %u bytes, and must be aligned to %d on %s", index,
             argument->size, GB_MAX_ACCESS_BYTES, stream->device->name);
    if (argument->access & GB_NEEDS_ALIGNMENT && !gb_view_is_empty(&use->view) &&
        (use->base + use->shift) % GB_MAX_ACCESS_BYTES)
      refuse(kernel,
             "it moves tiles or wide vectors of argument %u, which must be aligned to %d "
             "bytes on %s",
             index, GB_MAX_ACCESS_BYTES, stream->device->name);
    if (argument->kind == GB_MEMREF && by_address) {
      *(uintptr_t *)pack = gb_view_is_empty(&use->view) ? 0 : use->view.first + use->shift;
    } else if (argument->kind == GB_MEMREF && argument->rank == GB_UNRANKED) {
      gb_unranked *unranked = (gb_unranked *)pack;
      size_t bytes = gb_packed_bytes(unranked->rank);
      translate(memcpy(staged + offset, unranked->memref, bytes), use);
      unranked->memref = (gb_memref *)((char *)descriptors->data + offset);
      offset += bytes;
    } else if (argument->kind == GB_MEMREF) {
      translate((gb_memref *)pack, use);
    } else if (argument->kind == GB_TENSOR_MAP) {
      void *first = (void *)(use->view.first + use->shift);
      gb_encode_map(stream->device, kernel->name, (gb_tensor_map *)pack, first);
    }
    pack += packed_bytes(argument);
  }
  if (descriptors) gb_copy_bytes(stream, (uintptr_t)descriptors->data, (uintptr_t)staged, offset);
}

/* Only the addresses on the device tell, so the memrefs have been translated. */
static bool can_derive_maps(const gb_shape *shape, const gb_use *uses) {
  for (uint32_t index = 0; index < shape->map_count; index++) {
    const gb_use *use = &uses[shape->maps[index].argument];
    if (gb_view_is_empty(&use->view)) return false;
    gb_tensor_map map = gb_map_of_view(&use->view, &shape->maps[index]);
    gb_error ignored;
    if (gb_check_tensor_map(&map, (void *)(use->view.first + use->shift), &ignored) != GB_OK)
      return false;
    /* CUDA documents only strides that hold all of the next axis. */
    for (int64_t axis = 1; axis < map.rank; axis++)
      if (map.strides[axis - 1] / map.sizes[axis] < map.strides[axis]) return false;
  }
  return true;
}

/* Encodes the shape's tensor maps, of memrefs that have been translated. */
static void derive_maps(gb_device *device, const gb_kernel *kernel, const gb_shape *shape,
                        const gb_use *uses, gb_tensor_map *maps) {
  for (uint32_t index = 0; index < shape->map_count; index++) {
    const gb_derived_map *derived = &shape->maps[index];
    const gb_use *use = &uses[derived->argument];
    maps[index] = gb_map_of_view(&use->view, derived);
    gb_encode_map(device, kernel->name, &maps[index], (void *)(use->view.first + use->shift));
  }
}

/* A descriptor has a parameter in each 8 bytes; all else is one, however wide. The pack ends with
 * the words for assertions, and from `maps` on with derived tensor maps. */
static void list_parameters(const gb_kernel *kernel, bool by_address, char *pack, size_t maps,
                            size_t bytes, void **parameters) {
  char *at = pack;
  for (uint32_t index = 0; index < kernel->argument_count; index++) {
    const gb_argument *argument = &kernel->arguments[index];
    char *end = at + packed_bytes(argument);
    bool is_descriptor = argument->kind == GB_MEMREF && !by_address;
    for (; at < end; at = is_descriptor ? at + 8 : end) *parameters++ = at;
  }
  for (; at < pack + bytes; at += at < pack + maps ? 8 : sizeof(gb_tensor_map)) *parameters++ = at;
}

static size_t bytes_of_maps(const gb_variant *variant) {
  return variant->shape ? variant->shape->map_count * sizeof(gb_tensor_map) : 0;
}

static void dispatch(gb_stream *stream, const gb_kernel *kernel, const gb_loaded_kernel *code,
                     gb_launch_size *size, const char *arguments) {
  gb_device *device = stream->device;
  size_t bytes = 0;
  for (uint32_t index = 0; index < kernel->argument_count; index++)
    bytes += packed_bytes(&kernel->arguments[index]);
  const gb_variant *variant = code->variant;
  const gb_kernel *specialized = variant->specialized;
  size_t most = bytes_of_maps(variant) + (specialized ? bytes_of_maps(specialized->variants) : 0);
  char *pack = __builtin_alloca(bytes + 2 * sizeof(void *) + most);
  memcpy(pack, arguments, bytes);
  if (kernel->assertion_count) {
    const void *extra[] = {gb_faults_of(device), kernel};
    memcpy(pack + bytes, extra, sizeof extra);
    bytes += sizeof extra;
  }

  gb_use uses[kernel->argument_count + 1];
  bool by_address = variant->by_address;
  size_t descriptor_bytes = read_arguments(stream, kernel, by_address, pack, uses);
  gb_block *descriptors = descriptor_bytes
                              ? gb_block_allocate(stream, GB_MEMORY_DEVICE, descriptor_bytes, false)
                              : NULL;
  if (kernel->argument_count) gb_make_resident(stream, uses, kernel->argument_count);
  translate_arguments(stream, kernel, by_address, pack, uses, descriptors);
  void *function = code->function;
  if (specialized && can_derive_maps(specialized->variants->shape, uses)) {
    kernel = specialized;
    variant = specialized->variants;
    function = code->specialized;
    *size = derive(device, kernel, variant->shape, arguments);
    check_size(kernel, device, variant->shared, size);
  }
  size_t map_bytes = bytes_of_maps(variant);
  if (map_bytes) derive_maps(device, kernel, variant->shape, uses, (gb_tensor_map *)(pack + bytes));
  bytes += map_bytes;

  void *parameters[bytes / 8 + 1];
  list_parameters(kernel, by_address, pack, bytes - map_bytes, bytes, parameters);
  gb_dispatch request = {
      .kernel = kernel,
      .function = function,
      .dynamic_shared = (uint32_t)size->dynamic_shared,
      .stack = variant->stack,
      .pack = pack,
      .pack_size = bytes,
      .parameters = parameters,
  };
  for (int axis = 0; axis < 3; axis++) {
    request.grid[axis] = (uint32_t)size->grid[axis];
    request.block[axis] = (uint32_t)size->block[axis];
    request.cluster[axis] = (uint32_t)size->cluster[axis];
  }
  if (kernel->assertion_count)
    gb_current->call->has_assertions = gb_current->call->unconfirmed = true;
  gb_status status = GB_DRIVER(device, launch, stream->handle, &request);
  if (status != GB_OK)
    gb_fail(status, "cannot launch kernel %s: %s", kernel->name, gb_current->error.message);
  gb_issue(stream);
  gb_trace_launch(device, &request);
  if (descriptors) gb_block_free_on(stream, descriptors);
}

void gb_launch(gb_queue queue, const gb_kernel *kernel, const void *pack) {
  gb_context *context = gb_lock();
  gb_stream *stream = gb_stream_of(queue);
  gb_device *device = stream->device;
  if (context->call->has_assertions && gb_find_faults()) gb_synchronize_all();
  if (stream->staging_count >= MAX_STAGING_BUFFERS) {
    gb_synchronize(gb_last_token(stream, false));
    gb_enter(device);
  }
  /* Loading code, growing stacks or pinning memory may wait for every running kernel, and so for
   * ever if one of them waits for a kernel that is yet to be launched. */
  if (queue != GB_CALL_QUEUE || context->is_task) {
    gb_load_all_kernels(device);
    gb_faults_of(device);
  }
  const gb_loaded_kernel *code = gb_load_kernel(device, kernel);
  const gb_shape *shape = code->variant->shape;
  const char *arguments = (const char *)pack + sizeof(gb_launch_size);
  gb_launch_size size =
      shape ? derive(device, kernel, shape, arguments) : *(const gb_launch_size *)pack;
  if (check_size(kernel, device, code->variant->shared, &size))
    dispatch(stream, kernel, code, &size, arguments);
  gb_unlock_in(context);
}
