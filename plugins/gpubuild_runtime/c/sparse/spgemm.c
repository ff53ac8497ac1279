/* The product of two sparse matrices, whose size is known only once it is computed. */
#include <string.h>

#include "../core/trace.h"
#include "products.h"

static void add_factors(gb_operands *operands, gb_spgemm *spgemm, gb_product *product) {
  gb_describe_product(product, spgemm->operands);
  operands->count = 0;
  for (int which = 0; which < 2; which++)
    gb_operands_add(operands, spgemm->lane, product, which, spgemm->operands[which], GB_READS,
                    GB_READS);
}

void gb_spgemm_catch_up(gb_spgemm *spgemm) {
  if (spgemm->phase != GB_SPGEMM_ASKED) return;
  gb_lane *lane = spgemm->lane;
  gb_product product = spgemm->product;
  gb_operands operands;
  gb_enter(lane->device);
  add_factors(&operands, spgemm, &product);
  gb_operands_reach(&operands, lane, &product);
  gb_operands_pack(&operands, lane);
  if (!gb_product_is_empty(&product))
    gb_check(GB_SPARSE_DRIVE(spgemm->session, compute, lane->stream, &product, &spgemm->result,
                             &spgemm->entries));
  gb_operands_finish(&operands, lane);
  spgemm->after = gb_tail(lane, false);
  spgemm->operands[2]->matrix.entries = spgemm->entries;
  spgemm->phase = GB_SPGEMM_COMPUTED;
}

int64_t gb_spgemm_compute(gb_queue queue, gb_handle *handle, int32_t mode_a, int32_t mode_b,
                          int32_t compute, gb_handle *a, gb_handle *b, gb_handle *c,
                          int64_t offer) {
  gb_lock();
  gb_spgemm *spgemm = &gb_alive(handle)->spgemm;
  gb_spgemm_discard(spgemm);
  *spgemm = (gb_spgemm){
      .product = {.kind = GB_SPGEMM, .mode_a = mode_a, .mode_b = mode_b, .compute = compute},
      .operands = {a, b, c},
      .lane = gb_lane_of(queue),
  };
  gb_describe_product(&spgemm->product, spgemm->operands);
  spgemm->session = gb_session_for(spgemm->lane, &spgemm->product);
  spgemm->phase = GB_SPGEMM_ASKED;
  c->producer = handle;
  if (offer) gb_spgemm_catch_up(spgemm);
  gb_unlock();
  return 1;
}

void gb_spgemm_copy(gb_queue queue, gb_handle *handle, gb_handle *a, gb_handle *b, gb_handle *c) {
  gb_lock();
  gb_spgemm *spgemm = &gb_alive(handle)->spgemm;
  if (memcmp(spgemm->operands, (gb_handle *[]){a, b, c}, sizeof spgemm->operands))
    gb_fail(GB_BAD_ARGUMENT, "spgemm: gpu.spgemm_copy needs a COMPUTE of the same matrices first");
  gb_spgemm_catch_up(spgemm);
  gb_product product = spgemm->product;
  gb_lane *lane = gb_lane_of(queue);
  if (lane->device != spgemm->session->device)
    gb_refuse_product(&product, "it was computed on %s", spgemm->session->device->name);
  gb_follow(lane, spgemm->after);
  spgemm->lane = lane;
  gb_alive(c)->matrix.entries = spgemm->entries;

  gb_operands operands;
  add_factors(&operands, spgemm, &product);
  unsigned overwrites = GB_WRITES | GB_OVERWRITES;
  gb_operands_add(&operands, lane, &product, 2, c, overwrites, overwrites);
  gb_operands_reach(&operands, lane, &product);
  gb_operands_pack(&operands, lane);
  size_t position_bytes = (size_t)(product.c.rows + 1) * gb_number_size(product.c.index_type);
  if (spgemm->entries)
    gb_check_product(&product, GB_SPARSE_DRIVE(spgemm->session, copy, lane->stream, &product,
                                               spgemm->result));
  else gb_zero_bytes(lane, product.c.arrays[GB_POSITIONS], position_bytes);
  gb_operands_finish(&operands, lane);
  spgemm->after = gb_tail(lane, false);
  gb_trace_library(lane->device, gb_product_name(&product));
  gb_unlock();
}
