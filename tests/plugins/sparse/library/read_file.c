/* read_file TYPE BITS SIZES LEVELS [OUT]: reads $TENSOR0 as the sparsifier's code does, prints
 * its sizes, whether it came sorted, and each entry; and writes it to OUT. */
#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#include "../../../../plugins/gpubuild_runtime/c/entry/invocation.h"
#include "gpubuild/numbers.h"

const gb_program gb_this_program = {.name = "read_file"};

typedef struct row {
  void *allocated, *aligned;
  int64_t offset, size, stride;
} row;

typedef bool reading(void *file, row *levels, row *inverse, row *coordinates, row *values);
reading _mlir_ciface_getSparseTensorReaderReadToBuffers0F64;
reading _mlir_ciface_getSparseTensorReaderReadToBuffers8F64;
void *_mlir_ciface_createCheckedSparseTensorReader(const char *path, row *shape, int32_t type);
void _mlir_ciface_getSparseTensorReaderDimSizes(row *sizes, void *file);
int64_t getSparseTensorReaderNSE(void *file);
void delSparseTensorReader(void *file);
char *getTensorFilename(int64_t number);
void *createSparseTensorWriter(const char *path);
void _mlir_ciface_outSparseTensorWriterMetaData(void *writer, int64_t, int64_t, row *sizes);
void _mlir_ciface_outSparseTensorWriterNextC64(void *writer, int64_t, row *at, row *value);
void delSparseTensorWriter(void *writer);

static row row_of(int64_t count, size_t size) {
  return (row){NULL, gb_owned_new((size_t)count * size), 0, count, 1};
}

static row numbers_in(char *text) {
  row numbers = row_of(8, sizeof(int64_t));
  for (numbers.size = 0; *text; numbers.size++)
    ((int64_t *)numbers.aligned)[numbers.size] = strtoll(text, &text, 10);
  return numbers;
}

static void write_complex(const char *path, row *sizes, row coordinates, row values) {
  void *writer = createSparseTensorWriter(path);
  _mlir_ciface_outSparseTensorWriterMetaData(writer, sizes->size, values.size, sizes);
  for (; values.offset < values.size; values.offset++, coordinates.offset += sizes->size)
    _mlir_ciface_outSparseTensorWriterNextC64(writer, sizes->size, &coordinates, &values);
  delSparseTensorWriter(writer);
}

static void read_and_print(void *data) {
  char **arguments = data;
  gb_number_type type = (gb_number_type)atoi(arguments[1]);
  bool narrow = atoi(arguments[2]) == 8;
  row shape = numbers_in(arguments[3]), levels = numbers_in(arguments[4]), sizes;
  void *file = _mlir_ciface_createCheckedSparseTensorReader(getTensorFilename(0), &shape, type);
  _mlir_ciface_getSparseTensorReaderDimSizes(&sizes, file);
  int64_t count = getSparseTensorReaderNSE(file);
  row coordinates = row_of(count * levels.size, narrow ? 1 : 8);
  row values = row_of(count, gb_number_size(type));
  reading *fill = narrow ? _mlir_ciface_getSparseTensorReaderReadToBuffers8F64
                         : _mlir_ciface_getSparseTensorReaderReadToBuffers0F64;
  bool sorted = fill(file, &levels, &levels, &coordinates, &values);
  if (arguments[5]) write_complex(arguments[5], &sizes, coordinates, values);

  setlocale(LC_ALL, "C");
  for (int64_t axis = 0; axis < sizes.size; axis++)
    printf("%" PRId64 " ", ((int64_t *)sizes.aligned)[axis]);
  printf("%d\n", sorted);
  for (int64_t entry = 0, at = 0; entry < count; entry++) {
    for (; at < (entry + 1) * levels.size; at++)
      printf("%" PRId64 " ", narrow ? ((uint8_t *)coordinates.aligned)[at]
                                    : ((int64_t *)coordinates.aligned)[at]);
    gb_number value = gb_number_load(type, values.aligned, entry);
    if (gb_is_integer(type)) printf("%" PRId64 "\n", gb_integer_load(type, values.aligned, entry));
    else printf("%.17g%+.17gj\n", value.real, value.imaginary);
  }
  delSparseTensorReader(file);
}

int main(int count, char **arguments) {
  if (count < 5 || !setlocale(LC_ALL, "")) return 70;
  gb_status status = gb_invoke(read_and_print, arguments);
  if (status) fputs(gb_last_error(), stderr);
  return (int)status;
}
