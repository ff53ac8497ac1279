/* The product of two sparse matrices, whose size is known only once it is computed. */
#include <string.h>

#include "../core/trace.h"
#include "products.h"

static void add_operands(gb_operands *operands, gb_spgemm *spgemm, gb_product *product) {
  gb_describe_product(product, spgemm->operands);
  operands->count = 0;
  for (int which = 0; which < 2; which++)
    gb_operands_add(operands, spgemm->stream, product, which, spgemm->operands[which], GB_READS,
                    GB_READS);
}

void gb_spgemm_force(gb_spgemm *spgemm) {
  if (spgemm->phase != GB_SPGEMM_DEFERRED) return;
  gb_stream *stream = spgemm->stream;
  gb_product product = spgemm->product;
  gb_operands operands;
  gb_enter(stream->device);
  add_operands(&operands, spgemm, &product);
  gb_operands_make_resident(&operands, stream, &product);
  gb_operands_pack(&operands, stream);
  if (!gb_product_is_empty(&product))
    gb_check(GB_SPARSE_DRIVER(spgemm->session, compute, stream->handle, &product, &spgemm->result,
                              &spgemm->entries));
  gb_operands_finish(&operands, stream);
  spgemm->after = gb_last_token(stream, false);
  spgemm->operands[2]->matrix.entries = spgemm->entries;
  spgemm->phase = GB_SPGEMM_COMPUTED;
}

int64_t gb_spgemm_compute(gb_queue queue, gb_handle *handle, int32_t mode_a, int32_t mode_b,
                          int32_t compute, gb_handle *a, gb_handle *b, gb_handle *c,
                          int64_t offer) {
  gb_lock();
  gb_spgemm *spgemm = &gb_check_alive(handle)->spgemm;
  gb_spgemm_discard(spgemm);
  *spgemm = (gb_spgemm){
      .product = {.kind = GB_SPGEMM, .mode_a = mode_a, .mode_b = mode_b, .compute = compute},
      .operands = {a, b, c},
      .stream = gb_stream_of(queue),
  };
  gb_describe_product(&spgemm->product, spgemm->operands);
  spgemm->session = gb_session_for(spgemm->stream, &spgemm->product);
  spgemm->phase = GB_SPGEMM_DEFERRED;
  c->producer = handle;
  if (offer) gb_spgemm_force(spgemm);
  gb_unlock();
  return 1;
}

void gb_spgemm_copy(gb_queue queue, gb_handle *handle, gb_handle *a, gb_handle *b, gb_handle *c) {
  gb_lock();
  gb_spgemm *spgemm = &gb_check_alive(handle)->spgemm;
  if (memcmp(spgemm->operands, (gb_handle *[]){a, b, c}, sizeof spgemm->operands))
    gb_fail(GB_BAD_ARGUMENT, "spgemm: gpu.spgemm_copy needs a COMPUTE of the same matrices first");
  gb_spgemm_force(spgemm);
  gb_product product = spgemm->product;
  gb_stream *stream = gb_stream_of(queue);
  if (stream->device != spgemm->session->device)
    gb_refuse_product(&product, "it was computed on %s", spgemm->session->device->name);
  gb_stream_wait(stream, spgemm->after);
  spgemm->stream = stream;
  gb_check_alive(c)->matrix.entries = spgemm->entries;

  gb_operands operands;
  add_operands(&operands, spgemm, &product);
  unsigned overwrites = GB_WRITES | GB_OVERWRITES;
  gb_operands_add(&operands, stream, &product, 2, c, overwrites, overwrites);
  gb_operands_make_resident(&operands, stream, &product);
  gb_operands_pack(&operands, stream);
  size_t position_bytes = (size_t)(product.c.rows + 1) * gb_number_size(product.c.index_type);
  if (spgemm->entries)
    gb_check_product(&product, GB_SPARSE_DRIVER(spgemm->session, copy, stream->handle, &product,
                                                spgemm->result));
  else gb_zero_bytes(stream, product.c.arrays[GB_POSITIONS], position_bytes);
  gb_operands_finish(&operands, stream);
  spgemm->after = gb_last_token(stream, false);
  gb_trace_library(stream->device, gb_product_name(&product));
  gb_unlock();
}
