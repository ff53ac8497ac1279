#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "file.h"

/* The C libraries of Linux give their built-in object for this, which needs no freeing. */
locale_t gb_c_locale(void) { return newlocale(LC_ALL_MASK, "C", (locale_t)0); }

bool gb_is_matrix_market_path(const char *path) {
  const char *suffix = strrchr(path, '.');
  return suffix && !strcasecmp_l(suffix, ".mtx", gb_c_locale());
}

static void close_file(void *data) {
  int *file = data;
  if (*file >= 0) close(*file);
  *file = -1;
}

void gb_text_read(gb_text *text, const char *path) {
  int *file = gb_owned_new(sizeof *file);
  *file = -1;
  gb_defer(close_file, file);
  struct stat info;
  if ((*file = open(path, O_RDONLY | O_CLOEXEC)) < 0 || fstat(*file, &info))
    gb_fail(GB_BAD_ARGUMENT, "%s: cannot open the file: %s", path, strerror(errno));

  /* A pipe has no size. */
  size_t length = 0, capacity = (size_t)info.st_size + 4096;
  char *data = gb_owned_new(capacity + 1);
  for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(*file, data + length, capacity - length)));) {
    if (got < 0) gb_fail(GB_BAD_ARGUMENT, "%s: cannot read the file: %s", path, strerror(errno));
    if ((length += (size_t)got) < capacity) continue;
    char *larger = memcpy(gb_owned_new((capacity *= 2) + 1), data, length);
    gb_owned_free(data);
    data = larger;
  }
  close_file(file);
  *text = (gb_text){path, data, data, data + length, 1};
  if (!strncmp(data, "\xEF\xBB\xBF", 3)) text->at += 3;
  if (!strncmp(data, "\x1F\x8B", 2)) gb_text_fail(text, "the file is compressed; gunzip it first");
  if (memchr(data, 0, length)) gb_text_fail(text, "the file is not ASCII or UTF-8 text");
}

void gb_text_fail(const gb_text *text, const char *format, ...) {
  char reason[512];
  GB_FORMAT(reason, format);
  gb_fail(GB_BAD_ARGUMENT, "%s:%" PRId64 ": %s", text->path, text->line, reason);
}

static bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r' && c != '\n'); }

/* Moves to the line's next word and gives its length, which is 0 if there is none. */
static size_t next_word(gb_text *text) {
  while (is_blank(*text->at)) text->at++;
  const char *end = text->at;
  while (*end && *end != '\n' && !is_blank(*end)) end++;
  return (size_t)(end - text->at);
}

void gb_text_skip_line(gb_text *text) { text->at = strchrnul(text->at, '\n'); }

bool gb_text_next_line(gb_text *text, char comment) {
  for (;; text->line++) {
    if (next_word(text) && *text->at != comment) return true;
    gb_text_skip_line(text);
    if (text->at == text->end || ++text->at == text->end) return false;
  }
}

void gb_text_expected(gb_text *text, const char *what) {
  enum { LONGEST = 40 };
  size_t length = next_word(text);
  if (!length) gb_text_fail(text, "expected %s, but the line ends", what);
  char word[LONGEST + 1] = {0};
  for (size_t at = 0; at < length && at < LONGEST; at++)
    word[at] = text->at[at] > ' ' && text->at[at] <= '~' ? text->at[at] : '?';
  gb_text_fail(text, "expected %s, not `%s`", what, word);
}

void gb_text_end_line(gb_text *text) {
  if (next_word(text)) gb_text_expected(text, "the end of the line");
}

int64_t gb_text_words_left(const gb_text *text) {
  gb_text ahead = *text;
  int64_t count = 0;
  for (size_t length; (length = next_word(&ahead)); ahead.at += length) count++;
  return count;
}

bool gb_text_take(gb_text *text, const char *word) {
  size_t length = next_word(text);
  if (length != strlen(word) || strncasecmp_l(text->at, word, length, gb_c_locale())) return false;
  text->at += length;
  return true;
}

bool gb_text_try_integer(gb_text *text, int64_t *value) {
  size_t length = next_word(text);
  const char *at = text->at, *end = at + length;
  int sign = *at == '-' ? -1 : 1;
  if (*at == '-' || *at == '+') at++;
  if (at >= end) return false;
  for (*value = 0; at < end; at++)
    if (*at < '0' || *at > '9' || __builtin_mul_overflow(*value, 10, value) ||
        __builtin_add_overflow(*value, sign * (*at - '0'), value))
      return false;
  text->at = end;
  return true;
}

int64_t gb_text_count(gb_text *text, const char *what) {
  gb_text before = *text;
  int64_t value;
  if (!gb_text_try_integer(text, &value) || value < 0) gb_text_expected(&before, what);
  return value;
}

double gb_text_real(gb_text *text, const char *what) {
  size_t length = next_word(text);
  char *end = NULL;
  double value = length ? strtod_l(text->at, &end, gb_c_locale()) : 0;
  if (end != text->at + length) gb_text_expected(text, what);
  text->at = end;
  return value;
}
