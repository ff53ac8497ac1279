/* The products whose result has a known size. */
#include "../memory/layout.h"
#include "../core/trace.h"
#include "products.h"

static bool prunes(gb_pruning pruning) {
  return pruning == GB_PRUNE || pruning == GB_PRUNE_AND_CHECK;
}

static void run(gb_stream *stream, gb_session *session, gb_product *product, gb_operands *operands,
                gb_pruning pruning) {
  /* cuSPARSELt drops what does not fit the pattern, and says nothing. */
  bool checks = pruning == GB_CHECK || pruning == GB_PRUNE_AND_CHECK;
  gb_block *verdict =
      checks ? gb_block_allocate(stream, GB_MEMORY_DEVICE, sizeof(int32_t), false) : NULL;
  void *plan, *workspace;
  /* Growing the workspace is an op, and the operands were made resident for the stream's next one.
   */
  do {
    size_t bytes;
    gb_operands_make_resident(operands, stream, product);
    gb_check_product(product,
                     GB_SPARSE_DRIVER(session, plan, stream->handle, product, &plan, &bytes));
    workspace = gb_workspace_of(stream, bytes);
  } while (!workspace);

  gb_operands_pack(operands, stream);
  if (prunes(pruning))
    gb_check_product(product, GB_SPARSE_DRIVER(session, prune, stream->handle, product, plan));
  if (checks)
    gb_check_product(
        product, GB_SPARSE_DRIVER(session, check, stream->handle, product, plan, verdict->data));
  gb_check_product(product,
                   GB_SPARSE_DRIVER(session, multiply, stream->handle, product, plan, workspace));
  gb_operands_finish(operands, stream);
  if (!checks) return;

  int32_t invalid;
  gb_copy_bytes(stream, (uintptr_t)&invalid, (uintptr_t)verdict->data, sizeof invalid);
  gb_block_free_on(stream, verdict);
  gb_synchronize(gb_issue(stream));
  if (invalid) gb_refuse_product(product, "A does not have the 2:4 pattern");
}

void gb_sparse_multiply(gb_queue queue, int32_t kind, int32_t mode_a, int32_t mode_b,
                        int32_t compute, gb_handle *a, gb_handle *b, gb_handle *c) {
  gb_product product = {.kind = kind, .mode_a = mode_a, .mode_b = mode_b, .compute = compute};
  gb_lock();
  gb_describe_product(&product, (gb_handle *[]){a, b, c});
  gb_stream *stream = gb_stream_of(queue);
  gb_session *session = gb_session_for(stream, &product);

  gb_operands operands;
  operands.count = 0;
  unsigned pruned = prunes(a->pruning) ? GB_WRITES : 0;
  gb_operands_add(&operands, stream, &product, 0, a, GB_READS, GB_READS | pruned);
  gb_operands_add(&operands, stream, &product, 1, b, GB_READS, GB_READS);
  gb_operands_add(&operands, stream, &product, 2, c, GB_READS, GB_READS | GB_WRITES);
  if (!gb_product_is_empty(&product)) run(stream, session, &product, &operands, a->pruning);
  gb_trace_library(stream->device, gb_product_name(&product));
  gb_unlock();
}
