#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "matrix.h"

/* `at` is the element's place among the values. */
typedef void visitor(const gb_product *product, gb_number *sums, int64_t row, int64_t column,
                     int64_t at);

static void visit_stored(const gb_matrix *matrix, visitor *visit, const gb_product *product,
                         gb_number *sums) {
  int64_t height = matrix->block_rows, width = matrix->block_columns;
  for (int64_t entry = 0, line = 0; entry < matrix->entries; entry++) {
    if (matrix->format == GB_2TO4) {
      int64_t row = entry / matrix->columns, column = entry % matrix->columns;
      int64_t at = gb_cpu_offset(matrix, GB_PLAIN, row, column);
      if (gb_cpu_value(matrix, GB_PLAIN, at).real != 0) visit(product, sums, row, column, at);
      continue;
    }
    if (matrix->format == GB_COO) line = gb_cpu_index(matrix, GB_POSITIONS, entry);
    else
      while (gb_cpu_index(matrix, GB_POSITIONS, line + 1) <= entry) line++;
    int64_t across = gb_cpu_index(matrix, GB_COORDINATES, entry);
    int64_t row = matrix->format == GB_CSC ? across : line;
    int64_t column = matrix->format == GB_CSC ? line : across;
    for (int64_t y = 0; y < height; y++)
      for (int64_t x = 0; x < width; x++)
        visit(product, sums, row * height + y, column * width + x,
              (entry * height + y) * width + x);
  }
}

static gb_number element(const gb_matrix *matrix, gb_mode mode, int64_t row, int64_t column) {
  return gb_cpu_value(matrix, mode, gb_cpu_offset(matrix, mode, row, column));
}

static void add_scaled_row(const gb_product *product, gb_number *sums, int64_t row, int64_t column,
                           int64_t at) {
  bool plain = product->mode_a == GB_PLAIN;
  gb_number scale = gb_cpu_value(&product->a, product->mode_a, at);
  sums += (plain ? row : column) * product->c.columns;
  for (int64_t x = 0; x < product->c.columns; x++)
    gb_cpu_add_product(&sums[x], scale,
                       element(&product->b, product->mode_b, plain ? column : row, x));
}

static void sample(const gb_product *product, gb_number *sums, int64_t row, int64_t column,
                   int64_t at) {
  (void)sums;
  const gb_matrix *a = &product->a, *c = &product->c;
  gb_number sum = gb_cpu_value(c, GB_PLAIN, at);
  for (int64_t k = 0; k < (product->mode_a == GB_PLAIN ? a->columns : a->rows); k++)
    gb_cpu_add_product(&sum, element(a, product->mode_a, row, k),
                       element(&product->b, product->mode_b, k, column));
  gb_number_store(c->type, c->arrays[GB_VALUES], at, sum);
}

gb_status gb_cpu_sparse_multiply(const gb_product *product, gb_error *error) {
  const gb_matrix *c = &product->c;
  if (product->kind == GB_SDDMM) {
    visit_stored(c, sample, product, NULL);
    return GB_OK;
  }
  gb_number *sums = malloc((size_t)c->entries * sizeof *sums);
  if (!sums) return gb_cpu_no_memory(error);
  for (int64_t row = 0; row < c->rows; row++)
    for (int64_t x = 0; x < c->columns; x++)
      sums[row * c->columns + x] = element(c, GB_PLAIN, row, x);
  visit_stored(&product->a, add_scaled_row, product, sums);
  for (int64_t row = 0; row < c->rows; row++)
    for (int64_t x = 0; x < c->columns; x++)
      gb_number_store(c->type, c->arrays[GB_VALUES], gb_cpu_offset(c, GB_PLAIN, row, x),
                      sums[row * c->columns + x]);
  free(sums);
  return GB_OK;
}

/* Four elements of `a` that are neighbours along the dimension that the product sums over. */
typedef struct group {
  int64_t row, column, at[4];
  double size[4];
} group;

static group group_of(const gb_product *product, int64_t number) {
  int64_t depth = product->a.entries / product->c.rows;
  group found = {.row = 4 * number / depth, .column = 4 * number % depth};
  for (int k = 0; k < 4; k++) {
    found.at[k] = gb_cpu_offset(&product->a, product->mode_a, found.row, found.column + k);
    found.size[k] = fabs(gb_cpu_value(&product->a, GB_PLAIN, found.at[k]).real);
  }
  return found;
}

void gb_cpu_prune(const gb_product *product) {
  const gb_matrix *a = &product->a;
  for (int64_t number = 0; number < a->entries / 4; number++) {
    group four = group_of(product, number);
    for (int dropped = 0; dropped < 2; dropped++) {
      int least = -1;
      for (int k = 0; k < 4; k++)
        if (!(four.size[k] < 0) &&
            (least < 0 || four.size[k] <= four.size[least] || isnan(four.size[least])))
          least = k;
      gb_number_store(a->type, a->arrays[GB_VALUES], four.at[least], (gb_number){0, 0});
      four.size[least] = -1;
    }
  }
}

gb_status gb_cpu_check_2to4(const gb_product *product, gb_error *error) {
  for (int64_t number = 0; number < product->a.entries / 4; number++) {
    group four = group_of(product, number);
    int count = 0;
    for (int k = 0; k < 4; k++) count += four.size[k] != 0;
    if (count > 2)
      return gb_error_set(error, GB_DEVICE_ERROR,
                          "A does not have the 2:4 pattern: row %" PRId64
                          " has %d nonzeros in the four columns from %" PRId64,
                          four.row, count, four.column);
  }
  return GB_OK;
}
