/* What cuSPARSE and cuSPARSELt can do, which every device is held to. The compiler's copy of what
 * types alone decide is in gpubuild_runtime_calls/ops/sparse_rules.py. */
#include <inttypes.h>

#include "products.h"

enum { MV = 1 << GB_SPMV, MM = 1 << GB_SPMM, DD = 1 << GB_SDDMM, GE = 1 << GB_SPGEMM };
enum { LT = 1 << GB_SPMM_2TO4 };

static const struct {
  uint8_t a, b, c, compute, products;
} typings[] = {
    {GB_F32, GB_F32, GB_F32, GB_F32, MV | MM | DD | GE},
    {GB_F64, GB_F64, GB_F64, GB_F64, MV | MM | DD | GE},
    {GB_COMPLEX_F32, GB_COMPLEX_F32, GB_COMPLEX_F32, GB_COMPLEX_F32, MV | MM | DD | GE},
    {GB_COMPLEX_F64, GB_COMPLEX_F64, GB_COMPLEX_F64, GB_COMPLEX_F64, MV | MM | DD | GE},
    {GB_F16, GB_F16, GB_F16, GB_F32, MV | MM | DD | LT},
    {GB_F16, GB_F16, GB_F32, GB_F32, MV | MM | DD},
    {GB_BF16, GB_BF16, GB_BF16, GB_F32, MV | MM | LT},
    {GB_BF16, GB_BF16, GB_F32, GB_F32, MV | MM},
    {GB_F16, GB_F16, GB_F16, GB_F16, GE},
    {GB_BF16, GB_BF16, GB_BF16, GB_BF16, GE},
    {GB_I8, GB_I8, GB_I32, GB_I32, MV | MM | LT},
    {GB_I8, GB_I8, GB_F32, GB_F32, MV | MM},
};

static const char format_names[][16] = {"a vector", "a dense matrix", "2:4", "COO",
                                        "COO",      "CSR",            "CSC", "BSR"};

const char *gb_product_name(const gb_product *product) {
  static const char names[][12] = {"spmv", "spmm", "sddmm", "spgemm", "spmm_2to4"};
  return names[product->kind];
}

void gb_refuse_product(const gb_product *product, const char *format, ...) {
  char reason[512];
  GB_FORMAT(reason, format);
  gb_fail(GB_BAD_ARGUMENT, "%s: %s", gb_product_name(product), reason);
}

void gb_check_product(const gb_product *product, gb_status status) {
  if (status != GB_OK)
    gb_fail(status, "%s: %s", gb_product_name(product), gb_current->error.message);
}

gb_handle *gb_check_alive(gb_handle *handle) {
  if (!handle->alive) gb_fail(GB_BAD_ARGUMENT, "a sparse op uses a handle that is destroyed");
  return handle;
}

static gb_matrix describe(const gb_product *product, gb_handle *handle) {
  gb_matrix matrix = gb_check_alive(handle)->matrix;
  matrix.type = handle->arrays[GB_VALUES].type;
  if (matrix.format < GB_COO) return matrix;
  if (matrix.format == GB_COO_PAIRS) matrix.format = GB_COO;
  matrix.index_type = handle->arrays[GB_POSITIONS].type;
  if (matrix.index_type != handle->arrays[GB_COORDINATES].type)
    gb_refuse_product(product, "the sparse library needs both index arrays to be of one width");
  if (matrix.index_type == GB_I32 && (matrix.rows | matrix.columns | matrix.entries) > INT32_MAX)
    gb_refuse_product(product, "the matrix is too large for 32-bit indices");
  return matrix;
}

static void check_formats(const gb_product *product) {
  enum { VECTOR = 1 << GB_VECTOR, DENSE = 1 << GB_DENSE, CSR = 1 << GB_CSR, BSR = 1 << GB_BSR };
  enum { ANY = 1 << GB_COO | CSR | 1 << GB_CSC | BSR };
  static const uint8_t allowed[][3] = {
      [GB_SPMV] = {ANY, VECTOR, VECTOR},
      [GB_SPMM] = {ANY, DENSE, DENSE},
      [GB_SDDMM] = {DENSE, DENSE, CSR | BSR},
      [GB_SPGEMM] = {CSR, CSR, CSR},
      [GB_SPMM_2TO4] = {1 << GB_2TO4, DENSE, DENSE},
  };
  const gb_matrix *matrices[] = {&product->a, &product->b, &product->c};
  for (int which = 0; which < 3; which++)
    if (!(allowed[product->kind][which] >> matrices[which]->format & 1))
      gb_refuse_product(product, "the sparse library cannot take %s as operand %c",
                        format_names[matrices[which]->format], "ABC"[which]);
}

static void check_types(gb_product *product) {
  gb_number_type a = product->a.type, b = product->b.type, c = product->c.type;
  gb_number_type asked = product->compute;
  if (product->kind != GB_SPGEMM && asked == c && (c == GB_F16 || c == GB_BF16))
    product->compute = GB_F32;
  for (size_t index = 0; index < sizeof typings / sizeof *typings; index++)
    if (typings[index].a == a && typings[index].b == b && typings[index].c == c &&
        typings[index].compute == product->compute && typings[index].products >> product->kind & 1)
      return;
  gb_refuse_product(product, "the sparse library cannot multiply %s by %s into %s, computing in %s",
                    gb_number_name(a), gb_number_name(b), gb_number_name(c), gb_number_name(asked));
}

static void check_sizes(const gb_product *product) {
  const gb_matrix *a = &product->a, *b = &product->b, *c = &product->c;
  int64_t left[] = {a->rows, a->columns, a->rows}, right[] = {b->rows, b->columns, b->rows};
  const int64_t *x = left + (product->mode_a != GB_PLAIN);
  const int64_t *y = right + (product->mode_b != GB_PLAIN);
  if (x[1] != y[0] || x[0] != c->rows || y[1] != c->columns)
    gb_refuse_product(product, "cannot multiply sizes %s by %s into %s", gb_format_list(2, x).text,
                      gb_format_list(2, y).text,
                      gb_format_list(2, (int64_t[]){c->rows, c->columns}).text);
}

static void check_blocks(const gb_product *product) {
  const gb_matrix *matrix = product->kind == GB_SDDMM ? &product->c : &product->a;
  if (matrix->format != GB_BSR) return;
  int64_t side = matrix->block_rows;
  if (side != matrix->block_columns || side < 2)
    gb_refuse_product(product, "the sparse library needs square blocks of 2x2 or more");
  if (product->kind == GB_SDDMM && (side > 128 || side & (side - 1)))
    gb_refuse_product(product, "the sparse library needs a block size that is a power of 2 to 128");
  if (product->kind != GB_SDDMM && product->mode_a != GB_PLAIN)
    gb_refuse_product(product, "the sparse library cannot transpose BSR");
  if (product->a.type == GB_I8)
    gb_refuse_product(product, "the sparse library cannot multiply BSR of i8");
}

static void check_2to4(const gb_product *product) {
  int64_t unit = 16 / (int64_t)gb_number_size(product->a.type);
  const gb_matrix *a = &product->a, *c = &product->c;
  if (a->rows % (2 * unit) || a->columns % (2 * unit) || c->columns % unit)
    gb_refuse_product(product,
                      "the sparse library needs the sizes of A to be multiples of %" PRId64
                      ", and the columns of C of %" PRId64 "; they are %s and %" PRId64,
                      2 * unit, unit, gb_format_list(2, (int64_t[]){a->rows, a->columns}).text,
                      c->columns);
  if (a->type == GB_I8 && (product->mode_a != GB_PLAIN || product->mode_b == GB_PLAIN))
    gb_refuse_product(product, "the sparse library needs B transposed, and A not, for i8");
}

static void check_spgemm(const gb_product *product) {
  if (product->mode_a != GB_PLAIN || product->mode_b != GB_PLAIN)
    gb_refuse_product(product, "the sparse library cannot transpose its operands");
  if (product->a.index_type != GB_I32 || product->b.index_type != GB_I32 ||
      product->c.index_type != GB_I32)
    gb_refuse_product(product, "the sparse library needs 32-bit indices");
}

void gb_describe_product(gb_product *product, gb_handle *const operands[3]) {
  product->a = describe(product, operands[0]);
  product->b = describe(product, operands[1]);
  product->c = describe(product, operands[2]);
  if (product->kind == GB_SPMM && product->a.format == GB_2TO4) product->kind = GB_SPMM_2TO4;
  if (!gb_is_complex(product->compute)) {
    if (product->mode_a == GB_ADJOINT) product->mode_a = GB_TRANSPOSED;
    if (product->mode_b == GB_ADJOINT) product->mode_b = GB_TRANSPOSED;
  }
  check_formats(product);
  check_types(product);
  check_blocks(product);
  if (product->kind == GB_SPGEMM) check_spgemm(product);
  if (product->kind == GB_SDDMM && (product->mode_a == GB_ADJOINT || product->mode_b == GB_ADJOINT))
    gb_refuse_product(product, "the sparse library cannot conjugate its operands");
  check_sizes(product);
  if (product->kind == GB_SPMM_2TO4) check_2to4(product);
}

bool gb_product_is_empty(const gb_product *product) {
  const gb_matrix *c = &product->c;
  return !product->a.entries || !product->b.entries || !c->rows || !c->columns ||
         (product->kind == GB_SDDMM && !c->entries);
}
