#include "mirror.h"

#include <stdlib.h>
#include <string.h>

#include "../core/span_set.h"
#include "../core/trace.h"
#include "layout.h"

/* A written view with gaps, which may belong to another thread and so are never written back. */
typedef struct gb_pattern {
  struct gb_pattern *next;
  gb_span span;
  gb_layout layout;
} gb_pattern;

static gb_mirror *first(gb_span span) { return gb_range_first(gb_current->call->mirrors, span); }

static gb_mirror *next(const gb_mirror *mirror, gb_span span) {
  return gb_range_next(gb_current->call->mirrors, &mirror->range, span);
}

/* Where the runtime puts the transfers that the host asks for. */
static gb_lane *lane_for(const gb_mirror *mirror) {
  gb_device *device = mirror->storage->device;
  if (device == gb_need_device()) return gb_lane_of(GB_CALL_QUEUE);
  gb_enter(device);
  return gb_idle_lane(device);
}

/* Counts an op that the runtime added. Other lanes may wait for it, and must not thereby wait for
 * the program's next op, which could be a kernel that waits for theirs. Async ops follow all of the
 * call's own queue anyway. */
static gb_token publish(gb_lane *lane, gb_mirror *mirror) {
  gb_context *context = gb_current;
  gb_tokens_add(&mirror->storage->users, gb_issue(lane));
  context->call->moves++;
  return mirror->ready = gb_tail(lane, context->is_task || lane != context->lane);
}

static void discard(gb_mirror *mirror) {
  for (gb_pattern *pattern; (pattern = mirror->patterns); free(pattern))
    mirror->patterns = pattern->next;
  free(mirror->valid.items);
  free(mirror->dirty.items);
  free(mirror);
}

static void forget(gb_mirror *mirror) {
  gb_invocation *call = gb_current->call;
  gb_range_remove(&call->mirrors, &mirror->range);
  call->moves++;
  discard(mirror);
}

void gb_mirrors_discard(void) {
  while (gb_current->call->mirrors) forget((gb_mirror *)gb_current->call->mirrors);
}

static bool is_newer(const gb_mirror *mirror, gb_span span) {
  for (const gb_pattern *pattern = mirror->patterns; pattern; pattern = pattern->next)
    if (gb_overlaps(pattern->span, span)) return true;
  return gb_spans_first(&mirror->dirty, span);
}

bool gb_mirrors_newer(gb_span span) {
  for (gb_mirror *mirror = first(span); mirror; mirror = next(mirror, span))
    if (is_newer(mirror, span)) return true;
  return false;
}

bool gb_mirrors_hold(gb_span span) {
  gb_mirror *mirror = first(span);
  return mirror && gb_spans_cover(&mirror->valid, span);
}

/* Enqueues the return of every dirty span and pattern that overlaps `span`, whole. */
static void write_back(gb_mirror *mirror, gb_span span) {
  if (!is_newer(mirror, span)) return;
  gb_lane *lane = lane_for(mirror);
  gb_follow_each(lane, &mirror->storage->users);
  for (const gb_span *found; (found = gb_spans_first(&mirror->dirty, span));) {
    gb_span dirty = *found;
    gb_copy_bytes(lane, dirty.low, dirty.low + mirror->shift, gb_span_bytes(dirty));
    gb_trace_copy(lane->device, gb_span_bytes(dirty), GB_TO_HOST);
    gb_spans_remove(&mirror->dirty, dirty);
  }
  for (gb_pattern **link = &mirror->patterns, *pattern; (pattern = *link);) {
    if (!gb_overlaps(pattern->span, span)) {
      link = &pattern->next;
      continue;
    }
    pattern->layout.from = pattern->layout.to + mirror->shift;
    gb_layout_copy(lane, &pattern->layout);
    gb_trace_copy(lane->device, gb_layout_bytes(&pattern->layout), GB_TO_HOST);
    *link = pattern->next;
    free(pattern);
  }
  mirror->homed = mirror->moved = publish(lane, mirror);
}

void gb_mirrors_fetch(gb_span span, bool writing) {
  for (gb_mirror *mirror = first(span); mirror;) {
    write_back(mirror, span);
    gb_token transfer = writing ? mirror->moved : mirror->homed;
    if (gb_has_passed(transfer)) {
      mirror = next(mirror, span);
    } else {
      gb_await(transfer);
      mirror = first(span); /* another task may have changed the mirrors meanwhile */
    }
  }
}

void gb_mirrors_follow(gb_lane *lane, gb_span span, bool writing) {
  for (gb_mirror *mirror = first(span); mirror; mirror = next(mirror, span))
    gb_follow(lane, writing ? mirror->moved : mirror->homed);
}

void gb_mirrors_outdate(gb_span span) {
  for (gb_mirror *mirror = first(span); mirror; mirror = next(mirror, span))
    gb_spans_remove(&mirror->valid, span);
}

void gb_mirrors_evict(gb_span span, bool keep_data) {
  for (gb_mirror *mirror = first(span); mirror && keep_data; mirror = next(mirror, span))
    write_back(mirror, GB_EVERYWHERE);
  for (gb_mirror *mirror; (mirror = first(span));) {
    if (keep_data) write_back(mirror, GB_EVERYWHERE);
    if (!gb_has_passed(mirror->moved)) {
      gb_await(mirror->moved);
      continue;
    }
    gb_block *storage = mirror->storage;
    gb_lane *lane = lane_for(mirror);
    forget(mirror);
    gb_block_free_on(lane, storage);
  }
}

gb_block *gb_mirror_detach(gb_span span) {
  gb_await(first(span)->moved);
  gb_mirror *mirror = first(span);
  gb_block *storage = mirror->storage;
  forget(mirror);
  return storage;
}

/* Enqueues the copy of all that `old` holds to the same host addresses under another shift. */
static void relocate(gb_lane *lane, const gb_mirror *old, uintptr_t shift) {
  gb_follow_each(lane, &old->storage->users);
  for (size_t index = 0; index < old->valid.count; index++) {
    gb_span span = old->valid.items[index];
    gb_copy_bytes(lane, span.low + shift, span.low + old->shift, gb_span_bytes(span));
    gb_trace_copy(lane->device, gb_span_bytes(span), GB_ON_DEVICE);
  }
}

static void inherit(gb_mirror *heir, gb_mirror *old) {
  for (size_t index = 0; index < old->valid.count; index++)
    gb_spans_add(&heir->valid, old->valid.items[index]);
  for (size_t index = 0; index < old->dirty.count; index++)
    gb_spans_add(&heir->dirty, old->dirty.items[index]);
  for (gb_pattern *pattern; (pattern = old->patterns); heir->patterns = pattern) {
    old->patterns = pattern->next;
    pattern->next = heir->patterns;
  }
}

/* One mirror of `span` and of all that those it overlaps hold. The lowest of them becomes it. */
static gb_mirror *create(gb_lane *lane, gb_span span, uintptr_t base) {
  uintptr_t nudge = -base % GB_WIDEST_ACCESS;
  bool realigned = base;
  for (gb_mirror *old = first(span); old; old = next(old, span)) {
    span = gb_hull(span, old->range.span);
    if (old->realigned && !realigned) nudge = old->shift % GB_WIDEST_ACCESS;
    realigned |= old->realigned;
  }
  size_t skew = (span.low + nudge) % GB_DEVICE_ALIGNMENT;
  gb_block *storage = gb_block_allocate(lane, GB_MEMORY_DEVICE, skew + gb_span_bytes(span), true);
  uintptr_t shift = (uintptr_t)storage->data + skew - span.low;

  gb_mirror *mirror = first(span);
  bool moving = false, homing = false;
  for (gb_mirror *old = mirror; old; old = next(mirror, span)) {
    moving |= !gb_has_passed(old->moved);
    homing |= !gb_has_passed(old->homed);
    relocate(lane, old, shift);
    gb_block_free_on(lane, old->storage);
    if (old == mirror) continue;
    inherit(mirror, old);
    forget(old);
  }

  if (mirror) gb_range_remove(&gb_current->call->mirrors, &mirror->range);
  else mirror = gb_new(sizeof *mirror);
  mirror->range.span = span;
  mirror->storage = storage;
  mirror->shift = shift;
  mirror->realigned = realigned;
  gb_range_insert(&gb_current->call->mirrors, &mirror->range);
  gb_token token = publish(lane, mirror);
  mirror->moved = moving ? token : 0;
  mirror->homed = homing ? token : 0;
  return mirror;
}

static void upload(gb_lane *lane, gb_mirror *mirror, gb_span span) {
  for (gb_span rest = span; rest.low < rest.high;) {
    const gb_span *valid = gb_spans_first(&mirror->valid, rest);
    uintptr_t end = valid ? valid->low : rest.high;
    if (end > rest.low) {
      gb_copy_bytes(lane, rest.low + mirror->shift, rest.low, end - rest.low);
      gb_trace_copy(lane->device, end - rest.low, GB_TO_DEVICE);
    }
    rest.low = valid ? valid->high : rest.high;
  }
  gb_spans_add(&mirror->valid, span);
  gb_current->call->host_bound = true;
  mirror->moved = publish(lane, mirror);
}

static bool overwrites_span(const gb_use *use) {
  if (!(use->access & GB_OVERWRITES)) return false;
  gb_layout layout;
  gb_layout_of(&layout, &use->view, &use->view, use->view.size);
  return layout.rank == 0;
}

gb_mirror *gb_mirror_for(gb_lane *lane, const gb_use *use) {
  gb_refuse_in_capture("use host memory");
  gb_span span = use->view.span, whole = use->place.whole;
  gb_block *block = use->place.block;
  if (block && use->access & GB_WRITES && !gb_contains(block->range.span, span))
    gb_fail(GB_BAD_ARGUMENT, "a view of sizes %s reaches past the %zu bytes of its memref.alloc",
            gb_spell(use->view.rank, use->view.sizes).text, block->bytes);
  gb_mirror *mirror = first(whole);
  while (mirror) {
    if (mirror->storage->device == lane->device) {
      mirror = next(mirror, whole);
      continue;
    }
    gb_mirrors_evict(mirror->range.span, true);
    gb_enter(lane->device);
    mirror = first(whole);
  }

  mirror = first(span);
  /* Only once, since two views of one mirror may disagree. */
  bool is_skewed = mirror && use->base && !mirror->realigned &&
                   (use->base + mirror->shift) % GB_WIDEST_ACCESS;
  if (!mirror || is_skewed || !gb_contains(mirror->range.span, span)) {
    mirror = create(lane, whole, use->base);
    if (block && gb_block_is_blank(block)) gb_spans_add(&mirror->valid, block->range.span);
    if (block) block->written = true;
  }
  gb_follow(lane, mirror->ready);
  if (!gb_spans_cover(&mirror->valid, span) && !overwrites_span(use)) upload(lane, mirror, span);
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

static void add_pattern(gb_mirror *mirror, gb_span span, const gb_layout *layout) {
  gb_pattern *pattern = mirror->patterns;
  while (pattern && !widen(&pattern->layout, layout)) pattern = pattern->next;
  if (!pattern) {
    pattern = gb_new(sizeof *pattern);
    *pattern = (gb_pattern){mirror->patterns, span, *layout};
    mirror->patterns = pattern;
  }
  pattern->span = gb_hull(pattern->span, span);
  gb_layout_merge(&pattern->layout);
  if (pattern->layout.rank == 0) gb_spans_add(&mirror->dirty, pattern->span);
}

void gb_mirror_mark(gb_lane *lane, const gb_use *use) {
  gb_mirror *mirror = use->mirror;
  gb_span span = use->view.span;
  gb_tokens_add(&mirror->storage->users, gb_upcoming(lane));
  if (!(use->access & GB_WRITES) || gb_spans_cover(&mirror->dirty, span)) return;

  gb_layout layout;
  gb_layout_of(&layout, &use->view, &use->view, use->view.size);
  gb_spans_add(&mirror->valid, span);
  if (layout.rank == 0) gb_spans_add(&mirror->dirty, span);
  else add_pattern(mirror, span, &layout);
  for (gb_pattern **link = &mirror->patterns, *pattern; (pattern = *link);) {
    if (gb_spans_cover(&mirror->dirty, pattern->span)) {
      *link = pattern->next;
      free(pattern);
    } else {
      link = &pattern->next;
    }
  }
}
