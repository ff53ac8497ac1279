/* From the values of gb_call to a pack of arguments. */
#include <inttypes.h>
#include <string.h>

#include "request.h"

/* Well above any real array's rank, and small enough for its descriptor to go on the stack. */
enum { MAX_RANK = 1024 };

/* Strides that were not checked, since they reach nothing, become those that the type promises. */
static void describe(gb_memref *memref, const gb_parameter *parameter, const gb_view *view) {
  bool ranked = !gb_is_unranked(parameter);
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
    if (!gb_is_unranked(&function->parameters[index])) continue;
    const gb_unranked_array *array = values[index];
    if (array->rank < 0 || array->rank > MAX_RANK)
      gb_refuse(function, index, "has rank %" PRId64 ", not 0 to %d", array->rank, MAX_RANK);
    if (array->rank && (!array->sizes || !array->strides))
      gb_refuse(function, index, "has no sizes or no strides");
    bytes += gb_packed_bytes(array->rank);
  }
  return bytes;
}

void gb_pack_arguments(gb_request *request, char *pack) {
  const gb_function *function = request->function;
  void *const *values = request->values;
  char *descriptor = pack;
  for (uint32_t index = 0; index < function->argument_count; index++)
    descriptor += gb_parameter_bytes(&function->parameters[index]);

  for (uint32_t index = 0; index < function->argument_count; index++) {
    const gb_parameter *parameter = &function->parameters[index];
    size_t bytes = gb_parameter_bytes(parameter);
    if (parameter->kind != GB_MEMREF) {
      memset(pack, 0, bytes);
      memcpy(pack, values[index], parameter->kind == GB_POINTER ? bytes : parameter->size);
      if (parameter->kind == GB_POINTER && *(void **)pack) gb_add_caller_pointer(*(void **)pack);
    } else {
      gb_view *view = &request->views[index];
      if (gb_would_change(function, request->views, index)) {
        bool on_device = !gb_is_on_host(gb_locate(view->span).memory);
        view->allocated = gb_clone_view(function->name, GB_CALL_QUEUE, view, on_device)->data;
        view->first = (uintptr_t)view->allocated;
        gb_view_measure(view);
      }
      gb_memref *memref = (gb_memref *)pack;
      if (gb_is_unranked(parameter)) {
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
      gb_deallocate(GB_CALL_QUEUE, gb_block_at(data));
  }
}
