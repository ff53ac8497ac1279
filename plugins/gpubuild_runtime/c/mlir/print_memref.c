/* printMemref* and printMemrefShape*, in the format that existing CHECK lines match. */
#include "elements.h"

static void print_axis(gb_element type, const gb_unranked *array, int64_t axis, const char *first) {
  if (axis == array->rank) {
    gb_element_print(stdout, type, first);
    return;
  }
  const int64_t *shape = array->memref->shape;
  int64_t step = shape[array->rank + axis] * gb_element_size(type);
  putchar('[');
  for (int64_t i = 0; i < shape[axis]; i++) {
    /* Even the innermost axis is indented, though it stays on one line. */
    if (i) printf(", %s%*s", axis + 1 < array->rank ? "\n" : "", (int)axis + 1, "");
    print_axis(type, array, axis + 1, first + i * step);
  }
  putchar(']');
}

static void print_memref(const char *title, gb_element type, int64_t rank, gb_memref *memref) {
  gb_unranked array = {rank, memref};
  const char *first = gb_elements_of(&array, gb_element_size(type), GB_READS);
  flockfile(stdout);
  fputs(title, stdout);
  gb_layout_print(stdout, &array);
  fputs(rank ? " data = \n" : " data = \n[", stdout);
  print_axis(type, &array, 0, first);
  fputs(rank ? "\n" : "]\n", stdout);
  fflush(stdout);
  funlockfile(stdout);
}

#define UNRANKED_TITLE "Unranked Memref "

static void print_shape(const gb_unranked *array) {
  gb_settle();
  flockfile(stdout);
  fputs(UNRANKED_TITLE, stdout);
  gb_layout_print(stdout, array);
  putchar('\n');
  funlockfile(stdout);
}

#define UNRANKED(suffix, bytes)                                                                    \
  GB_WEAK void printMemref##suffix(int64_t rank, gb_memref *memref) {                              \
    print_memref(UNRANKED_TITLE, GB_ELEMENT_##suffix, rank, memref);                               \
  }                                                                                                \
  GB_WEAK void _mlir_ciface_printMemref##suffix(const gb_unranked *array) {                        \
    print_memref(UNRANKED_TITLE, GB_ELEMENT_##suffix, array->rank, array->memref);                 \
  }                                                                                                \
  GB_WEAK void printMemrefShape##suffix(int64_t rank, gb_memref *memref) {                         \
    print_shape(&(gb_unranked){rank, memref});                                                     \
  }                                                                                                \
  GB_WEAK void _mlir_ciface_printMemrefShape##suffix(const gb_unranked *array) {                   \
    print_shape(array);                                                                            \
  }

#define RANKED(rank, suffix)                                                                       \
  GB_WEAK void printMemref##rank##d##suffix(GB_MEMBERS_##rank) {                                   \
    print_memref("Memref ", GB_ELEMENT_##suffix, rank, GB_GATHERED_##rank);                        \
  }                                                                                                \
  GB_WEAK void _mlir_ciface_printMemref##rank##d##suffix(gb_memref *memref) {                      \
    print_memref("Memref ", GB_ELEMENT_##suffix, rank, memref);                                    \
  }

#define RANK_ONE(suffix, bytes) RANKED(1, suffix)

GB_EACH_ELEMENT(UNRANKED)
GB_EACH_ELEMENT(RANK_ONE)
RANKED(0, F32)
RANKED(2, F32)
RANKED(3, F32)
RANKED(4, F32)
