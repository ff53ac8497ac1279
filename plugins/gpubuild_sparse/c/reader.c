/* What `sparse_tensor.new` calls. The whole file is read at once, since the program asks for the
 * number of entries first, and that is known only when repeated ones have been summed. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "file.h"

/* A memref of rank 1. */
typedef struct row {
  void *allocated;
  char *aligned;
  int64_t offset, size, stride;
} row;

static void *first_of(const row *memref, size_t size) {
  return memref->aligned + memref->offset * (int64_t)size;
}

GB_WEAK char *getTensorFilename(int64_t number) {
  char name[32];
  snprintf(name, sizeof name, "TENSOR%" PRId64, number);
  char *path = getenv(name);
  if (!path || !*path) gb_fail(GB_BAD_ARGUMENT, "set %s to the path of a tensor's file", name);
  return path;
}

static int compare_tuples(const int64_t *a, const int64_t *b, int64_t count) {
  for (int64_t axis = 0; axis < count; axis++)
    if (a[axis] != b[axis]) return a[axis] < b[axis] ? -1 : 1;
  return 0;
}

/* Repeated entries keep the file's order, so that their sum is the same everywhere. */
static int compare_entries(const void *left, const void *right, void *file) {
  const gb_entry *a = left, *b = right;
  int order = compare_tuples(a->coordinates, b->coordinates, ((gb_tensor_file *)file)->rank);
  return order ? order : compare_tuples(&a->line, &b->line, 1);
}

static void sum_duplicates(gb_tensor_file *file) {
  qsort_r(file->entries, (size_t)file->count, gb_entry_bytes(file), compare_entries, file);
  int64_t kept = 0;
  for (int64_t index = 0; index < file->count; index++) {
    gb_entry *entry = gb_entry_at(file, index), *last = gb_entry_at(file, kept ? kept - 1 : 0);
    if (!kept || compare_tuples(last->coordinates, entry->coordinates, file->rank)) {
      memmove(gb_entry_at(file, kept++), entry, gb_entry_bytes(file));
    } else if (gb_is_integer(file->type)) {
      last->integer = (int64_t)((uint64_t)last->integer + (uint64_t)entry->integer);
    } else {
      last->number.real += entry->number.real;
      last->number.imaginary += entry->number.imaginary;
    }
  }
  file->count = kept;
}

GB_WEAK gb_tensor_file *
_mlir_ciface_createCheckedSparseTensorReader(const char *path, const row *shape, int32_t type) {
  if (!path) gb_fail(GB_BAD_ARGUMENT, "sparse_tensor.new: the file's name is a null pointer");
  size_t bytes = (size_t)shape->size * sizeof(int64_t);
  gb_tensor_file *file = gb_owned_new(sizeof *file + bytes);
  file->type = (gb_number_type)type;
  file->rank = shape->size;
  memcpy(file->sizes, first_of(shape, sizeof(int64_t)), bytes);
  gb_text_read(&file->text, path);
  gb_parse_tensor(file);
  gb_owned_free(file->text.data);
  sum_duplicates(file);
  return file;
}

/* The result has no allocation, so a caller that frees it frees nothing. */
GB_WEAK void _mlir_ciface_getSparseTensorReaderDimSizes(row *sizes, gb_tensor_file *file) {
  *sizes = (row){NULL, (char *)file->sizes, 0, file->rank, 1};
}

GB_WEAK int64_t getSparseTensorReaderNSE(const gb_tensor_file *file) { return file->count; }

GB_WEAK void delSparseTensorReader(gb_tensor_file *file) {
  gb_owned_free(file->entries);
  gb_owned_free(file);
}

/* A level is a dimension, or its quotient or remainder by a block size; the sparsifier packs which
 * of those, the size and the dimension into one word. */
typedef struct level {
  enum { WHOLE, QUOTIENT, REMAINDER } part;
  int64_t block, axis;
} level;

static level level_of(uint64_t word) {
  return (level){word >> 60, word >> 20 & 0xFFFFF, word & 0xFFFFF};
}

static void check_blocks(gb_tensor_file *file, const uint64_t *words, int64_t count) {
  file->text.line = file->sizes_line;
  for (int64_t index = 0; index < count; index++) {
    level map = level_of(words[index]);
    if (map.part != WHOLE && file->sizes[map.axis] % map.block)
      gb_text_fail(&file->text,
                   "dimension %" PRId64 " has size %" PRId64 ", which blocks of %" PRId64
                   " do not divide",
                   map.axis, file->sizes[map.axis], map.block);
  }
}

static int64_t coordinate_of(gb_tensor_file *file, const gb_entry *entry, level map, int bits) {
  int64_t whole = entry->coordinates[map.axis];
  int64_t part = map.part == WHOLE      ? whole
                 : map.part == QUOTIENT ? whole / map.block
                                        : whole % map.block;
  if (bits == 64 || !(part >> bits)) return part;
  file->text.line = entry->line;
  gb_text_fail(&file->text, "index %" PRId64 " is too wide for the tensor's %d-bit coordinates",
               whole + 1, bits);
}

/* True if the entries come out in the order of their levels. */
static __attribute__((noinline)) bool read_to_buffers(gb_tensor_file *file, const row *levels,
                                                      const row *coordinates, const row *values,
                                                      gb_number_type width) {
  int64_t count = levels->size, tuples[2][count + 1];
  const uint64_t *words = first_of(levels, sizeof *words);
  if (values->size < file->count || coordinates->size < file->count * count)
    gb_fail(GB_BAD_ARGUMENT, "%s: the buffers are too small for its entries", file->text.path);
  check_blocks(file, words, count);
  size_t size = gb_number_size(width);
  void *indices = first_of(coordinates, size);
  void *numbers = first_of(values, gb_number_size(file->type));
  bool sorted = true;
  for (int64_t index = 0; index < file->count; index++) {
    const gb_entry *entry = gb_entry_at(file, index);
    int64_t *tuple = tuples[index % 2];
    for (int64_t at = 0; at < count; at++) {
      tuple[at] = coordinate_of(file, entry, level_of(words[at]), 8 * (int)size);
      gb_integer_store(width, indices, index * count + at, tuple[at]);
    }
    sorted &= !index || compare_tuples(tuples[(index - 1) % 2], tuple, count) < 0;
    if (gb_is_integer(file->type)) gb_integer_store(file->type, numbers, index, entry->integer);
    else gb_number_store(file->type, numbers, index, entry->number);
  }
  return sorted;
}

/* The reader knows its type of values, so the names for one width share a function. */
#define PARAMETERS gb_tensor_file *file, row *levels, row *inverse, row *coordinates, row *values
#define NAME(BITS, VALUES)                                                                         \
  GB_WEAK bool _mlir_ciface_getSparseTensorReaderReadToBuffers##BITS##VALUES(PARAMETERS)           \
      __attribute__((alias("read_" #BITS)));
#define READER(BITS, width)                                                                        \
  static bool read_##BITS(PARAMETERS) {                                                            \
    (void)inverse;                                                                                 \
    return read_to_buffers(file, levels, coordinates, values, width);                              \
  }                                                                                                \
  NAME(BITS, F64) NAME(BITS, F32) NAME(BITS, F16) NAME(BITS, BF16) NAME(BITS, C64)                 \
  NAME(BITS, C32) NAME(BITS, I64) NAME(BITS, I32) NAME(BITS, I16) NAME(BITS, I8)

READER(0, GB_I64)
READER(64, GB_I64)
READER(32, GB_I32)
READER(16, GB_I16)
READER(8, GB_I8)
