/* Tensor maps as the arguments of a launch. */
#pragma once

#include "../core/context.h"
#include "view.h"

/* The memref that it describes. The view points into the map. */
gb_view gb_view_of_map(const gb_tensor_map *map);

/* The map that a schedule asks for. TMA copies bits, so only the size of an element matters. */
gb_tensor_map gb_map_of_view(const gb_view *view, const gb_derived_map *derived);

/* Overwrites the map with what the device takes for it. The device has the first element at
 * `first`. A message begins with `user`. */
void gb_encode_map(gb_device *device, const char *user, gb_tensor_map *map, void *first);
