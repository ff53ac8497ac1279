/* A tensor map's 128 bytes, which PTX leaves opaque. Dimensions count from the innermost. */
#pragma once

#include "../core/access.h"

typedef struct gb_cpu_tensor_map {
  uint64_t address, strides[GB_MOST_MAP_RANK - 1];
  uint32_t sizes[GB_MOST_MAP_RANK], box[GB_MOST_MAP_RANK], steps[GB_MOST_MAP_RANK];
  uint32_t last; /* its rank less one */
  uint32_t element, interleave, swizzle, fill; /* as tensormap.replace numbers them */
  uint32_t padding[2];
} gb_cpu_tensor_map;

gb_status gb_cpu_encode_map(void *device, const gb_tensor_map *map, void *first, void *encoded,
                            gb_error *error);

/* A lane reads the map at a generic address, for a copy of this rank. The launch fails if a GPU
 * could not use it. */
gb_cpu_tensor_map gb_cpu_read_map(gb_cpu_warp *warp, uint32_t lane, uint64_t address,
                                  uint32_t rank);

uint32_t gb_cpu_element_size(const gb_cpu_tensor_map *map);

/* How many elements one copy moves along an axis. */
static inline uint32_t gb_cpu_box_size(const gb_cpu_tensor_map *map, uint32_t axis) {
  return axis ? (map->box[axis] + map->steps[axis] - 1) / map->steps[axis] : map->box[0];
}

/* Where the 16 bytes at a shared address lie, under a swizzle of 32 << (mode - 1) bytes whose
 * pattern starts `phase` rows of 128 bytes late. */
static inline uint64_t gb_cpu_swizzle(uint64_t address, uint32_t mode, uint32_t phase) {
  return address ^ (((address >> 7) - phase) & ((1u << mode) - 1)) << 4;
}
