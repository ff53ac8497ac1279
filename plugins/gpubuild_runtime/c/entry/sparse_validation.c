/* The sparse arguments of a call from outside. Kernels and libraries trust their arrays, so this is
 * where they are checked, once. Of arrays in device memory only the lengths are, and the function
 * is told to check the rest with kernels. */
#include <inttypes.h>

#include "request.h"

typedef struct tensor {
  const gb_function *function;
  void *const *values;
  const gb_view *views;
  const gb_sparse_parameter *type;
} tensor;

typedef struct indices {
  const char *name;
  const void *data; /* NULL if the host is not to read it */
  int64_t length, size;
} indices;

static GB_PRINTF(2) _Noreturn void refuse(const tensor *tensor, const char *format, ...) {
  char reason[512];
  GB_FORMAT(reason, format);
  gb_fail(GB_BAD_ARGUMENT, "%s: %s", tensor->function->name, reason);
}

static const char *name_of(const tensor *tensor, int32_t part) {
  return tensor->function->parameters[tensor->type->first + (uint32_t)part].name;
}

static int64_t size_of(const tensor *tensor, int32_t dimension) {
  return *(const int64_t *)tensor->values[tensor->type->first + (uint32_t)dimension];
}

static indices array_of(const tensor *tensor, int32_t part) {
  uint32_t index = tensor->type->first + (uint32_t)part;
  gb_view view = tensor->views[index];
  gb_memory memory = gb_view_is_empty(&view) ? GB_MEMORY_HOST : gb_locate(view.span).memory;
  /* The caller's stream may still be writing any other kind. */
  const void *data = memory == GB_MEMORY_HOST ? view.allocated : NULL;
  gb_current->call->has_unchecked_indices |=
      memory != GB_MEMORY_HOST && part != tensor->type->part_count - 1;
  return (indices){name_of(tensor, part), data, view.sizes[0], view.size};
}

/* Narrow ones are unsigned. A negative one of 32 or 64 bits stays so, and is refused. */
static inline int64_t at(const indices *array, int64_t index) {
  if (array->size == 4) return ((const int32_t *)array->data)[index];
  if (array->size == 8) return ((const int64_t *)array->data)[index];
  if (array->size == 2) return ((const uint16_t *)array->data)[index];
  return ((const uint8_t *)array->data)[index];
}

static void check_length(const tensor *tensor, const indices *array, int64_t count, int64_t each) {
  int64_t length;
  if (__builtin_mul_overflow(count, each, &length)) length = INT64_MAX;
  if (array->length != length)
    refuse(tensor, "%s has %" PRId64 " elements, but the sizes and arrays before it need %" PRId64,
           array->name, array->length, length);
}

static void check_sizes(const tensor *tensor) {
  for (int32_t dimension = 0; dimension < tensor->type->rank; dimension++) {
    int64_t size = size_of(tensor, dimension), declared = tensor->type->sizes[dimension];
    if (size < 0 || size == INT64_MAX)
      refuse(tensor, "%s is %" PRId64 ", which is no size", name_of(tensor, dimension), size);
    if (declared != GB_DYNAMIC && size != declared)
      refuse(tensor, "%s is %" PRId64 ", but its type says %" PRId64, name_of(tensor, dimension),
             size, declared);
  }
}

static int64_t level_size(const tensor *tensor, const gb_sparse_level *level) {
  int64_t size = size_of(tensor, level->dimension);
  if (size % level->divisor)
    refuse(tensor, "%s is %" PRId64 ", which is not a multiple of its blocks' %" PRId64,
           name_of(tensor, level->dimension), size, level->divisor);
  return level->modulus ? level->modulus : size / level->divisor;
}

static void check_positions(const tensor *tensor, const gb_sparse_level *level, int64_t parents,
                            int64_t entries) {
  indices positions = array_of(tensor, level->positions);
  bool loose = level->format == GB_LEVEL_LOOSE;
  check_length(tensor, &positions, loose ? parents : parents + 1, loose ? 2 : 1);
  if (!positions.data) return;
  if (!loose && at(&positions, 0))
    refuse(tensor, "%s[0] is %" PRId64 ", but must be 0", positions.name, at(&positions, 0));
  for (int64_t index = 1; index < positions.length; index += loose ? 2 : 1) {
    int64_t start = at(&positions, index - 1), end = at(&positions, index);
    if (start < 0 || end < start)
      refuse(tensor, "%s must not decrease, but element %" PRId64 " is %" PRId64 " after %" PRId64,
             positions.name, index, end, start);
    if (end > entries || (!loose && index == parents && end != entries))
      refuse(tensor, "%s[%" PRId64 "] is %" PRId64 ", but %s holds %" PRId64 " entries",
             positions.name, index, end, name_of(tensor, level->coordinates), entries);
  }
  if (!parents && entries)
    refuse(tensor, "%s must be empty, as the tensor is", name_of(tensor, level->coordinates));
}

/* The entries from `start` to `end` of one parent, in `level` and the singletons below it. */
static void check_entries(const tensor *tensor, const gb_sparse_level *level, int32_t depth,
                          const indices *arrays, int64_t start, int64_t end) {
  bool ordered = true;
  for (int32_t below = 0; below < depth; below++) {
    const gb_sparse_level *each = level + below;
    const indices *array = arrays + below;
    int64_t size = level_size(tensor, each);
    ordered &= each->ordered;
    for (int64_t entry = start; entry < end; entry++) {
      int64_t index = entry * each->stride + each->offset, coordinate = at(array, index);
      if (coordinate < 0 || coordinate >= size)
        refuse(tensor, "%s[%" PRId64 "] is %" PRId64 ", but must be at least 0 and below %" PRId64,
               array->name, index, coordinate, size);
      if (!ordered || entry == start) continue;
      int64_t previous = at(array, index - each->stride);
      if (previous < coordinate || (previous == coordinate && !each->unique)) continue;
      bool siblings = true;
      for (int32_t above = 0; above < below; above++) {
        int64_t there = entry * level[above].stride + level[above].offset;
        siblings &= at(arrays + above, there) == at(arrays + above, there - level[above].stride);
      }
      if (siblings)
        refuse(tensor, "%s[%" PRId64 "] %s; %s, or declare the level `%s`", array->name, index,
               previous == coordinate ? "repeats an entry" : "is out of order",
               previous == coordinate ? "sum the duplicates" : "sort the entries",
               previous == coordinate ? "nonunique" : "nonordered");
    }
  }
}

static void check_coordinates(const tensor *tensor, int32_t index, int64_t parents, int64_t count) {
  const gb_sparse_level *level = &tensor->type->levels[index];
  int32_t depth = 1;
  while (index + depth < tensor->type->level_count && level[depth].format == GB_LEVEL_SINGLETON)
    depth++;
  indices arrays[depth], positions = {0};
  bool readable = true;
  for (int32_t below = 0; below < depth; below++) {
    arrays[below] = array_of(tensor, level[below].coordinates);
    check_length(tensor, &arrays[below], count, level[below].stride);
    readable &= arrays[below].data != NULL;
  }
  if (level->positions >= 0) positions = array_of(tensor, level->positions);
  if (!readable || (level->positions >= 0 && !positions.data)) return;
  int64_t step = level->format == GB_LEVEL_LOOSE ? 2 : 1, each = parents ? count / parents : 0;
  for (int64_t parent = 0; parent < parents; parent++)
    check_entries(tensor, level, depth, arrays,
                  positions.data ? at(&positions, parent * step) : parent * each,
                  positions.data ? at(&positions, parent * step + 1) : (parent + 1) * each);
}

static void check_tensor(const tensor *tensor) {
  check_sizes(tensor);
  int64_t count = 1;
  bool in_run = false; /* of a level with coordinates and the singletons below it */
  for (int32_t index = 0; index < tensor->type->level_count; index++) {
    const gb_sparse_level *level = &tensor->type->levels[index];
    int64_t parents = count, size = level_size(tensor, level);
    if (level->format == GB_LEVEL_DENSE || level->format == GB_LEVEL_STRUCTURED) {
      if (__builtin_mul_overflow(parents, level->kept ? level->kept : size, &count) ||
          count == INT64_MAX)
        refuse(tensor, "%s makes a tensor larger than memory", name_of(tensor, level->dimension));
    } else if (level->format != GB_LEVEL_SINGLETON) {
      count = array_of(tensor, level->coordinates).length / level->stride;
      if (level->positions >= 0) check_positions(tensor, level, parents, count);
    }
    if (level->coordinates >= 0 && !(in_run && level->format == GB_LEVEL_SINGLETON))
      check_coordinates(tensor, index, parents, count);
    in_run = level->coordinates >= 0;
  }
  indices values = array_of(tensor, tensor->type->part_count - 1);
  check_length(tensor, &values, count, 1);
}

void gb_check_sparse_arguments(const gb_request *request) {
  const gb_function *function = request->function;
  for (uint32_t index = 0; index < function->sparse_count; index++)
    check_tensor(&(tensor){function, request->values, request->views, &function->sparse[index]});
}

int32_t gb_take_unchecked_indices(void) {
  bool *unchecked = &gb_current->call->has_unchecked_indices;
  if (!*unchecked) return 0;
  *unchecked = false;
  return 1;
}
