/* gpu.alloc, memref.alloc and their deallocs. */
#include <malloc.h>
#include <stdlib.h>

#include "ops.h"

void gb_deallocate(gb_queue queue, gb_block *block) {
  if (block->memory == GB_MEMORY_HOST) gb_forget_span(block->range.span);
  gb_block_free(queue, block);
}

/* A graph would free it again at each launch. It comes before the block is taken, which a failed
 * call would free. */
static void check_freeing(const void *data) {
  if (gb_block_at(data) || !gb_kept_device(data)) return;
  gb_adopt_callers_stream();
  gb_refuse_in_capture("free a buffer that it has not allocated");
}

void *gb_allocate(gb_queue queue, int32_t host_shared, int64_t size, int64_t rank,
                  const void *pack) {
  size_t bytes = gb_byte_count("gpu.alloc", size, rank, pack);
  gb_memory memory = host_shared ? GB_MEMORY_SHARED : GB_MEMORY_DEVICE;
  gb_lock();
  void *data = gb_block_allocate(gb_stream_of(queue), memory, bytes, true)->data;
  gb_unlock();
  return data;
}

void gb_free(gb_queue queue, int64_t size, int64_t rank, const void *pack) {
  gb_view view = gb_view_of(size, rank, pack);
  gb_lock();
  check_freeing(view.allocated);
  gb_block *block = gb_block_adopt(view.allocated, false);
  if (!block)
    gb_fail(GB_BAD_ARGUMENT, "gpu.dealloc: the buffer is not from gpu.alloc, or is already freed");
  gb_deallocate(queue, block);
  gb_unlock();
}

/* C code may call back into host code on a thread of its own, so these work with no context. */

void *_mlir_memref_to_llvm_aligned_alloc(size_t alignment, size_t bytes) {
  if (!gb_current) return gb_host_malloc(alignment, bytes);
  gb_lock();
  void *data = gb_block_allocate_host(alignment, bytes)->data;
  gb_unlock();
  return data;
}

void *_mlir_memref_to_llvm_alloc(size_t bytes) {
  return _mlir_memref_to_llvm_aligned_alloc(1, bytes);
}

void _mlir_memref_to_llvm_free(void *data) {
  if (!gb_current || !data) {
    free(data);
    return;
  }
  gb_lock();
  gb_block *block = gb_block_at(data);
  if (block && block->memory == GB_MEMORY_HOST && (block->foreign || block->data != data)) {
    /* C code may have freed it, and `data` be another buffer in its place. */
    gb_block_detach(block);
    gb_block_discard(block);
  }
  if ((block = gb_block_adopt(data, true))) {
    gb_deallocate(GB_CALL_QUEUE, block);
  } else if (gb_is_on_host(gb_locate(gb_span_at(data, 1)).memory)) {
    gb_forget_span(gb_span_at(data, malloc_usable_size(data)));
    free(data);
  } else {
    gb_fail(GB_BAD_ARGUMENT, "memref.dealloc: the buffer is a device's; use gpu.dealloc");
  }
  gb_unlock();
}

void gb_free_kept(void *data) {
  gb_context *context = gb_lock();
  context->device = gb_kept_device(data);
  check_freeing(data);
  gb_block *block = gb_take_kept(data);
  if (!block)
    gb_fail(GB_BAD_ARGUMENT, "cannot release the buffer: it is not from %s, or is already released",
            gb_this_program.name);
  gb_block_attach(block);
  gb_deallocate(GB_CALL_QUEUE, block);
  gb_unlock();
}
