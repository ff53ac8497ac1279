#include "tensor_maps.h"

#include "../instructions/instructions.h"
#include "../instructions/memory.h"
#include "gpubuild/tensor_maps.h"

_Static_assert(sizeof(gb_cpu_tensor_map) == GB_ENCODED_MAP_BYTES, "a kernel's parameter");

enum { CHUNK = 16, MAP_ALIGNMENT = 64, MAX_BOX = 256, MAX_STEP = 8, ELEMENTS = 13 };

/* 0 for the types that a copy would round or flush. */
uint32_t gb_cpu_element_size(const gb_cpu_tensor_map *map) {
  static const uint8_t sizes[ELEMENTS] = {1, 2, 4, 4, 8, 8, 2, 4, 0, 8, 2};
  return map->element < ELEMENTS ? sizes[map->element] : 0;
}

gb_status gb_cpu_encode_map(void *device, const gb_tensor_map *map, void *first, void *encoded,
                            gb_error *error) {
  /* CUDA's driver and PTX number f64, bf16 and flushed f32 differently. */
  static const uint8_t elements[ELEMENTS] = {0, 1, 2, 3, 4, 5, 6, 7, 9, 10, 8, 11, 12};
  (void)device;
  gb_status status = gb_check_tensor_map(map, first, error);
  if (status) return status;
  gb_cpu_tensor_map own = {
      .address = (uintptr_t)first,
      .last = (uint32_t)map->rank - 1,
      .element = (uint64_t)map->element < ELEMENTS ? elements[map->element] : ELEMENTS,
      .interleave = (uint32_t)map->interleave,
      .swizzle = (uint32_t)map->swizzle,
      .fill = (uint32_t)map->fill,
  };
  for (int64_t inner = 0, axis = map->rank - 1; axis >= 0; inner++, axis--) {
    own.sizes[inner] = (uint32_t)map->sizes[axis];
    own.box[inner] = (uint32_t)map->box[axis];
    own.steps[inner] = 1;
    if (axis) own.strides[inner] = (uint64_t)(map->strides[axis - 1] * map->size);
  }
  memcpy(encoded, &own, sizeof own);
  return GB_OK;
}

static const char *fault_of(const gb_cpu_tensor_map *map, uint32_t rank) {
  if (map->last + 1 != rank) return "its rank is not that of the copy";
  if (map->interleave) return "the cpu device has no interleaved layouts";
  if (!gb_cpu_element_size(map)) return "the cpu device lacks its type of element";
  if (map->address % CHUNK) return "its address is misaligned; it must be a multiple of 16";
  if (map->swizzle > 3) return "the cpu device lacks its swizzle";
  uint32_t rows = 1, row = map->box[0] * gb_cpu_element_size(map);
  for (uint32_t axis = 0; axis < rank; axis++) {
    if (!map->sizes[axis]) return "a size is 0";
    if (map->box[axis] - 1 >= MAX_BOX) return "each size of the box must be from 1 to 256";
    if (!axis) continue;
    if (map->steps[axis] - 1 >= MAX_STEP) return "each element stride must be from 1 to 8";
    if (map->strides[axis - 1] % CHUNK || map->strides[axis - 1] >> 40)
      return "each stride must be a multiple of 16 bytes, below 2^40";
    if ((rows *= gb_cpu_box_size(map, axis)) > GB_CPU_MAX_SHARED / CHUNK)
      return "its box is too large";
  }
  if (row % CHUNK) return "a row of the box must be a multiple of 16 bytes";
  if (!map->swizzle) return NULL;
  if (row > (uint32_t)CHUNK << map->swizzle) return "a row of the box must fit the swizzle";
  return row < (uint32_t)CHUNK << map->swizzle && rows > 1
             ? "a row of the box is narrower than the swizzle, and PTX does not give that layout"
             : NULL;
}

gb_cpu_tensor_map gb_cpu_read_map(gb_cpu_warp *warp, uint32_t lane, uint64_t address,
                                  uint32_t rank) {
  gb_cpu_tensor_map map;
  if (address % MAP_ALIGNMENT)
    gb_cpu_fail(warp, lane, "used a misaligned tensor map; its address must be a multiple of 64");
  gb_cpu_fetch(warp, lane, address, &map, sizeof map);
  const char *fault = fault_of(&map, rank);
  if (fault) gb_cpu_fail(warp, lane, "cannot use its tensor map: %s", fault);
  return map;
}

/* tensormap.cp_fenceproxy, by a whole warp. */
static void copy_map(gb_cpu_warp *warp, const void *operands, uint32_t lanes) {
  const gb_cpu_address *sides = operands; /* to, and from */
  gb_cpu_access access;
  gb_cpu_data data;
  for (uint32_t side = 2; side--;) {
    gb_cpu_begin_access(&access, warp, &sides[side], lanes, 4, side ? 0 : GB_CPU_WRITES);
    uint64_t start = access.addresses[gb_cpu_first(lanes)];
    access.lanes = GB_CPU_ALL_LANES;
    access.owner = (int32_t)gb_cpu_first(lanes);
    GB_CPU_EVERY_LANE(word) access.addresses[word] = start + 4 * word;
    gb_cpu_move(&access, &data);
  }
}

const gb_cpu_operation gb_cpu_tensor_map_actions[] = {GB_CPU_ACTS(copy_map), {0}};
