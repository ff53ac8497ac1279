/* Results: computing them where the caller wants them, or else moving them there. */
#include <string.h>

#include "../core/span_set.h"
#include "../memory/mirror.h"
#include "../memref/overlap.h"
#include "request.h"

/* Whether results that the caller does not supply go to the device. */
static bool results_on_device(void) {
  const gb_invocation *call = gb_current->call;
  for (size_t index = 0; index < call->request->arrays; index++)
    if (!gb_is_on_host(call->caller_arrays[index].memory)) return true;
  return false;
}

/* Whether kernels can treat the caller's array as a new buffer. A bare pointer may reach it. */
static bool can_write_in_place(const gb_view *array, size_t bytes, size_t alignment) {
  const gb_invocation *call = gb_current->call;
  if (!bytes || gb_span_bytes(array->span) != bytes || !gb_view_is_row_major(array) ||
      array->first % alignment || gb_locate(array->span).memory != GB_MEMORY_DEVICE)
    return false;
  const gb_function *function = call->request->function;
  for (uint32_t index = 0; index < function->argument_count; index++)
    if (function->parameters[index].kind == GB_POINTER) return false;
  size_t overlaps = 0; /* with itself, for one */
  for (size_t index = 0; index < call->caller_array_count; index++)
    overlaps += gb_overlaps(call->caller_arrays[index].span, array->span);
  return overlaps == 1;
}

static void *destination(const gb_request *request, uint32_t number, size_t bytes,
                         size_t alignment) {
  uint32_t index = request->function->argument_count + number;
  bool on_device = results_on_device();
  const gb_view *array = &request->views[index];
  if (can_write_in_place(array, bytes, alignment)) return array->allocated;
  if (!on_device || !bytes) return NULL;
  return gb_block_allocate(gb_stream_of(GB_CALL_QUEUE), GB_MEMORY_DEVICE, bytes, true)->data;
}

void *gb_allocate_result(const char *function, int64_t number, int64_t alignment, int64_t size,
                         int64_t rank, const void *pack) {
  size_t bytes = gb_byte_count(function, size, rank, pack);
  if (!gb_current) return _mlir_memref_to_llvm_aligned_alloc((size_t)alignment, bytes);
  const gb_request *request = gb_lock()->call->request;
  /* The function calls no other, so if it is the one that was asked for, this is that call. */
  bool is_entry = request && !strcmp(request->function->name, function);
  void *data = is_entry ? destination(request, (uint32_t)number, bytes, (size_t)alignment) : NULL;
  if (!data) data = gb_block_allocate_host((size_t)alignment, bytes)->data;
  gb_unlock();
  return data;
}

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

static bool can_give_to_caller(const gb_block *block, const gb_view *view, bool on_device) {
  if (!block || block->result || gb_view_is_empty(view) || !gb_view_is_row_major(view))
    return false;
  /* A small view should not keep a large buffer alive. Some slack is for alignment. */
  if (block->bytes > 2 * gb_span_bytes(view->span) + GB_DEVICE_ALIGNMENT) return false;
  if (!on_device) return block->memory == GB_MEMORY_HOST;
  gb_memory memory = gb_locate(view->span).memory;
  return memory == GB_MEMORY_DEVICE || memory == GB_MEMORY_SHARED ||
         (memory == GB_MEMORY_HOST && gb_mirrors_valid(view->span));
}

/* Before any array is filled in. */
static void check_supplied(const gb_request *request, uint32_t index, const gb_view *view) {
  const gb_function *function = request->function;
  const gb_view *array = &request->views[index];
  if (memcmp(array->sizes, view->sizes, (size_t)view->rank * sizeof(int64_t)))
    gb_fail(GB_BAD_ARGUMENT, "%s: result %s has sizes %s, but the array for it has %s",
            function->name, function->parameters[index].name,
            gb_format_list(view->rank, view->sizes).text,
            gb_format_list(array->rank, array->sizes).text);
  if (!gb_views_coincide(array, view)) gb_check_result_disjoint(function, request->views, index);
}

static void *give_to_caller(gb_block *block, const gb_view *view, bool on_device) {
  if (!on_device || block->device) return (void *)view->first;
  gb_mirror *mirror = gb_range_first(gb_current->call->mirrors, view->span);
  void *data = (void *)(view->first + mirror->shift);
  gb_mirror_detach(view->span);
  gb_deallocate(GB_CALL_QUEUE, block);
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
  bool on_device = results_on_device();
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
  if (gb_current->call->stream_count > (gb_current->stream ? 1 : 0)) {
    gb_stream_wait_all(gb_stream_of(GB_CALL_QUEUE));
    gb_spans_add(&gb_current->host_in_use, GB_EVERYWHERE);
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
    } else if (can_give_to_caller(block, &each->view, on_device)) {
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
    if (block && !block->result) gb_deallocate(GB_CALL_QUEUE, block);
  }
  for (uint32_t number = 0; number < count; number++)
    if (results[number].block)
      buffers[number] = give_to_caller(results[number].block, &results[number].view, on_device);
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
