#include "tensor_map.h"

#include <string.h>

gb_view gb_view_of_map(const gb_tensor_map *map) {
  gb_view view = {
      .first = (uintptr_t)map->aligned + (uintptr_t)map->offset * (uintptr_t)map->size,
      .size = map->size,
      .rank = map->rank,
      .sizes = map->sizes,
      .strides = map->strides,
  };
  if (!gb_view_measure(&view))
    gb_fail(GB_BAD_ARGUMENT, "a tensor map cannot have sizes %s and strides %s",
            gb_format_list(view.rank, view.sizes).text,
            gb_format_list(view.rank, view.strides).text);
  return view;
}

gb_tensor_map gb_map_of_view(const gb_view *view, const gb_derived_map *derived) {
  int64_t size = (int64_t)view->size;
  gb_tensor_map map = {
      .size = size,
      .element = size / 2, /* CUDA numbers the unsigned integers of 1 to 8 bytes 0, 1, 2 and 4 */
      .swizzle = derived->swizzle == 128 ? 3 : derived->swizzle / 32,
      .promotion = 2, /* L2 fetches 128 bytes at a time */
  };
  for (int64_t at = 0; at < view->rank; at++) {
    int64_t length = view->sizes[derived->order[at]], stride = view->strides[derived->order[at]];
    if (derived->joins[at]) {
      int64_t outer = map.sizes[--map.rank], reach;
      bool follows = !__builtin_mul_overflow(length, stride, &reach) &&
                     (outer == 1 || reach == map.strides[map.rank]);
      /* No map can have a size of 0. */
      if (!follows || __builtin_mul_overflow(length, outer, &length)) length = 0;
    }
    map.sizes[map.rank] = length;
    map.strides[map.rank++] = stride;
  }
  memcpy(map.box, derived->box, sizeof map.box);
  return map;
}

void gb_encode_map(gb_device *device, const char *user, gb_tensor_map *map, void *first) {
  if (!device->driver->encode_map)
    gb_fail(GB_DEVICE_ERROR, "%s: %s has no tensor maps", user, device->name);
  char encoded[GB_ENCODED_MAP_BYTES];
  gb_status status = GB_DRIVER(device, encode_map, map, first, encoded);
  if (status != GB_OK)
    gb_fail(status, "%s: cannot make a tensor map with sizes %s, strides %s and box %s: %s", user,
            gb_format_list(map->rank, map->sizes).text,
            gb_format_list(map->rank, map->strides).text, gb_format_list(map->rank, map->box).text,
            gb_current->error.message);
  memcpy(map, encoded, sizeof encoded);
}
