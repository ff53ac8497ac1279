/* The products whose result has a known size. */
#include "../memory/layout.h"
#include "../core/trace.h"
#include "products.h"

static bool prunes(gb_pruning pruning) {
  return pruning == GB_PRUNE || pruning == GB_PRUNE_AND_CHECK;
}

static void run(gb_lane *lane, gb_session *session, gb_product *product, gb_operands *operands,
                gb_pruning pruning) {
  /* cuSPARSELt drops what does not fit the pattern, and says nothing. */
  bool checks = pruning == GB_CHECK || pruning == GB_PRUNE_AND_CHECK;
  gb_block *verdict =
      checks ? gb_block_allocate(lane, GB_MEMORY_DEVICE, sizeof(int32_t), false) : NULL;
  void *plan, *workspace;
  /* Growing the workspace takes the place on the lane that the operands were readied for. */
  do {
    size_t bytes;
    gb_operands_reach(operands, lane, product);
    gb_check_product(product, GB_SPARSE_DRIVE(session, plan, lane->stream, product, &plan, &bytes));
    workspace = gb_workspace_of(lane, bytes);
  } while (!workspace);

  gb_operands_pack(operands, lane);
  if (prunes(pruning))
    gb_check_product(product, GB_SPARSE_DRIVE(session, prune, lane->stream, product, plan));
  if (checks)
    gb_check_product(product,
                     GB_SPARSE_DRIVE(session, check, lane->stream, product, plan, verdict->data));
  gb_check_product(product,
                   GB_SPARSE_DRIVE(session, multiply, lane->stream, product, plan, workspace));
  gb_operands_finish(operands, lane);
  if (!checks) return;

  int32_t invalid;
  gb_copy_bytes(lane, (uintptr_t)&invalid, (uintptr_t)verdict->data, sizeof invalid);
  gb_block_free_on(lane, verdict);
  gb_await(gb_issue(lane));
  if (invalid) gb_refuse_product(product, "A does not have the 2:4 pattern");
}

void gb_sparse_multiply(gb_queue queue, int32_t kind, int32_t mode_a, int32_t mode_b,
                        int32_t compute, gb_handle *a, gb_handle *b, gb_handle *c) {
  gb_product product = {.kind = kind, .mode_a = mode_a, .mode_b = mode_b, .compute = compute};
  gb_lock();
  gb_describe_product(&product, (gb_handle *[]){a, b, c});
  gb_lane *lane = gb_lane_of(queue);
  gb_session *session = gb_session_for(lane, &product);

  gb_operands operands;
  operands.count = 0;
  unsigned pruned = prunes(a->pruning) ? GB_WRITES : 0;
  gb_operands_add(&operands, lane, &product, 0, a, GB_READS, GB_READS | pruned);
  gb_operands_add(&operands, lane, &product, 1, b, GB_READS, GB_READS);
  gb_operands_add(&operands, lane, &product, 2, c, GB_READS, GB_READS | GB_WRITES);
  if (!gb_product_is_empty(&product)) run(lane, session, &product, &operands, a->pruning);
  gb_trace_library(lane->device, gb_product_name(&product));
  gb_unlock();
}
