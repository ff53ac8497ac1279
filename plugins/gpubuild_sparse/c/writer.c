/* What `sparse_tensor.out` calls. A name that ends in .mtx gets Matrix Market, and any other FROSTT
 * with its sizes. An empty name is stdout. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "file.h"

typedef struct writer {
  FILE *file;
  int64_t rank, count;
  int64_t *sizes; /* until the header is written, which for Matrix Market needs a value's type */
  char path[];
} writer;

static const void *first_of(const gb_memref *memref, size_t size) {
  return (const char *)memref->aligned + memref->offset * (int64_t)size;
}

static void abandon(void *data) {
  writer *self = data;
  if (self->file && self->file != stdout) fclose(self->file);
}

static _Noreturn void cannot_write(const writer *self) {
  gb_fail(GB_BAD_ARGUMENT, "%s: cannot write the file: %s", *self->path ? self->path : "stdout",
          strerror(errno));
}

GB_WEAK writer *createSparseTensorWriter(const char *path) {
  if (!path) gb_fail(GB_BAD_ARGUMENT, "sparse_tensor.out: the file's name is a null pointer");
  writer *self = gb_owned_new(sizeof *self + strlen(path) + 1);
  strcpy(self->path, path);
  gb_defer(abandon, self);
  if (!(self->file = *path ? fopen(path, "we") : stdout)) cannot_write(self);
  return self;
}

GB_WEAK void _mlir_ciface_outSparseTensorWriterMetaData(writer *self, int64_t rank, int64_t count,
                                                        const gb_memref *sizes) {
  if (rank != 2 && gb_is_matrix_market_path(self->path))
    gb_fail(GB_BAD_ARGUMENT, "%s: Matrix Market has 2 dimensions, and the tensor %" PRId64,
            self->path, rank);
  size_t bytes = (size_t)rank * sizeof(int64_t);
  self->rank = rank;
  self->count = count;
  self->sizes = memcpy(gb_owned_new(bytes), first_of(sizes, sizeof(int64_t)), bytes);
}

static void write_header(writer *self, gb_number_type type) {
  const int64_t *sizes = self->sizes;
  if (!sizes) return;
  if (gb_is_matrix_market_path(self->path)) {
    const char *field = gb_is_complex(type) ? "complex" : gb_is_integer(type) ? "integer" : "real";
    fprintf(self->file, "%%%%MatrixMarket matrix coordinate %s general\n", field);
    fprintf(self->file, "%" PRId64 " %" PRId64 " %" PRId64 "\n", sizes[0], sizes[1], self->count);
  } else {
    fprintf(self->file, "# extended FROSTT format\n%" PRId64 " %" PRId64 "\n", self->rank,
            self->count);
    for (int64_t axis = 0; axis < self->rank; axis++)
      fprintf(self->file, "%" PRId64 "%c", sizes[axis], axis + 1 < self->rank ? ' ' : '\n');
  }
  gb_owned_free(self->sizes);
  self->sizes = NULL;
}

static __attribute__((noinline)) void write_entry(writer *self, const gb_memref *coordinates,
                                                  const gb_memref *value, gb_number_type type) {
  write_header(self, type);
  const int64_t *indices = first_of(coordinates, sizeof *indices);
  for (int64_t axis = 0; axis < self->rank; axis++)
    fprintf(self->file, "%" PRId64 " ", indices[axis] + 1);
  const void *data = first_of(value, gb_number_size(type));
  gb_number number = gb_number_load(type, data, 0);
  int digits = type == GB_F64 || type == GB_COMPLEX_F64 ? 17 : 9; /* enough to read back exactly */
  locale_t before = uselocale(gb_c_locale());
  if (gb_is_integer(type)) fprintf(self->file, "%" PRId64, gb_integer_load(type, data, 0));
  else fprintf(self->file, "%.*g", digits, number.real);
  if (gb_is_complex(type)) fprintf(self->file, " %.*g", digits, number.imaginary);
  uselocale(before);
  if (fputc('\n', self->file) == EOF) cannot_write(self);
}

#define NEXT(NAME, type)                                                                           \
  GB_WEAK void _mlir_ciface_outSparseTensorWriterNext##NAME(                                       \
      writer *self, int64_t rank, const gb_memref *coordinates, const gb_memref *value) {          \
    (void)rank;                                                                                    \
    write_entry(self, coordinates, value, type);                                                   \
  }

NEXT(F64, GB_F64)
NEXT(F32, GB_F32)
NEXT(F16, GB_F16)
NEXT(BF16, GB_BF16)
NEXT(I64, GB_I64)
NEXT(I32, GB_I32)
NEXT(I16, GB_I16)
NEXT(I8, GB_I8)
NEXT(C64, GB_COMPLEX_F64)
NEXT(C32, GB_COMPLEX_F32)

GB_WEAK void delSparseTensorWriter(writer *self) {
  write_header(self, GB_F64);
  FILE *file = self->file;
  self->file = NULL;
  bool failed = ferror(file);
  if ((file == stdout ? fflush(file) : fclose(file)) || failed) cannot_write(self);
}
