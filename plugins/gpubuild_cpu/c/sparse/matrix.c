#include "matrix.h"

#include <inttypes.h>

static size_t bytes_of(const gb_matrix *matrix, int array) {
  int64_t count = matrix->entries;
  if (matrix->format < GB_COO)
    count = gb_cpu_offset(matrix, GB_PLAIN, matrix->rows - 1, matrix->columns - 1) + 1;
  else if (array == GB_VALUES) count *= matrix->block_rows * matrix->block_columns;
  else if (array == GB_POSITIONS && matrix->format != GB_COO)
    count = 1 + (matrix->format == GB_CSC ? matrix->columns : matrix->rows / matrix->block_rows);
  return (size_t)count * gb_number_size(array == GB_VALUES ? matrix->type : matrix->index_type);
}

static gb_status hold(gb_cpu_product *opened, gb_matrix *matrix, char name,
                      const gb_cpu_order *order, gb_error *error) {
  for (int array = 0; array < GB_ARRAY_COUNT; array++) {
    uintptr_t address = (uintptr_t)matrix->arrays[array];
    if (!address) continue;
    if (address % GB_SPARSE_ALIGNMENT)
      return gb_error_set(error, GB_DEVICE_ERROR, "an array of %c is not aligned to %d bytes", name,
                          GB_SPARSE_ALIGNMENT);
    bool writes = name == 'C' && (array == GB_VALUES || opened->product.kind == GB_SPGEMM);
    /* The gaps between a dense matrix's rows may belong to other work. */
    bool is_whole = matrix->format >= GB_COO ||
                    bytes_of(matrix, array) ==
                        (size_t)(matrix->rows * matrix->columns) * gb_number_size(matrix->type);
    gb_cpu_buffer buffer;
    gb_error reason;
    if (gb_cpu_borrow((void *)address, bytes_of(matrix, array), writes, is_whole ? order : NULL,
                      &buffer, &reason))
      return gb_error_set(error, GB_DEVICE_ERROR, "an array of %c: %.900s", name, reason.message);
    opened->held[opened->held_count++] = buffer.region;
    matrix->arrays[array] = buffer.data;
  }
  return GB_OK;
}

static gb_status check_range(const gb_matrix *matrix, char name, int array, const char *what,
                             int64_t size, gb_error *error) {
  for (int64_t at = 0; at < matrix->entries; at++) {
    int64_t index = gb_cpu_index(matrix, array, at);
    if (index < 0 || index >= size)
      return gb_error_set(error, GB_DEVICE_ERROR,
                          "entry %" PRId64 " of %c is in %s %" PRId64 ", and there are %" PRId64,
                          at, name, what, index, size);
  }
  return GB_OK;
}

static gb_status check_coo_rows(const gb_matrix *matrix, char name, gb_error *error) {
  for (int64_t at = 1; at < matrix->entries; at++)
    if (gb_cpu_index(matrix, GB_POSITIONS, at) < gb_cpu_index(matrix, GB_POSITIONS, at - 1))
      return gb_error_set(error, GB_DEVICE_ERROR,
                          "COO must be sorted by row, and entry %" PRId64 " of %c is not", at,
                          name);
  return check_range(matrix, name, GB_POSITIONS, "row", matrix->rows, error);
}

static gb_status check_positions(const gb_matrix *matrix, char name, int64_t count, bool sorted,
                                 gb_error *error) {
  for (int64_t line = 0, start = 0; line <= count; line++) {
    int64_t end = gb_cpu_index(matrix, GB_POSITIONS, line);
    if (end < start || end > (line ? matrix->entries : 0) ||
        (line == count && end != matrix->entries))
      return gb_error_set(error, GB_DEVICE_ERROR,
                          "the positions of %c must rise from 0 to its %" PRId64
                          " entries, and position %" PRId64 " is %" PRId64,
                          name, matrix->entries, line, end);
    for (int64_t at = start + 1; sorted && at < end; at++)
      if (gb_cpu_index(matrix, GB_COORDINATES, at) <= gb_cpu_index(matrix, GB_COORDINATES, at - 1))
        return gb_error_set(error, GB_DEVICE_ERROR,
                            "each row's columns must rise, and those of row %" PRId64
                            " of %c do not",
                            line - 1, name);
    start = end;
  }
  return GB_OK;
}

static gb_status check_indices(const gb_matrix *matrix, char name, bool sorted, gb_error *error) {
  if (matrix->format < GB_COO) return GB_OK;
  bool by_columns = matrix->format == GB_CSC;
  int64_t rows = matrix->rows / matrix->block_rows;
  int64_t columns = matrix->columns / matrix->block_columns;
  int64_t lines = by_columns ? columns : rows;
  gb_status status = matrix->format == GB_COO ? check_coo_rows(matrix, name, error)
                                              : check_positions(matrix, name, lines, sorted, error);
  if (status) return status;
  const char *what = by_columns ? "row" : matrix->format == GB_BSR ? "block column" : "column";
  return check_range(matrix, name, GB_COORDINATES, what, by_columns ? rows : columns, error);
}

gb_status gb_cpu_product_open(gb_cpu_product *opened, const gb_product *product,
                              const gb_cpu_order *order, gb_error *error) {
  *opened = (gb_cpu_product){.product = *product};
  gb_matrix *matrices[] = {&opened->product.a, &opened->product.b, &opened->product.c};
  bool is_spgemm = product->kind == GB_SPGEMM;
  gb_status status = GB_OK;
  for (int which = 0; which < 3 && !status; which++) {
    status = hold(opened, matrices[which], "ABC"[which], order, error);
    if (!status && !(is_spgemm && which == 2))
      status = check_indices(matrices[which], "ABC"[which], is_spgemm, error);
  }
  return status;
}

void gb_cpu_product_close(gb_cpu_product *opened) {
  while (opened->held_count) gb_cpu_release(opened->held[--opened->held_count]);
}
