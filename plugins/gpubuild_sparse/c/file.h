/* A sparse tensor as read from a file. All its memory is the call's, so failing frees it. */
#pragma once

#include <locale.h>

#include "gpubuild/numbers.h"
#include "gpubuild/support.h"

/* text.c: lines of words. */

typedef struct gb_text {
  const char *path;
  char *data; /* ends with a 0 */
  const char *at, *end;
  int64_t line; /* of `at`, from 1 */
} gb_text;

locale_t gb_c_locale(void);
bool gb_is_matrix_market_path(const char *path);

void gb_text_read(gb_text *text, const char *path);
_Noreturn void gb_text_fail(const gb_text *text, const char *format, ...) GB_PRINTF(2);

/* Moves to the next word, past blank lines and comments. False at the end. */
bool gb_text_next_line(gb_text *text, char comment);
void gb_text_skip_line(gb_text *text);
void gb_text_end_line(gb_text *text);
int64_t gb_text_words_left(const gb_text *text);

/* Takes the next word if it is `word` in any case. */
bool gb_text_take(gb_text *text, const char *word);

/* Each takes the next word of the line. `what` names it in messages. */
_Noreturn void gb_text_expected(gb_text *text, const char *what);
int64_t gb_text_count(gb_text *text, const char *what);
double gb_text_real(gb_text *text, const char *what);

/* False, and nothing is taken, if the word is no integer of 64 bits. */
bool gb_text_try_integer(gb_text *text, int64_t *value);

/* parser.c: the two formats. */

typedef struct gb_entry {
  union {
    gb_number number;
    int64_t integer; /* if the tensor's type is one */
  };
  int64_t line;
  int64_t coordinates[]; /* from 0 */
} gb_entry;

typedef struct gb_tensor_file {
  gb_text text;
  gb_number_type type;
  int64_t sizes_line;
  int64_t count;
  char *entries;
  int64_t rank;
  int64_t sizes[]; /* before parsing, those that the program expects; 0 for any */
} gb_tensor_file;

static inline size_t gb_entry_bytes(const gb_tensor_file *file) {
  return sizeof(gb_entry) + (size_t)file->rank * sizeof(int64_t);
}

static inline gb_entry *gb_entry_at(const gb_tensor_file *file, int64_t index) {
  return (gb_entry *)(file->entries + (size_t)index * gb_entry_bytes(file));
}

/* Fills in the sizes and entries, in the file's order and with those that symmetry implies. */
void gb_parse_tensor(gb_tensor_file *file);
