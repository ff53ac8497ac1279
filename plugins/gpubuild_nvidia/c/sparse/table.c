/* CUDA's sparse table: a session's handles, and the plans that it keeps. */
#include <stdlib.h>
#include <string.h>

#include "session.h"

static gb_status open_session(void *device, void **opened, gb_error *error) {
  gb_cusparse_session *session = *opened = calloc(1, sizeof *session);
  if (!session) return gb_cuda_no_host_memory(error);
  session->device = device;
  return GB_OK;
}

static gb_status create_handle(gb_cusparse_session *session, gb_error *error) {
  cs_handle handle;
  GB_CUDA_TRY(GB_CUSPARSE(error, cusparseCreate, &handle));
  session->handle = handle;
  return GB_OK;
}

static gb_status create_structured_handle(gb_cusparse_session *session, gb_error *error) {
  lt_object *handle = calloc(1, sizeof *handle);
  if (!handle) return gb_cuda_no_host_memory(error);
  gb_status status = GB_CUSPARSE(error, cusparseLtInit, handle);
  if (status == GB_OK) session->structured_handle = handle;
  else free(handle);
  return status;
}

static gb_status start(gb_cusparse_session *session, gb_library library, gb_error *error) {
  bool is_structured = library == GB_2TO4_LIBRARY;
  int major;
  GB_CUDA_TRY(GB_CUDA(error, cuDeviceGetAttribute, &major,
                      GB_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, session->device->handle));
  if (is_structured && major < 8)
    return gb_error_set(error, GB_NO_DEVICE, "cuSPARSELt needs sm_80 or later");
  GB_CUDA_TRY(gb_cusparse_start(library, error));
  gb_status status = (is_structured ? create_structured_handle : create_handle)(session, error);
  /* Most often, the library was built for a newer CUDA than the driver's. */
  return status == GB_DEVICE_ERROR ? gb_cusparse_advise(library, error) : status;
}

static gb_status load(void *opened, gb_library library, gb_error *error) {
  gb_cusparse_session *session = opened;
  if (library == GB_BLOCK_LIBRARY) {
    GB_CUDA_TRY(load(session, GB_SPARSE_LIBRARY, error));
    return gb_cusparse_check_blocks(error);
  }
  if (library == GB_2TO4_LIBRARY ? !!session->structured_handle : !!session->handle) return GB_OK;
  gb_error *refusal = &session->refusals[library];
  if (*refusal->message) {
    strcpy(error->message, refusal->message);
    return GB_NO_DEVICE;
  }
  gb_status status = start(session, library, error);
  if (status == GB_NO_DEVICE) *refusal = *error;
  return status;
}

static void discard(gb_plan *plan) {
  gb_cusparse_discard(plan);
  gb_structured_discard(plan);
  *plan = (gb_plan){.used = 0};
}

static void close_session(void *opened) {
  gb_cusparse_session *session = opened;
  for (int index = 0; index < GB_KEPT_PLANS; index++) discard(&session->plans[index]);
  if (session->handle) gb_cusparse.cusparseDestroy(session->handle);
  if (session->structured_handle) gb_cusparse.cusparseLtDestroy(session->structured_handle);
  free(session->structured_handle);
  free(session);
}

/* One plan serves all dense operands of a shape, since they are aligned alike. */
static void forget_address(gb_matrix *matrix) {
  if (matrix->format < GB_COO) matrix->arrays[GB_VALUES] = NULL;
}

static gb_status plan(void *opened, void *stream, const gb_product *product, void **planned,
                      size_t *workspace, gb_error *error) {
  gb_cusparse_session *session = opened;
  bool is_structured = product->kind == GB_SPMM_2TO4;
  if (!is_structured) GB_CUDA_TRY(gb_cusparse_use_stream(session, stream, error));
  gb_product key = *product;
  forget_address(&key.a);
  forget_address(&key.b);
  forget_address(&key.c);

  gb_plan *kept = session->plans, *oldest = kept, *end = kept + GB_KEPT_PLANS;
  for (; kept < end && memcmp(&kept->key, &key, sizeof key); kept++)
    if (kept->used < oldest->used) oldest = kept;
  if (kept == end) {
    discard(kept = oldest);
    kept->key = key;
    gb_status status =
        (is_structured ? gb_structured_plan : gb_cusparse_plan)(session, product, kept, error);
    if (status != GB_OK) {
      discard(kept);
      return status;
    }
  }
  kept->used = ++session->clock;
  *planned = kept;
  *workspace = kept->workspace;
  return GB_OK;
}

static gb_status multiply(void *session, void *stream, const gb_product *product, void *planned,
                          void *workspace, gb_error *error) {
  if (product->kind == GB_SPMM_2TO4)
    return gb_structured_multiply(session, stream, product, planned, workspace, error);
  return gb_cusparse_multiply(session, product, planned, workspace, error);
}

const gb_sparse_driver gb_sparse_cuda = {
    .open = open_session,
    .load = load,
    .close = close_session,
    .plan = plan,
    .multiply = multiply,
    .prune = gb_structured_prune,
    .check = gb_structured_check,
    .compute = gb_cusparse_compute,
    .copy = gb_cusparse_copy,
    .discard = gb_cusparse_discard_result,
};
