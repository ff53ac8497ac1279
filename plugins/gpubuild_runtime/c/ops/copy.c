/* Copies and fills that the program asks for. */
#include <string.h>

#include "../core/trace.h"
#include "../memory/constant.h"
#include "../memory/mirror.h"
#include "../memory/reorder.h"
#include "../memref/overlap.h"
#include "ops.h"

static void check_shapes(const char *op, const gb_view *to, const gb_view *from) {
  if (to->rank != from->rank || memcmp(to->sizes, from->sizes, (size_t)to->rank * sizeof(int64_t)))
    gb_fail(GB_BAD_ARGUMENT, "%s: the source has sizes %s, but the destination %s", op,
            gb_format_list(from->rank, from->sizes).text, gb_format_list(to->rank, to->sizes).text);
}

/* Whether a copy must take a device's side of `span`. */
static bool is_on_device(gb_span span) {
  gb_memory memory = gb_locate(span).memory;
  return memory == GB_MEMORY_HOST ? gb_mirrors_newer(span) : memory != GB_MEMORY_PINNED;
}

static void copy_on_host(const gb_view *to, const gb_view *from) {
  gb_layout layout;
  gb_layout_of(&layout, to, from, to->size);
  gb_touch_span(GB_READS, from->span);
  gb_touch_span(GB_WRITES, to->span);
  unsigned depth = gb_suspend_lock();
  gb_layout_copy_on_host(&layout);
  gb_resume_lock(depth);
}

/* `strides` has space for those of the view's rank. */
static gb_view packed_like(const gb_view *like, const gb_block *block, int64_t *strides) {
  gb_row_major_strides(like->rank, like->sizes, strides);
  gb_view view = *like;
  view.first = (uintptr_t)(view.allocated = block->data);
  view.strides = strides;
  gb_view_measure(&view);
  return view;
}

gb_block *gb_clone_view(const char *op, gb_queue queue, const gb_view *view, bool on_device) {
  size_t bytes = gb_byte_count(op, view->size, view->rank, view->sizes);
  gb_block *block = on_device
                        ? gb_block_allocate(gb_stream_of(queue), GB_MEMORY_DEVICE, bytes, true)
                        : gb_block_allocate_host(1, bytes);
  int64_t strides[view->rank + 1];
  gb_view copy = packed_like(view, block, strides);
  gb_copy_view(op, queue, &copy, view, on_device);
  return block;
}

void gb_restore_view(const char *op, gb_queue queue, const gb_view *to, gb_block *clone,
                     bool stay) {
  int64_t strides[to->rank + 1];
  gb_view copy = packed_like(to, clone, strides);
  gb_copy_view(op, queue, to, &copy, stay);
  gb_deallocate(queue, clone);
}

void gb_copy_view(const char *op, gb_queue queue, const gb_view *to, const gb_view *from,
                  bool stay) {
  check_shapes(op, to, from);
  if (gb_view_is_empty(to) || gb_views_coincide(to, from)) return;
  bool from_device = is_on_device(from->span), to_device = is_on_device(to->span);
  if (gb_views_overlap(to, from)) {
    gb_restore_view(op, queue, to, gb_clone_view(op, queue, from, from_device), stay);
    return;
  }
  if (!from_device && !to_device && queue == GB_CALL_QUEUE) {
    copy_on_host(to, from);
    return;
  }
  to_device |= stay && from_device && gb_locate(to->span).memory == GB_MEMORY_HOST;
  from_device |=
      to_device && (gb_mirrors_valid(from->span) || (stay && gb_is_constant(from->span)));

  gb_stream *stream = gb_stream_of(queue);
  gb_use uses[] = {
      {.view = *from, .access = GB_READS | (from_device ? 0 : GB_IN_PLACE)},
      {.view = *to, .access = GB_WRITES | GB_OVERWRITES | (to_device ? 0 : GB_IN_PLACE)},
  };
  gb_layout layout;
  gb_layout_of(&layout, to, from, to->size);
  size_t spare = gb_layout_scratch(&layout);
  gb_block *scratch = spare ? gb_block_allocate(stream, GB_MEMORY_DEVICE, spare, false) : NULL;
  gb_make_resident(stream, uses, 2);
  for (const gb_use *use = uses; use < uses + 2; use++)
    if (use->location.memory == GB_MEMORY_OTHER_DEVICE)
      gb_wait_for_owner(stream, (const void *)use->view.first);
  if (from_device) layout.from += uses[0].shift;
  if (to_device) layout.to += uses[1].shift;
  gb_layout_reorder(stream, &layout, scratch ? (uintptr_t)scratch->data : 0);
  gb_issue(stream);
  if (scratch) gb_block_free_on(stream, scratch);
  if (from_device || to_device)
    gb_trace_copy(stream->device, gb_layout_bytes(&layout),
                  !to_device    ? GB_TO_HOST
                  : from_device ? GB_ON_DEVICE
                                : GB_TO_DEVICE);
}

static void copy_pack(const char *op, gb_queue queue, int64_t size, int64_t rank, const void *pack,
                      bool stay) {
  gb_view to = gb_view_of(size, rank, pack);
  gb_view from = gb_view_of(size, rank, (const char *)pack + gb_packed_bytes(rank));
  gb_lock();
  gb_copy_view(op, queue, &to, &from, stay);
  gb_unlock();
}

void gb_copy(gb_queue queue, int64_t size, int64_t rank, const void *pack) {
  copy_pack("gpu.memcpy", queue, size, rank, pack, false);
}

void gb_assign(int64_t size, int64_t rank, const void *pack) {
  copy_pack("memref.copy", GB_CALL_QUEUE, size, rank, pack, true);
}

void gb_fill(gb_queue queue, int64_t size, int64_t rank, const void *pack) {
  gb_use use = {.view = gb_view_of(size, rank, pack), .access = GB_WRITES | GB_OVERWRITES};
  if (gb_view_is_empty(&use.view)) return;
  gb_lock();
  gb_stream *stream = gb_stream_of(queue);
  gb_make_resident(stream, &use, 1);
  if (use.location.memory == GB_MEMORY_OTHER_DEVICE)
    gb_fail(GB_DEVICE_ERROR, "gpu.memset: the buffer is not on %s", stream->device->name);

  /* A driver fills with 4 bytes at most. A wider value takes a pass for each piece, unless they
   * are all alike. */
  const char *value = (const char *)pack + gb_packed_bytes(rank);
  int64_t piece = 4;
  while (size % piece || use.view.first % (uintptr_t)piece) piece /= 2;
  int64_t width = memcmp(value, value + piece, (size_t)(size - piece)) == 0 ? size : piece;
  gb_layout layout;
  gb_layout_of(&layout, &use.view, &use.view, width);
  layout.to += use.shift;
  for (int64_t at = 0; at < size; at += width, layout.to += (uintptr_t)width)
    gb_layout_fill(stream, &layout, value + at, (size_t)piece);
  gb_issue(stream);
  gb_unlock();
}
