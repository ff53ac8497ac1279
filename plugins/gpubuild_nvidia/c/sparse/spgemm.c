/* SpGEMM through cuSPARSE, whose buffers hold the result from `compute` to `copy`. */
#include <stdlib.h>

#include "session.h"

/* cuSPARSE may write the result's positions in any phase, before the program has given it any. */
enum { POSITIONS, ESTIMATE, RESULT, BUFFER_COUNT };

typedef struct result {
  void *matrices[3];
  cs_spgemm *spgemm;
  void *buffers[BUFFER_COUNT];
  _Alignas(16) char one[16], zero[16];
} result;

#define OPERANDS                                                                                   \
  session->handle, product->mode_a, product->mode_b, state->one, state->matrices[0],               \
      state->matrices[1], state->zero, state->matrices[2], gb_cuda_type(product->compute),         \
      GB_CUSPARSE_SPGEMM_DEFAULT, state->spgemm

static size_t position_bytes(const gb_matrix *matrix) {
  return (size_t)(matrix->rows + 1) * gb_number_size(matrix->index_type);
}

static gb_status allocate(gb_cusparse_session *session, size_t bytes, void **data,
                          gb_error *error) {
  return gb_cuda_allocate(session->device, session->stream, GB_MEMORY_DEVICE, bytes ? bytes : 1,
                          data, error);
}

gb_status gb_cusparse_compute(void *opened, void *stream, const gb_product *product, void **kept,
                              int64_t *entries, gb_error *error) {
  gb_cusparse_session *session = opened;
  result *state = *kept = calloc(1, sizeof *state);
  if (!state) return gb_cuda_no_host_memory(error);
  gb_number_store(product->compute, state->one, 0, (gb_number){1, 0});
  void **buffers = state->buffers;
  GB_CUDA_TRY(gb_cusparse_use_stream(session, stream, error));
  GB_CUDA_TRY(allocate(session, position_bytes(&product->c), &buffers[POSITIONS], error));
  gb_matrix c = product->c;
  c.entries = 0;
  c.arrays[GB_POSITIONS] = buffers[POSITIONS];
  GB_CUDA_TRY(gb_cusparse_describe(&product->a, &state->matrices[0], error));
  GB_CUDA_TRY(gb_cusparse_describe(&product->b, &state->matrices[1], error));
  GB_CUDA_TRY(gb_cusparse_describe(&c, &state->matrices[2], error));
  GB_CUDA_TRY(GB_CUSPARSE(error, cusparseSpGEMM_createDescr, &state->spgemm));

  size_t bytes = 0;
  GB_CUDA_TRY(GB_CUSPARSE(error, cusparseSpGEMM_workEstimation, OPERANDS, &bytes, NULL));
  GB_CUDA_TRY(allocate(session, bytes, &buffers[ESTIMATE], error));
  GB_CUDA_TRY(
      GB_CUSPARSE(error, cusparseSpGEMM_workEstimation, OPERANDS, &bytes, buffers[ESTIMATE]));
  bytes = 0;
  GB_CUDA_TRY(GB_CUSPARSE(error, cusparseSpGEMM_compute, OPERANDS, &bytes, NULL));
  GB_CUDA_TRY(allocate(session, bytes, &buffers[RESULT], error));
  GB_CUDA_TRY(GB_CUSPARSE(error, cusparseSpGEMM_compute, OPERANDS, &bytes, buffers[RESULT]));
  int64_t rows, columns;
  return GB_CUSPARSE(error, cusparseSpMatGetSize, state->matrices[2], &rows, &columns, entries);
}

static gb_status point(cs_sparse *matrix, void *positions, void *const *arrays, gb_error *error) {
  return GB_CUSPARSE(error, cusparseCsrSetPointers, matrix, positions, arrays[GB_COORDINATES],
                     arrays[GB_VALUES]);
}

gb_status gb_cusparse_copy(void *opened, void *stream, const gb_product *product, void *kept,
                           gb_error *error) {
  gb_cusparse_session *session = opened;
  result *state = kept;
  void *const *a = product->a.arrays, *const *b = product->b.arrays, *const *c = product->c.arrays;
  GB_CUDA_TRY(gb_cusparse_use_stream(session, stream, error));
  /* The operands' device copies may have moved. */
  GB_CUDA_TRY(point(state->matrices[0], a[GB_POSITIONS], a, error));
  GB_CUDA_TRY(point(state->matrices[1], b[GB_POSITIONS], b, error));
  GB_CUDA_TRY(point(state->matrices[2], state->buffers[POSITIONS], c, error));
  GB_CUDA_TRY(GB_CUSPARSE(error, cusparseSpGEMM_copy, OPERANDS));
  gb_transfer positions = {c[GB_POSITIONS], state->buffers[POSITIONS],
                           .width = position_bytes(&product->c), .rows = 1};
  return gb_cuda_copy(session->device, stream, &positions, error);
}

void gb_cusparse_discard_result(void *opened, void *stream, void *kept) {
  gb_cusparse_session *session = opened;
  result *state = kept;
  gb_error ignored; /* a stream that has failed says so when it is finished */
  if (state->spgemm) gb_cusparse.cusparseSpGEMM_destroyDescr(state->spgemm);
  for (int which = 0; which < 3; which++)
    if (state->matrices[which]) gb_cusparse.cusparseDestroySpMat(state->matrices[which]);
  for (int index = 0; index < BUFFER_COUNT; index++)
    if (state->buffers[index])
      gb_cuda_release(session->device, stream, GB_MEMORY_DEVICE, state->buffers[index], &ignored);
  free(state);
}
