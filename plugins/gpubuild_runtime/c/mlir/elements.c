#include "elements.h"

#include <inttypes.h>
#include <string.h>

#include "../base/floats.h"

/* A view of a byte buffer may leave its elements unaligned. */
#define LOAD(type, address) (*(type *)memcpy(&(type){0}, address, sizeof(type)))

int64_t gb_element_size(gb_element type) {
#define SIZE(suffix, bytes) bytes,
  static const int64_t sizes[] = {GB_EACH_ELEMENT(SIZE)};
  return sizes[type];
}

double gb_element_real(gb_element type, const char *element, int part) {
  switch (type) {
  case GB_ELEMENT_F16: return gb_float_value(GB_FORMAT_F16, LOAD(uint16_t, element));
  case GB_ELEMENT_BF16: return gb_float_value(GB_FORMAT_BF16, LOAD(uint16_t, element));
  case GB_ELEMENT_F32:
  case GB_ELEMENT_C32: return LOAD(float, element + part * sizeof(float));
  default: return LOAD(double, element + part * sizeof(double));
  }
}

void gb_element_print(FILE *out, gb_element type, const char *element) {
  switch (type) {
  case GB_ELEMENT_I8: fputc(*element, out); break; /* as a character, which CHECK lines expect */
  case GB_ELEMENT_I16: fprintf(out, "%" PRId16, LOAD(int16_t, element)); break;
  case GB_ELEMENT_I32: fprintf(out, "%" PRId32, LOAD(int32_t, element)); break;
  case GB_ELEMENT_I64: fprintf(out, "%" PRId64, LOAD(int64_t, element)); break;
  case GB_ELEMENT_Ind: fprintf(out, "%" PRIu64, LOAD(uint64_t, element)); break;
  case GB_ELEMENT_C32:
  case GB_ELEMENT_C64:
    fprintf(out, "(%g,%g)", gb_element_real(type, element, 0), gb_element_real(type, element, 1));
    break;
  default: fprintf(out, "%g", gb_element_real(type, element, 0));
  }
}

static void print_list(FILE *out, const char *name, const int64_t *values, int64_t count) {
  fprintf(out, " %s = [", name);
  for (int64_t i = 0; i < count; i++) fprintf(out, "%s%" PRId64, i ? ", " : "", values[i]);
  fputc(']', out);
}

void gb_layout_print(FILE *out, const gb_unranked *array) {
  const gb_memref *memref = array->memref;
  fprintf(out, "base@ = %#" PRIxPTR " rank = %" PRId64 " offset = %" PRId64,
          (uintptr_t)memref->aligned, array->rank, memref->offset);
  print_list(out, "sizes", memref->shape, array->rank);
  print_list(out, "strides", memref->shape + array->rank, array->rank);
}

char *gb_elements_of(const gb_unranked *array, int64_t size, int32_t access) {
  gb_settle();
  gb_touch(access, size, GB_UNRANKED, array);
  return (char *)array->memref->aligned + array->memref->offset * size;
}
