#include "view.h"

#include <inttypes.h>

#include "gpubuild/support.h"

bool gb_view_measure(gb_view *view) {
  int64_t below = 0, above = view->size;
  bool empty = view->size == 0, overflow = false;
  for (int64_t axis = 0; axis < view->rank; axis++) {
    int64_t size = view->sizes[axis], reach;
    if (size < 0) return false;
    empty |= size == 0;
    overflow |= __builtin_mul_overflow(size - 1, view->strides[axis], &reach);
    overflow |= __builtin_mul_overflow(reach, view->size, &reach);
    if (reach < 0) overflow |= __builtin_sub_overflow(below, reach, &below);
    else overflow |= __builtin_add_overflow(above, reach, &above);
  }
  view->span = (gb_span){0, 0};
  if (empty) return true;
  return !overflow && !__builtin_sub_overflow(view->first, below, &view->span.low) &&
         !__builtin_add_overflow(view->first, above, &view->span.high);
}

bool gb_view_read(gb_view *view, int64_t size, int64_t rank, const void *pack) {
  const gb_memref *memref = pack;
  if (rank == GB_UNRANKED) {
    const gb_unranked *unranked = pack;
    rank = unranked->rank;
    memref = unranked->memref;
  }
  *view = (gb_view){
      .allocated = memref->allocated,
      .first = (uintptr_t)memref->aligned + (uintptr_t)memref->offset * (uintptr_t)size,
      .size = size,
      .rank = rank,
      .sizes = memref->shape,
      .strides = memref->shape + rank,
  };
  return gb_view_measure(view);
}

gb_view gb_view_of(int64_t size, int64_t rank, const void *pack) {
  gb_view view;
  if (!gb_view_read(&view, size, rank, pack))
    gb_fail(GB_BAD_ARGUMENT, "a memref cannot have sizes %s and strides %s",
            gb_format_list(view.rank, view.sizes).text,
            gb_format_list(view.rank, view.strides).text);
  return view;
}

gb_view gb_view_of_bytes(const void *data, const int64_t *bytes) {
  static const int64_t stride = 1;
  gb_view view = {(void *)data, (uintptr_t)data, 1, 1, bytes, &stride, {0, 0}};
  if (!gb_view_measure(&view))
    gb_fail(GB_BAD_ARGUMENT, "a buffer cannot have %" PRIu64 " bytes", (uint64_t)*bytes);
  return view;
}

bool gb_view_is_row_major(const gb_view *view) {
  uint64_t expected = 1;
  for (int64_t axis = view->rank; axis-- > 0;) {
    if (view->sizes[axis] > 1 && (uint64_t)view->strides[axis] != expected) return false;
    expected *= (uint64_t)view->sizes[axis];
  }
  return true;
}

void gb_row_major_strides(int64_t rank, const int64_t *sizes, int64_t *strides) {
  uint64_t stride = 1;
  for (int64_t axis = rank; axis-- > 0;) {
    strides[axis] = (int64_t)stride;
    stride *= (uint64_t)sizes[axis];
  }
}

size_t gb_byte_count(const char *op, int64_t size, int64_t rank, const int64_t *sizes) {
  int64_t bytes = size;
  bool empty = false, overflow = false;
  for (int64_t axis = 0; axis < rank; axis++) {
    if (sizes[axis] < 0)
      gb_fail(GB_BAD_ARGUMENT, "%s: sizes %s include a negative one", op,
              gb_format_list(rank, sizes).text);
    empty |= sizes[axis] == 0;
    overflow |= __builtin_mul_overflow(bytes, sizes[axis], &bytes);
  }
  if (overflow && !empty)
    gb_fail(GB_BAD_ARGUMENT, "%s: sizes %s overflow the number of bytes", op,
            gb_format_list(rank, sizes).text);
  return (size_t)bytes;
}

gb_list_text gb_format_list(int64_t count, const int64_t *numbers) {
  enum { LONGEST = sizeof ", -9223372036854775807, ...]" };
  gb_list_text list = {"["};
  char *end = list.text + 1;
  for (int64_t index = 0; index < count; index++) {
    if (index) end += sprintf(end, ", ");
    if (end + LONGEST > list.text + sizeof list.text) {
      end += sprintf(end, "...");
      break;
    }
    if (numbers[index] == GB_DYNAMIC) end += sprintf(end, "?");
    else end += sprintf(end, "%" PRId64, numbers[index]);
  }
  sprintf(end, "]");
  return list;
}
