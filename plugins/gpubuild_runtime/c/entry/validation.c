/* Arrays of one call that share memory. Memrefs may, and the code that uses them tests for it. */
#include "request.h"
#include "../memref/overlap.h"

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

void gb_check_result_apart(const gb_function *function, const gb_view *arrays, uint32_t index) {
  int64_t other = overlapped(function, arrays, &arrays[index], GB_WRITTEN, index);
  if (other >= 0) refuse_pair(function, index, (uint32_t)other, "which the function writes");
}

static void check_restricted(const gb_function *function, const gb_view *arrays, uint32_t index) {
  unsigned rivals = has_usage(function, index, GB_WRITTEN) ? GB_READ | GB_WRITTEN : GB_WRITTEN;
  int64_t other = overlapped(function, arrays, &arrays[index], rivals, index);
  if (other >= 0)
    refuse_pair(function, index, (uint32_t)other, "but the function takes it as `restrict`");
}

void gb_check_aliases(const gb_function *function, const gb_view *arrays) {
  for (uint32_t index = 0; index < function->argument_count + function->result_count; index++) {
    const gb_view *view = &arrays[index];
    if (gb_view_is_empty(view)) continue;
    bool is_result = index >= function->argument_count;
    bool is_output = is_result || (has_usage(function, index, GB_WRITTEN) &&
                                   has_open_strides(&function->parameters[index]));
    if (is_output && gb_view_overlaps_itself(view))
      gb_refuse(function, index, "is written, but its elements overlap: sizes %s, strides %s",
                gb_spell(view->rank, view->sizes).text, gb_spell(view->rank, view->strides).text);
    if (has_usage(function, index, GB_RESTRICTED)) check_restricted(function, arrays, index);
    if (is_result && has_usage(function, index, GB_TENSOR))
      gb_check_result_apart(function, arrays, index);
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
