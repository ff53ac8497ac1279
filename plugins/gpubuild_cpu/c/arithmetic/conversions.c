/* Conversions. Those that kernels use most have an operation each, and the rest go through f64. */
#include "arithmetic.h"

/* Of a float that is already whole. It saturates, and a NaN gives 0. */
GB_CPU_INLINE int32_t to_s32(float a) {
  int32_t whole = (int32_t)(a >= -0x1p31f && a < 0x1p31f ? a : 0);
  return a >= 0x1p31f ? INT32_MAX : a < -0x1p31f ? INT32_MIN : whole;
}

/* The same for an integer of `bits`, which are negative if it is signed. A NaN gives `nan`. */
static uint64_t to_integer(double a, int32_t bits, uint64_t nan) {
  uint64_t most = UINT64_MAX >> (bits < 0 ? 65 + bits : 64 - bits);
  if (a != a) return nan;
  if (a >= (double)most) return most;
  if (a >= 0) return (uint64_t)a;
  return bits > 0 ? 0 : a <= -(double)most - 1 ? ~most : (uint64_t)(int64_t)a;
}

/* An inexact result has its last bit set, so that `narrow` then rounds once. */
static double to_odd(uint64_t a) {
  return (double)(a >> 53 ? (a & ~UINT64_C(0x7ff)) | (a & 0x7ff ? 0x800 : 0) : a);
}

static double signed_to_odd(int64_t a) {
  return a < 0 ? -to_odd(-(uint64_t)a) : to_odd((uint64_t)a);
}

enum { NEAREST, TO_ZERO, DOWN, UP, AWAY };

/* To any narrower float. The bytes of `format`, from the lowest: the bits of the exponent, those of
 * the fraction, the rounding, and whether it saturates to the largest number. */
static uint32_t narrow(double a, uint32_t format) {
  int exponent_bits = format & 0xff, fraction_bits = format >> 8 & 0xff;
  uint32_t rounding = format >> 16 & 0xff, nan = (1u << (exponent_bits + fraction_bits)) - 1;
  if (a != a) return nan;
  bool is_outward = rounding == (signbit(a) ? DOWN : UP);
  bool is_nearest = rounding == NEAREST || rounding == AWAY;
  uint32_t infinity = exponent_bits == 4 ? nan : nan >> fraction_bits << fraction_bits;
  uint32_t sign = signbit(a) ? nan + 1 : 0, saturates = format >> 24;
  if (isinf(a)) return sign | (infinity - saturates);
  int lowest = 2 - (1 << (exponent_bits - 1));
  int exponent = a == 0 || ilogb(a) < lowest ? lowest : ilogb(a);
  double units = ldexp(fabs(a), fraction_bits - exponent);
  units = is_nearest ? (rounding == AWAY ? round(units) : rint(units))
          : is_outward ? ceil(units)
                       : floor(units);
  uint64_t size = ((uint64_t)(exponent - lowest) << fraction_bits) + (uint64_t)units;
  if (size >= infinity) size = infinity - (saturates || !(is_nearest || is_outward));
  return sign | (uint32_t)size;
}

#define OPERATIONS(FAST, PLAIN)                                                                    \
  FAST(from_f16_32, INTEGER, f32, u32, none, none, gb_cpu_from_f16(a))                             \
  FAST(to_f16_32, INTEGER, u32, f32, none, none, gb_cpu_to_f16(a))                                 \
  FAST(to_bf16_32, INTEGER, u32, f32, none, none, gb_cpu_to_bf16(a))                               \
  FAST(from_e4m3_32, INTEGER, f32, u32, none, none, gb_cpu_from_e4m3(a))                           \
  FAST(from_s32_32, INTEGER, f32, s32, none, none, a)                                              \
  FAST(to_s32_32, INTEGER, s32, f32, none, none, to_s32(a))                                        \
  FAST(to_f64_32, FLOAT, f64, f32, none, none, a)                                                  \
  FAST(to_f32_64, FLOAT, f32, f64, none, none, a)                                                  \
  PLAIN(from_signed64, INTEGER, f64, s64, none, none, a)                                           \
  PLAIN(from_unsigned64, INTEGER, f64, u64, none, none, (long double)a)                            \
  PLAIN(signed_to_odd64, INTEGER, f64, s64, none, none, signed_to_odd(a))                          \
  PLAIN(unsigned_to_odd64, INTEGER, f64, u64, none, none, to_odd(a))                               \
  PLAIN(to_integer64, INTEGER, u64, f64, s32, u64, to_integer(a, b, c))                            \
  PLAIN(narrow64, INTEGER, u32, f64, u32, none, narrow(a, b))

GB_CPU_TABLE(gb_cpu_conversion_operations, OPERATIONS);
