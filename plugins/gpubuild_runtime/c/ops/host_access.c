/* The host's own use of memory. */
#include "../core/span_set.h"
#include "../memory/constant.h"
#include "../memory/mirror.h"
#include "../memory/pin.h"
#include "ops.h"

static uint64_t version_of(gb_context *context) {
  return atomic_load_explicit(&context->call->version, memory_order_relaxed);
}

static bool was_touched(gb_context *context, gb_span span, bool writing) {
  if (context->touch_version != version_of(context)) return false;
  for (unsigned index = 0; index < context->touch_count && index < GB_RECENT_TOUCHES; index++)
    if (gb_contains(context->touched[index].span, span) &&
        context->touched[index].writable >= writing)
      return true;
  return false;
}

static void remember(gb_context *context, gb_span span, bool writing) {
  if (context->touch_version != version_of(context)) context->touch_count = 0;
  context->touch_version = version_of(context);
  unsigned slot = context->touch_count++ % GB_RECENT_TOUCHES;
  context->touched[slot].span = span;
  context->touched[slot].writable = writing;
}

/* C code that has had shared memory may have left work for it on the default stream. */
static void expect_foreign_work(const gb_context *context) {
  const gb_invocation *call = context->call;
  bool has_waited = context->stream && context->stream->default_waited == call->foreign_epoch;
  if (call->foreign_has_shared_memory && !has_waited) gb_expect_callers_work();
}

bool gb_touch_span(unsigned access, gb_span span) {
  gb_context *context = gb_current;
  bool foreign = access & GB_FOREIGN, writing = foreign || access & GB_WRITES;
  gb_location location = gb_locate(span);
  if (location.memory == GB_MEMORY_DEVICE || location.memory == GB_MEMORY_OTHER_DEVICE) {
    if (foreign) gb_settle();
    if (access & (GB_PERHAPS | GB_FOREIGN)) return false;
    gb_fail(GB_DEVICE_ERROR,
            "the host cannot %s device memory; use gpu.memcpy, or gpu.alloc host_shared",
            writing ? "write to" : "read");
  }
  bool is_shared = location.memory != GB_MEMORY_HOST;
  if (is_shared && foreign) context->call->foreign_has_shared_memory = true;
  else if (is_shared) expect_foreign_work(context);
  if (foreign) gb_settle();
  else if (is_shared || gb_spans_first(&context->host_in_use, span)) gb_finish_blocking_ops();
  if (foreign) gb_mirrors_evict(location.whole, true);
  else gb_mirrors_write_back(span, writing);
  if (writing) {
    gb_mirrors_invalidate(span);
    gb_blocks_written(span, foreign);
  }
  if (foreign) gb_leave();
  if (foreign && is_shared) return true;

  /* With no mirror to keep up, the answer holds for every view of the buffer. */
  bool plain = location.block && !gb_range_first(context->call->mirrors, location.whole) &&
               !gb_spans_first(&context->host_in_use, location.whole);
  remember(context, plain ? location.whole : span, writing);
  return true;
}

int32_t gb_touch(int32_t access, int64_t size, int64_t rank, const void *pack) {
  gb_context *context = gb_current;
  if (!context || !version_of(context)) return true;
  /* A touch may be hoisted above the test that keeps a view with a negative size unused. */
  gb_view view;
  if (!gb_view_read(&view, size, rank, pack)) return true;
  if (gb_view_is_empty(&view)) {
    /* C code may free even a buffer with no elements. */
    if (!(access & GB_FOREIGN) || !view.allocated) return true;
    view.span = gb_span_at(view.allocated, 1);
  }
  if (!(access & GB_FOREIGN) && was_touched(context, view.span, access & GB_WRITES)) return true;
  gb_lock();
  bool reachable = gb_touch_span((unsigned)access, view.span);
  gb_unlock();
  return reachable;
}

void gb_touch_all(void) {
  gb_context *context = gb_current;
  if (!context || (!version_of(context) && context->call->touch_all_count)) return;
  gb_invocation *call = gb_lock()->call;
  call->touch_all_count++;
  expect_foreign_work(context);
  if (call->has_shared_memory) call->foreign_has_shared_memory = true;
  gb_mirrors_evict(GB_EVERYWHERE, true);
  gb_unlock();
  gb_settle();
}

void gb_forget_span(gb_span span) {
  if (gb_spans_first(&gb_current->host_in_use, span)) gb_finish_blocking_ops();
  gb_mirrors_evict(span, false);
  gb_pins_drop(span);
}

void gb_forget(int64_t size, int64_t rank, const void *pack) {
  if (!gb_current) return;
  gb_view view = gb_view_of(size, rank, pack);
  if (gb_view_is_empty(&view)) return;
  gb_drop_root_buffer(view.span);
  if (!version_of(gb_current)) return;
  gb_lock();
  gb_forget_span(view.span);
  gb_unlock();
}

void gb_register(int64_t size, int64_t rank, const void *pack) {
  gb_view view = gb_view_of(size, rank, pack);
  if (gb_view_is_empty(&view)) return;
  gb_lock();
  gb_adopt_callers_stream();
  gb_refuse_in_capture("register host memory");
  gb_device *device = gb_need_device();
  gb_location location = gb_locate(view.span);
  if (location.memory == GB_MEMORY_DEVICE || location.memory == GB_MEMORY_OTHER_DEVICE)
    gb_fail(GB_DEVICE_ERROR, "gpu.host_register: the buffer is in device memory");
  bool pins = location.memory == GB_MEMORY_HOST && !gb_is_constant(view.span);
  if (pins) {
    /* Pinning the whole buffer keeps its other views from straddling the pin. */
    gb_mirrors_evict(location.whole, true);
    gb_blocks_written(location.whole, false);
  }
  if (!gb_pin_retain(view.span) && pins) {
    gb_enter(device);
    gb_pin(device, location.whole);
  }
  gb_unlock();
}

void gb_unregister(int64_t size, int64_t rank, const void *pack) {
  gb_view view = gb_view_of(size, rank, pack);
  if (gb_view_is_empty(&view)) return;
  gb_lock();
  gb_pin_release(view.span);
  gb_unlock();
}
