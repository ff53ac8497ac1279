/* Integer arithmetic. A shift by the width or more clamps, as in PTX. A quotient that PTX leaves
 * unspecified is the dividend. */
#include "arithmetic.h"

/* A double holds the quotient of two 32-bit integers closely enough to truncate it. */
GB_CPU_INLINE int32_t divide_signed(int32_t a, int32_t b) {
  int32_t quotient = (int32_t)((double)a / (double)((uint32_t)b + 1 < 2 ? 1 : b));
  return b == -1 ? (int32_t)-(uint32_t)a : quotient;
}

GB_CPU_INLINE double exactly(uint32_t a) { return (double)(int32_t)(a ^ 0x80000000) + 0x1p31; }

GB_CPU_INLINE uint32_t divide_unsigned(uint32_t a, uint32_t b) {
  uint32_t quotient = (uint32_t)(int32_t)(exactly(a) / exactly(b < 2 ? 2 : b));
  return b < 2 ? a : quotient;
}

static uint64_t reverse(uint64_t bits) {
  bits = __builtin_bswap64(bits);
  bits = (bits >> 4 & 0x0f0f0f0f0f0f0f0f) | (bits & 0x0f0f0f0f0f0f0f0f) << 4;
  bits = (bits >> 2 & 0x3333333333333333) | (bits & 0x3333333333333333) << 2;
  return (bits >> 1 & 0x5555555555555555) | (bits & 0x5555555555555555) << 1;
}

/* prmt: each nibble of the selector picks a byte, or with its top bit that byte's sign. */
GB_CPU_INLINE uint32_t pick(uint32_t a, uint32_t b, uint32_t nibble) {
  uint32_t byte = (nibble & 4 ? b : a) >> (nibble & 3) * 8 & 0xff;
  return nibble & 8 ? (byte & 0x80 ? 0xff : 0) : byte;
}

GB_CPU_INLINE uint32_t permute(uint32_t a, uint32_t b, uint32_t c) {
  return pick(a, b, c) | pick(a, b, c >> 4) << 8 | pick(a, b, c >> 8) << 16 |
         pick(a, b, c >> 12) << 24;
}

#define OF_WIDTH(FAST, n, u, s)                                                                    \
  FAST(mov##n, BITWISE, u, u, none, none, a)                                                       \
  FAST(select##n, BITWISE, u, u, u, s32, (a & (gb_##u)(gb_##s)c) | (b & ~(gb_##u)(gb_##s)c))       \
  FAST(and##n, BITWISE, u, u, u, none, a &b)                                                       \
  FAST(or##n, BITWISE, u, u, u, none, a | b)                                                       \
  FAST(xor##n, BITWISE, u, u, u, none, a ^ b)                                                      \
  FAST(shl##n, BITWISE, u, u, u, none, b < n ? a << (b & (n - 1)) : 0)                             \
  FAST(shru##n, BITWISE, u, u, u, none, b < n ? a >> (b & (n - 1)) : 0)                            \
  FAST(add##n, INTEGER, u, u, u, none, a + b)                                                      \
  FAST(sub##n, INTEGER, u, u, u, none, a - b)                                                      \
  FAST(mul##n, INTEGER, u, u, u, none, a *b)                                                       \
  FAST(mins##n, INTEGER, s, s, s, none, a < b ? a : b)                                             \
  FAST(maxs##n, INTEGER, s, s, s, none, a > b ? a : b)                                             \
  FAST(minu##n, INTEGER, u, u, u, none, a < b ? a : b)                                             \
  FAST(maxu##n, INTEGER, u, u, u, none, a > b ? a : b)                                             \
  FAST(eq##n, INTEGER, s32, u, u, none, GB_CPU_TEST(a == b))                                       \
  FAST(ne##n, INTEGER, s32, u, u, none, GB_CPU_TEST(a != b))                                       \
  FAST(lts##n, INTEGER, s32, s, s, none, GB_CPU_TEST(a < b))                                       \
  FAST(les##n, INTEGER, s32, s, s, none, GB_CPU_TEST(a <= b))                                      \
  FAST(ltu##n, INTEGER, s32, u, u, none, GB_CPU_TEST(a < b))                                       \
  FAST(leu##n, INTEGER, s32, u, u, none, GB_CPU_TEST(a <= b))

/* AVX2 has no arithmetic shift of 64 bits, but it has the rest of this. */
GB_CPU_INLINE uint64_t shift_signed(uint64_t a, uint64_t b) {
  uint64_t sign = -(a >> 63);
  return (b < 64 ? (a ^ sign) >> (b & 63) : 0) ^ sign;
}

#define OPERATIONS(FAST, PLAIN)                                                                    \
  OF_WIDTH(FAST, 32, u32, s32)                                                                     \
  OF_WIDTH(FAST, 64, u64, s64)                                                                     \
  FAST(shrs32, BITWISE, s32, s32, u32, none, a >> (b < 31 ? b : 31))                               \
  FAST(shrs64, BITWISE, u64, u64, u64, none, shift_signed(a, b))                                   \
  FAST(low64, BITWISE, u32, u64, none, none, a)                                                    \
  FAST(high64, BITWISE, u32, u64, none, none, a >> 32)                                             \
  FAST(pack32, BITWISE, u64, u32, u32, none, a | (uint64_t)b << 32)                                \
  FAST(zext32, BITWISE, u64, u32, none, none, a)                                                   \
  FAST(sext32, BITWISE, s64, s32, none, none, a)                                                   \
  FAST(permute32, BITWISE, u32, u32, u32, u32, permute(a, b, c))                                   \
  FAST(wides32, INTEGER, s64, s32, s32, none, (int64_t)a * b)                                      \
  FAST(wideu32, INTEGER, u64, u32, u32, none, (uint64_t)a * b)                                     \
  FAST(divs32, INTEGER, s32, s32, s32, none, divide_signed(a, b))                                  \
  FAST(divu32, INTEGER, u32, u32, u32, none, divide_unsigned(a, b))                                \
  PLAIN(divs64, INTEGER, s64, s64, s64, none, b == -1 ? (int64_t)-(uint64_t)a : a / (b ? b : 1))   \
  PLAIN(divu64, INTEGER, u64, u64, u64, none, a / (b ? b : 1))                                     \
  PLAIN(highs64, INTEGER, s64, s64, s64, none, (__int128)a * b >> 64)                              \
  PLAIN(highu64, INTEGER, u64, u64, u64, none, (unsigned __int128)a * b >> 64)                     \
  PLAIN(popc64, INTEGER, u32, u64, none, none, __builtin_popcountll(a))                            \
  PLAIN(clz64, INTEGER, u32, u64, none, none, a ? __builtin_clzll(a) : 64)                         \
  PLAIN(brev64, BITWISE, u64, u64, none, none, reverse(a))

GB_CPU_TABLE(gb_cpu_integer_operations, OPERATIONS);
