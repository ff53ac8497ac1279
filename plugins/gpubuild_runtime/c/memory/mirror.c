#include "mirror.h"

#include <stdlib.h>
#include <string.h>

#include "../core/span_set.h"
#include "../core/trace.h"
#include "layout.h"

/* A written view with gaps, which may belong to another thread and so are never written back. */
typedef struct gb_dirty_view {
  struct gb_dirty_view *next;
  gb_span span;
  gb_layout layout;
} gb_dirty_view;

static gb_mirror *first(gb_span span) { return gb_range_first(gb_current->call->mirrors, span); }

static gb_mirror *next(const gb_mirror *mirror, gb_span span) {
  return gb_range_next(gb_current->call->mirrors, &mirror->range, span);
}

/* Where the runtime puts the transfers that the host asks for. */
static gb_stream *stream_for(const gb_mirror *mirror) {
  gb_device *device = mirror->storage->device;
  if (device == gb_need_device()) return gb_stream_of(GB_CALL_QUEUE);
  gb_enter(device);
  return gb_idle_stream(device);
}

/* Counts an op that the runtime added. Other streams may wait for it, and must not thereby wait for
 * the program's next op, which could be a kernel that waits for theirs. Async ops wait for all of
 * the call's own queue anyway. */
static gb_token publish(gb_stream *stream, gb_mirror *mirror) {
  gb_context *context = gb_current;
  gb_tokens_add(&mirror->storage->users, gb_issue(stream));
  context->call->relocations++;
  return mirror->ready = gb_last_token(stream, context->is_task || stream != context->stream);
}

static void discard(gb_mirror *mirror) {
  for (gb_dirty_view *gapped; (gapped = mirror->dirty_views); free(gapped))
    mirror->dirty_views = gapped->next;
  free(mirror->valid.items);
  free(mirror->dirty.items);
  free(mirror);
}

static void forget(gb_mirror *mirror) {
  gb_invocation *call = gb_current->call;
  gb_range_remove(&call->mirrors, &mirror->range);
  call->relocations++;
  discard(mirror);
}

void gb_mirrors_discard(void) {
  while (gb_current->call->mirrors) forget((gb_mirror *)gb_current->call->mirrors);
}

static bool is_newer(const gb_mirror *mirror, gb_span span) {
  for (const gb_dirty_view *gapped = mirror->dirty_views; gapped; gapped = gapped->next)
    if (gb_overlaps(gapped->span, span)) return true;
  return gb_spans_first(&mirror->dirty, span);
}

bool gb_mirrors_newer(gb_span span) {
  for (gb_mirror *mirror = first(span); mirror; mirror = next(mirror, span))
    if (is_newer(mirror, span)) return true;
  return false;
}

bool gb_mirrors_valid(gb_span span) {
  gb_mirror *mirror = first(span);
  return mirror && gb_spans_cover(&mirror->valid, span);
}

/* Enqueues the write-back of every dirty span and view that overlaps `span`, whole. */
static void write_back(gb_mirror *mirror, gb_span span) {
  if (!is_newer(mirror, span)) return;
  gb_stream *stream = stream_for(mirror);
  gb_stream_wait_each(stream, &mirror->storage->users);
  for (const gb_span *found; (found = gb_spans_first(&mirror->dirty, span));) {
    gb_span dirty = *found;
    gb_copy_bytes(stream, dirty.low, dirty.low + mirror->shift, gb_span_bytes(dirty));
    gb_trace_copy(stream->device, gb_span_bytes(dirty), GB_TO_HOST);
    gb_spans_remove(&mirror->dirty, dirty);
  }
  for (gb_dirty_view **link = &mirror->dirty_views, *gapped; (gapped = *link);) {
    if (!gb_overlaps(gapped->span, span)) {
      link = &gapped->next;
      continue;
    }
    gapped->layout.from = gapped->layout.to + mirror->shift;
    gb_layout_copy(stream, &gapped->layout);
    gb_trace_copy(stream->device, gb_layout_bytes(&gapped->layout), GB_TO_HOST);
    *link = gapped->next;
    free(gapped);
  }
  mirror->written_back = mirror->transferred = publish(stream, mirror);
}

void gb_mirrors_write_back(gb_span span, bool writing) {
  for (gb_mirror *mirror = first(span); mirror;) {
    write_back(mirror, span);
    gb_token transfer = writing ? mirror->transferred : mirror->written_back;
    if (gb_is_complete(transfer)) {
      mirror = next(mirror, span);
    } else {
      gb_synchronize(transfer);
      mirror = first(span); /* another task may have changed the mirrors meanwhile */
    }
  }
}

void gb_mirrors_wait(gb_stream *stream, gb_span span, bool writing) {
  for (gb_mirror *mirror = first(span); mirror; mirror = next(mirror, span))
    gb_stream_wait(stream, writing ? mirror->transferred : mirror->written_back);
}

void gb_mirrors_invalidate(gb_span span) {
  for (gb_mirror *mirror = first(span); mirror; mirror = next(mirror, span))
    gb_spans_remove(&mirror->valid, span);
}

void gb_mirrors_evict(gb_span span, bool keep_data) {
  for (gb_mirror *mirror = first(span); mirror && keep_data; mirror = next(mirror, span))
    write_back(mirror, GB_EVERYWHERE);
  for (gb_mirror *mirror; (mirror = first(span));) {
    if (keep_data) write_back(mirror, GB_EVERYWHERE);
    if (!gb_is_complete(mirror->transferred)) {
      gb_synchronize(mirror->transferred);
      continue;
    }
    gb_block *storage = mirror->storage;
    gb_stream *stream = stream_for(mirror);
    forget(mirror);
    gb_block_free_on(stream, storage);
  }
}

gb_block *gb_mirror_detach(gb_span span) {
  gb_synchronize(first(span)->transferred);
  gb_mirror *mirror = first(span);
  gb_block *storage = mirror->storage;
  forget(mirror);
  return storage;
}

/* Enqueues the copy of all that `old` holds to the same host addresses under another shift. */
static void relocate(gb_stream *stream, const gb_mirror *old, uintptr_t shift) {
  gb_stream_wait_each(stream, &old->storage->users);
  for (size_t index = 0; index < old->valid.count; index++) {
    gb_span span = old->valid.items[index];
    gb_copy_bytes(stream, span.low + shift, span.low + old->shift, gb_span_bytes(span));
    gb_trace_copy(stream->device, gb_span_bytes(span), GB_ON_DEVICE);
  }
}

static void merge(gb_mirror *merged, gb_mirror *old) {
  for (size_t index = 0; index < old->valid.count; index++)
    gb_spans_add(&merged->valid, old->valid.items[index]);
  for (size_t index = 0; index < old->dirty.count; index++)
    gb_spans_add(&merged->dirty, old->dirty.items[index]);
  for (gb_dirty_view *gapped; (gapped = old->dirty_views); merged->dirty_views = gapped) {
    old->dirty_views = gapped->next;
    gapped->next = merged->dirty_views;
  }
}

/* One mirror of `span` and of all that those it overlaps hold. The lowest of them becomes it. */
static gb_mirror *create(gb_stream *stream, gb_span span, uintptr_t base) {
  uintptr_t padding = -base % GB_MAX_ACCESS_BYTES;
  bool realigned = base;
  for (gb_mirror *old = first(span); old; old = next(old, span)) {
    span = gb_hull(span, old->range.span);
    if (old->realigned && !realigned) padding = old->shift % GB_MAX_ACCESS_BYTES;
    realigned |= old->realigned;
  }
  size_t misalignment = (span.low + padding) % GB_DEVICE_ALIGNMENT;
  gb_block *storage =
      gb_block_allocate(stream, GB_MEMORY_DEVICE, misalignment + gb_span_bytes(span), true);
  uintptr_t shift = (uintptr_t)storage->data + misalignment - span.low;
  gb_device *device = stream->device;
  if (device->info.is_checked) device->driver->trim(device->handle, storage->data, misalignment);

  gb_mirror *mirror = first(span);
  bool transferring = false, writing_back = false;
  for (gb_mirror *old = mirror; old; old = next(mirror, span)) {
    transferring |= !gb_is_complete(old->transferred);
    writing_back |= !gb_is_complete(old->written_back);
    relocate(stream, old, shift);
    gb_block_free_on(stream, old->storage);
    if (old == mirror) continue;
    merge(mirror, old);
    forget(old);
  }

  if (mirror) gb_range_remove(&gb_current->call->mirrors, &mirror->range);
  else mirror = gb_new(sizeof *mirror);
  mirror->range.span = span;
  mirror->storage = storage;
  mirror->shift = shift;
  mirror->realigned = realigned;
  gb_range_insert(&gb_current->call->mirrors, &mirror->range);
  gb_token token = publish(stream, mirror);
  mirror->transferred = transferring ? token : 0;
  mirror->written_back = writing_back ? token : 0;
  return mirror;
}

static void upload(gb_stream *stream, gb_mirror *mirror, gb_span span) {
  for (gb_span rest = span; rest.low < rest.high;) {
    const gb_span *valid = gb_spans_first(&mirror->valid, rest);
    uintptr_t end = valid ? valid->low : rest.high;
    if (end > rest.low) {
      gb_copy_bytes(stream, rest.low + mirror->shift, rest.low, end - rest.low);
      gb_trace_copy(stream->device, end - rest.low, GB_TO_DEVICE);
    }
    rest.low = valid ? valid->high : rest.high;
  }
  gb_spans_add(&mirror->valid, span);
  gb_current->call->uses_host_memory = true;
  mirror->transferred = publish(stream, mirror);
}

static bool overwrites_span(const gb_use *use) {
  if (!(use->access & GB_OVERWRITES)) return false;
  gb_layout layout;
  gb_layout_of(&layout, &use->view, &use->view, use->view.size);
  return layout.rank == 0;
}

gb_mirror *gb_mirror_for(gb_stream *stream, const gb_use *use) {
  gb_refuse_in_capture("use host memory");
  gb_span span = use->view.span, whole = use->location.whole;
  gb_block *block = use->location.block;
  if (block && use->access & GB_WRITES && !gb_contains(block->range.span, span))
    gb_fail(GB_BAD_ARGUMENT, "a view of sizes %s reaches past the %zu bytes of its memref.alloc",
            gb_format_list(use->view.rank, use->view.sizes).text, block->bytes);
  gb_mirror *mirror = first(whole);
  while (mirror) {
    if (mirror->storage->device == stream->device) {
      mirror = next(mirror, whole);
      continue;
    }
    gb_mirrors_evict(mirror->range.span, true);
    gb_enter(stream->device);
    mirror = first(whole);
  }

  mirror = first(span);
  /* Only once, since two views of one mirror may disagree. */
  bool is_misaligned = mirror && use->base && !mirror->realigned &&
                       (use->base + mirror->shift) % GB_MAX_ACCESS_BYTES;
  if (!mirror || is_misaligned || !gb_contains(mirror->range.span, span)) {
    mirror = create(stream, whole, use->base);
    if (block && gb_block_is_uninitialized(block)) gb_spans_add(&mirror->valid, block->range.span);
    if (block) block->written = true;
  }
  gb_stream_wait(stream, mirror->ready);
  if (!gb_spans_cover(&mirror->valid, span) && !overwrites_span(use)) upload(stream, mirror, span);
  return mirror;
}

/* Widens `known` to take in `added`, if that is the same view or the one just beside it. */
static bool widen(gb_layout *known, const gb_layout *added) {
  if (known->rank != added->rank ||
      memcmp(known->dimensions, added->dimensions, (size_t)known->rank * sizeof(gb_dimension)))
    return false;
  gb_span a = {known->to, known->to + (uintptr_t)known->width};
  gb_span b = {added->to, added->to + (uintptr_t)added->width};
  if (a.high < b.low || b.high < a.low) return false;
  gb_span both = gb_hull(a, b);
  if (!gb_contains(a, b) && gb_span_bytes(both) > (size_t)known->dimensions[0].to) return false;
  known->to = both.low;
  known->width = (int64_t)gb_span_bytes(both);
  return true;
}

static void add_dirty_view(gb_mirror *mirror, gb_span span, const gb_layout *layout) {
  gb_dirty_view *gapped = mirror->dirty_views;
  while (gapped && !widen(&gapped->layout, layout)) gapped = gapped->next;
  if (!gapped) {
    gapped = gb_new(sizeof *gapped);
    *gapped = (gb_dirty_view){mirror->dirty_views, span, *layout};
    mirror->dirty_views = gapped;
  }
  gapped->span = gb_hull(gapped->span, span);
  gb_layout_merge(&gapped->layout);
  if (gapped->layout.rank == 0) gb_spans_add(&mirror->dirty, gapped->span);
}

void gb_mirror_record_use(gb_stream *stream, const gb_use *use) {
  gb_mirror *mirror = use->mirror;
  gb_span span = use->view.span;
  gb_tokens_add(&mirror->storage->users, gb_next_token(stream));
  if (!(use->access & GB_WRITES) || gb_spans_cover(&mirror->dirty, span)) return;

  gb_layout layout;
  gb_layout_of(&layout, &use->view, &use->view, use->view.size);
  gb_spans_add(&mirror->valid, span);
  if (layout.rank == 0) gb_spans_add(&mirror->dirty, span);
  else add_dirty_view(mirror, span, &layout);
  for (gb_dirty_view **link = &mirror->dirty_views, *gapped; (gapped = *link);) {
    if (gb_spans_cover(&mirror->dirty, gapped->span)) {
      *link = gapped->next;
      free(gapped);
    } else {
      link = &gapped->next;
    }
  }
}
