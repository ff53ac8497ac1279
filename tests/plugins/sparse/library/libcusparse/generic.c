/* cuSPARSE's generic API. */
#include "fake.h"

struct cusparseContext {
  CUstream stream;
};

static CUstream stream_of(cusparseHandle_t handle) {
  return ((cusparseHandle_t)live(handle, HANDLE))->stream;
}

cusparseStatus_t cusparseCreate(cusparseHandle_t *handle) {
  CALL;
  *handle = create(HANDLE, sizeof **handle);
  return 0;
}

cusparseStatus_t cusparseSetStream(cusparseHandle_t handle, cudaStream_t stream) {
  CALL;
  ((cusparseHandle_t)live(handle, HANDLE))->stream = stream;
  return 0;
}

cusparseStatus_t cusparseDestroy(cusparseHandle_t handle) { return destroy(handle, HANDLE); }
cusparseStatus_t cusparseDestroyDnVec(cusparseConstDnVecDescr_t x) { return destroy(x, VECTOR); }
cusparseStatus_t cusparseDestroyDnMat(cusparseConstDnMatDescr_t x) { return destroy(x, DENSE); }
cusparseStatus_t cusparseDestroySpMat(cusparseConstSpMatDescr_t x) { return destroy(x, SPARSE); }

static void *describe(kind kind, matrix m) {
  REQUIRE(m.rows > 0 && m.columns > 0 && m.entries >= 0);
  if (kind == SPARSE)
    REQUIRE(m.index_type == CUSPARSE_INDEX_32I || m.index_type == CUSPARSE_INDEX_64I);
  else REQUIRE(m.values && m.leading >= (m.order == CUSPARSE_ORDER_ROW ? m.columns : m.rows));
  matrix *made = create(kind, sizeof m);
  *made = m;
  return made;
}

cusparseStatus_t cusparseCreateDnVec(cusparseDnVecDescr_t *made, int64_t size, void *values,
                                     cudaDataType type) {
  CALL;
  *made = describe(VECTOR, (matrix){0, size, 1, .leading = 1, .values = values, .type = type,
                                    .order = CUSPARSE_ORDER_ROW});
  return 0;
}

cusparseStatus_t cusparseCreateDnMat(cusparseDnMatDescr_t *made, int64_t rows, int64_t columns,
                                     int64_t leading, void *values, cudaDataType type,
                                     cusparseOrder_t order) {
  CALL;
  *made = describe(DENSE, (matrix){0, rows, columns, .leading = leading, .values = values,
                                   .type = type, .order = order});
  return 0;
}

#define SIZES cusparseSpMatDescr_t *made, int64_t rows, int64_t columns, int64_t entries
#define ARRAYS void *positions, void *coordinates, void *values
#define TYPES cusparseIndexType_t index, cusparseIndexBase_t base, cudaDataType type
#define DESCRIBE(format, side, rule)                                                               \
  CALL;                                                                                            \
  REQUIRE(base == CUSPARSE_INDEX_BASE_ZERO && (rule));                                             \
  *made = describe(SPARSE, (matrix){CUSPARSE_FORMAT_##format, rows * side, columns * side,         \
                                    entries, side, 0, positions, coordinates, values, index,       \
                                    type, 0});                                                     \
  return 0

cusparseStatus_t cusparseCreateCoo(SIZES, ARRAYS, TYPES) { DESCRIBE(COO, 1, true); }

cusparseStatus_t cusparseCreateCsr(SIZES, ARRAYS, cusparseIndexType_t outer, TYPES) {
  DESCRIBE(CSR, 1, outer == index);
}

cusparseStatus_t cusparseCreateCsc(SIZES, ARRAYS, cusparseIndexType_t outer, TYPES) {
  DESCRIBE(CSC, 1, outer == index);
}

cusparseStatus_t cusparseCreateBsr(SIZES, int64_t height, int64_t width, ARRAYS,
                                   cusparseIndexType_t outer, TYPES, cusparseOrder_t order) {
  DESCRIBE(BSR, width, outer == index && height == width && order == CUSPARSE_ORDER_ROW);
}

cusparseStatus_t cusparseDnVecSetValues(cusparseDnVecDescr_t x, void *values) {
  CALL;
  ((matrix *)live(x, VECTOR))->values = values;
  return 0;
}

cusparseStatus_t cusparseDnMatSetValues(cusparseDnMatDescr_t x, void *values) {
  CALL;
  ((matrix *)live(x, DENSE))->values = values;
  return 0;
}

cusparseStatus_t cusparseCsrSetPointers(cusparseSpMatDescr_t x, ARRAYS) {
  CALL;
  matrix *m = live(x, SPARSE);
  REQUIRE(m->format == CUSPARSE_FORMAT_CSR);
  m->positions = positions, m->coordinates = coordinates, m->values = values;
  return 0;
}

cusparseStatus_t cusparseSpMatGetSize(cusparseConstSpMatDescr_t x, int64_t *rows, int64_t *columns,
                                      int64_t *entries) {
  CALL;
  const matrix *m = live(x, SPARSE);
  *rows = m->rows, *columns = m->columns, *entries = m->entries;
  return 0;
}

static size_t workspace_for(const matrix *a, const matrix *b, const matrix *c, cudaDataType compute,
                            cusparseOperation_t op) {
  bool is_half = a->type == CUDA_R_16F || a->type == CUDA_R_16BF;
  REQUIRE(a->type == b->type);
  if (is_half) REQUIRE(compute == CUDA_R_32F && (c->type == a->type || c->type == compute));
  else if (a->type == CUDA_R_8I)
    REQUIRE(compute == c->type && (compute == CUDA_R_32I || compute == CUDA_R_32F));
  else REQUIRE(compute == a->type && compute == c->type && compute != CUDA_R_32I);
  if (a->format == CUSPARSE_FORMAT_BSR) REQUIRE(!op && a->block > 1 && a->type != CUDA_R_8I);
  if (c->format) REQUIRE(c->format == CUSPARSE_FORMAT_CSR || c->format == CUSPARSE_FORMAT_BSR);
  if (c->format == CUSPARSE_FORMAT_BSR)
    REQUIRE((op ? a->rows : a->columns) % c->block == 0 && !(c->block & (c->block - 1)));
  return (a->entries + c->entries) * 8;
}

#define PRODUCT(NAME, A, B, C, kind_a, kind_b, kind_c, OPS, second)                                \
  cusparseStatus_t cusparse##NAME##_bufferSize(PARAMETERS(NAME, A, B, C, OPS), size_t *bytes) {    \
    CALL;                                                                                          \
    REQUIRE(live(handle, HANDLE) && alpha && beta && !alg && second <= 2);                         \
    *bytes = workspace_for(live(a, kind_a), live(b, kind_b), live(c, kind_c), compute, op);        \
    return 0;                                                                                      \
  }                                                                                                \
  cusparseStatus_t cusparse##NAME(PARAMETERS(NAME, A, B, C, OPS), void *buffer) {                  \
    CALL;                                                                                          \
    REQUIRE(!alg && (uintptr_t)buffer % 16 == 0);                                                  \
    CUstream stream = stream_of(handle);                                                           \
    const matrix *x = live(a, kind_a), *y = live(b, kind_b), *z = live(c, kind_c);                 \
    require_device_memory(buffer, workspace_for(x, y, z, compute, op), stream);                    \
    table product = multiply(download(x, op, stream), download(y, second, stream));                \
    update(z, scalar(compute, alpha), product, scalar(compute, beta), stream);                     \
    return 0;                                                                                      \
  }
#define PARAMETERS(NAME, A, B, C, OPS)                                                             \
  cusparseHandle_t handle, OPS(), const void *alpha, cusparseConst##A##Descr_t a,                  \
      cusparseConst##B##Descr_t b, const void *beta, cusparse##C##Descr_t c, cudaDataType compute, \
      cusparse##NAME##Alg_t alg
#define ONE_OP() cusparseOperation_t op
#define TWO_OPS() cusparseOperation_t op, cusparseOperation_t op_b

PRODUCT(SpMV, SpMat, DnVec, DnVec, SPARSE, VECTOR, VECTOR, ONE_OP, 0)
PRODUCT(SpMM, SpMat, DnMat, DnMat, SPARSE, DENSE, DENSE, TWO_OPS, op_b)
PRODUCT(SDDMM, DnMat, DnMat, SpMat, DENSE, DENSE, SPARSE, TWO_OPS, op_b)

/* The calls of a SpGEMM come in one order, and both buffers must last until the copy. */
struct cusparseSpGEMMDescr {
  int calls;
  void *buffers[2];
  table product;
};

enum { BUFFER_BYTES = 1000 };

cusparseStatus_t cusparseSpGEMM_createDescr(cusparseSpGEMMDescr_t *made) {
  CALL;
  *made = create(SPGEMM, sizeof **made);
  return 0;
}

cusparseStatus_t cusparseSpGEMM_destroyDescr(cusparseSpGEMMDescr_t work) {
  free(work->product.cells);
  return destroy(work, SPGEMM);
}

#define SPGEMM_PARAMETERS                                                                          \
  PARAMETERS(SpGEMM, SpMat, SpMat, SpMat, TWO_OPS), cusparseSpGEMMDescr_t work
#define SPGEMM_CALL(number)                                                                        \
  CALL;                                                                                            \
  CUstream stream = stream_of(handle);                                                             \
  matrix *all[] = {live(a, SPARSE), live(b, SPARSE), live(c, SPARSE)};                             \
  for (matrix **m = all; m < all + 3; m++)                                                         \
    REQUIRE((*m)->format == CUSPARSE_FORMAT_CSR && (*m)->index_type == CUSPARSE_INDEX_32I &&       \
            (*m)->type == compute);                                                                \
  REQUIRE(!op && !op_b && !alg && scalar(compute, alpha) == 1 && scalar(compute, beta) == 0);      \
  REQUIRE(((cusparseSpGEMMDescr_t)live(work, SPGEMM))->calls++ == (number))

static void take_buffer(size_t *bytes, void *buffer, void **kept, CUstream stream) {
  if (!buffer) *bytes = BUFFER_BYTES;
  else require_device_memory(*kept = buffer, BUFFER_BYTES, stream);
  REQUIRE(*bytes == BUFFER_BYTES);
}

cusparseStatus_t cusparseSpGEMM_workEstimation(SPGEMM_PARAMETERS, size_t *bytes, void *buffer) {
  SPGEMM_CALL(buffer ? 1 : 0);
  take_buffer(bytes, buffer, &work->buffers[0], stream);
  return 0;
}

cusparseStatus_t cusparseSpGEMM_compute(SPGEMM_PARAMETERS, size_t *bytes, void *buffer) {
  SPGEMM_CALL(buffer ? 3 : 2);
  take_buffer(bytes, buffer, &work->buffers[1], stream);
  if (!buffer) return 0;
  REQUIRE(all[2]->entries == 0);
  work->product = multiply(download(all[0], op, stream), download(all[1], op_b, stream));
  for (int64_t at = 0; at < all[2]->rows * all[2]->columns; at++)
    all[2]->entries += work->product.cells[at].stored;
  return 0;
}

cusparseStatus_t cusparseSpGEMM_copy(SPGEMM_PARAMETERS) {
  SPGEMM_CALL(4);
  for (int index = 0; index < 2; index++)
    require_device_memory(work->buffers[index], BUFFER_BYTES, stream);
  matrix *result = all[2];
  int32_t positions[result->rows + 1], coordinates[result->entries], count = positions[0] = 0;
  for (int64_t at = 0; at < result->rows * result->columns; at++) {
    if (work->product.cells[at].stored) coordinates[count++] = at % result->columns;
    positions[at / result->columns + 1] = count;
  }
  transfer(result->positions, positions, sizeof positions, stream);
  transfer(result->coordinates, coordinates, sizeof coordinates, stream);
  upload(result, work->product, stream);
  return 0;
}
