/* stdSort*: sorting the first elements of a memref. NaNs go last. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "../elements.h"

static void sort(uint64_t count, gb_memref *memref, size_t size,
                 int (*compare)(const void *, const void *)) {
  const int64_t *shape = memref->shape;
  if (count > (uint64_t)shape[0] || (count > 1 && shape[1] != 1))
    gb_fail(GB_ASSERTION_FAILED, "stdSort needs %" PRIu64 " elements that lie side by side", count);
  char *first = gb_elements_of(&(gb_unranked){1, memref}, (int64_t)size, GB_READS | GB_WRITES);
  if (count)
    qsort(first, count, size, compare);
}

#define SORT(suffix, type)                                                                         \
  static int compare##suffix(const void *left, const void *right) {                                \
    type x = *(const type *)left, y = *(const type *)right;                                        \
    return x < y ? -1 : x > y ? 1 : !isnan((double)y) - !isnan((double)x);                         \
  }                                                                                                \
  GB_WEAK void _mlir_ciface_stdSort##suffix(uint64_t count, gb_memref *memref) {                   \
    sort(count, memref, sizeof(type), compare##suffix);                                            \
  }                                                                                                \
  GB_WEAK void stdSort##suffix(uint64_t count, GB_MEMBERS_1) {                                     \
    sort(count, GB_GATHERED_1, sizeof(type), compare##suffix);                                     \
  }

SORT(I64, int64_t)
SORT(F32, float)
SORT(F64, double)
