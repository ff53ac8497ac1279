/* The part of cuSPARSE 12 and cuSPARSELt that we use, since users have neither's header. The lists
 * are macros so that a test can hold each entry against those headers. */
#pragma once

#include <stdint.h>

#include "../abi.h"

typedef struct cusparseContext *cs_handle;
typedef struct cusparseSpMatDescr cs_sparse;
typedef struct cusparseDnVecDescr cs_vector;
typedef struct cusparseDnMatDescr cs_dense;
typedef struct cusparseSpGEMMDescr cs_spgemm;

/* cuSPARSELt's objects live in its caller's memory, and their size varies by release. */
#ifndef GB_LT
#define GB_LT(name) lt_object
#endif
typedef struct lt_object {
  _Alignas(16) char data[16384];
} lt_object;

#define GB_CUSPARSE_CONSTANTS(X)                                                                   \
  X(CUSPARSE_STATUS_ALLOC_FAILED, 2)                                                               \
  X(CUSPARSE_STATUS_INSUFFICIENT_RESOURCES, 11)                                                    \
  X(CUSPARSE_OPERATION_NON_TRANSPOSE, 0)                                                           \
  X(CUSPARSE_OPERATION_TRANSPOSE, 1)                                                               \
  X(CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE, 2)                                                     \
  X(CUSPARSE_ORDER_COL, 1)                                                                         \
  X(CUSPARSE_ORDER_ROW, 2)                                                                         \
  X(CUSPARSE_INDEX_32I, 2)                                                                         \
  X(CUSPARSE_INDEX_64I, 3)                                                                         \
  X(CUSPARSE_INDEX_BASE_ZERO, 0)                                                                   \
  X(CUSPARSE_SPMV_ALG_DEFAULT, 0)                                                                  \
  X(CUSPARSE_SPMM_ALG_DEFAULT, 0)                                                                  \
  X(CUSPARSE_SDDMM_ALG_DEFAULT, 0)                                                                 \
  X(CUSPARSE_SPGEMM_DEFAULT, 0)                                                                    \
  X(CUSPARSE_COMPUTE_32I, 0)                                                                       \
  X(CUSPARSE_COMPUTE_32F, 2)                                                                       \
  X(CUSPARSELT_SPARSITY_50_PERCENT, 0)                                                             \
  X(CUSPARSELT_MATMUL_ALG_DEFAULT, 0)                                                              \
  X(CUSPARSELT_PRUNE_SPMMA_STRIP, 1)                                                               \
  X(MAJOR_VERSION, 0)                                                                              \
  X(MINOR_VERSION, 1)                                                                              \
  X(PATCH_LEVEL, 2)                                                                                \
  X(CUDA_R_32F, 0)                                                                                 \
  X(CUDA_R_64F, 1)                                                                                 \
  X(CUDA_R_16F, 2)                                                                                 \
  X(CUDA_R_8I, 3)                                                                                  \
  X(CUDA_C_32F, 4)                                                                                 \
  X(CUDA_C_64F, 5)                                                                                 \
  X(CUDA_R_32I, 10)                                                                                \
  X(CUDA_R_16BF, 14)

#define GB_CUSPARSE_CONSTANT(name, value) GB_##name = value,
enum { GB_CUSPARSE_CONSTANTS(GB_CUSPARSE_CONSTANT) };

#define CS_COMPRESSED                                                                              \
  (cs_sparse **, int64_t, int64_t, int64_t, void *, void *, void *, cu_enum, cu_enum, cu_enum,     \
   cu_enum)

/* A product's parameters up to its algorithm. */
#define CS_PRODUCT(A, B, C) const void *, const A *, const B *, const void *, C *, cu_enum, cu_enum
#define CS_SPMV cs_handle, cu_enum, CS_PRODUCT(cs_sparse, cs_vector, cs_vector)
#define CS_SPMM cs_handle, cu_enum, cu_enum, CS_PRODUCT(cs_sparse, cs_dense, cs_dense)
#define CS_SDDMM cs_handle, cu_enum, cu_enum, CS_PRODUCT(cs_dense, cs_dense, cs_sparse)
#define CS_SPGEMM cs_handle, cu_enum, cu_enum, CS_PRODUCT(cs_sparse, cs_sparse, cs_sparse)

/* Each returns a status. */
#define GB_CUSPARSE_FUNCTIONS(X)                                                                   \
  X(cusparseGetProperty, (cu_enum, int *))                                                         \
  X(cusparseCreate, (cs_handle *))                                                                 \
  X(cusparseDestroy, (cs_handle))                                                                  \
  X(cusparseSetStream, (cs_handle, cu_stream))                                                     \
  X(cusparseCreateDnVec, (cs_vector **, int64_t, void *, cu_enum))                                 \
  X(cusparseDnVecSetValues, (cs_vector *, void *))                                                 \
  X(cusparseDestroyDnVec, (const cs_vector *))                                                     \
  X(cusparseCreateDnMat, (cs_dense **, int64_t, int64_t, int64_t, void *, cu_enum, cu_enum))       \
  X(cusparseDnMatSetValues, (cs_dense *, void *))                                                  \
  X(cusparseDestroyDnMat, (const cs_dense *))                                                      \
  X(cusparseCreateCoo,                                                                             \
    (cs_sparse **, int64_t, int64_t, int64_t, void *, void *, void *, cu_enum, cu_enum, cu_enum))  \
  X(cusparseCreateCsr, CS_COMPRESSED)                                                              \
  X(cusparseCreateCsc, CS_COMPRESSED)                                                              \
  X(cusparseCreateBsr, (cs_sparse **, int64_t, int64_t, int64_t, int64_t, int64_t, void *, void *, \
                        void *, cu_enum, cu_enum, cu_enum, cu_enum, cu_enum))                      \
  X(cusparseCsrSetPointers, (cs_sparse *, void *, void *, void *))                                 \
  X(cusparseSpMatGetSize, (const cs_sparse *, int64_t *, int64_t *, int64_t *))                    \
  X(cusparseDestroySpMat, (const cs_sparse *))                                                     \
  X(cusparseSpMV_bufferSize, (CS_SPMV, size_t *))                                                  \
  X(cusparseSpMV, (CS_SPMV, void *))                                                               \
  X(cusparseSpMM_bufferSize, (CS_SPMM, size_t *))                                                  \
  X(cusparseSpMM, (CS_SPMM, void *))                                                               \
  X(cusparseSDDMM_bufferSize, (CS_SDDMM, size_t *))                                                \
  X(cusparseSDDMM, (CS_SDDMM, void *))                                                             \
  X(cusparseSpGEMM_createDescr, (cs_spgemm **))                                                    \
  X(cusparseSpGEMM_destroyDescr, (cs_spgemm *))                                                    \
  X(cusparseSpGEMM_workEstimation, (CS_SPGEMM, cs_spgemm *, size_t *, void *))                     \
  X(cusparseSpGEMM_compute, (CS_SPGEMM, cs_spgemm *, size_t *, void *))                            \
  X(cusparseSpGEMM_copy, (CS_SPGEMM, cs_spgemm *))

#define LT_HANDLE const GB_LT(Handle) *
#define LT_MATRIX GB_LT(MatDescriptor) *
#define LT_MATMUL GB_LT(MatmulDescriptor) *
#define LT_CHOICE GB_LT(MatmulAlgSelection) *
#define LT_PLAN GB_LT(MatmulPlan) *
#define LT_LAYOUT LT_HANDLE, LT_MATRIX, int64_t, int64_t, int64_t, uint32_t, cu_enum, cu_enum

#define GB_CUSPARSELT_FUNCTIONS(X)                                                                 \
  X(cusparseLtGetProperty, (cu_enum, int *))                                                       \
  X(cusparseLtInit, (GB_LT(Handle) *))                                                             \
  X(cusparseLtDestroy, (LT_HANDLE))                                                                \
  X(cusparseLtDenseDescriptorInit, (LT_LAYOUT))                                                    \
  X(cusparseLtStructuredDescriptorInit, (LT_LAYOUT, cu_enum))                                      \
  X(cusparseLtMatDescriptorDestroy, (const LT_MATRIX))                                             \
  X(cusparseLtMatmulDescriptorInit, (LT_HANDLE, LT_MATMUL, cu_enum, cu_enum, const LT_MATRIX,      \
                                     const LT_MATRIX, const LT_MATRIX, const LT_MATRIX, cu_enum))  \
  X(cusparseLtMatmulAlgSelectionInit, (LT_HANDLE, LT_CHOICE, const LT_MATMUL, cu_enum))            \
  X(cusparseLtMatmulPlanInit, (LT_HANDLE, LT_PLAN, const LT_MATMUL, const LT_CHOICE))              \
  X(cusparseLtMatmulPlanDestroy, (const LT_PLAN))                                                  \
  X(cusparseLtMatmulGetWorkspace, (LT_HANDLE, const LT_PLAN, size_t *))                            \
  X(cusparseLtSpMMAPrune, (LT_HANDLE, const LT_MATMUL, const void *, void *, cu_enum, cu_stream))  \
  X(cusparseLtSpMMAPruneCheck, (LT_HANDLE, const LT_MATMUL, const void *, int *, cu_stream))       \
  X(cusparseLtSpMMACompressedSize, (LT_HANDLE, const LT_PLAN, size_t *, size_t *))                 \
  X(cusparseLtSpMMACompress, (LT_HANDLE, const LT_PLAN, const void *, void *, void *, cu_stream))  \
  X(cusparseLtMatmul, (LT_HANDLE, const LT_PLAN, const void *, const void *, const void *,         \
                       const void *, const void *, void *, void *, cu_stream *, int32_t))

/* Older releases lack these, and have no need of them. */
#define GB_CUSPARSELT_NEWER_FUNCTIONS(X) X(cusparseLtMatmulAlgSelectionDestroy, (const LT_CHOICE))
