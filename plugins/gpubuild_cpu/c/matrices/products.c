/* Every product of two elements is exact in f32, and so is a sum of integer ones. The products are
 * added up in f32, and then to C. */
#include "products.h"

#include "../host/floats.h"
#include "../sanitizer/nans.h"
#include "../sanitizer/taint.h"

enum { TILE = 64, MAX_A = 16 * 256, MAX_B = 32 * GB_CPU_MOST_COLUMNS, MAX_TILES = 64 };

typedef float row_of_tile __attribute__((vector_size(32), aligned(32), may_alias));

uint32_t gb_cpu_bits_of(gb_cpu_element type) {
  static const uint8_t bits[] = {16, 16, 32, 32, 64, 8, 8, 32, 8, 8, 4, 4, 1};
  return bits[type];
}

void gb_cpu_read_fragment(gb_cpu_warp *warp, const gb_cpu_register *registers, uint32_t rows,
                          uint32_t row_bytes, gb_cpu_operand *operand) {
  operand->is_transposed = false;
  operand->has_states = gb_cpu_is_tainted(warp);
  if (operand->has_states) memset(operand->states, GB_CPU_DEFINED, rows);
  for (uint32_t column = 0; column < row_bytes; column += GB_CPU_TILE_ROW) {
    for (uint32_t top = 0; top < rows; top += 8, registers++) {
      for (uint32_t row = 0; row < 8; row++) {
        memcpy(operand->bytes + (top + row) * row_bytes + column,
               warp->registers + *registers + row * GB_CPU_TILE_ROW, GB_CPU_TILE_ROW);
      }
      uint8_t state = 0;
      GB_CPU_EACH_LANE(
          lane, operand->has_states ? gb_cpu_undefined_lanes(warp, *registers, 4, &state) : 0)
        operand->states[top + lane / 4] = state;
    }
  }
}

/* `count` is a multiple of 32. */
GB_CPU_INLINE void decode(gb_cpu_element type, const uint8_t *bytes, uint32_t count, float *to) {
  for (uint32_t done = 0; done < count; done += GB_CPU_LANES, to += GB_CPU_LANES) {
    const uint8_t *from = bytes + done * gb_cpu_bits_of(type) / 8;
    const gb_u16 *halves = (const gb_u16 *)from;
    switch (type) {
    case GB_CPU_F16: GB_CPU_EVERY_LANE(at) to[at] = gb_cpu_from_f16(halves[at]); break;
    case GB_CPU_BF16:
      GB_CPU_EVERY_LANE(at) to[at] = gb_cpu_float((uint32_t)halves[at] << 16);
      break;
    case GB_CPU_TF32:
      GB_CPU_EVERY_LANE(at) to[at] = gb_cpu_float(((const gb_u32 *)from)[at] & 0xffffe000);
      break;
    case GB_CPU_E4M3: GB_CPU_EVERY_LANE(at) to[at] = gb_cpu_from_e4m3(from[at]); break;
    case GB_CPU_E5M2:
      GB_CPU_EVERY_LANE(at) to[at] = gb_cpu_from_f16((uint32_t)from[at] << 8);
      break;
    case GB_CPU_S8: GB_CPU_EVERY_LANE(at) to[at] = (int8_t)from[at]; break;
    case GB_CPU_U8: GB_CPU_EVERY_LANE(at) to[at] = from[at]; break;
    case GB_CPU_B1:
      for (int at = 0; at < GB_CPU_LANES; at++) to[at] = from[at / 8] >> at % 8 & 1;
      break;
    default:
      for (int at = 0, sign = type == GB_CPU_S4 ? 8 : 0; at < GB_CPU_LANES; at++)
        to[at] = (float)(((from[at / 2] >> at % 2 * 4 & 15) ^ sign) - sign);
    }
  }
}

/* Gives `rows` rows of `columns`, from elements that lie by column if it `transposes`. */
GB_CPU_INLINE void arrange(gb_cpu_element type, const uint8_t *bytes, uint32_t rows,
                           uint32_t columns, bool transposes, float *restrict to,
                           float *restrict room) {
  decode(type, bytes, rows * columns, transposes ? room : to);
  for (uint32_t row = 0; transposes && row < rows; row++) {
    for (uint32_t left = 0; left < columns; left += 8) {
      const float *at = room + left * rows + row;
      *(row_of_tile *)(to + row * columns + left) =
          (row_of_tile){at[0],        at[rows],     at[2 * rows], at[3 * rows],
                        at[4 * rows], at[5 * rows], at[6 * rows], at[7 * rows]};
    }
  }
}

/* One tile of A B, from 8 rows of A and 8 columns of B. */
GB_CPU_INLINE void multiply_tile(const float *a, const float *b, uint32_t n, uint32_t k,
                                 float *tile) {
  row_of_tile sums[8] = {{0}};
  for (uint32_t index = 0; index < k; index++) {
    row_of_tile right = *(const row_of_tile *)(b + index * n);
    _Pragma("GCC unroll 8") for (uint32_t row = 0; row < 8; row++) sums[row] +=
        right * a[row * k + index];
  }
  _Pragma("GCC unroll 8") for (uint32_t row = 0; row < 8; row++)((row_of_tile *)tile)[row] =
      sums[row];
}

static void multiply_unusual_tile(const float *a, const uint8_t *columns, const float *b,
                                  uint32_t n, uint32_t k, bool xors, float *tile) {
  for (uint32_t at = 0; at < TILE; at++) {
    tile[at] = 0;
    for (uint32_t index = at / 8 * k, end = index + k; index < end; index++) {
      float right = b[(columns ? columns[index] : index % k) * n + at % 8];
      tile[at] += xors ? (float)(a[index] != right) : a[index] * right;
    }
  }
}

static uint32_t registers_in_tile(gb_cpu_element type) { return type == GB_CPU_F16 ? 1 : 2; }

/* An integer's bits take the place of its float. */
GB_CPU_INLINE void add_tile(const gb_cpu_warp *warp, const gb_cpu_product *product,
                            const gb_cpu_register *c, float *tile) {
  static const _Alignas(32) uint32_t zeros[GB_CPU_LANES];
  const gb_u32 *even = c ? gb_cpu_words(warp, c[0]) : zeros;
  const gb_u32 *odd = c ? gb_cpu_words(warp, c[registers_in_tile(product->c) - 1]) : zeros;
  float sign = product->flags & GB_CPU_NEGATES ? -1 : 1;
  if (product->c == GB_CPU_F32) {
    GB_CPU_EVERY_LANE(lane) {
      float *pair = tile + 2 * (size_t)lane;
      pair[0] = pair[0] * sign + gb_cpu_float(even[lane]);
      pair[1] = pair[1] * sign + gb_cpu_float(odd[lane]);
    }
    return;
  }
  for (uint32_t at = 0; at < TILE; at++) {
    uint32_t old = (at % 2 ? odd : even)[at / 2];
    if (product->c == GB_CPU_F16) {
      tile[at] = tile[at] * sign + gb_cpu_from_f16(old >> at % 2 * 16);
      continue;
    }
    int64_t sum = (int64_t)tile[at] + (int32_t)old;
    if (product->flags & GB_CPU_SATURATES)
      sum = sum > INT32_MAX ? INT32_MAX : sum < INT32_MIN ? INT32_MIN : sum;
    ((gb_u32 *)tile)[at] = (uint32_t)sum;
  }
}

GB_CPU_INLINE void write_tile(gb_cpu_warp *warp, gb_cpu_element type, const gb_cpu_register *d,
                              const float *tile) {
  gb_u32 *even = gb_cpu_words(warp, d[0]),
         *odd = gb_cpu_words(warp, d[registers_in_tile(type) - 1]);
  const gb_u32 *bits = (const gb_u32 *)tile;
  if (type == GB_CPU_F16) {
    for (size_t lane = 0; lane < GB_CPU_LANES; lane++)
      even[lane] = gb_cpu_to_f16(tile[2 * lane]) | gb_cpu_to_f16(tile[2 * lane + 1]) << 16;
  } else {
    GB_CPU_EVERY_LANE(lane)
      even[lane] = bits[2 * (size_t)lane], odd[lane] = bits[2 * (size_t)lane + 1];
  }
}

static bool has_nan(const float *values, uint32_t count) {
  while (count--)
    if (values[count] != values[count]) return true;
  return false;
}

static bool accumulator_has_nan(const gb_cpu_warp *warp, const gb_cpu_product *product,
                                const gb_cpu_register *c) {
  _Alignas(32) float alone[TILE] = {0};
  add_tile(warp, product, c, alone);
  return has_nan(alone, TILE);
}

GB_CPU_INLINE void multiply_any(gb_cpu_warp *warp, const gb_cpu_product *product,
                                const gb_cpu_operand *left, const uint8_t *columns,
                                const gb_cpu_operand *right, const gb_cpu_register *c,
                                const gb_cpu_register *d) {
  _Alignas(32) float a[MAX_A], b[MAX_B], room[MAX_B], tiles[MAX_TILES][TILE];
  uint32_t m = product->m, n = product->n, k = columns ? product->k / 2 : product->k, count = 0;
  arrange(product->a, left->bytes, m, k, left->is_transposed, a, room);
  arrange(product->b, right->bytes, product->k, n, !right->is_transposed, b, room);
  bool seeks_nan = warp->core->checks & GB_CPU_NANS && product->d != GB_CPU_S32 &&
                   !has_nan(a, m * k) && !has_nan(b, product->k * n);
  bool xors = product->flags & GB_CPU_XORS;
  for (uint32_t column = 0; column < n; column += 8) {
    for (uint32_t row = 0; row < m; row += 8, count++) {
      const gb_cpu_register *old = c ? c + count * registers_in_tile(product->c) : NULL;
      if (!columns && !xors) multiply_tile(a + row * k, b + column, n, k, tiles[count]);
      else
        multiply_unusual_tile(a + row * k, columns ? columns + row * k : NULL, b + column, n, k,
                              xors, tiles[count]);
      add_tile(warp, product, old, tiles[count]);
      if (seeks_nan && has_nan(tiles[count], TILE) && !accumulator_has_nan(warp, product, old))
        gb_cpu_note_nan(warp, 0);
    }
  }
  for (uint32_t tile = 0; tile < count; tile++)
    write_tile(warp, product->d, d + tile * registers_in_tile(product->d), tiles[tile]);
}

GB_CPU_WIDE static void multiply_wide(gb_cpu_warp *warp, const gb_cpu_product *product,
                                      const gb_cpu_operand *a, const uint8_t *columns,
                                      const gb_cpu_operand *b, const gb_cpu_register *c,
                                      const gb_cpu_register *d) {
  multiply_any(warp, product, a, columns, b, c, d);
}

/* An element of D is undefined if its row of A, its column of B or its element of C is. */
static void follow_states(gb_cpu_warp *warp, const gb_cpu_product *product, const gb_cpu_operand *a,
                          const gb_cpu_operand *b, const gb_cpu_register *c,
                          const gb_cpu_register *d) {
  uint32_t down = product->m / 8, from = registers_in_tile(product->c),
           to = registers_in_tile(product->d);
  for (uint32_t tile = 0; tile < down * product->n / 8; tile++) {
    uint32_t undefined[2] = {0};
    uint8_t state = 0;
    for (uint32_t at = 0; at < 8; at++) {
      uint8_t of_row = a->has_states ? a->states[tile % down * 8 + at] : 0;
      uint8_t of_column = b->has_states ? b->states[tile / down * 8 + at] : 0;
      state = gb_cpu_worst_state(gb_cpu_worst_state(state, of_row), of_column);
      if (of_row) undefined[0] |= 0xFu << 4 * at, undefined[1] |= 0xFu << 4 * at;
      if (of_column) undefined[at % 2] |= 0x11111111u << at / 2;
    }
    for (uint32_t odd = 0; c && odd < 2; odd++)
      undefined[odd] |= gb_cpu_undefined_lanes(warp, c[tile * from + odd % from], 4, &state);
    if (to == 1) undefined[0] |= undefined[1];
    for (uint32_t odd = 0; odd < to; odd++)
      gb_cpu_taint_lanes(warp, d[tile * to + odd], 4, GB_CPU_ALL_LANES, undefined[odd],
                         state | GB_CPU_COMPUTED);
  }
}

void gb_cpu_multiply(gb_cpu_warp *warp, const gb_cpu_product *product, const gb_cpu_operand *a,
                     const uint8_t *columns, const gb_cpu_operand *b, const gb_cpu_register *c,
                     const gb_cpu_register *d) {
  if (gb_cpu_is_wide()) multiply_wide(warp, product, a, columns, b, c, d);
  else multiply_any(warp, product, a, columns, b, c, d);
  if (a->has_states || b->has_states || (warp->shadow && warp->shadow->tainted))
    follow_states(warp, product, a, b, c, d);
}
