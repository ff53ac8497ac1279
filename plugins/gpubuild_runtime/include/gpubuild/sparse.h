/* Sparse products through a vendor's library: what emitted code calls, under the rules of calls.h,
 * and the table that a platform may implement, under those of driver.h. */
#ifndef GPUBUILD_SPARSE_H
#define GPUBUILD_SPARSE_H

#include "gpubuild/calls.h"
#include "gpubuild/driver.h"
#include "gpubuild/numbers.h"

typedef enum gb_library {
  GB_SPARSE_LIBRARY,
  GB_2TO4_LIBRARY,
  GB_BLOCK_LIBRARY, /* the first, in a release that has SpMV and SpMM over BSR */
} gb_library;

typedef enum gb_format {
  GB_VECTOR, /* of `rows` elements, in one column */
  GB_DENSE,
  GB_2TO4, /* stored as a dense matrix */
  GB_COO,
  GB_COO_PAIRS, /* rows and columns alternate in one array; a platform is given GB_COO instead */
  GB_CSR,
  GB_CSC,
  GB_BSR, /* its blocks are row-major */
} gb_format;

/* A matrix's arrays. In COO the first two hold each entry's row and column. */
enum { GB_POSITIONS, GB_COORDINATES, GB_VALUES, GB_ARRAY_COUNT };

/* These two are numbered as the attributes of MLIR's ops are. The last pruning is gpubuild's own,
 * for a matrix that is known to have the pattern. */
typedef enum gb_mode { GB_PLAIN, GB_TRANSPOSED, GB_ADJOINT } gb_mode;
typedef enum gb_pruning { GB_CHECK, GB_PRUNE, GB_PRUNE_AND_CHECK, GB_AS_IT_IS } gb_pruning;

typedef enum gb_product_kind {
  GB_SPMV,
  GB_SPMM,
  GB_SDDMM,
  GB_SPGEMM,
  GB_SPMM_2TO4,
} gb_product_kind;

/* What emitted code calls. A handle lasts to the end of the call from outside at most. */

typedef struct gb_handle gb_handle;

/* Whether this call's device has a gb_library. The first no on a device is explained in the log. */
int32_t gb_sparse_has(int32_t library);

/* `pack` holds int64_t rows, columns and entries, all in blocks, and then a block's two sizes. */
gb_handle *gb_sparse_create(int32_t format, int32_t pruning, const int64_t *pack);
gb_handle *gb_spgemm_create(void);
void gb_sparse_destroy(gb_handle *handle);

/* Makes the memref in `pack` one of the arrays. It is neither read nor moved before a product. */
void gb_sparse_attach(gb_handle *matrix, int32_t array, int32_t type, int64_t size, int64_t rank,
                      const void *pack);

/* The rows, columns or entries for an `axis` of 0, 1 or 2. */
int64_t gb_sparse_size(gb_handle *matrix, int32_t axis);

/* c += a b, for GB_SPMV, GB_SPMM or GB_SDDMM. */
void gb_sparse_multiply(gb_queue queue, int32_t kind, int32_t mode_a, int32_t mode_b,
                        int32_t compute, gb_handle *a, gb_handle *b, gb_handle *c);

/* c = a b in two steps, between which the program gives `c` arrays of the size that it has by then.
 * The first returns the bytes of workspace to offer it, which it never uses; an offer of 0 may be
 * only that question, so the work then waits until its result is needed. */
int64_t gb_spgemm_compute(gb_queue queue, gb_handle *spgemm, int32_t mode_a, int32_t mode_b,
                          int32_t compute, gb_handle *a, gb_handle *b, gb_handle *c, int64_t offer);
void gb_spgemm_copy(gb_queue queue, gb_handle *spgemm, gb_handle *a, gb_handle *b, gb_handle *c);

/* What a platform implements. */

/* cuSPARSE's reference asks only for the elements' alignment, but its kernels fault on less than
 * this: see kokkos-kernels' pull requests 1889 and 2746, and PyTorch's 169419. */
enum { GB_SPARSE_ALIGNMENT = 16 };

/* The device can reach each array, which is aligned to GB_SPARSE_ALIGNMENT. Only the rows or
 * columns of a dense matrix have gaps between them. */
typedef struct gb_matrix {
  gb_format format;
  gb_number_type type, index_type;
  int32_t column_major;
  int64_t rows, columns; /* in elements */
  int64_t entries;       /* in blocks */
  int64_t block_rows, block_columns;
  int64_t leading; /* the elements from one row to the next, or one column if `column_major` */
  void *arrays[GB_ARRAY_COUNT];
} gb_matrix;

/* It keeps the rules of c/sparse/rules.c, and no operand is empty. It has no padding, and in a
 * sampling of blocks the operands' common size is a whole number of them. */
typedef struct gb_product {
  gb_product_kind kind;
  gb_mode mode_a, mode_b;
  gb_number_type compute;
  gb_matrix a, b, c;
} gb_product;

/* As the trace has it. It needs no context. */
const char *gb_product_name(const gb_product *product);

/* All are called with the device entered. A session is used by one thread at a time. */
typedef struct gb_sparse_driver {
  /* `open` loads nothing. `load` does so once, and fails with GB_NO_DEVICE and what to do if the
   * machine or device lacks the library. */
  gb_status (*open)(void *device, void **session, gb_error *error);
  gb_status (*load)(void *session, gb_library library, gb_error *error);
  void (*close)(void *session);

  /* A plan is good until the session's next one. `workspace` is aligned to 256 bytes. */
  gb_status (*plan)(void *session, void *stream, const gb_product *product, void **plan,
                    size_t *workspace, gb_error *error);
  gb_status (*multiply)(void *session, void *stream, const gb_product *product, void *plan,
                        void *workspace, gb_error *error);

  /* Keeps the two largest of each four elements of a 2:4 product's `a`. */
  gb_status (*prune)(void *session, void *stream, const gb_product *product, void *plan,
                     gb_error *error);
  /* Sets `verdict`, in device memory, to 0 if `a` has that pattern. */
  gb_status (*check)(void *session, void *stream, const gb_product *product, void *plan,
                     int32_t *verdict, gb_error *error);

  /* SpGEMM. `compute` may wait for its stream, and ignores the arrays of `c`. Whatever it puts in
   * `*result`, even if it fails, goes to `discard` on the stream that used it last. */
  gb_status (*compute)(void *session, void *stream, const gb_product *product, void **result,
                       int64_t *entries, gb_error *error);
  gb_status (*copy)(void *session, void *stream, const gb_product *product, void *result,
                    gb_error *error);
  void (*discard)(void *session, void *stream, void *result);
} gb_sparse_driver;

/* Defined by each artifact: for each of its drivers, `gb_sparse_NAME` if there is one, or NULL. */
extern const gb_sparse_driver *const gb_sparse_drivers[];

#endif
