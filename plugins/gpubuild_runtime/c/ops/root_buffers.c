/* The buffers that views of host memory lie in, for kernels that reach past a view. */
#include "../memory/constant.h"
#include "ops.h"

static const gb_span *root_around(const gb_invocation *call, gb_span span) {
  for (size_t index = call->buffer_count; index-- > 0;)
    if (gb_contains(call->buffers[index], span)) return &call->buffers[index];
  return NULL;
}

static void add_root(gb_view view, bool once) {
  if (!gb_current || gb_view_is_empty(&view)) return;
  gb_invocation *call = gb_lock()->call;
  if (!once || !root_around(call, view.span)) {
    call->buffers =
        gb_grow(call->buffers, call->buffer_count, &call->buffer_capacity, sizeof(gb_span));
    call->buffers[call->buffer_count++] = view.span;
  }
  gb_unlock();
}

void gb_note_stack_buffer(int64_t size, int64_t rank, const void *pack) {
  add_root(gb_view_of(size, rank, pack), false);
}

void gb_note_global(int64_t size, int64_t rank, const void *pack) {
  add_root(gb_view_of(size, rank, pack), true);
}

void gb_drop_root_buffer(gb_span span) {
  gb_invocation *call = gb_lock_unchecked()->call;
  const gb_span *found = root_around(call, span);
  if (found) call->buffers[found - call->buffers] = call->buffers[--call->buffer_count];
  gb_unlock();
}

/* An array keeps its gaps, which belong to someone else. */
static const gb_view *array_around(const gb_request *request, gb_span span) {
  const gb_view *largest = NULL;
  for (uint32_t index = 0; request && index < request->function->argument_count; index++) {
    const gb_view *array = &request->views[index];
    if (gb_contains(array->span, span) &&
        (!largest || gb_span_bytes(array->span) > gb_span_bytes(largest->span)))
      largest = array;
  }
  return largest;
}

void gb_widen_to_root(gb_use *use) {
  const gb_invocation *call = gb_current->call;
  gb_span span =
      gb_view_is_empty(&use->view) ? gb_span_at((void *)use->view.first, 1) : use->view.span;
  const gb_block *block = gb_block_at((const void *)span.low);
  const gb_span *known = block ? NULL : root_around(call, span);
  const gb_view *array = block || known ? NULL : array_around(call->request, span);
  gb_span whole = known ? *known : gb_constant_around(span);
  if (block && block->memory == GB_MEMORY_HOST) whole = gb_span_at(block->data, block->bytes);
  if (gb_contains(whole, span)) {
    use->whole_bytes = (int64_t)gb_span_bytes(whole);
    use->view = gb_view_of_bytes((const void *)whole.low, &use->whole_bytes);
  } else if (array && !gb_contains(span, array->span)) {
    use->view = *array;
  }
}
