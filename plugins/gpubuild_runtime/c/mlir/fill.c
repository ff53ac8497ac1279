/* fillResource* and memrefCopy: filling and copying memrefs of any strides. */
#include <string.h>

#include "elements.h"

static void fill_axis(const gb_unranked *array, int64_t axis, char *first, const void *value,
                      int64_t size) {
  if (axis == array->rank) {
    memcpy(first, value, (size_t)size);
    return;
  }
  const int64_t *shape = array->memref->shape;
  for (int64_t i = 0; i < shape[axis]; i++)
    fill_axis(array, axis + 1, first + i * shape[array->rank + axis] * size, value, size);
}

static void fill(int64_t rank, gb_memref *memref, const void *value, int64_t size) {
  gb_unranked array = {rank, memref};
  fill_axis(&array, 0, gb_elements_of(&array, size, GB_WRITES), value, size);
}

#define FILL(name, rank, type)                                                                     \
  GB_WEAK void name(GB_MEMBERS_##rank, type value) {                                               \
    fill(rank, GB_GATHERED_##rank, &value, sizeof value);                                          \
  }                                                                                                \
  GB_WEAK void _mlir_ciface_##name(gb_memref *memref, type value) {                                \
    fill(rank, memref, &value, sizeof value);                                                      \
  }

#define FILL_RESOURCE(rank)                                                                        \
  FILL(fillResource##rank##DFloat, rank, float)                                                    \
  FILL(fillResource##rank##DInt, rank, int32_t)                                                    \
  FILL(fillResource##rank##DInt8, rank, int8_t)

FILL_RESOURCE(1)
FILL_RESOURCE(2)
FILL_RESOURCE(3)
FILL(fillI32Buffer, 1, int32_t)
FILL(fillF32Buffer1D, 1, float)
FILL(fillF32Buffer2D, 2, float)
FILL(fillF32Buffer3D, 3, float)

GB_WEAK void memrefCopy(int64_t size, const gb_unranked *from, const gb_unranked *to) {
  gb_assign(size, GB_UNRANKED, (gb_unranked[]){*to, *from});
}
