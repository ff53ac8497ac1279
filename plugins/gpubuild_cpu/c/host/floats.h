/* The narrow floats of PTX. The conversions of kernels' main loops have no branch. */
#pragma once

#include "simd.h"

GB_CPU_INLINE float gb_cpu_from_f16(uint32_t half) {
  uint32_t size = half & 0x7fff, sign = (half & 0x8000) << 16;
  uint32_t normal = (size << 13) + (size < 0x7c00 ? 112u << 23 : 224u << 23);
  uint32_t subnormal = gb_cpu_bits((float)(int32_t)size * 0x1p-24f);
  return gb_cpu_float(sign | (size < 0x400 ? subnormal : normal));
}

/* Both round to nearest even, and give a GPU's NaN. */
GB_CPU_INLINE uint32_t gb_cpu_to_f16(float value) {
  int32_t size = (int32_t)(gb_cpu_bits(value) & 0x7fffffff);
  /* Adding a half rounds to a multiple of 2^-24, which is the smallest subnormal. */
  uint32_t subnormal = gb_cpu_bits(gb_cpu_float((uint32_t)size) + 0.5f) - gb_cpu_bits(0.5f);
  uint32_t normal = ((uint32_t)size - (112u << 23) + 0xfff + ((uint32_t)size >> 13 & 1)) >> 13;
  uint32_t rounded = size < 113 << 23 ? subnormal : size < 143 << 23 ? normal : 0x7c00;
  return size > 0x7f800000 ? 0x7fff : rounded | (gb_cpu_bits(value) >> 16 & 0x8000);
}

GB_CPU_INLINE uint32_t gb_cpu_to_bf16(float value) {
  uint32_t bits = gb_cpu_bits(value);
  return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

/* e4m3 has no infinity. Its bits are those of an f16 that is 256 times smaller. */
GB_CPU_INLINE float gb_cpu_from_e4m3(uint32_t byte) {
  uint32_t half = (byte & 0x7f) == 0x7f ? 0x7fff : (byte & 0x80) << 8 | (byte & 0x7f) << 7;
  return gb_cpu_from_f16(half) * 256;
}

GB_CPU_INLINE uint32_t gb_cpu_flush(uint32_t bits) {
  return bits & 0x7f800000 ? bits : bits & 0x80000000;
}
