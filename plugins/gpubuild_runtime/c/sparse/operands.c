/* From the memrefs of a product's handles to arrays that a library can use. */
#include <inttypes.h>

#include "products.h"

static const char array_names[][12] = {"positions", "coordinates", "values"};

static int64_t length_of(const gb_matrix *matrix, int array) {
  if (array == GB_VALUES) return matrix->entries * matrix->block_rows * matrix->block_columns;
  if (array == GB_COORDINATES || matrix->format == GB_COO) return matrix->entries;
  return 1 + (matrix->format == GB_CSC ? matrix->columns : matrix->rows / matrix->block_rows);
}

/* Each of these fits `operand` to the memref, and is false if that cannot hold it. */

static bool fit_vector(gb_operand *operand, const gb_attached *memref, int64_t length,
                       int64_t step) {
  bool is_pairs = step == 2 && memref->rank == 2 && memref->sizes[1] == 2;
  int64_t capacity = is_pairs ? memref->sizes[0] : memref->sizes[0] / step;
  int64_t stride = is_pairs ? memref->strides[0] : memref->strides[0] * step;
  bool has_gaps = stride != 1 && length > 1;
  operand->sizes[0] = has_gaps ? length : 1;
  operand->sizes[1] = has_gaps ? 1 : length;
  operand->strides[0] = has_gaps ? stride : length;
  return !length || ((memref->rank == 1 || is_pairs) && length <= capacity && stride > 0);
}

static bool fit_matrix(gb_operand *operand, const gb_attached *memref, gb_matrix *matrix) {
  int64_t sizes[] = {matrix->rows, matrix->columns};
  int inner = memref->rank == 2 && memref->strides[1] != 1 && matrix->columns > 1;
  matrix->column_major = inner;
  operand->sizes[0] = sizes[inner];
  operand->sizes[1] = sizes[!inner];
  operand->strides[0] =
      memref->rank == 2 && sizes[inner] > 1 ? memref->strides[inner] : sizes[!inner];
  matrix->leading = operand->strides[0];
  if (!matrix->entries) return true;
  if (memref->rank == 1) return memref->strides[0] == 1 && matrix->entries <= memref->sizes[0];
  return sizes[0] <= memref->sizes[0] && sizes[1] <= memref->sizes[1] &&
         (memref->strides[!inner] == 1 || sizes[!inner] == 1) && matrix->leading >= sizes[!inner];
}

/* The library samples blocks only from operands whose common size is a whole number of blocks, and
 * zeros at their ends change no sum. */
static bool pad_to_blocks(const gb_product *product, int which, gb_matrix *matrix) {
  if (product->kind != GB_SDDMM || which == 2) return false;
  bool plain = (which ? product->mode_b : product->mode_a) == GB_PLAIN;
  int64_t *depth = plain == !which ? &matrix->columns : &matrix->rows;
  int64_t side = product->c.block_rows, rest = *depth % side;
  if (rest) *depth += side - rest;
  matrix->entries = matrix->rows * matrix->columns;
  return rest;
}

static void add(gb_operands *set, gb_stream *stream, gb_product *product, int which,
                const gb_handle *handle, int array, unsigned access) {
  gb_matrix *matrix = (gb_matrix *[]){&product->a, &product->b, &product->c}[which];
  const gb_attached *memref = &handle->arrays[array];
  bool is_matrix = matrix->format == GB_DENSE || matrix->format == GB_2TO4;
  bool is_pairs = handle->matrix.format == GB_COO_PAIRS && array != GB_VALUES;
  int64_t size = (int64_t)gb_number_size(memref->type), length = length_of(matrix, array);
  gb_operand *operand = &set->arrays[set->count];
  *operand = (gb_operand){.address = &matrix->arrays[array], .strides[1] = 1};
  if (is_matrix ? !fit_matrix(operand, memref, matrix)
                : !fit_vector(operand, memref, length, is_pairs ? 2 : 1))
    gb_refuse_product(product,
                      "%c needs %" PRId64 " %s, which a memref of sizes %s and strides %s cannot "
                      "give it",
                      "ABC"[which], is_pairs ? 2 * length : length,
                      array_names[matrix->format == GB_COO && !array ? GB_COORDINATES : array],
                      gb_format_list(memref->rank, memref->sizes).text,
                      gb_format_list(memref->rank, memref->strides).text);

  if (matrix->column_major && product->kind == GB_SPMM_2TO4 && matrix->type == GB_I8)
    gb_refuse_product(product, "the sparse library needs row-major operands for i8");

  gb_view view = {(void *)memref->first, memref->first,    size,  2,
                  operand->sizes,        operand->strides, {0, 0}};
  if (is_pairs && array == GB_COORDINATES)
    view.first += (uintptr_t)(size * memref->strides[memref->rank - 1]);
  gb_view_measure(&view);
  set->uses[set->count++] = (gb_use){.view = view, .access = access};
  if (matrix->format == GB_VECTOR) matrix->leading = 1;
  if (!length || (gb_product_is_empty(product) && product->kind != GB_SPGEMM)) return;

  /* A mirror has the alignment of its host memory. */
  bool is_2to4 = product->kind == GB_SPMM_2TO4;
  bool usable = view.first % GB_SPARSE_ALIGNMENT == 0 &&
                (is_matrix ? !is_2to4 || matrix->leading * size % (which ? 16 : 32) == 0
                           : operand->sizes[0] == 1);
  operand->padded = pad_to_blocks(product, which, matrix);
  if (usable && !operand->padded) return;
  if (is_matrix) matrix->leading = matrix->column_major ? matrix->rows : matrix->columns;
  operand->staged_pitch = (size_t)((is_matrix ? matrix->leading : operand->sizes[1]) * size);
  operand->staged =
      gb_block_allocate(stream, GB_MEMORY_DEVICE, (size_t)(length_of(matrix, array) * size), false);
}

void gb_operands_add(gb_operands *set, gb_stream *stream, gb_product *product, int which,
                     const gb_handle *handle, unsigned indices, unsigned values) {
  if (handle->matrix.format >= GB_COO) {
    add(set, stream, product, which, handle, GB_POSITIONS, indices);
    add(set, stream, product, which, handle, GB_COORDINATES, indices);
  }
  add(set, stream, product, which, handle, GB_VALUES, values);
}

/* Views with gaps may interleave, so only those without are compared. */
static void check_overlaps(const gb_operands *set, const gb_product *product) {
  for (const gb_use *out = set->uses; out < set->uses + set->count; out++) {
    if (!(out->access & GB_WRITES) || !gb_view_is_row_major(&out->view)) continue;
    for (const gb_use *in = set->uses; in < set->uses + set->count; in++)
      if (in != out && gb_overlaps(in->view.span, out->view.span) &&
          gb_view_is_row_major(&in->view))
        gb_refuse_product(product, "an array that it writes overlaps another of its arrays");
  }
}

void gb_operands_make_resident(gb_operands *set, gb_stream *stream, const gb_product *product) {
  check_overlaps(set, product);
  gb_make_resident(stream, set->uses, set->count);
  for (size_t index = 0; index < set->count; index++) {
    const gb_use *use = &set->uses[index];
    gb_operand *operand = &set->arrays[index];
    if (gb_view_is_empty(&use->view)) continue;
    if (use->location.memory == GB_MEMORY_OTHER_DEVICE)
      gb_fail(GB_DEVICE_ERROR, "%s: an array is on another device than %s",
              gb_product_name(product), stream->device->name);
    *operand->address =
        operand->staged ? operand->staged->data : (void *)(use->view.first + use->shift);
  }
}

void gb_zero_bytes(gb_stream *stream, void *data, size_t bytes) {
  gb_transfer fill = {data, &(const char){0}, .width = bytes, .rows = 1};
  gb_check(GB_DRIVER(stream->device, fill, stream->handle, &fill, 1));
}

static void move_staged(gb_operands *set, gb_stream *stream, unsigned access) {
  for (size_t index = 0; index < set->count; index++) {
    const gb_use *use = &set->uses[index];
    const gb_operand *operand = &set->arrays[index];
    if (!operand->staged || !(use->access & access)) continue;
    size_t size = (size_t)use->view.size, rows = (size_t)operand->sizes[0];
    size_t width = (size_t)operand->sizes[1] * size, pitch = (size_t)operand->strides[0] * size;
    void *packed = operand->staged->data, *strided = (void *)(use->view.first + use->shift);
    if (operand->padded) gb_zero_bytes(stream, packed, operand->staged->bytes);
    gb_transfer transfer =
        access == GB_READS
            ? (gb_transfer){packed, strided, operand->staged_pitch, pitch, width, rows}
            : (gb_transfer){strided, packed, pitch, operand->staged_pitch, width, rows};
    gb_check(GB_DRIVER(stream->device, copy, stream->handle, &transfer));
  }
}

void gb_operands_pack(gb_operands *set, gb_stream *stream) { move_staged(set, stream, GB_READS); }

void gb_operands_finish(gb_operands *set, gb_stream *stream) {
  move_staged(set, stream, GB_WRITES);
  gb_issue(stream);
  for (size_t index = 0; index < set->count; index++)
    if (set->arrays[index].staged) gb_block_free_on(stream, set->arrays[index].staged);
}
