/* D = A B + C for a warp, with the fragments of the PTX manual.
 *
 * A matrix in registers is cut into tiles of 8 rows, which are numbered down the columns. A tile of
 * A or B has 16 bytes in a row and is one register, read in the order of its lanes; B is seen
 * transposed. A tile of C or D has 8 columns, and each lane has two neighbours. */
#pragma once

#include "../core/access.h"

typedef enum gb_cpu_element {
  GB_CPU_F16, GB_CPU_BF16, GB_CPU_TF32, GB_CPU_F32, GB_CPU_F64, GB_CPU_E4M3, GB_CPU_E5M2,
  GB_CPU_S32, GB_CPU_S8, GB_CPU_U8, GB_CPU_S4, GB_CPU_U4, GB_CPU_B1,
} gb_cpu_element;

enum {
  GB_CPU_SATURATES = 1,
  GB_CPU_XORS = 2, /* in the place of multiplication */
  GB_CPU_NEGATES = 4,
  GB_CPU_A_BY_COLUMN = 8,
  GB_CPU_B_BY_ROW = 16,
  GB_CPU_ORDERED_METADATA = 32,
};

typedef struct gb_cpu_product {
  uint32_t m, n, k, flags;
  gb_cpu_element a, b, c, d;
} gb_cpu_product;

enum { GB_CPU_TILE_ROW = 16, GB_CPU_MOST_COLUMNS = 256 };

/* A by rows or B by columns, or the other way if `is_transposed`. A state stands for a whole one.
 */
typedef struct gb_cpu_operand {
  _Alignas(32) uint8_t bytes[GB_CPU_MOST_COLUMNS * 32];
  uint8_t states[GB_CPU_MOST_COLUMNS];
  bool is_transposed, has_states;
} gb_cpu_operand;

uint32_t gb_cpu_bits_of(gb_cpu_element type);

void gb_cpu_read_fragment(gb_cpu_warp *warp, const gb_cpu_register *registers, uint32_t rows,
                          uint32_t row_bytes, gb_cpu_operand *operand);

/* For a sparse A, `columns` has the column of each element that it stores. With no `c`, C is zero.
 */
void gb_cpu_multiply(gb_cpu_warp *warp, const gb_cpu_product *product, const gb_cpu_operand *a,
                     const uint8_t *columns, const gb_cpu_operand *b, const gb_cpu_register *c,
                     const gb_cpu_register *d);
