#include "block.h"

#include <stdlib.h>

#include "../core/span_set.h"
#include "../core/trace.h"

/* A mirror keeps its buffer's alignment, so a buffer this large gets the device's own. */
enum { LARGE = 4096 };

static pthread_mutex_t kept_lock = PTHREAD_MUTEX_INITIALIZER;
static gb_range *kept;

void gb_block_discard(gb_block *block) {
  free(block->users.items);
  free(block);
}

/* Whatever the block overlaps was freed behind the runtime's back. */
static void insert(gb_range **tree, gb_block *block) {
  for (gb_block *stale; (stale = gb_range_first(*tree, block->range.span));) {
    gb_range_remove(tree, &stale->range);
    gb_block_discard(stale);
  }
  gb_range_insert(tree, &block->range);
}

void gb_block_attach(gb_block *block) {
  insert(&gb_current->call->blocks, block);
  gb_invalidate_touches(gb_current->call);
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

gb_block *gb_take_kept(const void *data) {
  pthread_mutex_lock(&kept_lock);
  gb_block *block = gb_range_first(kept, gb_span_at(data, 1));
  if (block) gb_range_remove(&kept, &block->range);
  pthread_mutex_unlock(&kept_lock);
  return block;
}

gb_device *gb_kept_device(const void *data) {
  pthread_mutex_lock(&kept_lock);
  gb_block *block = gb_range_first(kept, gb_span_at(data, 1));
  gb_device *device = block ? block->device : NULL;
  pthread_mutex_unlock(&kept_lock);
  return device;
}

const char *gb_device_of(const void *data) {
  gb_device *device = gb_kept_device(data);
  return device ? device->name : NULL;
}

gb_block *gb_block_allocate(gb_stream *stream, gb_memory memory, size_t bytes, bool traced) {
  gb_device *device = stream->device;
  if (memory != GB_MEMORY_DEVICE) gb_refuse_in_capture("allocate memory that the host shares");
  gb_block *block = gb_new(sizeof *block);
  size_t taken = bytes ? bytes : 1;
  gb_status status = GB_DRIVER(device, allocate, stream->handle, memory, taken, &block->data);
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
  if (memory == GB_MEMORY_DEVICE) gb_tokens_add(&block->users, gb_issue(stream));
  else gb_current->call->has_shared_memory = true;
  if (traced) gb_trace_memory(device, "alloc", bytes);
  return block;
}

gb_block *gb_block_suballocate(gb_stream *stream, void *data, size_t bytes) {
  gb_block *block = gb_new(sizeof *block);
  *block = (gb_block){.range.span = gb_span_at(data, gb_device_bytes(bytes)),
                      .data = data,
                      .bytes = bytes,
                      .memory = GB_MEMORY_DEVICE,
                      .device = stream->device,
                      .untraced = true,
                      .suballocated = true};
  gb_block_attach(block);
  return block;
}

void *gb_host_malloc(size_t alignment, size_t bytes) {
  if (bytes >= LARGE && alignment < GB_DEVICE_ALIGNMENT) alignment = GB_DEVICE_ALIGNMENT;
  if (bytes >= GB_MAX_ACCESS_BYTES && alignment < GB_MAX_ACCESS_BYTES)
    alignment = GB_MAX_ACCESS_BYTES;
  if (alignment <= _Alignof(max_align_t)) return malloc(bytes ? bytes : 1);
  void *data;
  return posix_memalign(&data, alignment, bytes ? bytes : 1) == 0 ? data : NULL;
}

gb_block *gb_block_allocate_host(size_t alignment, size_t bytes) {
  if (bytes > PTRDIFF_MAX) gb_fail(GB_BAD_ARGUMENT, "memref.alloc: the size is negative");
  gb_block *block = gb_new(sizeof *block);
  block->data = gb_host_malloc(alignment, bytes);
  if (!block->data) {
    free(block);
    gb_fail(GB_OUT_OF_MEMORY, "cannot allocate %zu bytes on the host", bytes);
  }
  for (uint32_t index = 0; index < gb_this_program.driver_count; index++) {
    const gb_driver *driver = gb_this_program.drivers[index];
    if (driver->poison) driver->poison(block->data, bytes);
  }
  block->range.span = gb_span_at(block->data, bytes ? bytes : 1);
  block->bytes = bytes;
  block->memory = GB_MEMORY_HOST;
  block->touch_all_count = gb_current->call->touch_all_count;
  gb_block_attach(block);
  return block;
}

static void release(gb_stream *stream, gb_block *block) {
  gb_device *device = block->device;
  gb_block_detach(block);
  if (!block->suballocated)
    gb_report_status(GB_DRIVER(device, release, stream->handle, block->memory, block->data));
  if (block->memory == GB_MEMORY_DEVICE) gb_issue(stream);
  if (block->arena && gb_current->call->status == GB_OK && block->arena->stream == stream)
    gb_spans_remove(&block->arena->taken, block->offsets);
  gb_invalidate_touches(gb_current->call);
  if (block->event) gb_event_put_back(device, block->event);
  if (!block->untraced) gb_trace_memory(device, "free", block->bytes);
  gb_block_discard(block);
}

static void wait_for_users(gb_stream *stream, const gb_block *block) {
  gb_stream_wait_each(stream, &block->users);
  if (block->event) gb_check(GB_DRIVER(block->device, event_wait, block->event, stream->handle));
}

void gb_block_free_on(gb_stream *stream, gb_block *block) {
  wait_for_users(stream, block);
  release(stream, block);
}

static void free_host(const gb_block *block) {
  for (uint32_t index = 0; index < gb_this_program.driver_count; index++) {
    const gb_driver *driver = gb_this_program.drivers[index];
    if (driver->quarantine && driver->quarantine(block->data, block->bytes)) return;
  }
  free(block->data);
}

void gb_block_free(gb_queue queue, gb_block *block) {
  if (block->memory == GB_MEMORY_HOST) {
    gb_block_detach(block);
    free_host(block);
    gb_block_discard(block);
    return;
  }
  gb_stream *stream = gb_stream_of(queue);
  if (stream->device != block->device) {
    gb_token before = gb_last_token(stream, false);
    gb_enter(block->device);
    stream = gb_idle_stream(block->device);
    gb_stream_wait(stream, before);
  }
  wait_for_users(stream, block);
  if (block->memory != GB_MEMORY_DEVICE) {
    gb_synchronize(gb_issue(stream));
    gb_enter(block->device);
  }
  release(stream, block);
}

bool gb_block_is_uninitialized(const gb_block *block) {
  /* One gb_touch_all may also stand for later stores, to buffers that did not exist yet. */
  return !block->written && !gb_current->call->touch_all_count;
}

void gb_blocks_written(gb_span span, bool foreign) {
  gb_range *tree = gb_current->call->blocks;
  for (gb_block *block = gb_range_first(tree, span); block;
       block = gb_range_next(tree, &block->range, span)) {
    block->written = true;
    block->foreign |= foreign && block->memory == GB_MEMORY_HOST;
  }
}

void gb_blocks_record_events(gb_stream *stream) {
  gb_range *tree = gb_current->call->blocks;
  for (gb_block *block = gb_range_first(tree, GB_EVERYWHERE); block;
       block = gb_range_next(tree, &block->range, GB_EVERYWHERE)) {
    if (block->device != stream->device) continue;
    gb_refuse_in_capture("return a new buffer, or leave one allocated,");
    if (!block->event) block->event = gb_event_take(stream->device);
    gb_check(GB_DRIVER(stream->device, event_record, block->event, stream->handle));
  }
}

void gb_blocks_end(void) {
  gb_invocation *call = gb_current->call;
  bool failed = call->status != GB_OK;
  while (call->blocks) {
    gb_block *block = (gb_block *)call->blocks;
    gb_stream *stream = failed && block->device ? gb_first_stream(block->device) : NULL;
    if (stream && gb_try_enter(block->device)) {
      release(stream, block);
      continue;
    }
    gb_block_detach(block);
    block->arena = NULL;
    if ((block->device && !block->suballocated) || (block->result && !failed)) {
      keep(block);
      continue;
    }
    /* Code that had a bare pointer to it may have freed it as well. */
    if (failed && !block->suballocated && !block->foreign &&
        block->touch_all_count == call->touch_all_count)
      free(block->data);
    gb_block_discard(block);
  }
}

void gb_blocks_unload(gb_device *device) {
  pthread_mutex_lock(&kept_lock);
  for (gb_block *block = gb_range_first(kept, GB_EVERYWHERE); block;
       block = gb_range_next(kept, &block->range, GB_EVERYWHERE)) {
    if (block->device != device || !block->event) continue;
    gb_report_status(GB_DRIVER(device, event_finish, block->event));
    gb_event_put_back(device, block->event);
    block->event = NULL;
  }
  pthread_mutex_unlock(&kept_lock);
}

gb_block *gb_block_adopt(const void *data, bool host) {
  gb_block *block = gb_block_at(data);
  if (!block && (block = gb_take_kept(data))) {
    if ((block->memory == GB_MEMORY_HOST) != host) {
      keep(block);
      return NULL;
    }
    gb_block_attach(block);
  }
  return block && (block->memory == GB_MEMORY_HOST) == host ? block : NULL;
}
