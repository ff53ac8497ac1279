/* SpMV, SpMM and SDDMM through cuSPARSE. Its `preprocess` calls are left out: what they store
 * follows from a matrix's pattern, which may change between products without our knowing. */
#include "session.h"

_Static_assert((int)GB_PLAIN == GB_CUSPARSE_OPERATION_NON_TRANSPOSE &&
                   (int)GB_TRANSPOSED == GB_CUSPARSE_OPERATION_TRANSPOSE &&
                   (int)GB_ADJOINT == GB_CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE,
               "a gb_mode is passed on as it is");

cu_enum gb_cuda_type(gb_number_type type) {
  static const uint8_t types[] = {
      [GB_F64] = GB_CUDA_R_64F,         [GB_F32] = GB_CUDA_R_32F,
      [GB_F16] = GB_CUDA_R_16F,         [GB_BF16] = GB_CUDA_R_16BF,
      [GB_I32] = GB_CUDA_R_32I,         [GB_I8] = GB_CUDA_R_8I,
      [GB_COMPLEX_F64] = GB_CUDA_C_64F, [GB_COMPLEX_F32] = GB_CUDA_C_32F,
  };
  return types[type];
}

cu_enum gb_cuda_order(const gb_matrix *matrix) {
  return matrix->column_major ? GB_CUSPARSE_ORDER_COL : GB_CUSPARSE_ORDER_ROW;
}

gb_status gb_cusparse_use_stream(gb_cusparse_session *session, cu_stream stream, gb_error *error) {
  if (stream != session->stream)
    GB_CUDA_TRY(GB_CUSPARSE(error, cusparseSetStream, session->handle, stream));
  session->stream = stream;
  return GB_OK;
}

static gb_status describe_sparse(const gb_matrix *m, cs_sparse **out, gb_error *error) {
  cu_enum type = gb_cuda_type(m->type), base = GB_CUSPARSE_INDEX_BASE_ZERO;
  cu_enum index = m->index_type == GB_I32 ? GB_CUSPARSE_INDEX_32I : GB_CUSPARSE_INDEX_64I;
#define SIZES m->rows / m->block_rows, m->columns / m->block_columns, m->entries
#define ARRAYS m->arrays[GB_POSITIONS], m->arrays[GB_COORDINATES], m->arrays[GB_VALUES]
  switch (m->format) {
  case GB_COO: return GB_CUSPARSE(error, cusparseCreateCoo, out, SIZES, ARRAYS, index, base, type);
  case GB_CSR:
    return GB_CUSPARSE(error, cusparseCreateCsr, out, SIZES, ARRAYS, index, index, base, type);
  case GB_CSC:
    return GB_CUSPARSE(error, cusparseCreateCsc, out, SIZES, ARRAYS, index, index, base, type);
  default:
    return GB_CUSPARSE(error, cusparseCreateBsr, out, SIZES, m->block_rows, m->block_columns,
                       ARRAYS, index, index, base, type, GB_CUSPARSE_ORDER_ROW);
  }
}

gb_status gb_cusparse_describe(const gb_matrix *matrix, void **descriptor, gb_error *error) {
  void *values = matrix->arrays[GB_VALUES];
  cu_enum type = gb_cuda_type(matrix->type);
  if (matrix->format == GB_VECTOR) {
    cs_vector *vector;
    GB_CUDA_TRY(GB_CUSPARSE(error, cusparseCreateDnVec, &vector, matrix->rows, values, type));
    *descriptor = vector;
  } else if (matrix->format == GB_DENSE) {
    cs_dense *dense;
    GB_CUDA_TRY(GB_CUSPARSE(error, cusparseCreateDnMat, &dense, matrix->rows, matrix->columns,
                            matrix->leading, values, type, gb_cuda_order(matrix)));
    *descriptor = dense;
  } else {
    cs_sparse *sparse;
    GB_CUDA_TRY(describe_sparse(matrix, &sparse, error));
    *descriptor = sparse;
  }
  return GB_OK;
}

static const gb_matrix *operand(const gb_product *product, int which) {
  return which == 0 ? &product->a : which == 1 ? &product->b : &product->c;
}

void gb_cusparse_discard(gb_plan *plan) {
  for (int which = 0; which < 3; which++) {
    void *descriptor = plan->descriptors[which];
    gb_format format = operand(&plan->key, which)->format;
    if (!descriptor) continue;
    if (format == GB_VECTOR) gb_cusparse.cusparseDestroyDnVec(descriptor);
    else if (format == GB_DENSE) gb_cusparse.cusparseDestroyDnMat(descriptor);
    else gb_cusparse.cusparseDestroySpMat(descriptor);
  }
}

/* Calls the product's function, or its relative with a `suffix`. They differ only in `last`. */
#define CALL_PRODUCT(suffix, last)                                                                 \
  (product->kind == GB_SPMV                                                                        \
       ? GB_CUSPARSE(error, cusparseSpMV##suffix, session->handle, product->mode_a, OPERANDS,      \
                     GB_CUSPARSE_SPMV_ALG_DEFAULT, last)                                           \
   : product->kind == GB_SPMM                                                                      \
       ? GB_CUSPARSE(error, cusparseSpMM##suffix, session->handle, product->mode_a,                \
                     product->mode_b, OPERANDS, GB_CUSPARSE_SPMM_ALG_DEFAULT, last)                \
       : GB_CUSPARSE(error, cusparseSDDMM##suffix, session->handle, product->mode_a,               \
                     product->mode_b, OPERANDS, GB_CUSPARSE_SDDMM_ALG_DEFAULT, last))
#define OPERANDS                                                                                   \
  plan->one, plan->descriptors[0], plan->descriptors[1], plan->one, plan->descriptors[2],          \
      gb_cuda_type(product->compute)

gb_status gb_cusparse_plan(gb_cusparse_session *session, const gb_product *product, gb_plan *plan,
                           gb_error *error) {
  gb_number_store(product->compute, plan->one, 0, (gb_number){1, 0});
  for (int which = 0; which < 3; which++)
    GB_CUDA_TRY(gb_cusparse_describe(operand(product, which), &plan->descriptors[which], error));
  return CALL_PRODUCT(_bufferSize, &plan->workspace);
}

gb_status gb_cusparse_multiply(gb_cusparse_session *session, const gb_product *product,
                               gb_plan *plan, void *workspace, gb_error *error) {
  for (int which = 0; which < 3; which++) {
    const gb_matrix *matrix = operand(product, which);
    void *descriptor = plan->descriptors[which], *values = matrix->arrays[GB_VALUES];
    if (matrix->format == GB_VECTOR)
      GB_CUDA_TRY(GB_CUSPARSE(error, cusparseDnVecSetValues, descriptor, values));
    if (matrix->format == GB_DENSE)
      GB_CUDA_TRY(GB_CUSPARSE(error, cusparseDnMatSetValues, descriptor, values));
  }
  return CALL_PRODUCT(, workspace);
}
