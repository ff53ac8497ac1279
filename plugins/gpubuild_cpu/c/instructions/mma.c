/* mma, mma.sp and wmma.mma, with the fragments of the PTX manual. Sums are kept as doubles, which
 * hold every integer result exactly, and are rounded once. The metadata of mma.sp is laid out as in
 * CUTLASS. The fragments of gpu.subgroup_mma_* are opaque, and may differ from a GPU's. */
#include <math.h>
#include <string.h>

#include "matrix.h"

enum { MAX_A = 16 * 256, MAX_B = 8 * 256, MAX_C = 16 * 16 };

static uint32_t bits_of(gb_cpu_element type) {
  switch (type) {
  case GB_CPU_F64: return 64;
  case GB_CPU_TF32:
  case GB_CPU_F32:
  case GB_CPU_S32: return 32;
  case GB_CPU_F16:
  case GB_CPU_BF16: return 16;
  case GB_CPU_S4:
  case GB_CPU_U4: return 4;
  case GB_CPU_B1: return 1;
  default: return 8;
  }
}

static float as_float(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static double from_half(uint32_t half) {
  uint32_t size = half & 0x7fff, sign = (half & 0x8000) << 16;
  if (size < 0x400) return as_float(sign | 0x33800000) * (float)size;
  return as_float(sign | ((size << 13) + (size < 0x7c00 ? 112u << 23 : 224u << 23)));
}

static uint16_t to_half(double value) {
  if (isnan(value)) return 0x7fff;
  uint16_t sign = signbit(value) ? 0x8000 : 0;
  double size = fabs(value);
  if (size >= 65520) return sign | 0x7c00;
  int exponent = size < 0x1p-14 ? -14 : ilogb(size);
  return (uint16_t)(sign | (((exponent + 14) << 10) + lrint(ldexp(size, 10 - exponent))));
}

static inline uint32_t word_at(const uint8_t *fragment, uint32_t index, size_t bytes) {
  uint32_t word = 0;
  memcpy(&word, fragment + index * bytes, bytes);
  return word;
}

static inline double decode(gb_cpu_element type, const uint8_t *fragment, uint32_t index) {
  double wide;
  switch (type) {
  case GB_CPU_F16: return from_half(word_at(fragment, index, 2));
  case GB_CPU_BF16: return as_float(word_at(fragment, index, 2) << 16);
  case GB_CPU_TF32: return as_float(word_at(fragment, index, 4) & 0xffffe000);
  case GB_CPU_F32: return as_float(word_at(fragment, index, 4));
  case GB_CPU_F64: memcpy(&wide, fragment + index * sizeof wide, sizeof wide); return wide;
  case GB_CPU_S32: return (int32_t)word_at(fragment, index, 4);
  case GB_CPU_S8: return (int8_t)fragment[index];
  case GB_CPU_U8: return fragment[index];
  case GB_CPU_S4: return ((fragment[index / 2] >> index % 2 * 4 & 15) ^ 8) - 8;
  case GB_CPU_U4: return fragment[index / 2] >> index % 2 * 4 & 15;
  default: return fragment[index / 8] >> index % 8 & 1;
  }
}

static void encode(gb_cpu_product *lane, uint32_t index, double value) {
  if (lane->d_type == GB_CPU_F16) {
    memcpy(lane->c + 2 * index, &(uint16_t){to_half(value)}, 2);
  } else if (lane->d_type == GB_CPU_F32) {
    memcpy(lane->c + 4 * index, &(float){(float)value}, 4);
  } else if (lane->d_type == GB_CPU_F64) {
    memcpy(lane->c + 8 * index, &value, 8);
  } else {
    if (lane->flags & GB_CPU_SATURATE) value = fmin(fmax(value, INT32_MIN), INT32_MAX);
    memcpy(lane->c + 4 * index, &(uint32_t){(uint32_t)(int64_t)value}, 4);
  }
}

/* Collects the fragments at `offset` in each lane's gb_cpu_product. */
static void gather(gb_cpu_product *const *lanes, size_t offset, gb_cpu_element type,
                   gb_cpu_fragment_layout layout, double *matrix, size_t stride, size_t step) {
  for (uint32_t tile = 0, tiles = gb_cpu_tile_count(layout); tile < tiles; tile++) {
    double *corner = matrix + gb_cpu_run_at(layout, 0, tile, stride, step);
    for (uint32_t lane = 0; lane < GB_CPU_LANES; lane++) {
      const uint8_t *fragment = (const uint8_t *)lanes[lane] + offset;
      double *run = corner + lane / 4 * stride + lane % 4 * layout.run * step;
      for (uint32_t element = 0; element < layout.run; element++) {
        run[element * step] = decode(type, fragment, tile * layout.run + element);
      }
    }
  }
}

/* The column of A that holds a row's stored element. Four bits of metadata place two units among
 * four. A unit is 16 bits of the types that have as many, and a byte of the others. */
static uint32_t sparse_column(gb_cpu_thread *const *threads, uint32_t row, uint32_t stored) {
  const gb_cpu_product *op = gb_cpu_operands(threads[0]);
  uint32_t bits = bits_of(op->a_type), unit_bits = bits >= 16 ? 16 : 8;
  uint32_t unit = stored * bits / unit_bits, chunk = unit / 2, lower = row / 8;
  uint32_t providers = op->k * bits / unit_bits / 16;
  if (op->selector >= 4 / providers) {
    gb_cpu_fail(threads[0], "gave mma.sp the selector %u; this shape allows up to %u", op->selector,
                4 / providers - 1);
  }
  uint32_t provider = bits >= 16 ? chunk / 4 : chunk / 8 * 2 + lower;
  const gb_cpu_thread *thread = threads[row % 8 * 4 + op->selector * providers + provider];
  uint32_t metadata = ((const gb_cpu_product *)gb_cpu_operands(thread))->metadata;
  uint32_t code = metadata >> (bits >= 16 ? lower * 4 + chunk % 4 : chunk % 8) * 4 & 15;
  uint32_t first = code & 3, second = code >> 2;
  if (bits == 32 ? code != 4 && code != 14
                 : first == second || (op->flags & GB_CPU_ORDERED && first > second)) {
    gb_cpu_fail(thread, "gave mma.sp the metadata 0x%08x, in which 0x%x is not allowed", metadata,
                code);
  }
  return (chunk * 4 + (unit % 2 ? second : first)) * unit_bits / bits +
         (bits == 4 ? stored % 2 : 0);
}

static void multiply(gb_cpu_thread *const *threads) {
  gb_cpu_product *lanes[GB_CPU_LANES];
  for (uint32_t lane = 0; lane < GB_CPU_LANES; lane++) lanes[lane] = gb_cpu_operands(threads[lane]);
  const gb_cpu_product *op = lanes[0];
  bool sparse = op->flags & GB_CPU_SPARSE, differs = op->flags & GB_CPU_XOR;
  uint32_t m = op->m, n = op->n, stored = sparse ? op->k / 2 : op->k;
  uint32_t run = op->a_type == GB_CPU_F64 ? 1 : 32 / bits_of(op->a_type);
  gb_cpu_fragment_layout of_a = {m, stored, run}, of_b = {n, op->k, run}, of_c = {m, n, 2};
  double a[MAX_A], b[MAX_B], c[MAX_C];
  gather(lanes, offsetof(gb_cpu_product, a), op->a_type, of_a, a, stored, 1);
  gather(lanes, offsetof(gb_cpu_product, b), op->b_type, of_b, b, 1, n);
  gather(lanes, offsetof(gb_cpu_product, c), op->c_type, of_c, c, n, 1);
  for (uint32_t row = 0; row < m; row++) {
    for (uint32_t index = 0; index < stored; index++) {
      const double *right = b + n * (sparse ? sparse_column(threads, row, index) : index);
      double left = a[row * stored + index], *sums = c + row * n;
      for (const double *end = right + n; right < end; right += 8, sums += 8) {
        if (differs) {
          for (int column = 0; column < 8; column++) sums[column] += left != right[column];
        } else {
          for (int column = 0; column < 8; column++) sums[column] += left * right[column];
        }
      }
    }
  }
  for (uint32_t tile = 0, tiles = gb_cpu_tile_count(of_c); tile < tiles; tile++) {
    for (uint32_t lane = 0; lane < GB_CPU_LANES; lane++) {
      const double *pair = c + gb_cpu_run_at(of_c, lane, tile, n, 1);
      encode(lanes[lane], 2 * tile, pair[0]);
      encode(lanes[lane], 2 * tile + 1, pair[1]);
    }
  }
}

/* Where a lane's element of an 8 by 8 accumulator is, counted by row. */
static uint32_t quarter_place(gb_cpu_element type, uint32_t lane, uint32_t index) {
  if (type == GB_CPU_F16) return (lane / 16 * 4 + lane % 4) * 8 + index;
  return (lane / 16 * 4 + (lane & 1) + (index & 2)) * 8 + (index & 5) + (lane & 2);
}

/* Each product belongs to four lanes in a row, and to the four that come 16 later. */
static void multiply_quarters(gb_cpu_thread *const *threads) {
  double a[4][8][4], b[4][8][4], c[4][64];
  for (uint32_t lane = 0; lane < GB_CPU_LANES; lane++) {
    const gb_cpu_product *op = gb_cpu_operands(threads[lane]);
    uint32_t product = lane / 4 % 4, half = lane / 16 * 4, own = lane % 4;
    for (uint32_t index = 0; index < 4; index++) {
      *(op->flags & GB_CPU_A_BY_COLUMN ? &a[product][half + index][own]
                                       : &a[product][half + own][index]) =
          decode(GB_CPU_F16, op->a, index);
      *(op->flags & GB_CPU_B_BY_ROW ? &b[product][half + index][own]
                                    : &b[product][half + own][index]) =
          decode(GB_CPU_F16, op->b, index);
    }
    for (uint32_t index = 0; index < 8; index++) {
      c[product][quarter_place(op->c_type, lane, index)] = decode(op->c_type, op->c, index);
    }
  }
  for (uint32_t lane = 0; lane < GB_CPU_LANES; lane++) {
    gb_cpu_product *op = gb_cpu_operands(threads[lane]);
    for (uint32_t index = 0, product = lane / 4 % 4; index < 8; index++) {
      uint32_t at = quarter_place(op->d_type, lane, index);
      double sum = c[product][at];
      for (int k = 0; k < 4; k++) sum += a[product][at / 8][k] * b[product][at % 8][k];
      encode(op, index, sum);
    }
  }
}

void gb_cpu_multiply(uint32_t site, gb_cpu_product *product) {
  gb_cpu_rendezvous(product->flags & GB_CPU_SPARSE ? "mma.sp" : "mma", site,
                    product->flags & GB_CPU_QUARTERS ? multiply_quarters : multiply, product);
}
