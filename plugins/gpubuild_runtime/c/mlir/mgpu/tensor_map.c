/* What `convert-nvgpu-to-nvvm` makes of nvgpu.tma.create.descriptor, for sources that come lowered.
 * The map is in device memory, and lasts to the end of the call. */
#include <inttypes.h>
#include <string.h>

#include "../../memory/layout.h"
#include "../../memory/residency.h"
#include "../../memref/tensor_map.h"
#include "../names.h"

static void free_map(void *block) {
  gb_lock_unchecked();
  gb_block_free(GB_CALL_QUEUE, block);
  gb_unlock();
}

GB_WEAK void *mgpuTensorMapEncodeTiledMemref(int64_t rank, const gb_memref *memref,
                                             uint32_t element, uint32_t interleave,
                                             uint32_t swizzle, uint32_t promotion, uint32_t fill,
                                             const int64_t *box) {
  static const int64_t sizes[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};
  if (rank < 1 || rank > GB_MOST_MAP_RANK || element >= sizeof sizes / sizeof *sizes)
    gb_fail(GB_BAD_ARGUMENT, "%s: there is no tensor map of rank %" PRId64 " and data type %u",
            __func__, rank, element);
  gb_tensor_map map = {.aligned = memref->aligned,
                       .offset = memref->offset,
                       .size = sizes[element],
                       .rank = rank,
                       .element = element,
                       .interleave = interleave,
                       .swizzle = swizzle,
                       .promotion = promotion,
                       .fill = fill};
  memcpy(map.sizes, memref->shape, (size_t)rank * sizeof *box);
  memcpy(map.strides, memref->shape + rank, (size_t)rank * sizeof *box);
  memcpy(map.box, box, (size_t)rank * sizeof *box);

  gb_lock();
  gb_stream *stream = gb_stream_of(GB_CALL_QUEUE);
  void *first = gb_device_pointer(stream, (void *)gb_view_of_map(&map).first);
  if (!first)
    gb_fail(GB_BAD_ARGUMENT, "%s: %s cannot reach this memref; use gpu.alloc or gpu.host_register",
            __func__, stream->device->name);
  gb_encode_map(stream->device, __func__, &map, first);
  gb_block *block = gb_block_allocate(stream, GB_MEMORY_DEVICE, GB_ENCODED_MAP_BYTES, false);
  gb_defer(free_map, block);
  void *staged = memcpy(gb_staging(stream, GB_ENCODED_MAP_BYTES), &map, GB_ENCODED_MAP_BYTES);
  gb_copy_bytes(stream, (uintptr_t)block->data, (uintptr_t)staged, GB_ENCODED_MAP_BYTES);
  gb_unlock();
  gb_settle(); /* A kernel on any stream may use it. */
  return block->data;
}
