/* The values of floating-point formats that C has no type for. */
#pragma once

#include <stdint.h>
#include <string.h>

/* Numbered as llvm::APFloatBase::Semantics is, since `vector.print` passes these numbers. */
typedef enum gb_float_format {
  GB_FORMAT_F16 = 0,
  GB_FORMAT_BF16 = 1,
  GB_FORMAT_F8E5M2 = 7,
  GB_FORMAT_F8E5M2FNUZ,
  GB_FORMAT_F8E4M3,
  GB_FORMAT_F8E4M3FN,
  GB_FORMAT_F8E4M3FNUZ,
  GB_FORMAT_F8E4M3B11FNUZ,
  GB_FORMAT_F8E3M4,
  GB_FORMAT_TF32,
  GB_FORMAT_F8E8M0FNU,
  GB_FORMAT_F6E3M2FN,
  GB_FORMAT_F6E2M3FN,
  GB_FORMAT_F4E2M1FN,
} gb_float_format;

static inline int gb_float_is_known(int32_t format) {
  return format == GB_FORMAT_F16 || format == GB_FORMAT_BF16 ||
         (format >= GB_FORMAT_F8E5M2 && format <= GB_FORMAT_F4E2M1FN);
}

/* Bits above the format's own are ignored. */
double gb_float_value(gb_float_format format, uint32_t bits);

/* A 16-bit float, to nearest even. It rounds once from a double, since rounding to f32 first would
 * break some ties wrongly. */
static inline uint32_t gb_half_bits(double value, int fraction_bits) {
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const uint32_t infinity = 0x7fffu >> fraction_bits << fraction_bits;
  const uint64_t one = (uint64_t)1 << 52;
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  uint32_t sign = (uint32_t)(bits >> 48) & 0x8000;
  uint64_t fraction = bits & (one - 1);
  int exponent = (int)(bits >> 52 & 0x7ff) - 1023 + bias;
  int dropped = 52 - fraction_bits;

  if (value != value)
    return sign | infinity | 1u << (fraction_bits - 1) | (uint32_t)(fraction >> dropped);
  if (exponent > 2 * bias) return sign | infinity;
  if (exponent < -fraction_bits) return sign;
  if (exponent < 1) {
    dropped += 1 - exponent;
    exponent = 1;
  }
  uint64_t significand = one | fraction;
  significand += ((uint64_t)1 << (dropped - 1)) - 1 + (significand >> dropped & 1);
  /* The leading one, and any carry from rounding, add to the exponent. */
  uint32_t rounded = (uint32_t)(significand >> dropped);
  return sign | (((uint32_t)(exponent - 1) << fraction_bits) + rounded);
}
