/* Matrix Market, and FROSTT with or without the two lines of sizes that MLIR adds. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "file.h"

typedef enum field { REAL, INTEGER, COMPLEX, PATTERN } field;
typedef enum symmetry { GENERAL, SYMMETRIC, SKEW, HERMITIAN } symmetry;

typedef struct layout {
  char comment;
  bool is_array;
  field field;
  symmetry symmetry;
  int64_t declared; /* entries; -1 if the file does not say */
} layout;

static int choose(gb_text *text, int count, const char words[][16], const char *what) {
  for (int index = 0; index < count; index++)
    if (gb_text_take(text, words[index])) return index;
  gb_text_expected(text, what);
}

static void check_rank(const gb_tensor_file *file, int64_t rank) {
  if (rank != file->rank)
    gb_text_fail(&file->text, "the file has %" PRId64 " dimensions, and the tensor %" PRId64, rank,
                 file->rank);
}

static void read_sizes(gb_tensor_file *file, char comment) {
  gb_text *text = &file->text;
  if (!gb_text_next_line(text, comment)) gb_text_fail(text, "the file ends before its sizes");
  file->sizes_line = text->line;
  for (int64_t axis = 0; axis < file->rank; axis++) {
    int64_t size = gb_text_count(text, "the size of a dimension");
    if (file->sizes[axis] && file->sizes[axis] != size)
      gb_text_fail(text,
                   "dimension %" PRId64 " has size %" PRId64 ", and the tensor's has %" PRId64,
                   axis, size, file->sizes[axis]);
    file->sizes[axis] = size;
  }
}

static layout read_matrix_market_header(gb_tensor_file *file) {
  static const char kinds[][16] = {"coordinate", "array"};
  static const char fields[][16] = {"real", "integer", "complex", "pattern"};
  static const char symmetries[][16] = {"general", "symmetric", "skew-symmetric", "hermitian"};
  gb_text *text = &file->text;
  layout form = {.comment = '%'};
  if (!gb_text_take(text, "matrix")) gb_text_expected(text, "`matrix`");
  form.is_array = choose(text, 2, kinds, "`coordinate` or `array`");
  if (!gb_text_take(text, "double"))
    form.field = (field)choose(text, 4, fields, "`real`, `integer`, `complex` or `pattern`");
  form.symmetry = (symmetry)choose(text, 4, symmetries,
                                   "`general`, `symmetric`, `skew-symmetric` or `hermitian`");
  gb_text_end_line(text);
  check_rank(file, 2);
  if (form.is_array && form.field == PATTERN) gb_text_fail(text, "an array cannot be a pattern");
  if (form.field == COMPLEX && !gb_is_complex(file->type))
    gb_text_fail(text, "the values are complex, and the tensor's are %s",
                 gb_number_name(file->type));

  read_sizes(file, '%');
  int64_t rows = file->sizes[0], columns = file->sizes[1];
  if (form.symmetry != GENERAL && rows != columns)
    gb_text_fail(text, "a %s matrix must be square", symmetries[form.symmetry]);
  if (!form.is_array) form.declared = gb_text_count(text, "the number of entries");
  else if (__builtin_mul_overflow(rows, columns, &form.declared))
    gb_text_fail(text, "the array is too large");
  else if (form.symmetry != GENERAL)
    form.declared = (form.declared - rows) / 2 + (form.symmetry == SKEW ? 0 : rows);
  gb_text_end_line(text);
  return form;
}

/* An entry of a vector has two words too, but is not followed by a line of one. */
static bool has_frostt_sizes(const gb_tensor_file *file) {
  gb_text ahead = file->text;
  if (gb_text_words_left(&ahead) != 2) return false;
  gb_text_skip_line(&ahead);
  return file->rank != 1 || (gb_text_next_line(&ahead, '#') && gb_text_words_left(&ahead) == 1);
}

static layout read_frostt_header(gb_tensor_file *file) {
  gb_text *text = &file->text;
  layout form = {.comment = '#', .declared = -1};
  if (!gb_text_next_line(text, '#')) gb_text_fail(text, "the file has neither sizes nor entries");
  file->sizes_line = text->line;
  if (has_frostt_sizes(file)) {
    check_rank(file, gb_text_count(text, "the number of dimensions"));
    form.declared = gb_text_count(text, "the number of entries");
    read_sizes(file, '#');
    gb_text_end_line(text);
  }
  gb_text ahead = *text;
  if (gb_is_complex(file->type) && gb_text_next_line(&ahead, '#') &&
      gb_text_words_left(&ahead) == file->rank + 2)
    form.field = COMPLEX;
  return form;
}

/* MLIR's integers have no sign, so a value may be in the range of either reading. */
static int64_t read_integer(gb_text *text, gb_number_type type) {
  gb_text before = *text;
  int64_t value;
  if (!gb_text_try_integer(text, &value)) {
    double real = gb_text_real(text, "a value");
    if (real != trunc(real) || fabs(real) >= 0x1p53)
      gb_text_expected(&before, "an integer of at most 64 bits");
    value = (int64_t)real;
  }
  int bits = 8 * (int)gb_number_size(type);
  if (bits < 64 && (value >= INT64_C(1) << bits || value < -(INT64_C(1) << (bits - 1))))
    gb_text_fail(text, "the value %" PRId64 " does not fit %s", value, gb_number_name(type));
  return value;
}

static void read_value(gb_tensor_file *file, field kind, gb_entry *entry) {
  gb_text *text = &file->text;
  entry->number = (gb_number){1, 0};
  if (gb_is_integer(file->type)) {
    entry->integer = kind == PATTERN ? 1 : read_integer(text, file->type);
  } else if (kind != PATTERN) {
    entry->number.real = gb_text_real(text, "a value");
    if (kind == COMPLEX) entry->number.imaginary = gb_text_real(text, "an imaginary part");
  }
}

static void read_coordinates(gb_tensor_file *file, bool has_sizes, gb_entry *entry) {
  for (int64_t axis = 0; axis < file->rank; axis++) {
    int64_t index = gb_text_count(&file->text, "an index"), size = file->sizes[axis];
    if (index < 1) gb_text_fail(&file->text, "indices start at 1, not 0");
    if (index > size && (size || has_sizes))
      gb_text_fail(&file->text,
                   "index %" PRId64 " is past dimension %" PRId64 ", which has size %" PRId64,
                   index, axis, size);
    entry->coordinates[axis] = index - 1;
  }
}

static void add_mirror_image(gb_tensor_file *file, symmetry kind, const gb_entry *entry) {
  if (kind == GENERAL || entry->coordinates[0] == entry->coordinates[1]) return;
  gb_entry *image = gb_entry_at(file, file->count++);
  *image = *entry;
  image->coordinates[0] = entry->coordinates[1];
  image->coordinates[1] = entry->coordinates[0];
  if (kind == SYMMETRIC) return;
  if (gb_is_complex(file->type)) image->number.imaginary = -entry->number.imaginary;
  if (kind == HERMITIAN) return;
  if (gb_is_integer(file->type)) image->integer = (int64_t)(0 - (uint64_t)entry->integer);
  else image->number.real = -entry->number.real;
}

static bool is_zero(const gb_tensor_file *file, const gb_entry *entry) {
  if (gb_is_integer(file->type)) return entry->integer == 0;
  return entry->number.real == 0 && entry->number.imaginary == 0;
}

static void read_entries(gb_tensor_file *file, const layout *form) {
  gb_text *text = &file->text;
  /* The count that the file gives is not trusted with an allocation. */
  int64_t lines = 0;
  for (gb_text ahead = *text; gb_text_next_line(&ahead, form->comment); gb_text_skip_line(&ahead))
    lines++;
  size_t capacity = (size_t)lines * (form->symmetry == GENERAL ? 1 : 2);
  file->entries = gb_owned_new(capacity * gb_entry_bytes(file));

  /* An array goes down each column, from the diagonal if it has a symmetry. */
  int64_t below = form->symmetry == SKEW, row = below, column = 0;
  for (int64_t done = 0; gb_text_next_line(text, form->comment); done++) {
    if (done == form->declared)
      gb_text_fail(text, "the file should have %" PRId64 " entries, and has more", done);
    gb_entry *entry = gb_entry_at(file, file->count);
    entry->line = text->line;
    if (form->is_array) {
      entry->coordinates[0] = row;
      entry->coordinates[1] = column;
      if (++row == file->sizes[0]) row = (column++, form->symmetry == GENERAL ? 0 : column + below);
    } else {
      read_coordinates(file, form->declared >= 0, entry);
    }
    read_value(file, form->field, entry);
    gb_text_end_line(text);
    if (form->is_array && is_zero(file, entry)) continue;
    file->count++;
    add_mirror_image(file, form->symmetry, entry);
  }
  if (lines < form->declared)
    gb_text_fail(text, "the file should have %" PRId64 " entries, and ends after %" PRId64,
                 form->declared, lines);
}

static void infer_sizes(gb_tensor_file *file) {
  for (int64_t index = 0; index < file->count; index++)
    for (int64_t axis = 0; axis < file->rank; axis++) {
      int64_t coordinate = gb_entry_at(file, index)->coordinates[axis];
      if (coordinate >= file->sizes[axis]) file->sizes[axis] = coordinate + 1;
    }
}

void gb_parse_tensor(gb_tensor_file *file) {
  gb_text *text = &file->text;
  gb_text_next_line(text, '\0');
  bool is_market = gb_text_take(text, "%%MatrixMarket") || gb_text_take(text, "%MatrixMarket");
  if (!is_market && (*text->at == '%' || gb_is_matrix_market_path(text->path)))
    gb_text_expected(text, "`%%MatrixMarket`");
  layout form = is_market ? read_matrix_market_header(file) : read_frostt_header(file);
  read_entries(file, &form);
  if (form.declared < 0) infer_sizes(file);
}
