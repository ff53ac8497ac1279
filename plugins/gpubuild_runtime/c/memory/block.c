#include "block.h"

#include <malloc.h>
#include <stdlib.h>

#include "../streams/caller_stream.h"
#include "residency.h"
#include "../core/trace.h"
#include "workspace.h"

/* A mirror keeps its buffer's alignment, so a buffer this large gets the device's own. */
enum { LARGE = 4096 };

static pthread_mutex_t kept_lock = PTHREAD_MUTEX_INITIALIZER;
static gb_range *kept;

static void discard(gb_block *block) {
  free(block->users.items);
  free(block);
}

/* Whatever the block overlaps was freed behind the runtime's back. */
static void insert(gb_range **tree, gb_block *block) {
  for (gb_block *stale; (stale = gb_range_first(*tree, block->range.span));) {
    gb_range_remove(tree, &stale->range);
    discard(stale);
  }
  gb_range_insert(tree, &block->range);
}

void gb_block_attach(gb_block *block) {
  insert(&gb_current->call->blocks, block);
  gb_stir(gb_current->call);
}

void gb_block_detach(gb_block *block) { gb_range_remove(&gb_current->call->blocks, &block->range); }

gb_block *gb_block_at(const void *data) {
  return gb_range_first(gb_current->call->blocks, gb_span_at(data, 1));
}

static void keep(gb_block *block) {
  block->users.count = 0;
  block->result = false;
  pthread_mutex_lock(&kept_lock);
  insert(&kept, block);
  pthread_mutex_unlock(&kept_lock);
}

static gb_block *take_kept(const void *data) {
  pthread_mutex_lock(&kept_lock);
  gb_block *block = gb_range_first(kept, gb_span_at(data, 1));
  if (block) gb_range_remove(&kept, &block->range);
  pthread_mutex_unlock(&kept_lock);
  return block;
}

static gb_device *device_of(const void *data) {
  pthread_mutex_lock(&kept_lock);
  gb_block *block = gb_range_first(kept, gb_span_at(data, 1));
  gb_device *device = block ? block->device : NULL;
  pthread_mutex_unlock(&kept_lock);
  return device;
}

const char *gb_device_of(const void *data) {
  gb_device *device = device_of(data);
  return device ? device->name : NULL;
}

gb_block *gb_block_allocate(gb_lane *lane, gb_memory memory, size_t bytes, bool traced) {
  gb_device *device = lane->device;
  if (memory != GB_MEMORY_DEVICE) gb_refuse_in_capture("allocate memory that the host shares");
  gb_block *block = gb_new(sizeof *block);
  size_t taken = bytes ? bytes : 1;
  gb_status status = GB_DRIVE(device, allocate, lane->stream, memory, taken, &block->data);
  if (status != GB_OK) {
    free(block);
    gb_fail(status, "cannot allocate %zu bytes on %s: %s", bytes, device->name,
            gb_current->error.message);
  }
  block->range.span = gb_span_at(block->data, gb_device_bytes(bytes));
  block->bytes = bytes;
  block->memory = memory;
  block->device = device;
  block->untraced = !traced;
  gb_block_attach(block);
  if (memory == GB_MEMORY_DEVICE) gb_tokens_add(&block->users, gb_issue(lane));
  if (traced) gb_trace_memory(device, "alloc", bytes);
  return block;
}

gb_block *gb_block_lend(gb_lane *lane, void *data, size_t bytes) {
  gb_block *block = gb_new(sizeof *block);
  *block = (gb_block){.range.span = gb_span_at(data, gb_device_bytes(bytes)),
                      .data = data,
                      .bytes = bytes,
                      .memory = GB_MEMORY_DEVICE,
                      .device = lane->device,
                      .untraced = true,
                      .lent = true};
  gb_block_attach(block);
  return block;
}

static void *allocate_host(size_t alignment, size_t bytes) {
  if (bytes >= LARGE && alignment < GB_DEVICE_ALIGNMENT) alignment = GB_DEVICE_ALIGNMENT;
  if (bytes >= GB_WIDEST_ACCESS && alignment < GB_WIDEST_ACCESS) alignment = GB_WIDEST_ACCESS;
  if (alignment <= _Alignof(max_align_t)) return malloc(bytes ? bytes : 1);
  void *data;
  return posix_memalign(&data, alignment, bytes ? bytes : 1) == 0 ? data : NULL;
}

gb_block *gb_block_allocate_host(size_t alignment, size_t bytes) {
  if (bytes > PTRDIFF_MAX) gb_fail(GB_BAD_ARGUMENT, "memref.alloc: the size is negative");
  gb_block *block = gb_new(sizeof *block);
  block->data = allocate_host(alignment, bytes);
  if (!block->data) {
    free(block);
    gb_fail(GB_OUT_OF_MEMORY, "cannot allocate %zu bytes on the host", bytes);
  }
  block->range.span = gb_span_at(block->data, bytes ? bytes : 1);
  block->bytes = bytes;
  block->memory = GB_MEMORY_HOST;
  block->sweeps = gb_current->call->sweeps;
  gb_block_attach(block);
  return block;
}

static void release(gb_lane *lane, gb_block *block) {
  gb_device *device = block->device;
  gb_block_detach(block);
  if (!block->lent) gb_note(GB_DRIVE(device, release, lane->stream, block->memory, block->data));
  if (block->memory == GB_MEMORY_DEVICE) gb_issue(lane);
  if (block->place.high) gb_workspace_vacate(lane, block);
  gb_stir(gb_current->call);
  if (block->event) gb_event_give_back(device, block->event);
  if (!block->untraced) gb_trace_memory(device, "free", block->bytes);
  discard(block);
}

static void follow_users(gb_lane *lane, const gb_block *block) {
  gb_follow_each(lane, &block->users);
  if (block->event) gb_check(GB_DRIVE(block->device, event_wait, block->event, lane->stream));
}

void gb_block_free_on(gb_lane *lane, gb_block *block) {
  follow_users(lane, block);
  release(lane, block);
}

void gb_block_free(gb_queue queue, gb_block *block) {
  if (block->memory == GB_MEMORY_HOST) {
    gb_forget_span(block->range.span);
    gb_block_detach(block);
    free(block->data);
    discard(block);
    return;
  }
  gb_lane *lane = gb_lane_of(queue);
  if (lane->device != block->device) {
    gb_token before = gb_tail(lane, false);
    gb_enter(block->device);
    lane = gb_idle_lane(block->device);
    gb_follow(lane, before);
  }
  follow_users(lane, block);
  if (block->memory != GB_MEMORY_DEVICE) {
    gb_await(gb_issue(lane));
    gb_enter(block->device);
  }
  release(lane, block);
}

bool gb_block_is_blank(const gb_block *block) {
  /* One gb_touch_all may also stand for later stores, to buffers that did not exist yet. */
  return !block->written && !gb_current->call->sweeps;
}

void gb_blocks_written(gb_span span, bool foreign) {
  gb_range *tree = gb_current->call->blocks;
  for (gb_block *block = gb_range_first(tree, span); block;
       block = gb_range_next(tree, &block->range, span)) {
    block->written = true;
    block->foreign |= foreign && block->memory == GB_MEMORY_HOST;
  }
}

void gb_blocks_stamp(gb_lane *lane) {
  gb_range *tree = gb_current->call->blocks;
  for (gb_block *block = gb_range_first(tree, GB_EVERYWHERE); block;
       block = gb_range_next(tree, &block->range, GB_EVERYWHERE)) {
    if (block->device != lane->device) continue;
    gb_refuse_in_capture("return a new buffer, or leave one allocated,");
    if (!block->event) block->event = gb_event_take(lane->device);
    gb_check(GB_DRIVE(lane->device, event_record, block->event, lane->stream));
  }
}

void gb_blocks_end(void) {
  gb_invocation *call = gb_current->call;
  bool failed = call->status != GB_OK;
  while (call->blocks) {
    gb_block *block = (gb_block *)call->blocks;
    gb_lane *lane = failed && block->device ? gb_first_lane(block->device) : NULL;
    if (lane && gb_try_enter(block->device)) {
      release(lane, block);
      continue;
    }
    gb_block_detach(block);
    block->place = (gb_span){0, 0};
    if ((block->device && !block->lent) || (block->result && !failed)) {
      keep(block);
      continue;
    }
    /* Code that had a bare pointer to it may have freed it as well. */
    if (failed && !block->lent && !block->foreign && block->sweeps == call->sweeps)
      free(block->data);
    discard(block);
  }
}

void gb_blocks_unload(gb_device *device) {
  pthread_mutex_lock(&kept_lock);
  for (gb_block *block = gb_range_first(kept, GB_EVERYWHERE); block;
       block = gb_range_next(kept, &block->range, GB_EVERYWHERE)) {
    if (block->device != device || !block->event) continue;
    gb_note(GB_DRIVE(device, event_finish, block->event));
    gb_event_give_back(device, block->event);
    block->event = NULL;
  }
  pthread_mutex_unlock(&kept_lock);
}

/* A graph would free it again at each launch. It comes before the block is taken, which a failed
 * call would free. */
static void check_freeing(const void *data) {
  if (gb_block_at(data) || !device_of(data)) return;
  gb_adopt_callers_stream();
  gb_refuse_in_capture("free a buffer that it has not allocated");
}

/* This call's block at `data`, which may be one that an earlier call left. */
static gb_block *adopt(const void *data, bool host) {
  gb_block *block = gb_block_at(data);
  if (!block && (block = take_kept(data))) {
    if ((block->memory == GB_MEMORY_HOST) != host) {
      keep(block);
      return NULL;
    }
    gb_block_attach(block);
  }
  return block && (block->memory == GB_MEMORY_HOST) == host ? block : NULL;
}

void *gb_allocate(gb_queue queue, int32_t host_shared, int64_t size, int64_t rank,
                  const void *pack) {
  size_t bytes = gb_byte_count("gpu.alloc", size, rank, pack);
  gb_memory memory = host_shared ? GB_MEMORY_SHARED : GB_MEMORY_DEVICE;
  gb_lock();
  void *data = gb_block_allocate(gb_lane_of(queue), memory, bytes, true)->data;
  gb_unlock();
  return data;
}

void gb_free(gb_queue queue, int64_t size, int64_t rank, const void *pack) {
  gb_view view = gb_view_of(size, rank, pack);
  gb_lock();
  check_freeing(view.allocated);
  gb_block *block = adopt(view.allocated, false);
  if (!block)
    gb_fail(GB_BAD_ARGUMENT, "gpu.dealloc: the buffer is not from gpu.alloc, or is already freed");
  gb_block_free(queue, block);
  gb_unlock();
}

/* C code may call back into host code on a thread of its own, so these work with no context. */

void *_mlir_memref_to_llvm_aligned_alloc(size_t alignment, size_t bytes) {
  if (!gb_current) return allocate_host(alignment, bytes);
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
    discard(block);
  }
  if ((block = adopt(data, true))) {
    gb_block_free(GB_CALL_QUEUE, block);
  } else if (gb_is_on_host(gb_locate(gb_span_at(data, 1)).memory)) {
    gb_forget_span(gb_span_at(data, malloc_usable_size(data)));
    free(data);
  } else {
    gb_fail(GB_BAD_ARGUMENT, "memref.dealloc: the buffer is a device's; use gpu.dealloc");
  }
  gb_unlock();
}

typedef struct allocation {
  size_t bytes;
  void *data;
} allocation;

static void allocate_for_caller(void *data) {
  allocation *request = data;
  int64_t bytes = request->bytes > INT64_MAX ? INT64_MAX : (int64_t)request->bytes;
  request->data = gb_allocate(GB_CALL_QUEUE, false, 1, 1, &bytes);
}

gb_status gb_device_allocate(size_t bytes, void **data) {
  allocation request = {bytes, NULL};
  gb_status status = gb_invoke(allocate_for_caller, &request);
  *data = status == GB_OK ? request.data : NULL;
  return status;
}

static void release_for_caller(void *data) {
  gb_context *context = gb_lock();
  context->device = device_of(data);
  check_freeing(data);
  gb_block *block = take_kept(data);
  if (!block)
    gb_fail(GB_BAD_ARGUMENT, "cannot release the buffer: it is not from %s, or is already released",
            gb_this_program.name);
  gb_block_attach(block);
  gb_block_free(GB_CALL_QUEUE, block);
  gb_unlock();
}

gb_status gb_release(void *data) {
  if (!data) return GB_OK;
  gb_block *block = device_of(data) ? NULL : take_kept(data);
  if (!block) return gb_invoke(release_for_caller, data);
  free(block->data);
  discard(block);
  return GB_OK;
}
