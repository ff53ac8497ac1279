/* The parts of gb_sparse_cuda. sparse.h says what each of the table's functions must do. */
#pragma once

#include "../device.h"
#include "abi.h"
#include "gpubuild/sparse.h"

/* libraries.c */

/* Those of gb_library that are files of their own. */
enum { GB_LIBRARY_COUNT = GB_2TO4_LIBRARY + 1 };

#define GB_CUSPARSE_POINTER(name, parameters) cu_result(*name) parameters;
typedef struct gb_libcusparse {
  GB_CUSPARSE_FUNCTIONS(GB_CUSPARSE_POINTER)
  GB_CUSPARSELT_FUNCTIONS(GB_CUSPARSE_POINTER)
  GB_CUSPARSELT_NEWER_FUNCTIONS(GB_CUSPARSE_POINTER)
} gb_libcusparse;

/* A library's functions are filled in once gb_cusparse_start has succeeded for it. */
extern gb_libcusparse gb_cusparse;

/* Finds and loads a library, once in a process. Fails with GB_NO_DEVICE. */
gb_status gb_cusparse_start(gb_library library, gb_error *error);

/* Fails with GB_NO_DEVICE if the loaded cuSPARSE is no GB_BLOCK_LIBRARY. */
gb_status gb_cusparse_check_blocks(gb_error *error);

/* Adds how to install the library to the message, and gives GB_NO_DEVICE. */
gb_status gb_cusparse_advise(gb_library library, gb_error *error);

gb_status gb_cusparse_fail(gb_error *error, cu_result result, const char *call);

static inline gb_status gb_cusparse_check(gb_error *error, cu_result result, const char *call) {
  return result ? gb_cusparse_fail(error, result, call) : GB_OK;
}

#define GB_CUSPARSE(error, call, ...) gb_cusparse_check(error, gb_cusparse.call(__VA_ARGS__), #call)

/* library_search.c: dlopen, in all the places where NVIDIA's libraries are installed. */
void *gb_cuda_find_library(const char *name, gb_error *error);

/* table.c */

/* What the library has made for a product. It holds nothing that follows from arrays' contents. */
typedef struct gb_plan {
  gb_product key; /* without the addresses that a product can give it afresh */
  uint64_t used;  /* 0 for none */
  size_t workspace;
  void *descriptors[3];
  _Alignas(16) char one[16]; /* in the compute type */
  struct gb_structured_plan *structured;
} gb_plan;

enum { GB_KEPT_PLANS = 16 };

typedef struct gb_cusparse_session {
  gb_cuda_device *device;
  cs_handle handle;
  cu_stream stream; /* the handle's */
  lt_object *structured_handle;
  gb_error refusals[GB_LIBRARY_COUNT]; /* why a library cannot be had, once that is known */
  uint64_t clock;
  gb_plan plans[GB_KEPT_PLANS];
} gb_cusparse_session;

/* products.c */

cu_enum gb_cuda_type(gb_number_type type);
cu_enum gb_cuda_order(const gb_matrix *matrix);
gb_status gb_cusparse_use_stream(gb_cusparse_session *session, cu_stream stream, gb_error *error);
gb_status gb_cusparse_describe(const gb_matrix *matrix, void **descriptor, gb_error *error);

/* A plan that has failed is discarded like any other. */
gb_status gb_cusparse_plan(gb_cusparse_session *session, const gb_product *product, gb_plan *plan,
                           gb_error *error);
gb_status gb_cusparse_multiply(gb_cusparse_session *session, const gb_product *product,
                               gb_plan *plan, void *workspace, gb_error *error);
void gb_cusparse_discard(gb_plan *plan);

/* structured.c: the same for 2:4. */
gb_status gb_structured_plan(gb_cusparse_session *session, const gb_product *product, gb_plan *plan,
                             gb_error *error);
gb_status gb_structured_multiply(gb_cusparse_session *session, cu_stream stream,
                                 const gb_product *product, gb_plan *plan, char *workspace,
                                 gb_error *error);
void gb_structured_discard(gb_plan *plan);
gb_status gb_structured_prune(void *session, void *stream, const gb_product *product, void *plan,
                              gb_error *error);
gb_status gb_structured_check(void *session, void *stream, const gb_product *product, void *plan,
                              int32_t *verdict, gb_error *error);

/* spgemm.c */
gb_status gb_cusparse_compute(void *session, void *stream, const gb_product *product, void **result,
                              int64_t *entries, gb_error *error);
gb_status gb_cusparse_copy(void *session, void *stream, const gb_product *product, void *result,
                           gb_error *error);
void gb_cusparse_discard_result(void *session, void *stream, void *result);
