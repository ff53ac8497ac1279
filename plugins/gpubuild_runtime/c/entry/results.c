#include <string.h>

#include "request.h"
#include "../memory/mirror.h"
#include "../memref/overlap.h"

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

/* Before any array is filled in. */
static void check_supplied(const gb_request *request, uint32_t index, const gb_view *view) {
  const gb_function *function = request->function;
  const gb_view *array = &request->views[index];
  if (memcmp(array->sizes, view->sizes, (size_t)view->rank * sizeof(int64_t)))
    gb_fail(GB_BAD_ARGUMENT, "%s: result %s has sizes %s, but the array for it has %s",
            function->name, function->parameters[index].name,
            gb_spell(view->rank, view->sizes).text, gb_spell(array->rank, array->sizes).text);
  if (!gb_views_coincide(array, view)) gb_check_result_apart(function, request->views, index);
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
static bool is_overwritten(const gb_view *arrays, const result *results, uint32_t number) {
  for (uint32_t other = 0; other < number; other++)
    if (gb_overlaps(arrays[other].span, results[number].view.span)) return true;
  return false;
}

void gb_place_results(const gb_request *request, const char *pack, void **buffers) {
  const gb_function *function = request->function;
  void *const *values = request->values;
  uint32_t count = function->result_count, base = function->argument_count;
  const gb_view *arrays = request->views + base;
  bool on_device = gb_results_on_device();
  result results[count + 1];
  bool any = false;
  for (uint32_t number = 0; number < count; number++) {
    const gb_parameter *parameter = &function->parameters[base + number];
    result *each = &results[number];
    *each = (result){.is_memref = parameter->kind == GB_MEMREF};
    if (each->is_memref) {
      each->view = gb_view_of(parameter->size, parameter->rank, pack);
      each->supplied = ((gb_array *)values[base + number])->data;
      if (each->supplied) check_supplied(request, base + number, &each->view);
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
  gb_block *spares[count];
  for (uint32_t number = 0; number < count; number++) {
    result *each = &results[number];
    spares[number] = NULL;
    if (!each->is_memref) continue;
    gb_block *block = origin(&each->view);
    if (each->supplied) {
      if (is_overwritten(arrays, results, number))
        spares[number] = gb_clone_view(function->name, GB_CALL_QUEUE, &each->view, on_device);
    } else if (can_hand_over(block, &each->view, on_device)) {
      each->block = block;
      block->result = true;
    } else {
      gb_block *copy = gb_clone_view(function->name, GB_CALL_QUEUE, &each->view, on_device);
      copy->result = true;
      buffers[number] = copy->data;
    }
  }
  for (uint32_t number = 0; number < count; number++) {
    const gb_view *array = &arrays[number];
    if (spares[number])
      gb_restore_view(function->name, GB_CALL_QUEUE, array, spares[number], false);
    else if (results[number].supplied)
      gb_copy_view(function->name, GB_CALL_QUEUE, array, &results[number].view, false);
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
