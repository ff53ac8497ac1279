/* TMA's descriptors. */
#include <string.h>

#include "device.h"
#include "gpubuild/tensor_maps.h"

gb_status gb_cuda_encode_map(void *device, const gb_tensor_map *map, void *first, void *encoded,
                             gb_error *error) {
  (void)device;
  GB_CUDA_TRY(gb_check_tensor_map(map, first, error));
  /* CUDA lists the dimensions from the innermost, and has no stride for that one. */
  uint64_t sizes[GB_MOST_MAP_RANK], strides[GB_MOST_MAP_RANK];
  uint32_t box[GB_MOST_MAP_RANK], steps[GB_MOST_MAP_RANK];
  for (int64_t inner = 0, axis = map->rank - 1; axis >= 0; inner++, axis--) {
    sizes[inner] = (uint64_t)map->sizes[axis];
    strides[inner] = axis ? (uint64_t)(map->strides[axis - 1] * map->size) : 0;
    box[inner] = (uint32_t)map->box[axis];
    steps[inner] = 1;
  }
  cu_tensor_map result;
  _Static_assert(sizeof result == GB_ENCODED_MAP_BYTES, "a kernel's parameter");
  GB_CUDA_TRY(GB_CUDA(error, cuTensorMapEncodeTiled, &result, (cu_enum)map->element,
                      (uint32_t)map->rank, first, sizes, strides, box, steps,
                      (cu_enum)map->interleave, (cu_enum)map->swizzle, (cu_enum)map->promotion,
                      (cu_enum)map->fill));
  memcpy(encoded, &result, sizeof result);
  return GB_OK;
}
