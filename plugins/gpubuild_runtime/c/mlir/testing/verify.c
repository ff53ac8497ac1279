/* verifyMemRef*: the number of elements that differ, or -1 if the layouts do. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "../elements.h"

enum { MAX_REPORTED = 10 };

typedef struct comparison {
  gb_element type;
  const gb_unranked *actual, *expected;
  int64_t differences;
} comparison;

static bool agree(gb_element type, const char *actual, const char *expected) {
  switch (type) {
  case GB_ELEMENT_F32:
  case GB_ELEMENT_F64: {
    double a = gb_element_real(type, actual, 0), e = gb_element_real(type, expected, 0);
    double tolerance = type == GB_ELEMENT_F32 ? 1e-6 : 1e-12;
    return isfinite(a) && isfinite(e) && fabs(a - e) <= tolerance * fabs(e);
  }
  case GB_ELEMENT_C32:
  case GB_ELEMENT_C64:
    if (gb_element_real(type, actual, 1) != gb_element_real(type, expected, 1)) return false;
    /* fall through */
  case GB_ELEMENT_F16:
  case GB_ELEMENT_BF16:
    return gb_element_real(type, actual, 0) == gb_element_real(type, expected, 0);
  default: return memcmp(actual, expected, (size_t)gb_element_size(type)) == 0;
  }
}

static void compare_axis(comparison *of, int64_t axis, int64_t offset) {
  int64_t rank = of->actual->rank;
  const int64_t *shape = of->actual->memref->shape;
  if (axis < rank) {
    for (int64_t i = 0; i < shape[axis]; i++)
      compare_axis(of, axis + 1, offset + i * shape[rank + axis]);
    return;
  }
  int64_t at = offset * gb_element_size(of->type);
  const char *actual = (char *)of->actual->memref->aligned + at;
  const char *expected = (char *)of->expected->memref->aligned + at;
  if (agree(of->type, actual, expected) || ++of->differences > MAX_REPORTED) return;
  gb_element_print(stderr, of->type, actual);
  fputs(" != ", stderr);
  gb_element_print(stderr, of->type, expected);
  fprintf(stderr, " offset = %" PRId64 "\n", offset);
}

static bool same_layout(const gb_unranked *a, const gb_unranked *b) {
  return a->rank == b->rank && a->memref->offset == b->memref->offset &&
         memcmp(a->memref->shape, b->memref->shape, 2 * (size_t)a->rank * sizeof(int64_t)) == 0;
}

static int64_t verify(gb_element type, const gb_unranked *actual, const gb_unranked *expected) {
  gb_elements_of(actual, gb_element_size(type), GB_READS);
  gb_elements_of(expected, gb_element_size(type), GB_READS);
  if (!same_layout(actual, expected)) {
    gb_layout_print(stderr, actual);
    fputc('\n', stderr);
    gb_layout_print(stderr, expected);
    fputc('\n', stderr);
    return -1;
  }
  comparison of = {type, actual, expected, 0};
  compare_axis(&of, 0, actual->memref->offset);
  return of.differences;
}

/* MLIR's own plain names take one rank for both memrefs, while a declaration with two unranked
 * memrefs passes a rank before each. Both work: no descriptor lies at an address that is a rank. */
static int64_t verify_members(gb_element type, int64_t rank, gb_memref *actual, uintptr_t third,
                              gb_memref *fourth) {
  gb_unranked expected = third < 4096 ? (gb_unranked){(int64_t)third, fourth}
                                      : (gb_unranked){rank, (gb_memref *)third};
  return verify(type, &(gb_unranked){rank, actual}, &expected);
}

#define VERIFY(suffix, bytes)                                                                      \
  GB_WEAK int64_t verifyMemRef##suffix(int64_t rank, gb_memref *actual, uintptr_t third,           \
                                       gb_memref *fourth) {                                        \
    return verify_members(GB_ELEMENT_##suffix, rank, actual, third, fourth);                       \
  }                                                                                                \
  GB_WEAK int64_t _mlir_ciface_verifyMemRef##suffix(const gb_unranked *actual,                     \
                                                    const gb_unranked *expected) {                 \
    return verify(GB_ELEMENT_##suffix, actual, expected);                                          \
  }

GB_EACH_ELEMENT(VERIFY)
