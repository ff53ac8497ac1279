#include <string.h>

#include "boundary.h"
#include "mirror.h"

typedef struct result {
  gb_view view;
  gb_block *block; /* the one that goes to the caller with no copy */
  bool is_memref, supplied;
} result;

/* This call's allocation that `view` is a view of; NULL for an argument or a global. */
static gb_block *origin(const gb_view *view) {
  gb_block *block = gb_block_at(view->allocated);
  return block && block->data == view->allocated ? block : NULL;
}

static bool can_hand_over(const gb_block *block, const gb_view *view, bool on_device) {
  if (!block || block->result || gb_view_is_empty(view) || !gb_view_is_row_major(view))
    return false;
  /* A small view should not keep a large buffer alive. Some slack is for alignment. */
  if (block->bytes > 2 * gb_span_bytes(view->span) + GB_DEVICE_ALIGNMENT) return false;
  if (!on_device) return block->memory == GB_MEMORY_HOST;
  gb_memory memory = gb_locate(view->span).memory;
  return memory == GB_MEMORY_DEVICE || memory == GB_MEMORY_SHARED ||
         (memory == GB_MEMORY_HOST && gb_mirrors_hold(view->span));
}

static void *copy_out(const char *function, const gb_view *view, bool on_device) {
  size_t bytes = gb_byte_count(function, view->size, view->rank, view->sizes);
  gb_block *block =
      on_device ? gb_block_allocate(gb_lane_of(GB_CALL_QUEUE), GB_MEMORY_DEVICE, bytes, true)
                : gb_block_allocate_host(1, bytes);
  block->result = true;
  int64_t strides[view->rank + 1];
  gb_row_major_strides(view->rank, view->sizes, strides);
  gb_view copy = *view;
  copy.first = (uintptr_t)block->data;
  copy.strides = strides;
  gb_view_measure(&copy);
  gb_copy_view(function, GB_CALL_QUEUE, &copy, view, on_device);
  return block->data;
}

static void fill_in(const gb_function *function, void *const *values, uint32_t index,
                    const gb_view *view) {
  gb_view array = gb_view_of_array(function, values, index);
  if (memcmp(array.sizes, view->sizes, (size_t)view->rank * sizeof(int64_t)))
    gb_fail(GB_BAD_ARGUMENT, "%s: result %s has sizes %s, but the array for it has %s",
            function->name, function->parameters[index].name,
            gb_spell(view->rank, view->sizes).text, gb_spell(array.rank, array.sizes).text);
  bool in_place = array.first == view->first &&
                  !memcmp(array.strides, view->strides, (size_t)view->rank * sizeof(int64_t));
  in_place |= array.first == view->first && gb_view_is_row_major(&array) &&
              gb_view_is_row_major(view);
  if (!in_place) gb_copy_view(function->name, GB_CALL_QUEUE, &array, view, false);
}

static void *hand_over(gb_block *block, const gb_view *view, bool on_device) {
  if (!on_device || block->device) return (void *)view->first;
  gb_mirror *mirror = gb_range_first(gb_current->call->mirrors, view->span);
  void *data = (void *)(view->first + mirror->shift);
  gb_mirror_detach(view->span);
  gb_block_free(GB_CALL_QUEUE, block);
  return data;
}

/* Whether filling in an earlier array would change result `number` before it is read. */
static bool is_overwritten(const gb_function *function, void *const *values, const result *results,
                           uint32_t number) {
  for (uint32_t other = 0; other < number; other++)
    if (results[other].supplied &&
        gb_overlaps(gb_view_of_array(function, values, function->argument_count + other).span,
                    results[number].view.span))
      return true;
  return false;
}

/* Arrays with gaps may interleave, as the columns of one matrix do. */
static void check_apart(const gb_function *function, void *const *values, const result *results,
                        uint32_t number) {
  uint32_t base = function->argument_count;
  gb_view array = gb_view_of_array(function, values, base + number);
  for (uint32_t other = 0; other < number && !gb_view_is_empty(&array); other++) {
    if (!results[other].supplied) continue;
    gb_view earlier = gb_view_of_array(function, values, base + other);
    bool no_gaps = gb_view_is_row_major(&array) && gb_view_is_row_major(&earlier);
    if (!gb_view_is_empty(&earlier) && gb_overlaps(array.span, earlier.span) &&
        (no_gaps || array.first == earlier.first))
      gb_fail(GB_BAD_ARGUMENT, "%s: the arrays for results %s and %s overlap", function->name,
              function->parameters[base + other].name, function->parameters[base + number].name);
  }
}

void gb_place_results(const gb_function *function, void *const *values, const char *pack,
                      bool on_device, void **buffers) {
  uint32_t count = function->result_count, base = function->argument_count;
  result results[count + 1];
  bool any = false;
  for (uint32_t number = 0; number < count; number++) {
    const gb_parameter *parameter = &function->parameters[base + number];
    result *each = &results[number];
    *each = (result){.is_memref = parameter->kind == GB_MEMREF};
    if (each->is_memref) {
      each->view = gb_view_of(parameter->size, parameter->rank, pack);
      each->supplied = ((gb_array *)values[base + number])->data;
      if (each->supplied) check_apart(function, values, results, number);
    }
    any |= each->is_memref;
    buffers[number] = NULL;
    pack += gb_parameter_bytes(parameter);
  }
  if (!any) return;
  /* A function may return while async ops are still writing its results. */
  if (gb_current->call->lane_count > (gb_current->lane ? 1 : 0)) {
    gb_follow_all(gb_lane_of(GB_CALL_QUEUE));
    gb_spans_add(&gb_current->exposed, GB_EVERYWHERE);
  }

  /* All copies come first, since they may read what is handed over or freed. */
  void *spares[count];
  for (uint32_t number = 0; number < count; number++) {
    result *each = &results[number];
    spares[number] = NULL;
    if (!each->is_memref) continue;
    gb_block *block = origin(&each->view);
    if (each->supplied) {
      if (is_overwritten(function, values, results, number))
        spares[number] = copy_out(function->name, &each->view, on_device);
    } else if (can_hand_over(block, &each->view, on_device)) {
      each->block = block;
      block->result = true;
    } else {
      buffers[number] = copy_out(function->name, &each->view, on_device);
    }
  }
  for (uint32_t number = 0; number < count; number++) {
    if (!results[number].supplied) continue;
    gb_view view = results[number].view;
    int64_t strides[view.rank + 1];
    if (spares[number]) {
      gb_row_major_strides(view.rank, view.sizes, strides);
      view.first = (uintptr_t)spares[number];
      view.strides = strides;
      gb_view_measure(&view);
    }
    fill_in(function, values, base + number, &view);
    if (spares[number]) gb_block_free(GB_CALL_QUEUE, gb_block_at(spares[number]));
  }

  for (result *each = results; each < results + count; each++) {
    gb_block *block = each->is_memref ? origin(&each->view) : NULL;
    if (block && !block->result) gb_block_free(GB_CALL_QUEUE, block);
  }
  for (uint32_t number = 0; number < count; number++)
    if (results[number].block)
      buffers[number] = hand_over(results[number].block, &results[number].view, on_device);
}

void gb_deliver_results(const gb_function *function, void *const *values, const char *pack,
                        void *const *buffers) {
  for (uint32_t number = 0; number < function->result_count; number++) {
    const gb_parameter *parameter = &function->parameters[function->argument_count + number];
    void *value = values[function->argument_count + number];
    if (parameter->kind != GB_MEMREF) {
      memcpy(value, pack, parameter->kind == GB_POINTER ? sizeof(void *) : parameter->size);
    } else if (buffers[number]) {
      gb_array *array = value;
      array->data = buffers[number];
      memcpy(array->shape, ((const gb_memref *)pack)->shape, sizeof(int64_t) * parameter->rank);
      gb_row_major_strides(parameter->rank, array->shape, array->shape + parameter->rank);
    }
    pack += gb_parameter_bytes(parameter);
  }
}
