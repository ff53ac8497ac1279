/* The rules of TMA's descriptors, for each driver that has them. CUDA says only "invalid value". */
#ifndef GPUBUILD_TENSOR_MAPS_H
#define GPUBUILD_TENSOR_MAPS_H

#include "gpubuild/driver.h"

#define DEMAND(condition, ...)                                                                     \
  if (!(condition)) return gb_error_set(error, GB_BAD_ARGUMENT, __VA_ARGS__)

static inline gb_status gb_check_tensor_map(const gb_tensor_map *map, const void *first,
                                            gb_error *error) {
  enum { CHUNK = 16, MAX_BOX = 256, INTERLEAVE_32B = 2, SWIZZLE_32B = 1 };
  bool is_wide = map->interleave == INTERLEAVE_32B;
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
    DEMAND(!is_wide || map->swizzle == SWIZZLE_32B,
           "interleave_32b needs swizzle_32b");
    return GB_OK;
  }
  int row = (int)(map->box[last] * map->size), span = CHUNK << map->swizzle;
  DEMAND(row % CHUNK == 0, "a row of the box must be a multiple of %d bytes, not %d", CHUNK, row);
  DEMAND(!map->swizzle || row <= span, "a row of the box must fit the swizzle's %d bytes, not %d",
         span, row);
  return GB_OK;
}

#undef DEMAND

#endif
