/* Matrix operations and async copies, as kernels call them. matrices.py is the compiler's half. */
#pragma once

#include "warp.h"

typedef enum gb_cpu_element {
  GB_CPU_F16,
  GB_CPU_BF16,
  GB_CPU_TF32,
  GB_CPU_F32,
  GB_CPU_F64,
  GB_CPU_S32,
  GB_CPU_S8,
  GB_CPU_U8,
  GB_CPU_S4,
  GB_CPU_U4,
  GB_CPU_B1,
} gb_cpu_element;

enum {
  GB_CPU_SATURATE = 1,
  GB_CPU_XOR = 2, /* in the place of multiplication */
  GB_CPU_SPARSE = 4,
  GB_CPU_ORDERED = 8,   /* the metadata's indices must rise */
  GB_CPU_QUARTERS = 16, /* m8n8k4 of f16, which is four products */
  GB_CPU_A_BY_COLUMN = 32,
  GB_CPU_B_BY_ROW = 64,
};

/* One lane's part of D = A B + C. D takes the place of C. */
typedef struct gb_cpu_product {
  uint8_t a[64], b[32], c[32];
  uint32_t metadata, selector;
  uint32_t m, n, k, a_type, b_type, c_type, d_type, flags;
} gb_cpu_product;

/* How a matrix is distributed over a warp. It is cut into tiles of 8 rows by 4 runs, which are
 * numbered down the columns, and a lane has one run of each. B is seen transposed. */
typedef struct gb_cpu_fragment_layout {
  uint32_t rows, columns;
  uint32_t run; /* elements */
} gb_cpu_fragment_layout;

/* Where a lane's run of a tile begins, among elements that are stored by row, `stride` apart. */
static inline size_t gb_cpu_run_at(gb_cpu_fragment_layout layout, uint32_t lane, uint32_t tile,
                                   size_t stride, size_t step) {
  uint32_t down = layout.rows / 8;
  return (lane / 4 + tile % down * 8) * stride + (tile / down * 4 + lane % 4) * layout.run * step;
}

static inline uint32_t gb_cpu_tile_count(gb_cpu_fragment_layout layout) {
  return layout.rows * layout.columns / (GB_CPU_LANES * layout.run);
}

/* Fails the launch unless the running thread may use these bytes of its block's shared memory. */
void gb_cpu_require_shared(const char *name, const void *address, uint32_t bytes, uint32_t writes);

void gb_cpu_multiply(uint32_t site, gb_cpu_product *product);

/* ldmatrix and stmatrix, of `count` matrices and as many `registers`. */
void gb_cpu_move_rows(uint32_t site, void *row, uint32_t *registers, uint32_t count,
                      uint32_t transposes, uint32_t writes);

/* wmma.load and wmma.store. `stride` counts elements of `size` bytes. A fragment of more `bytes`
 * than its share repeats. */
void gb_cpu_move_fragment(uint32_t site, char *matrix, uint32_t stride, char *fragment,
                          uint32_t bytes, uint32_t rows, uint32_t columns, uint32_t run,
                          uint32_t size, uint32_t transposes, uint32_t writes);

/* cp.async. A kernel that uses it starts each thread with gb_cpu_forget_copies. */
void gb_cpu_forget_copies(void);
void gb_cpu_copy_async(uint32_t site, void *to, const void *from, uint32_t bytes, uint32_t given);
void gb_cpu_commit_copies(void);
void gb_cpu_await_copies(uint32_t groups_left);
