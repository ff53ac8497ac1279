/* A strict stand-in for libcusparse.so.12 and libcusparseLt.so.0, on top of the one for libcuda.
 *
 * Its functions are defined under NVIDIA's own declarations. It really multiplies, densely, and
 * reaches device memory only by copies on the stream that it is given, so that libcuda's stand-in
 * checks addresses, sizes and order. What breaks a documented rule ends the process. */
#ifndef FAKE_CUSPARSE_H
#define FAKE_CUSPARSE_H

#include <stdalign.h>
#pragma GCC visibility push(default)
#include <cuda.h>
#include <cusparse.h>
#include <cusparseLt.h>

/* For tests: the objects not yet destroyed, and how many calls succeed before one fails. */
extern _Atomic int fake_objects, fake_countdown;
#pragma GCC visibility pop

#include <complex.h>
#include <stdbool.h>
#include <stdlib.h>

/* objects.c */

bool begin_call(const char *name);

/* Opens every function that can fail. */
#define CALL                                                                                       \
  if (begin_call(__func__)) return CUSPARSE_STATUS_ALLOC_FAILED

#define REQUIRE(condition) ((condition) ? (void)0 : violation(__func__, #condition))
_Noreturn void violation(const char *function, const char *rule);

typedef enum { HANDLE = 1, VECTOR, DENSE, SPARSE, SPGEMM, LT_HANDLE, LT_MATRIX, LT_OTHER } kind;

/* Zeroed, and never reused. */
void *create(kind kind, size_t bytes);
void *live(const void *object, kind kind);
cusparseStatus_t destroy(const void *object, kind kind);

/* matrices.c */

typedef double complex number;

typedef struct matrix {
  cusparseFormat_t format; /* 0 if it is dense */
  int64_t rows, columns;   /* in elements */
  int64_t entries, block, leading;
  void *positions, *coordinates, *values;
  cusparseIndexType_t index_type;
  cudaDataType type;
  cusparseOrder_t order;
} matrix;

size_t size_of(cudaDataType type);
void require_device_memory(const void *data, size_t bytes, CUstream stream);
void transfer(void *to, const void *from, size_t bytes, CUstream stream);
number scalar(cudaDataType type, const void *data);

/* `op` of a matrix, whole and row-major. */
typedef struct table {
  int64_t rows, columns;
  struct cell {
    number value;
    bool stored;
  } *cells;
} table;

table download(const matrix *source, cusparseOperation_t op, CUstream stream);
void upload(const matrix *target, table numbers, CUstream stream);

/* Frees both. A cell is stored if any of its terms has two stored factors. */
table multiply(table a, table b);

/* c = alpha product + beta c, where c has entries. Frees `product`. */
void update(const matrix *c, number alpha, table product, number beta, CUstream stream);

#endif
