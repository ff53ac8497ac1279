#include "floats.h"

#include <math.h>
#include <stdbool.h>

typedef enum specials {
  IEEE,              /* the top exponent holds the infinities and NaNs */
  NAN_IS_ALL_ONES,   /* and there is no infinity */
  NAN_IS_MINUS_ZERO, /* likewise */
  ALL_FINITE,
} specials;

typedef struct layout {
  int exponent_bits, fraction_bits, bias;
  specials specials;
} layout;

static const layout layouts[] = {
    [GB_FORMAT_F16] = {5, 10, 15, IEEE},
    [GB_FORMAT_BF16] = {8, 7, 127, IEEE},
    [GB_FORMAT_F8E5M2] = {5, 2, 15, IEEE},
    [GB_FORMAT_F8E5M2FNUZ] = {5, 2, 16, NAN_IS_MINUS_ZERO},
    [GB_FORMAT_F8E4M3] = {4, 3, 7, IEEE},
    [GB_FORMAT_F8E4M3FN] = {4, 3, 7, NAN_IS_ALL_ONES},
    [GB_FORMAT_F8E4M3FNUZ] = {4, 3, 8, NAN_IS_MINUS_ZERO},
    [GB_FORMAT_F8E4M3B11FNUZ] = {4, 3, 11, NAN_IS_MINUS_ZERO},
    [GB_FORMAT_F8E3M4] = {3, 4, 3, IEEE},
    [GB_FORMAT_TF32] = {8, 10, 127, IEEE},
    [GB_FORMAT_F6E3M2FN] = {3, 2, 3, ALL_FINITE},
    [GB_FORMAT_F6E2M3FN] = {2, 3, 1, ALL_FINITE},
    [GB_FORMAT_F4E2M1FN] = {2, 1, 1, ALL_FINITE},
};

static double magnitude(layout of, uint32_t bits) {
  uint32_t one = 1u << of.fraction_bits, top = (1u << of.exponent_bits) - 1;
  uint32_t fraction = bits & (one - 1), exponent = bits >> of.fraction_bits & top;
  if (of.specials == IEEE && exponent == top) return fraction ? NAN : INFINITY;
  if (of.specials == NAN_IS_ALL_ONES && exponent == top && fraction == one - 1) return NAN;
  if (!exponent) return ldexp(fraction, 1 - of.bias - of.fraction_bits);
  return ldexp(one + fraction, (int)exponent - of.bias - of.fraction_bits);
}

double gb_float_value(gb_float_format format, uint32_t bits) {
  /* A bare exponent: no sign, no fraction, no zero. */
  if (format == GB_FORMAT_F8E8M0FNU)
    return (bits & 255) == 255 ? NAN : ldexp(1, (int)(bits & 255) - 127);
  layout of = layouts[format];
  bool negative = bits >> (of.exponent_bits + of.fraction_bits) & 1;
  double value = magnitude(of, bits);
  if (of.specials == NAN_IS_MINUS_ZERO && negative && value == 0) return NAN;
  return copysign(value, negative ? -1 : 1);
}
