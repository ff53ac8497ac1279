#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "../memory/block.h"
#include "request.h"
#include "../streams/caller_stream.h"

/* Well above any real array's rank, and small enough for its descriptor to go on the stack. */
enum { MOST_RANK = 1024 };

void gb_refuse(const gb_function *function, uint32_t index, const char *format, ...) {
  char reason[1024];
  GB_FORMAT(reason, format);
  const gb_parameter *parameter = &function->parameters[index];
  gb_fail(GB_BAD_ARGUMENT, "%s: %s %s (%s) %s", function->name,
          index < function->argument_count ? "argument" : "result", parameter->name,
          parameter->type, reason);
}

static bool is_unranked(const gb_parameter *parameter) {
  return parameter->kind == GB_MEMREF && parameter->rank == GB_UNRANKED;
}

gb_view gb_view_of_array(const gb_function *function, void *const *values, uint32_t index) {
  const gb_parameter *parameter = &function->parameters[index];
  gb_view view = {.size = parameter->size, .rank = parameter->rank};
  if (is_unranked(parameter)) {
    const gb_unranked_array *array = values[index];
    view.allocated = array->data;
    view.rank = array->rank;
    view.sizes = array->sizes;
    view.strides = array->strides;
  } else {
    const gb_array *array = values[index];
    view.allocated = array->data;
    view.sizes = array->shape;
    view.strides = array->shape + view.rank;
  }
  view.first = (uintptr_t)view.allocated;
  for (int64_t axis = 0; axis < view.rank; axis++)
    if (view.sizes[axis] < 0)
      gb_refuse(function, index, "has a negative size: %s", gb_spell(view.rank, view.sizes).text);
  if (!gb_view_measure(&view))
    gb_refuse(function, index, "is larger than memory, with sizes %s and strides %s",
              gb_spell(view.rank, view.sizes).text, gb_spell(view.rank, view.strides).text);
  return view;
}

/* What `malloc` gives is enough for any element, and a complex number is aligned as its parts. */
static uintptr_t alignment_of(const gb_parameter *parameter) {
  uintptr_t alignment = parameter->size & -parameter->size;
  if (alignment > 1 && strstr(parameter->type, "complex<")) alignment /= 2;
  return alignment < _Alignof(max_align_t) ? alignment : _Alignof(max_align_t);
}

static void check_strides(const gb_function *function, uint32_t index, const gb_view *view) {
  const int64_t *strides = function->parameters[index].strides;
  if (!strides && !gb_view_is_row_major(view))
    gb_refuse(function, index, "must be row-major with no gaps, but has sizes %s and strides %s",
              gb_spell(view->rank, view->sizes).text, gb_spell(view->rank, view->strides).text);
  for (int64_t axis = 0; strides && axis < view->rank; axis++) {
    if (view->sizes[axis] == 1 || strides[axis] == GB_DYNAMIC) continue;
    if (strides[axis] != view->strides[axis])
      gb_refuse(function, index, "must have strides %s, but has %s",
                gb_spell(view->rank, strides).text, gb_spell(view->rank, view->strides).text);
  }
}

static gb_view admit(const gb_function *function, void *const *values, uint32_t index) {
  const gb_parameter *parameter = &function->parameters[index];
  gb_view view = gb_view_of_array(function, values, index);
  for (int32_t axis = 0; axis < parameter->rank; axis++)
    if (parameter->sizes[axis] != GB_DYNAMIC && parameter->sizes[axis] != view.sizes[axis])
      gb_refuse(function, index, "must have sizes %s, but has %s",
                gb_spell(view.rank, parameter->sizes).text, gb_spell(view.rank, view.sizes).text);
  if (gb_view_is_empty(&view)) {
    /* It still tells where the results go. */
    if (view.first && gb_device_if_open()) gb_admit(gb_span_at(view.allocated, 1));
    return view;
  }
  if (!view.first) gb_refuse(function, index, "has no data");
  if (view.first % _Alignof(max_align_t) && view.first % alignment_of(parameter))
    gb_refuse(function, index, "must be aligned to %" PRIuPTR " bytes", alignment_of(parameter));
  if (index < function->argument_count && (!is_unranked(parameter) || parameter->usage & GB_TENSOR))
    check_strides(function, index, &view);
  if (!gb_admit(view.span))
    gb_refuse(function, index, "is neither in host memory nor on %s", gb_need_device()->name);
  return view;
}

static void check_equal_sizes(const gb_function *function, void *const *values) {
  for (uint32_t index = 0; index < function->equal_count; index++) {
    const gb_equal_sizes *pair = &function->equal[index];
    int64_t size = ((const gb_array *)values[pair->argument])->shape[pair->axis];
    int64_t other = ((const gb_array *)values[pair->other])->shape[pair->other_axis];
    if (size != other)
      gb_refuse(function, pair->argument,
                "must have size %" PRId64 " on axis %" PRIu32 ", as %s has on axis %" PRIu32
                ", but has %" PRId64,
                other, pair->axis, function->parameters[pair->other].name, pair->other_axis, size);
  }
}

/* Strides that were not checked, since they reach nothing, become those that the type promises. */
static void describe(gb_memref *memref, const gb_parameter *parameter, const gb_view *view) {
  bool ranked = !is_unranked(parameter);
  memref->offset = ranked && parameter->offset != GB_DYNAMIC ? parameter->offset : 0;
  memref->allocated = view->allocated;
  memref->aligned = (void *)(view->first - (uintptr_t)(memref->offset * view->size));
  int64_t *strides = memref->shape + view->rank;
  for (int64_t axis = 0; axis < view->rank; axis++) {
    memref->shape[axis] = view->sizes[axis];
    bool fixed = ranked && parameter->strides && parameter->strides[axis] != GB_DYNAMIC;
    strides[axis] = fixed ? parameter->strides[axis] : view->strides[axis];
  }
  if (ranked && !parameter->strides) gb_row_major_strides(view->rank, view->sizes, strides);
}

size_t gb_argument_bytes(const gb_function *function, void *const *values) {
  for (uint32_t index = 0; index < function->argument_count + function->result_count; index++)
    if (!values[index]) gb_refuse(function, index, "is NULL");
  size_t bytes = 0;
  for (uint32_t index = 0; index < function->argument_count; index++) {
    bytes += gb_parameter_bytes(&function->parameters[index]);
    if (!is_unranked(&function->parameters[index])) continue;
    const gb_unranked_array *array = values[index];
    if (array->rank < 0 || array->rank > MOST_RANK)
      gb_refuse(function, index, "has rank %" PRId64 ", not 0 to %d", array->rank, MOST_RANK);
    if (array->rank && (!array->sizes || !array->strides))
      gb_refuse(function, index, "has no sizes or no strides");
    bytes += gb_packed_bytes(array->rank);
  }
  return bytes;
}

static void admit_all(gb_request *request) {
  const gb_function *function = request->function;
  void *const *values = request->values;
  for (uint32_t index = 0; index < function->argument_count + function->result_count; index++) {
    bool is_argument = index < function->argument_count;
    bool is_given = function->parameters[index].kind == GB_MEMREF &&
                    (is_argument || ((gb_array *)values[index])->data);
    request->views[index] = is_given ? admit(function, values, index) : (gb_view){0};
    if (is_argument) request->arrays = gb_current->call->given_count;
  }
  check_equal_sizes(function, values);
  gb_check_sparse_arguments(function, values);
  gb_check_aliases(function, request->views);
}

void gb_pack_arguments(gb_request *request, char *pack) {
  const gb_function *function = request->function;
  void *const *values = request->values;
  admit_all(request);
  char *descriptor = pack;
  for (uint32_t index = 0; index < function->argument_count; index++)
    descriptor += gb_parameter_bytes(&function->parameters[index]);

  for (uint32_t index = 0; index < function->argument_count; index++) {
    const gb_parameter *parameter = &function->parameters[index];
    size_t bytes = gb_parameter_bytes(parameter);
    if (parameter->kind != GB_MEMREF) {
      memset(pack, 0, bytes);
      memcpy(pack, values[index], parameter->kind == GB_POINTER ? bytes : parameter->size);
      if (parameter->kind == GB_POINTER && *(void **)pack) gb_adopt_callers_stream();
    } else {
      gb_view *view = &request->views[index];
      if (gb_would_change(function, request->views, index)) {
        bool on_device = !gb_is_on_host(gb_locate(view->span).memory);
        view->allocated = gb_clone_view(function->name, GB_CALL_QUEUE, view, on_device)->data;
        view->first = (uintptr_t)view->allocated;
        gb_view_measure(view);
      }
      gb_memref *memref = (gb_memref *)pack;
      if (is_unranked(parameter)) {
        memref = (gb_memref *)descriptor;
        *(gb_unranked *)pack = (gb_unranked){view->rank, memref};
        descriptor += gb_packed_bytes(view->rank);
      }
      describe(memref, parameter, view);
    }
    pack += bytes;
  }
}

void gb_free_copies(const gb_request *request) {
  for (uint32_t index = 0; index < request->function->argument_count; index++) {
    void *data = request->views[index].allocated;
    if (data && data != ((const gb_array *)request->values[index])->data)
      gb_block_free(GB_CALL_QUEUE, gb_block_at(data));
  }
}
