/* The cpu device's sparse table. A session is the device itself, and there are no plans. */
#include <stdlib.h>
#include <string.h>

#include "../stream.h"
#include "matrix.h"

/* The functions of a table take what it says, whether they need it or not. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

typedef struct job {
  gb_status (*body)(const gb_product *product, void *data, gb_error *error);
  void *data;
  gb_product product;
} job;

static gb_status run_job(const void *pack, const gb_cpu_order *order, gb_error *error) {
  const job *work = pack;
  gb_cpu_product opened;
  gb_status status = gb_cpu_product_open(&opened, &work->product, order, error);
  if (!status) status = work->body(&opened.product, work->data, error);
  gb_cpu_product_close(&opened);
  if (!status) return GB_OK;
  return gb_error_set(error, status, "%s: %s", gb_product_name(&work->product), error->message);
}

static gb_status enqueue(void *session, void *stream, const job *added, gb_error *error) {
  gb_cpu_work work = {.kind = GB_CPU_CALL, .call = {run_job, added}};
  return gb_cpu_enqueue(gb_cpu_stream_of(session, stream), &work, sizeof *added, error);
}

static gb_status open_session(void *device, void **session, gb_error *error) {
  *session = device;
  return GB_OK;
}

static gb_status load(void *session, gb_library library, gb_error *error) { return GB_OK; }

static void close_session(void *session) {}

static gb_status plan(void *session, void *stream, const gb_product *product, void **planned,
                      size_t *workspace, gb_error *error) {
  *planned = NULL;
  *workspace = 0;
  return GB_OK;
}

static gb_status multiply_now(const gb_product *product, void *unused, gb_error *error) {
  gb_status status = product->kind == GB_SPMM_2TO4 ? gb_cpu_check_2to4(product, error) : GB_OK;
  return status ? status : gb_cpu_sparse_multiply(product, error);
}

static gb_status multiply(void *session, void *stream, const gb_product *product, void *planned,
                          void *workspace, gb_error *error) {
  return enqueue(session, stream, &(job){multiply_now, NULL, *product}, error);
}

static gb_status prune_now(const gb_product *product, void *unused, gb_error *error) {
  gb_cpu_prune(product);
  return GB_OK;
}

static gb_status prune(void *session, void *stream, const gb_product *product, void *planned,
                       gb_error *error) {
  return enqueue(session, stream, &(job){prune_now, NULL, *product}, error);
}

static gb_status check_now(const gb_product *product, void *verdict, gb_error *error) {
  int32_t invalid = gb_cpu_check_2to4(product, error) != GB_OK;
  return gb_cpu_copy(&(gb_transfer){verdict, &invalid, .width = sizeof invalid, .rows = 1}, NULL,
                     error);
}

static gb_status check(void *session, void *stream, const gb_product *product, void *planned,
                       int32_t *verdict, gb_error *error) {
  return enqueue(session, stream, &(job){check_now, verdict, *product}, error);
}

static gb_status compute_now(const gb_product *product, void *result, gb_error *error) {
  return gb_cpu_spgemm(product, result, error);
}

static gb_status compute(void *session, void *stream, const gb_product *product, void **result,
                         int64_t *entries, gb_error *error) {
  gb_matrix *matrix = *result = calloc(1, sizeof *matrix);
  if (!matrix) return gb_cpu_no_memory(error);
  gb_status status = enqueue(session, stream, &(job){compute_now, matrix, *product}, error);
  if (!status) status = gb_cpu_finish(gb_cpu_stream_of(session, stream), error);
  *entries = matrix->entries;
  return status;
}

static gb_status copy_now(const gb_product *product, void *data, gb_error *error) {
  const gb_matrix *result = data;
  size_t index = gb_number_size(result->index_type), entries = (size_t)result->entries;
  size_t bytes[] = {((size_t)result->rows + 1) * index, entries * index,
                    entries * gb_number_size(result->type)};
  for (int array = 0; array < GB_ARRAY_COUNT; array++)
    memcpy(product->c.arrays[array], result->arrays[array], bytes[array]);
  return GB_OK;
}

static gb_status copy(void *session, void *stream, const gb_product *product, void *result,
                      gb_error *error) {
  return enqueue(session, stream, &(job){copy_now, result, *product}, error);
}

/* A stream that has failed skips its work, so the host waits for it and frees the result itself.
 * The failure stays for whoever finishes the stream. */
static void discard(void *session, void *stream, void *data) {
  gb_matrix *result = data;
  gb_cpu_event end;
  gb_error ignored;
  gb_cpu_record(gb_cpu_stream_of(session, stream), &end);
  gb_cpu_await(end, &ignored);
  for (int array = 0; array < GB_ARRAY_COUNT; array++) free(result->arrays[array]);
  free(result);
}

const gb_sparse_driver gb_sparse_cpu = {
    .open = open_session,
    .load = load,
    .close = close_session,
    .plan = plan,
    .multiply = multiply,
    .prune = prune,
    .check = check,
    .compute = compute,
    .copy = copy,
    .discard = discard,
};
