/* Computing a result in the place where the caller wants it. */
#include <string.h>

#include "../memory/block.h"
#include "request.h"

bool gb_results_on_device(void) {
  const gb_invocation *call = gb_current->call;
  for (size_t index = 0; index < call->request->arrays; index++)
    if (!gb_is_on_host(call->given[index].memory)) return true;
  return false;
}

/* Whether kernels can treat the caller's array as a new buffer. A bare pointer may reach it. */
static bool can_stand_in(const gb_view *array, size_t bytes, size_t alignment) {
  const gb_invocation *call = gb_current->call;
  if (!bytes || gb_span_bytes(array->span) != bytes || !gb_view_is_row_major(array) ||
      array->first % alignment || gb_locate(array->span).memory != GB_MEMORY_DEVICE)
    return false;
  const gb_function *function = call->request->function;
  for (uint32_t index = 0; index < function->argument_count; index++)
    if (function->parameters[index].kind == GB_POINTER) return false;
  size_t overlaps = 0; /* with itself, for one */
  for (size_t index = 0; index < call->given_count; index++)
    overlaps += gb_overlaps(call->given[index].span, array->span);
  return overlaps == 1;
}

static void *destination(const gb_request *request, uint32_t number, size_t bytes,
                         size_t alignment) {
  uint32_t index = request->function->argument_count + number;
  bool on_device = gb_results_on_device();
  const gb_view *array = &request->views[index];
  if (can_stand_in(array, bytes, alignment)) return array->allocated;
  if (!on_device || !bytes) return NULL;
  return gb_block_allocate(gb_lane_of(GB_CALL_QUEUE), GB_MEMORY_DEVICE, bytes, true)->data;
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
