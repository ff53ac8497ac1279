/* 2:4 products through cuSPARSELt. A plan follows from shapes alone. The matrix is compressed for
 * each product, since its values may have changed. */
#include <stdlib.h>

#include "session.h"

enum { OPERAND_ALIGNMENT = 16, WORKSPACE_ALIGNMENT = 256 };

struct gb_structured_plan {
  lt_object matrices[3], matmul, algorithm, plan;
  int matrix_count;
  bool has_algorithm, has_plan;
  size_t compressed_at, scratch_at; /* in the workspace, after the product's own part */
};

static size_t padded(size_t bytes) {
  return (bytes / WORKSPACE_ALIGNMENT + 1) * WORKSPACE_ALIGNMENT;
}

static gb_status describe(const lt_object *handle, struct gb_structured_plan *state,
                          const gb_matrix *matrix, gb_error *error) {
#define LAYOUT                                                                                     \
  handle, &state->matrices[state->matrix_count], matrix->rows, matrix->columns, matrix->leading,   \
      OPERAND_ALIGNMENT, gb_cuda_type(matrix->type), gb_cuda_order(matrix)
  if (matrix->format == GB_2TO4)
    GB_CUDA_TRY(GB_CUSPARSE(error, cusparseLtStructuredDescriptorInit, LAYOUT,
                            GB_CUSPARSELT_SPARSITY_50_PERCENT));
  else GB_CUDA_TRY(GB_CUSPARSE(error, cusparseLtDenseDescriptorInit, LAYOUT));
  state->matrix_count++;
  return GB_OK;
}

gb_status gb_structured_plan(gb_cusparse_session *session, const gb_product *product, gb_plan *plan,
                             gb_error *error) {
  const lt_object *handle = session->structured_handle;
  struct gb_structured_plan *state = plan->structured = calloc(1, sizeof *state);
  if (!state) return gb_cuda_no_host_memory(error);
  GB_CUDA_TRY(describe(handle, state, &product->a, error));
  GB_CUDA_TRY(describe(handle, state, &product->b, error));
  GB_CUDA_TRY(describe(handle, state, &product->c, error));
  const lt_object *matrices = state->matrices;
  cu_enum compute = product->compute == GB_I32 ? GB_CUSPARSE_COMPUTE_32I : GB_CUSPARSE_COMPUTE_32F;
  GB_CUDA_TRY(GB_CUSPARSE(error, cusparseLtMatmulDescriptorInit, handle, &state->matmul,
                          product->mode_a, product->mode_b, &matrices[0], &matrices[1],
                          &matrices[2], &matrices[2], compute));
  GB_CUDA_TRY(GB_CUSPARSE(error, cusparseLtMatmulAlgSelectionInit, handle, &state->algorithm,
                          &state->matmul, GB_CUSPARSELT_MATMUL_ALG_DEFAULT));
  state->has_algorithm = true;
  GB_CUDA_TRY(GB_CUSPARSE(error, cusparseLtMatmulPlanInit, handle, &state->plan, &state->matmul,
                          &state->algorithm));
  state->has_plan = true;

  size_t own, compressed, scratch;
  GB_CUDA_TRY(GB_CUSPARSE(error, cusparseLtMatmulGetWorkspace, handle, &state->plan, &own));
  GB_CUDA_TRY(GB_CUSPARSE(error, cusparseLtSpMMACompressedSize, handle, &state->plan, &compressed,
                          &scratch));
  state->compressed_at = padded(own);
  state->scratch_at = state->compressed_at + padded(compressed);
  plan->workspace = state->scratch_at + padded(scratch);
  return GB_OK;
}

void gb_structured_discard(gb_plan *plan) {
  struct gb_structured_plan *state = plan->structured;
  if (!state) return;
  if (state->has_plan) gb_cusparse.cusparseLtMatmulPlanDestroy(&state->plan);
  if (state->has_algorithm && gb_cusparse.cusparseLtMatmulAlgSelectionDestroy)
    gb_cusparse.cusparseLtMatmulAlgSelectionDestroy(&state->algorithm);
  while (state->matrix_count)
    gb_cusparse.cusparseLtMatDescriptorDestroy(&state->matrices[--state->matrix_count]);
  free(state);
}

gb_status gb_structured_prune(void *session, void *stream, const gb_product *product, void *plan,
                              gb_error *error) {
  const lt_object *handle = ((gb_cusparse_session *)session)->structured_handle;
  const lt_object *matmul = &((gb_plan *)plan)->structured->matmul;
  void *values = product->a.arrays[GB_VALUES];
  return GB_CUSPARSE(error, cusparseLtSpMMAPrune, handle, matmul, values, values,
                     GB_CUSPARSELT_PRUNE_SPMMA_STRIP, stream);
}

gb_status gb_structured_check(void *session, void *stream, const gb_product *product, void *plan,
                              int32_t *verdict, gb_error *error) {
  const lt_object *handle = ((gb_cusparse_session *)session)->structured_handle;
  const lt_object *matmul = &((gb_plan *)plan)->structured->matmul;
  const void *values = product->a.arrays[GB_VALUES];
  /* The check may leave a verdict of "valid" unwritten. */
  GB_CUDA_TRY(GB_CUDA(error, cuMemsetD32Async, (cu_address)verdict, 0, 1, stream));
  return GB_CUSPARSE(error, cusparseLtSpMMAPruneCheck, handle, matmul, values, verdict, stream);
}

gb_status gb_structured_multiply(gb_cusparse_session *session, cu_stream stream,
                                 const gb_product *product, gb_plan *plan, char *workspace,
                                 gb_error *error) {
  const lt_object *handle = session->structured_handle;
  const struct gb_structured_plan *state = plan->structured;
  void *compressed = workspace + state->compressed_at, *c = product->c.arrays[GB_VALUES];
  const float one = 1; /* for every compute type */
  GB_CUDA_TRY(GB_CUSPARSE(error, cusparseLtSpMMACompress, handle, &state->plan,
                          product->a.arrays[GB_VALUES], compressed, workspace + state->scratch_at,
                          stream));
  return GB_CUSPARSE(error, cusparseLtMatmul, handle, &state->plan, &one, compressed,
                     product->b.arrays[GB_VALUES], &one, c, c, workspace, &stream, 1);
}
