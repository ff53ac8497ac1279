/* Arithmetic on f32 and f64, in the host's rounding mode, which the action `round_towards` sets.
 * An instruction that PTX allows to be approximate is at least as exact here. */
#include "arithmetic.h"

GB_CPU_INLINE float power_of_two(int32_t exponent) {
  return gb_cpu_float((uint32_t)(exponent + 127) << 23);
}

/* Within an ulp, by Taylor's series around the nearest integer. */
GB_CPU_INLINE float exp2_of(float a) {
  float x = a < -160 ? -160 : a > 130 ? 130 : a, shifted = x + 0x1.8p23f;
  float f = x - (shifted - 0x1.8p23f), sum = 1.5252734e-5f;
  sum = sum * f + 1.5403530e-4f;
  sum = sum * f + 1.3333558e-3f;
  sum = sum * f + 9.6181291e-3f;
  sum = sum * f + 5.5504109e-2f;
  sum = sum * f + 2.4022651e-1f;
  sum = sum * f + 6.9314718e-1f;
  sum = sum * f + 1;
  int32_t whole = a != a ? 0 : (int32_t)(gb_cpu_bits(shifted) - gb_cpu_bits(0x1.8p23f));
  return sum * power_of_two(whole >> 1) * power_of_two(whole - (whole >> 1));
}

/* A NaN gives way to a number, and -0 is less than +0. */
GB_CPU_INLINE float least(float a, float b) {
  return a < b || b != b ? a : a == b ? gb_cpu_float(gb_cpu_bits(a) | gb_cpu_bits(b)) : b;
}

GB_CPU_INLINE float most(float a, float b) {
  return a > b || b != b ? a : a == b ? gb_cpu_float(gb_cpu_bits(a) & gb_cpu_bits(b)) : b;
}

/* The C library's fmin and fmax would give a NaN for one that signals. */
static double least64(double a, double b) {
  return a < b || b != b || (a == b && signbit(a)) ? a : b;
}
static double most64(double a, double b) {
  return a > b || b != b || (a == b && signbit(b)) ? a : b;
}

/* An inexact result has its last bit set, so that rounding it to a narrow float rounds once. */
static double fma_to_odd(float a, float b, float c) {
  double product = (double)a * b, sum = product + c, part = sum - product;
  double error = (product - (sum - part)) + (c - part);
  uint64_t bits;
  memcpy(&bits, &sum, sizeof bits);
  if (!isfinite(sum) || error == 0 || bits & 1) return sum;
  return nextafter(sum, error > 0 ? INFINITY : -INFINITY);
}

#define OF_WIDTH(FAST, ROUNDS, n, t, f)                                                            \
  FAST(fadd##n, FLOAT, t, t, t, none, a + b)                                                       \
  FAST(fsub##n, FLOAT, t, t, t, none, a - b)                                                       \
  FAST(fmul##n, FLOAT, t, t, t, none, a *b)                                                        \
  FAST(fdiv##n, FLOAT, t, t, t, none, a / b)                                                       \
  FAST(fma##n, FLOAT, t, t, t, t, fma##f(a, b, c))                                                 \
  FAST(sqrt##n, FLOAT, t, t, none, none, sqrt##f(a))                                               \
  FAST(feq##n, INTEGER, s32, t, t, none, GB_CPU_TEST(a == b))                                      \
  FAST(flt##n, INTEGER, s32, t, t, none, GB_CPU_TEST(a < b))                                       \
  FAST(fle##n, INTEGER, s32, t, t, none, GB_CPU_TEST(a <= b))                                      \
  ROUNDS(rni##n, FLOAT, t, t, none, none, rint##f(a))                                              \
  ROUNDS(rzi##n, FLOAT, t, t, none, none, trunc##f(a))                                             \
  ROUNDS(rmi##n, FLOAT, t, t, none, none, floor##f(a))                                             \
  ROUNDS(rpi##n, FLOAT, t, t, none, none, ceil##f(a))

#define OPERATIONS(FAST, PLAIN)                                                                    \
  OF_WIDTH(FAST, FAST, 32, f32, f)                                                                 \
  OF_WIDTH(FAST, PLAIN, 64, f64, )                                                                 \
  FAST(fmin32, FLOAT, f32, f32, f32, none, least(a, b))                                            \
  FAST(fmax32, FLOAT, f32, f32, f32, none, most(a, b))                                             \
  PLAIN(fmin64, FLOAT, f64, f64, f64, none, least64(a, b))                                         \
  PLAIN(fmax64, FLOAT, f64, f64, f64, none, most64(a, b))                                          \
  FAST(flush32, INTEGER, u32, u32, none, none, gb_cpu_flush(a))                                    \
  FAST(exp32, FLOAT, f32, f32, none, none, exp2_of(a))                                             \
  PLAIN(log32, FLOAT, f32, f32, none, none, log2f(a))                                              \
  PLAIN(sin32, FLOAT, f32, f32, none, none, sinf(a))                                               \
  PLAIN(cos32, FLOAT, f32, f32, none, none, cosf(a))                                               \
  PLAIN(tanh32, FLOAT, f32, f32, none, none, tanhf(a))                                             \
  PLAIN(fma_to_odd32, FLOAT, f64, f32, f32, f32, fma_to_odd(a, b, c))

GB_CPU_TABLE(gb_cpu_float_operations, OPERATIONS);
