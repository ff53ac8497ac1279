/* Sparse products on the cpu device, which checks all that a GPU's library takes on trust. */
#pragma once

#include "../transfer.h"
#include "gpubuild/sparse.h"

/* A product whose arrays the host can reach, until it is closed. */
typedef struct gb_cpu_product {
  gb_product product;
  gb_cpu_region *held[3 * GB_ARRAY_COUNT];
  size_t held_count;
} gb_cpu_product;

/* Also checks the indices that the product reads. Close it whatever the outcome. */
gb_status gb_cpu_product_open(gb_cpu_product *opened, const gb_product *product,
                              const gb_cpu_order *order, gb_error *error);
void gb_cpu_product_close(gb_cpu_product *opened);

static inline int64_t gb_cpu_index(const gb_matrix *matrix, int array, int64_t at) {
  return gb_integer_load(matrix->index_type, matrix->arrays[array], at);
}

/* Where a dense matrix, taken in `mode`, has an element. */
static inline int64_t gb_cpu_offset(const gb_matrix *matrix, gb_mode mode, int64_t row,
                                    int64_t column) {
  bool by_rows = (mode == GB_PLAIN) != matrix->column_major;
  return by_rows ? row * matrix->leading + column : column * matrix->leading + row;
}

static inline gb_number gb_cpu_value(const gb_matrix *matrix, gb_mode mode, int64_t at) {
  gb_number value = gb_number_load(matrix->type, matrix->arrays[GB_VALUES], at);
  if (mode == GB_ADJOINT) value.imaginary = -value.imaginary;
  return value;
}

static inline void gb_cpu_add_product(gb_number *sum, gb_number x, gb_number y) {
  sum->real += x.real * y.real - x.imaginary * y.imaginary;
  sum->imaginary += x.real * y.imaginary + x.imaginary * y.real;
}

/* products.c. Sums are kept in f64 and rounded once. */
gb_status gb_cpu_sparse_multiply(const gb_product *product, gb_error *error);
void gb_cpu_prune(const gb_product *product);
gb_status gb_cpu_check_2to4(const gb_product *product, gb_error *error);

/* spgemm.c. It gives `result` arrays from malloc, even if it fails. */
gb_status gb_cpu_spgemm(const gb_product *product, gb_matrix *result, gb_error *error);
