/* Checking the caller's arrays against their types, and against each other. */
#include <inttypes.h>
#include <string.h>

#include "../memref/overlap.h"
#include "request.h"

void gb_refuse(const gb_function *function, uint32_t index, const char *format, ...) {
  char reason[1024];
  GB_FORMAT(reason, format);
  const gb_parameter *parameter = &function->parameters[index];
  gb_fail(GB_BAD_ARGUMENT, "%s: %s %s (%s) %s", function->name,
          index < function->argument_count ? "argument" : "result", parameter->name,
          parameter->type, reason);
}

static gb_view view_of_array(const gb_function *function, void *const *values, uint32_t index) {
  const gb_parameter *parameter = &function->parameters[index];
  gb_view view = {.size = parameter->size, .rank = parameter->rank};
  if (gb_is_unranked(parameter)) {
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
      gb_refuse(function, index, "has a negative size: %s",
                gb_format_list(view.rank, view.sizes).text);
  if (!gb_view_measure(&view))
    gb_refuse(function, index, "is larger than memory, with sizes %s and strides %s",
              gb_format_list(view.rank, view.sizes).text,
              gb_format_list(view.rank, view.strides).text);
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
              gb_format_list(view->rank, view->sizes).text,
              gb_format_list(view->rank, view->strides).text);
  for (int64_t axis = 0; strides && axis < view->rank; axis++) {
    if (view->sizes[axis] == 1 || strides[axis] == GB_DYNAMIC) continue;
    if (strides[axis] != view->strides[axis])
      gb_refuse(function, index, "must have strides %s, but has %s",
                gb_format_list(view->rank, strides).text,
                gb_format_list(view->rank, view->strides).text);
  }
}

static gb_view check_array(const gb_function *function, void *const *values, uint32_t index) {
  const gb_parameter *parameter = &function->parameters[index];
  gb_view view = view_of_array(function, values, index);
  for (int32_t axis = 0; axis < parameter->rank; axis++)
    if (parameter->sizes[axis] != GB_DYNAMIC && parameter->sizes[axis] != view.sizes[axis])
      gb_refuse(function, index, "must have sizes %s, but has %s",
                gb_format_list(view.rank, parameter->sizes).text,
                gb_format_list(view.rank, view.sizes).text);
  if (gb_view_is_empty(&view)) {
    /* It still tells where the results go. */
    if (view.first && gb_device_if_open()) gb_add_caller_array(gb_span_at(view.allocated, 1));
    return view;
  }
  if (!view.first) gb_refuse(function, index, "has no data");
  if (view.first % _Alignof(max_align_t) && view.first % alignment_of(parameter))
    gb_refuse(function, index, "must be aligned to %" PRIuPTR " bytes", alignment_of(parameter));
  if (index < function->argument_count &&
      (!gb_is_unranked(parameter) || parameter->usage & GB_TENSOR))
    check_strides(function, index, &view);
  if (!gb_add_caller_array(view.span))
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

static bool has_usage(const gb_function *function, uint32_t index, unsigned usage) {
  return function->parameters[index].usage & usage;
}

static _Noreturn void refuse_pair(const gb_function *function, uint32_t index, uint32_t other,
                                  const char *reason) {
  gb_refuse(function, index, "overlaps %s %s, %s",
            other < function->argument_count ? "argument" : "result",
            function->parameters[other].name, reason);
}

/* Strides that the type spells out are the author's choice, and were known when it was built. */
static bool has_open_strides(const gb_parameter *parameter) {
  for (int32_t axis = 0; parameter->strides && axis < parameter->rank; axis++)
    if (parameter->strides[axis] == GB_DYNAMIC) return true;
  return parameter->rank == GB_UNRANKED;
}

/* The first argument but `except` with this usage that `view` overlaps; -1 if there is none. */
static int64_t overlapped(const gb_function *function, const gb_view *arrays, const gb_view *view,
                          unsigned usage, uint32_t except) {
  for (uint32_t index = 0; index < function->argument_count; index++)
    if (index != except && has_usage(function, index, usage) &&
        gb_views_overlap(view, &arrays[index]))
      return index;
  return -1;
}

void gb_check_result_disjoint(const gb_function *function, const gb_view *arrays, uint32_t index) {
  int64_t other = overlapped(function, arrays, &arrays[index], GB_WRITTEN, index);
  if (other >= 0) refuse_pair(function, index, (uint32_t)other, "which the function writes");
}

static void check_restricted(const gb_function *function, const gb_view *arrays, uint32_t index) {
  unsigned conflicts = has_usage(function, index, GB_WRITTEN) ? GB_READ | GB_WRITTEN : GB_WRITTEN;
  int64_t other = overlapped(function, arrays, &arrays[index], conflicts, index);
  if (other >= 0)
    refuse_pair(function, index, (uint32_t)other, "but the function takes it as `restrict`");
}

/* Memrefs may share memory, and the code that uses them tests for it. Outputs and `restrict`
 * arguments may not. */
static void check_aliases(const gb_function *function, const gb_view *arrays) {
  for (uint32_t index = 0; index < function->argument_count + function->result_count; index++) {
    const gb_view *view = &arrays[index];
    if (gb_view_is_empty(view)) continue;
    bool is_result = index >= function->argument_count;
    bool is_output = is_result || (has_usage(function, index, GB_WRITTEN) &&
                                   has_open_strides(&function->parameters[index]));
    if (is_output && gb_view_overlaps_itself(view))
      gb_refuse(function, index, "is written, but its elements overlap: sizes %s, strides %s",
                gb_format_list(view->rank, view->sizes).text,
                gb_format_list(view->rank, view->strides).text);
    if (has_usage(function, index, GB_RESTRICTED)) check_restricted(function, arrays, index);
    if (is_result && has_usage(function, index, GB_TENSOR))
      gb_check_result_disjoint(function, arrays, index);
    for (uint32_t other = function->argument_count; other < index; other++)
      if (gb_views_overlap(view, &arrays[other]))
        gb_fail(GB_BAD_ARGUMENT, "%s: the arrays for results %s and %s overlap", function->name,
                function->parameters[other].name, function->parameters[index].name);
  }
}

bool gb_would_change(const gb_function *function, const gb_view *arrays, uint32_t index) {
  return has_usage(function, index, GB_TENSOR) &&
         overlapped(function, arrays, &arrays[index], GB_WRITTEN, index) >= 0;
}

void gb_validate(gb_request *request) {
  const gb_function *function = request->function;
  void *const *values = request->values;
  for (uint32_t index = 0; index < function->argument_count + function->result_count; index++) {
    bool is_argument = index < function->argument_count;
    bool is_given = function->parameters[index].kind == GB_MEMREF &&
                    (is_argument || ((gb_array *)values[index])->data);
    request->views[index] = is_given ? check_array(function, values, index) : (gb_view){0};
    if (is_argument) request->arrays = gb_current->call->caller_array_count;
  }
  check_equal_sizes(function, values);
  gb_check_sparse_arguments(request);
  check_aliases(function, request->views);
}
