/* mma, mma.sp and wmma.mma. The metadata of mma.sp is laid out as in CUTLASS. */
#include <math.h>

#include "../core/paths.h"
#include "../host/floats.h"
#include "../instructions/instructions.h"
#include "../sanitizer/taint.h"
#include "products.h"

typedef struct operands {
  gb_cpu_product product;
  gb_cpu_register metadata;
  uint32_t selector;
  uint32_t counts[4];          /* of the registers of A, B, C and D */
  gb_cpu_register registers[]; /* in that order */
} operands;

static const gb_cpu_register *fragment(const operands *op, int matrix) {
  const gb_cpu_register *registers = op->registers;
  while (matrix--) registers += op->counts[matrix];
  return registers;
}

/* The column of A that holds a row's stored element. Four bits of metadata place two units among
 * four. A unit is 16 bits of the types that have as many, and a byte of the others. */
static uint8_t sparse_column(const gb_cpu_warp *warp, const operands *op, uint32_t row,
                             uint32_t stored) {
  uint32_t bits = gb_cpu_bits_of(op->product.a), unit_bits = bits >= 16 ? 16 : 8;
  uint32_t unit = stored * bits / unit_bits, chunk = unit / 2, lower = row / 8;
  uint32_t providers = op->product.k * bits / unit_bits / 16;
  if (op->selector >= 4 / providers) {
    gb_cpu_fail(warp, 0, "gave mma.sp the selector %u; this shape allows up to %u", op->selector,
                4 / providers - 1);
  }
  uint32_t provider = bits >= 16 ? chunk / 4 : chunk / 8 * 2 + lower;
  uint32_t lane = row % 8 * 4 + op->selector * providers + provider;
  uint32_t metadata = gb_cpu_words(warp, op->metadata)[lane];
  uint32_t code = metadata >> (bits >= 16 ? lower * 4 + chunk % 4 : chunk % 8) * 4 & 15;
  uint32_t first = code & 3, second = code >> 2;
  bool is_ordered = op->product.flags & GB_CPU_ORDERED_METADATA;
  if (bits == 32 ? code != 4 && code != 14 : first == second || (is_ordered && first > second)) {
    gb_cpu_fail(warp, lane, "gave mma.sp the metadata 0x%08x, in which 0x%x is not allowed",
                metadata, code);
  }
  return (uint8_t)((chunk * 4 + (unit % 2 ? second : first)) * unit_bits / bits +
                   (bits == 4 ? stored % 2 : 0));
}

static void multiply_tiles(gb_cpu_warp *warp, const operands *op) {
  const gb_cpu_product *product = &op->product;
  uint32_t stored = op->metadata ? product->k / 2 : product->k;
  gb_cpu_operand a, b;
  uint8_t columns[16 * 64];
  gb_cpu_read_fragment(warp, fragment(op, 0), product->m, stored * gb_cpu_bits_of(product->a) / 8,
                       &a);
  gb_cpu_read_fragment(warp, fragment(op, 1), product->n,
                       product->k * gb_cpu_bits_of(product->b) / 8, &b);
  for (uint32_t at = 0; op->metadata && at < product->m * stored; at++)
    columns[at] = sparse_column(warp, op, at / stored, at % stored);
  gb_cpu_multiply(warp, product, &a, op->metadata ? columns : NULL, &b, fragment(op, 2),
                  fragment(op, 3));
}

/* A tile of A or B has four f64 in a row, one for each lane. */
static void multiply_doubles(gb_cpu_warp *warp, const operands *op) {
  const gb_cpu_register *a = fragment(op, 0), *b = fragment(op, 1), *c = fragment(op, 2);
  uint32_t down = op->product.m / 8;
  double sums[4][GB_CPU_LANES];
#define VALUES(at) ((gb_f64 *)gb_cpu_longs(warp, at))
  for (uint32_t at = 0; at < 2 * down * GB_CPU_LANES; at++) {
    uint32_t number = at / GB_CPU_LANES, lane = at % GB_CPU_LANES,
             column = lane % 4 * 2 + number % 2;
    double sum = VALUES(c[number])[lane];
    for (uint32_t k = 0; k < op->product.k; k++)
      sum = fma(VALUES(a[k / 4 * down + number / 2])[lane / 4 * 4 + k % 4],
                VALUES(b[k / 4])[column * 4 + k % 4], sum);
    sums[number][lane] = sum;
  }
  for (uint32_t number = 0; number < 2 * down; number++)
    memcpy(VALUES(fragment(op, 3)[number]), sums[number], sizeof *sums);
}

static float element_of(const gb_cpu_warp *warp, const gb_cpu_register *registers,
                        gb_cpu_element type, uint32_t lane, uint32_t index) {
  if (type == GB_CPU_F32) return gb_cpu_float(gb_cpu_words(warp, registers[index])[lane]);
  return gb_cpu_from_f16(gb_cpu_words(warp, registers[index / 2])[lane] >> index % 2 * 16);
}

/* Where a lane's element of an 8 by 8 accumulator is, counted by row. */
static uint32_t quarter_place(gb_cpu_element type, uint32_t lane, uint32_t index) {
  if (type == GB_CPU_F16) return (lane / 16 * 4 + lane % 4) * 8 + index;
  return (lane / 16 * 4 + (lane & 1) + (index & 2)) * 8 + (index & 5) + (lane & 2);
}

/* m8n8k4 of f16 is four products. Each belongs to four lanes in a row, and to the four that come
 * 16 later. */
static void multiply_quarters(gb_cpu_warp *warp, const operands *op) {
  const gb_cpu_product *product = &op->product;
  float sides[2][4][8][4], c[4][64];
  for (uint32_t lane = 0; lane < GB_CPU_LANES; lane++) {
    uint32_t quarter = lane / 4 % 4, half = lane / 16 * 4, own = lane % 4;
    for (uint32_t at = 0; at < 8; at++) {
      uint32_t side = at / 4, index = at % 4;
      bool is_turned = product->flags & (side ? GB_CPU_B_BY_ROW : GB_CPU_A_BY_COLUMN);
      sides[side][quarter][half + (is_turned ? index : own)][is_turned ? own : index] =
          element_of(warp, fragment(op, (int)side), GB_CPU_F16, lane, index);
      c[quarter][quarter_place(product->c, lane, at)] =
          element_of(warp, fragment(op, 2), product->c, lane, at);
    }
  }
  const gb_cpu_register *d = fragment(op, 3);
  for (uint32_t at = 0; at < 8 * GB_CPU_LANES; at++) {
    uint32_t lane = at / 8, index = at % 8, quarter = lane / 4 % 4;
    uint32_t place = quarter_place(product->d, lane, index);
    float sum = 0;
    for (int k = 0; k < 4; k++)
      sum += sides[0][quarter][place / 8][k] * sides[1][quarter][place % 8][k];
    sum += c[quarter][place];
    if (product->d == GB_CPU_F32) gb_cpu_words(warp, d[index])[lane] = gb_cpu_bits(sum);
    else
      ((gb_u16 *)gb_cpu_words(warp, d[index / 2]))[2 * lane + index % 2] =
          (uint16_t)gb_cpu_to_f16(sum);
  }
}

/* For the rare shapes, any undefined operand makes the whole result so. */
static void follow_states(gb_cpu_warp *warp, const operands *op, uint32_t size) {
  uint8_t state = 0;
  const gb_cpu_register *at = op->registers, *d = fragment(op, 3);
  while (at < d) gb_cpu_undefined_lanes(warp, *at++, size, &state);
  for (; at < d + op->counts[3]; at++)
    gb_cpu_taint_lanes(warp, *at, size, GB_CPU_ALL_LANES, state ? GB_CPU_ALL_LANES : 0,
                       state | GB_CPU_COMPUTED);
}

static void mma(gb_cpu_warp *warp, const void *given, uint32_t lanes) {
  const operands *op = given;
  if (!gb_cpu_converge(warp, lanes)) return;
  bool is_double = op->product.a == GB_CPU_F64;
  if (!is_double && (op->product.a != GB_CPU_F16 || op->product.k != 4)) {
    multiply_tiles(warp, op);
    return;
  }
  (is_double ? multiply_doubles : multiply_quarters)(warp, op);
  if (gb_cpu_is_tainted(warp)) follow_states(warp, op, is_double ? 8 : 4);
}

const gb_cpu_operation gb_cpu_mma_actions[] = {GB_CPU_ACTS(mma), {0}};
