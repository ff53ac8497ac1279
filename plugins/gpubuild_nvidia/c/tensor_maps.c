/* TMA's descriptors. CUDA says only "invalid value" of a bad one, so its rules are checked here. */
#include <string.h>

#include "device.h"

enum { CHUNK = 16, MAX_BOX = 256 };

#define DEMAND(condition, ...)                                                                     \
  if (!(condition)) return gb_error_set(error, GB_BAD_ARGUMENT, __VA_ARGS__)

static gb_status check(const gb_tensor_map *map, const void *first, gb_error *error) {
  bool is_wide = map->interleave == GB_CU_TENSOR_MAP_INTERLEAVE_32B;
  int alignment = is_wide ? 2 * CHUNK : CHUNK;
  int64_t last = map->rank - 1;
  for (int64_t axis = 0; axis <= last; axis++) {
    DEMAND(map->sizes[axis] >= 1 && map->sizes[axis] <= INT64_C(1) << 31,
           "each size must be from 1 to 2^31");
    DEMAND(map->box[axis] >= 1 && map->box[axis] <= MAX_BOX,
           "each size of the box must be from 1 to %d", MAX_BOX);
    int64_t stride = map->strides[axis];
    DEMAND(axis == last || (stride >= 0 && stride < (INT64_C(1) << 40) / map->size &&
                            stride * map->size % alignment == 0),
           "each stride but the last must be a multiple of %d bytes, from 0 to 2^40", alignment);
  }
  DEMAND(map->strides[last] == 1 || map->sizes[last] == 1, "the last stride must be 1");
  DEMAND((uintptr_t)first % (unsigned)alignment == 0,
         "the first element must lie at a multiple of %d bytes", alignment);
  if (map->interleave) {
    DEMAND(map->rank >= 3, "interleaving needs at least 3 dimensions");
    DEMAND(!is_wide || map->swizzle == GB_CU_TENSOR_MAP_SWIZZLE_32B,
           "interleave_32b needs swizzle_32b");
    return GB_OK;
  }
  int row = (int)(map->box[last] * map->size), span = CHUNK << map->swizzle;
  DEMAND(row % CHUNK == 0, "a row of the box must be a multiple of %d bytes, not %d", CHUNK, row);
  DEMAND(!map->swizzle || row <= span, "a row of the box must fit the swizzle's %d bytes, not %d",
         span, row);
  return GB_OK;
}

gb_status gb_cuda_encode_map(void *device, const gb_tensor_map *map, void *first, void *encoded,
                             gb_error *error) {
  (void)device;
  GB_CUDA_TRY(check(map, first, error));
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
