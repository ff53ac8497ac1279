#include "gpubuild/numbers.h"

#include "../base/floats.h"

size_t gb_number_size(gb_number_type type) {
  return (const uint8_t[]){8, 4, 2, 2, 8, 4, 2, 1, 16, 8}[type - GB_F64];
}

const char *gb_number_name(gb_number_type type) {
  static const char names[][16] = {"f64", "f32", "f16", "bf16",         "i64",
                                   "i32", "i16", "i8",  "complex<f64>", "complex<f32>"};
  return names[type - GB_F64];
}

int64_t gb_integer_load(gb_number_type type, const void *array, int64_t index) {
  switch (type) {
  case GB_I8: return ((const int8_t *)array)[index];
  case GB_I16: return ((const int16_t *)array)[index];
  case GB_I32: return ((const int32_t *)array)[index];
  default: return ((const int64_t *)array)[index];
  }
}

void gb_integer_store(gb_number_type type, void *array, int64_t index, int64_t value) {
  switch (type) {
  case GB_I8: ((int8_t *)array)[index] = (int8_t)value; break;
  case GB_I16: ((int16_t *)array)[index] = (int16_t)value; break;
  case GB_I32: ((int32_t *)array)[index] = (int32_t)value; break;
  default: ((int64_t *)array)[index] = value;
  }
}

gb_number gb_number_load(gb_number_type type, const void *array, int64_t index) {
  const double *doubles = array;
  const float *floats = array;
  const uint16_t *halves = array;
  switch (type) {
  case GB_F64: return (gb_number){doubles[index], 0};
  case GB_F32: return (gb_number){floats[index], 0};
  case GB_F16: return (gb_number){gb_float_value(GB_FORMAT_F16, halves[index]), 0};
  case GB_BF16: return (gb_number){gb_float_value(GB_FORMAT_BF16, halves[index]), 0};
  case GB_COMPLEX_F64: return (gb_number){doubles[2 * index], doubles[2 * index + 1]};
  case GB_COMPLEX_F32: return (gb_number){floats[2 * index], floats[2 * index + 1]};
  default: return (gb_number){(double)gb_integer_load(type, array, index), 0};
  }
}

void gb_number_store(gb_number_type type, void *array, int64_t index, gb_number value) {
  double *doubles = array;
  float *floats = array;
  uint16_t *halves = array;
  switch (type) {
  case GB_F64: doubles[index] = value.real; break;
  case GB_F32: floats[index] = (float)value.real; break;
  case GB_F16: halves[index] = (uint16_t)gb_half_bits(value.real, 10); break;
  case GB_BF16: halves[index] = (uint16_t)gb_half_bits(value.real, 7); break;
  case GB_COMPLEX_F64:
    doubles[2 * index] = value.real;
    doubles[2 * index + 1] = value.imaginary;
    break;
  case GB_COMPLEX_F32:
    floats[2 * index] = (float)value.real;
    floats[2 * index + 1] = (float)value.imaginary;
    break;
  default: gb_integer_store(type, array, index, (int64_t)value.real);
  }
}
