/* Handles only remember what they are told, so making one around each product costs little. */
#include <string.h>

#include "products.h"

static gb_handle *new_handle(void) {
  gb_lock();
  gb_sparse_state *state = gb_sparse_state_of_call();
  gb_handle *handle = state->spare;
  if (handle) {
    state->spare = handle->next_spare;
  } else {
    handle = gb_new(sizeof *handle);
    handle->next = state->handles;
    state->handles = handle;
  }
  *handle = (gb_handle){.next = handle->next, .alive = true};
  gb_unlock();
  return handle;
}

gb_handle *gb_spgemm_create(void) { return new_handle(); }

gb_handle *gb_sparse_create(int32_t format, int32_t pruning, const int64_t *pack) {
  gb_matrix matrix = {.format = (gb_format)format,
                      .entries = pack[2],
                      .block_rows = pack[3],
                      .block_columns = pack[4]};
  bool is_sparse = format >= GB_COO;
  int64_t given = format == GB_BSR ? 5 : is_sparse ? 3 : format == GB_VECTOR ? 1 : 2, values;
  bool overflow = __builtin_mul_overflow(pack[0], pack[3], &matrix.rows);
  overflow |= __builtin_mul_overflow(pack[1], pack[4], &matrix.columns);
  overflow |= __builtin_mul_overflow(is_sparse ? pack[2] : pack[0], pack[3], &values);
  overflow |= __builtin_mul_overflow(values, is_sparse ? pack[4] : pack[1], &values);
  if (overflow || values > INT64_MAX / 16 || pack[0] == INT64_MAX || pack[1] == INT64_MAX ||
      pack[0] < 0 || pack[1] < 0 || pack[2] < 0 || pack[3] < 1 || pack[4] < 1)
    gb_fail(GB_BAD_ARGUMENT, "a matrix of a sparse op cannot have the sizes %s",
            gb_format_list(given, pack).text);
  if (!is_sparse) matrix.entries = values;
  gb_handle *handle = new_handle();
  handle->matrix = matrix;
  handle->pruning = (gb_pruning)pruning;
  return handle;
}

void gb_sparse_destroy(gb_handle *handle) {
  gb_lock();
  gb_sparse_state *state = gb_sparse_state_of_call();
  gb_spgemm_discard(&gb_check_alive(handle)->spgemm);
  handle->alive = false;
  handle->next_spare = state->spare;
  state->spare = handle;
  gb_unlock();
}

void gb_sparse_attach(gb_handle *matrix, int32_t array, int32_t type, int64_t size, int64_t rank,
                      const void *pack) {
  gb_view view = gb_view_of(size, rank, pack);
  gb_attached attached = {(gb_number_type)type, view.first, 1, {0}, {1}};
  if (gb_view_is_empty(&view) || gb_view_is_row_major(&view)) {
    attached.sizes[0] = (int64_t)gb_span_bytes(view.span) / size;
  } else if (rank <= 2) {
    attached.rank = rank;
    memcpy(attached.sizes, view.sizes, (size_t)rank * sizeof(int64_t));
    memcpy(attached.strides, view.strides, (size_t)rank * sizeof(int64_t));
  } else {
    gb_fail(GB_BAD_ARGUMENT, "a sparse op cannot use a memref of sizes %s and strides %s",
            gb_format_list(rank, view.sizes).text, gb_format_list(rank, view.strides).text);
  }
  gb_check_alive(matrix)->arrays[array] = attached;
}

int64_t gb_sparse_size(gb_handle *handle, int32_t axis) {
  gb_lock();
  gb_handle *producer = gb_check_alive(handle)->producer;
  if (producer && producer->spgemm.operands[2] == handle) gb_spgemm_force(&producer->spgemm);
  gb_matrix matrix = handle->matrix;
  gb_unlock();
  if (axis == 2) return matrix.entries;
  return axis == 0 ? matrix.rows / matrix.block_rows : matrix.columns / matrix.block_columns;
}
