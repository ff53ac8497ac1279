/* Loops over a warp's lanes, which the C compiler turns into the host's vector instructions.
 *
 * An artifact runs on any x86-64, so a hot function is compiled a second time, for AVX2. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { GB_CPU_LANES = 32 };
#define GB_CPU_ALL_LANES UINT32_MAX

#define GB_CPU_INLINE static inline __attribute__((always_inline))

#if defined(__x86_64__) && !defined(GB_CPU_PORTABLE)
#define GB_CPU_HAS_AVX2
#define GB_CPU_WIDE __attribute__((target("avx2,fma")))
static inline bool gb_cpu_is_wide(void) {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}
#else
#define GB_CPU_WIDE
static inline bool gb_cpu_is_wide(void) {
#ifdef GB_CPU_PORTABLE
  return false;
#else
  return true;
#endif
}
#endif

/* Precedes a loop in which no iteration uses what another writes. */
#ifdef __clang__
#define GB_CPU_SIMD _Pragma("clang loop vectorize(assume_safety)")
#else
#define GB_CPU_SIMD _Pragma("GCC ivdep") _Pragma("GCC unroll 16")
#if __GNUC__ < 12
#pragma GCC optimize("tree-vectorize")
#endif
#endif

#define GB_CPU_EVERY_LANE(lane) GB_CPU_SIMD for (uint32_t lane = 0; lane < GB_CPU_LANES; lane++)
#define GB_CPU_EACH_LANE(lane, lanes)                                                              \
  for (uint32_t lane, lane##_rest = (lanes);                                                       \
       lane##_rest && (lane = gb_cpu_first(lane##_rest), true); lane##_rest &= lane##_rest - 1)

/* One register is seen as many types. */
typedef uint16_t __attribute__((may_alias)) gb_u16;
typedef uint32_t __attribute__((may_alias)) gb_u32;
typedef uint64_t __attribute__((may_alias)) gb_u64;
typedef int32_t __attribute__((may_alias)) gb_s32;
typedef int64_t __attribute__((may_alias)) gb_s64;
typedef float __attribute__((may_alias)) gb_f32;
typedef double __attribute__((may_alias)) gb_f64;

GB_CPU_INLINE uint32_t gb_cpu_first(uint32_t lanes) { return (uint32_t)__builtin_ctz(lanes); }

GB_CPU_INLINE float gb_cpu_float(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

GB_CPU_INLINE uint32_t gb_cpu_bits(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

/* The lanes in which a predicate holds. It has all bits set there, and none elsewhere. */
GB_CPU_INLINE uint32_t gb_cpu_ballot(const gb_u32 *predicate) {
  uint32_t lanes = 0;
#ifdef __SSE2__
  for (int half = 0; half < 2; half++) {
    const __m128i *four = (const __m128i *)predicate + 4 * half;
    __m128i bytes =
        _mm_packs_epi16(_mm_packs_epi32(four[0], four[1]), _mm_packs_epi32(four[2], four[3]));
    lanes |= (uint32_t)_mm_movemask_epi8(bytes) << 16 * half;
  }
#else
  for (uint32_t lane = 0; lane < GB_CPU_LANES; lane++) lanes |= predicate[lane] & 1u << lane;
#endif
  return lanes;
}

/* Copies some lanes of a register whose values have `size` bytes: 4 or 8. */
GB_CPU_INLINE void gb_cpu_blend(void *to, const void *from, uint32_t lanes, uint32_t size) {
  if (lanes == GB_CPU_ALL_LANES) {
    if (size == 4) memcpy(to, from, GB_CPU_LANES * 4);
    else memcpy(to, from, GB_CPU_LANES * 8);
  } else if (size == 4) {
    GB_CPU_EACH_LANE(lane, lanes) ((gb_u32 *)to)[lane] = ((const gb_u32 *)from)[lane];
  } else {
    GB_CPU_EACH_LANE(lane, lanes) ((gb_u64 *)to)[lane] = ((const gb_u64 *)from)[lane];
  }
}
