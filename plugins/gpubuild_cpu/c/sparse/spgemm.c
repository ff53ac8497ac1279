/* Gustavson's product, row by row: one pass to count and one to compute. As in cuSPARSE, each row
 * of the result is sorted, and keeps the entries whose terms cancel. */
#include <stdlib.h>

#include "matrix.h"

typedef struct scratch {
  int64_t *seen; /* by column: the stamp of the last row that had it */
  int64_t *columns;
  gb_number *sums; /* by column */
} scratch;

static int64_t gather_row(const gb_product *product, int64_t row, int64_t stamp, scratch *space) {
  const gb_matrix *a = &product->a, *b = &product->b;
  int64_t count = 0, end = gb_cpu_index(a, GB_POSITIONS, row + 1);
  for (int64_t left = gb_cpu_index(a, GB_POSITIONS, row); left < end; left++) {
    int64_t k = gb_cpu_index(a, GB_COORDINATES, left), stop = gb_cpu_index(b, GB_POSITIONS, k + 1);
    for (int64_t right = gb_cpu_index(b, GB_POSITIONS, k); right < stop; right++) {
      int64_t column = gb_cpu_index(b, GB_COORDINATES, right);
      if (space->seen[column] != stamp) {
        space->seen[column] = stamp;
        space->sums[column] = (gb_number){0, 0};
        space->columns[count++] = column;
      }
      gb_cpu_add_product(&space->sums[column], gb_cpu_value(a, GB_PLAIN, left),
                         gb_cpu_value(b, GB_PLAIN, right));
    }
  }
  return count;
}

static int compare(const void *left, const void *right) {
  int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
  return (a > b) - (a < b);
}

static gb_status fill(const gb_product *product, gb_matrix *c, scratch *space, gb_error *error) {
  int64_t stamp = 0;
  for (int64_t row = 0; row < c->rows; row++)
    c->entries += gather_row(product, row, ++stamp, space);
  if (c->index_type == GB_I32 && c->entries > INT32_MAX)
    return gb_error_set(error, GB_DEVICE_ERROR, "the result is too large for 32-bit indices");
  void **arrays = c->arrays;
  arrays[GB_POSITIONS] = calloc((size_t)c->rows + 1, gb_number_size(c->index_type));
  arrays[GB_COORDINATES] = calloc((size_t)c->entries + 1, gb_number_size(c->index_type));
  arrays[GB_VALUES] = calloc((size_t)c->entries + 1, gb_number_size(c->type));
  if (!arrays[GB_POSITIONS] || !arrays[GB_COORDINATES] || !arrays[GB_VALUES])
    return gb_cpu_no_memory(error);

  for (int64_t row = 0, at = 0; row < c->rows; row++) {
    int64_t count = gather_row(product, row, ++stamp, space);
    qsort(space->columns, (size_t)count, sizeof *space->columns, compare);
    for (const int64_t *column = space->columns; column < space->columns + count; column++, at++) {
      gb_integer_store(c->index_type, arrays[GB_COORDINATES], at, *column);
      gb_number_store(c->type, arrays[GB_VALUES], at, space->sums[*column]);
    }
    gb_integer_store(c->index_type, arrays[GB_POSITIONS], row + 1, at);
  }
  return GB_OK;
}

gb_status gb_cpu_spgemm(const gb_product *product, gb_matrix *result, gb_error *error) {
  *result = product->c;
  result->entries = 0;
  size_t columns = (size_t)result->columns;
  scratch space = {calloc(columns, sizeof(int64_t)), calloc(columns, sizeof(int64_t)),
                   calloc(columns, sizeof(gb_number))};
  gb_status status = space.seen && space.columns && space.sums
                         ? fill(product, result, &space, error)
                         : gb_cpu_no_memory(error);
  free(space.seen);
  free(space.columns);
  free(space.sums);
  return status;
}
