/* The f16 and bf16 conversions that LLVM's code calls, and that libgcc has only since GCC 12 and
 * 13. All round to nearest, ties to even. */
#include "../base/floats.h"
#include "names.h"

/* A 16-bit float travels in the low bits of a floating-point register. Older compilers have no
 * type for that, but a float with the same low bits is passed in the same way. */
typedef float half;

static float float_of(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static uint32_t bits_of(half value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits & 0xffff;
}

static half to_f16(double value) { return float_of(gb_half_bits(value, 10)); }
static half to_bf16(double value) { return float_of(gb_half_bits(value, 7)); }

static float from_f16(half value) {
  uint32_t sign = (bits_of(value) & 0x8000) << 16, rest = bits_of(value) & 0x7fff;
  if (rest >= 0x7c00) return float_of(sign | 0x7f800000 | (rest > 0x7c00) << 22 | rest << 13);
  if (rest >= 0x400) return float_of(sign | ((rest << 13) + ((127 - 15) << 23)));
  return (float)rest * (sign ? -0x1p-24f : 0x1p-24f);
}

GB_WEAK float __extendhfsf2(half value) { return from_f16(value); }
GB_WEAK double __extendhfdf2(half value) { return from_f16(value); }
GB_WEAK float __extendbfsf2(half value) { return float_of(bits_of(value) << 16); }
GB_WEAK half __truncsfhf2(float value) { return to_f16(value); }
GB_WEAK half __truncdfhf2(double value) { return to_f16(value); }
GB_WEAK half __truncsfbf2(float value) { return to_bf16(value); }
GB_WEAK half __truncdfbf2(double value) { return to_bf16(value); }

/* A wider value goes through the double beside it whose last bit is set, which is never a tie. */
#define WIDE(mode, type)                                                                           \
  static double odd_##mode(type value) {                                                           \
    double near = (double)value;                                                                   \
    if (near == value || near != near) return near;                                                \
    uint64_t bits;                                                                                 \
    memcpy(&bits, &near, sizeof bits);                                                             \
    bits = (bits - (value < 0 ? near < value : near > value)) | 1;                                 \
    memcpy(&near, &bits, sizeof near);                                                             \
    return near;                                                                                   \
  }                                                                                                \
  GB_WEAK type __extendhf##mode##2(half value) { return from_f16(value); }                         \
  GB_WEAK half __trunc##mode##hf2(type value) { return to_f16(odd_##mode(value)); }                \
  GB_WEAK half __trunc##mode##bf2(type value) { return to_bf16(odd_##mode(value)); }

#if defined(__x86_64__)
WIDE(xf, long double)
WIDE(tf, __float128)
#elif defined(__aarch64__)
WIDE(tf, long double)
#endif
