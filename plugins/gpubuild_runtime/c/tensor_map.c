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
            gb_spell(view.rank, view.sizes).text, gb_spell(view.rank, view.strides).text);
  return view;
}

void gb_encode_map(gb_device *device, const gb_kernel *kernel, uint32_t argument,
                   gb_tensor_map *map, uintptr_t shift) {
  if (!device->driver->encode_map)
    gb_fail(GB_DEVICE_ERROR, "cannot launch kernel %s: %s has no tensor maps", kernel->name,
            device->name);
  char encoded[GB_ENCODED_MAP_BYTES];
  void *first = (void *)(gb_view_of_map(map).first + shift);
  gb_status status = GB_DRIVE(device, encode_map, map, first, encoded);
  if (status != GB_OK)
    gb_fail(status,
            "cannot launch kernel %s: argument %u is a tensor map with sizes %s, strides %s and "
            "box %s, and %s",
            kernel->name, argument, gb_spell(map->rank, map->sizes).text,
            gb_spell(map->rank, map->strides).text, gb_spell(map->rank, map->box).text,
            gb_current->error.message);
  memcpy(map, encoded, sizeof encoded);
}
