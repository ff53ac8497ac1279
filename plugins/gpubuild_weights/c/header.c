/* The header of a safetensors file: a JSON object with an entry for each tensor. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "gpubuild/weights.h"

enum { MAX_DEPTH = 32, MAX_RANK = 64, MAX_NAME = 8192 };
#define NOT_FOUND UINT64_MAX

typedef struct reader {
  const char *at, *end;
} reader;

typedef struct tensor {
  char dtype[16];
  size_t rank;
  uint64_t shape[MAX_RANK], offsets[2];
} tensor;

bool gb_weights_refuse(gb_weight_fault *fault, const char *format, ...) {
  GB_FORMAT(fault->text, format);
  return false;
}

static bool is_among(const char *set, char byte) { return byte && strchr(set, byte); }

/* The next byte that is no white space; 0 at the end. */
static char peek(reader *in) {
  while (in->at < in->end && is_among(" \t\r\n", *in->at)) in->at++;
  return in->at < in->end ? *in->at : 0;
}

static bool accept(reader *in, char byte) {
  if (peek(in) != byte) return false;
  in->at++;
  return true;
}

/* What follows a backslash; -1 if JSON has no such escape. */
static long escape(reader *in) {
  static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
  if (in->at == in->end) return -1;
  char letter = *in->at++, digits[5] = {0};
  if (is_among(letters, letter)) return meanings[strchr(letters, letter) - letters];
  if (letter != 'u' || in->end - in->at < 4) return -1;
  memcpy(digits, in->at, 4);
  in->at += 4;
  return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

/* No name of ours has a `?`, so that stands for all but plain ASCII, and ends a string cut short.
 */
static bool string(reader *in, char *text, size_t capacity) {
  if (!accept(in, '"')) return false;
  size_t length = 0;
  while (in->at < in->end) {
    long code = (unsigned char)*in->at++;
    if (code == '"') {
      text[length] = 0;
      return true;
    }
    if (code < ' ' || (code == '\\' && (code = escape(in)) < 0)) return false;
    if (length + 1 < capacity) text[length++] = code < ' ' || code > '~' ? '?' : (char)code;
    else text[length - 1] = '?';
  }
  return false;
}

static bool number(reader *in, uint64_t *value) {
  if (!is_among("0123456789", peek(in))) return false;
  for (*value = 0; in->at < in->end && is_among("0123456789", *in->at); in->at++)
    if (__builtin_mul_overflow(*value, 10, value) ||
        __builtin_add_overflow(*value, *in->at - '0', value))
      return false;
  return true;
}

static bool numbers(reader *in, uint64_t *values, size_t capacity, size_t *count) {
  *count = 0;
  if (!accept(in, '[')) return false;
  if (accept(in, ']')) return true;
  do {
    if (*count == capacity || !number(in, &values[(*count)++])) return false;
  } while (accept(in, ','));
  return accept(in, ']');
}

static bool skip_value(reader *in, int depth) {
  char first = peek(in), unused[2];
  if (first == '"') return string(in, unused, sizeof unused);
  if (first != '{' && first != '[') {
    const char *start = in->at;
    while (in->at < in->end && is_among("+-.0123456789Eaeflnrstu", *in->at)) in->at++;
    return in->at != start;
  }
  char last = first == '{' ? '}' : ']';
  in->at++;
  if (accept(in, last)) return true;
  do {
    if (first == '{' && !(string(in, unused, sizeof unused) && accept(in, ':'))) return false;
    if (depth == MAX_DEPTH || !skip_value(in, depth + 1)) return false;
  } while (accept(in, ','));
  return accept(in, last);
}

static bool read_tensor(reader *in, tensor *found) {
  bool has_dtype = false, has_shape = false, is_good;
  size_t ends = 0;
  if (!accept(in, '{')) return false;
  do {
    char key[16];
    if (!string(in, key, sizeof key) || !accept(in, ':')) return false;
    if (!strcmp(key, "dtype")) is_good = has_dtype = string(in, found->dtype, sizeof found->dtype);
    else if (!strcmp(key, "shape"))
      is_good = has_shape = numbers(in, found->shape, MAX_RANK, &found->rank);
    else if (!strcmp(key, "data_offsets")) is_good = numbers(in, found->offsets, 2, &ends);
    else is_good = skip_value(in, 0);
  } while (is_good && accept(in, ','));
  return is_good && accept(in, '}') && has_dtype && has_shape && ends == 2 &&
         found->offsets[0] <= found->offsets[1];
}

typedef struct type_text {
  char text[160];
} type_text;

static type_text format_type(const char *dtype, size_t rank, const uint64_t *shape) {
  type_text formatted;
  size_t at = (size_t)snprintf(formatted.text, sizeof formatted.text, "%s [", dtype);
  for (size_t axis = 0; axis < rank && at + 32 < sizeof formatted.text; axis++)
    at += (size_t)sprintf(formatted.text + at, "%s%" PRIu64, axis ? ", " : "", shape[axis]);
  strcpy(formatted.text + at, "]");
  return formatted;
}

static bool fits(const gb_weight *weight, const tensor *found, gb_weight_fault *fault) {
  if (strcmp(found->dtype, weight->dtype) || found->rank != weight->rank ||
      memcmp(found->shape, weight->shape, found->rank * sizeof *found->shape)) {
    type_text given = format_type(found->dtype, found->rank, found->shape);
    type_text wanted = format_type(weight->dtype, weight->rank, weight->shape);
    return gb_weights_refuse(fault, "has `%s` as %s, and it must be %s", weight->name, given.text,
                             wanted.text);
  }
  uint64_t bytes = found->offsets[1] - found->offsets[0];
  return bytes == weight->bytes ||
         gb_weights_refuse(fault, "has %" PRIu64 " bytes for `%s`, which needs %" PRIu64, bytes,
                           weight->name, weight->bytes);
}

static int by_name(const void *name, const void *weight) {
  return strcmp(name, ((const gb_weight *)weight)->name);
}

static bool malformed(const reader *in, const char *header, gb_weight_fault *fault) {
  return gb_weights_refuse(fault, "is not a safetensors file: its header is malformed at byte %td",
                           in->at - header + 8);
}

bool gb_find_weights(const gb_weight_file *file, const char *header, size_t header_bytes,
                     uint64_t data_bytes, uint64_t *offsets, gb_weight_fault *fault) {
  reader in = {header, header + header_bytes};
  uint64_t last = 0, total = 0;
  for (size_t index = 0; index < file->count; index++) offsets[index] = NOT_FOUND;
  if (!accept(&in, '{')) return malformed(&in, header, fault);
  for (bool more = peek(&in) != '}'; more; more = accept(&in, ',')) {
    char name[MAX_NAME];
    tensor found;
    if (!string(&in, name, sizeof name) || !accept(&in, ':')) return malformed(&in, header, fault);
    if (!strcmp(name, "__metadata__")) {
      if (!skip_value(&in, 0)) return malformed(&in, header, fault);
      continue;
    }
    if (!read_tensor(&in, &found) ||
        __builtin_add_overflow(total, found.offsets[1] - found.offsets[0], &total))
      return malformed(&in, header, fault);
    if (found.offsets[1] > last) last = found.offsets[1];
    const gb_weight *weight = bsearch(name, file->weights, file->count, sizeof *weight, by_name);
    if (!weight) continue;
    uint64_t *offset = &offsets[weight - file->weights];
    if (*offset != NOT_FOUND) return gb_weights_refuse(fault, "has `%s` twice", name);
    if (!fits(weight, &found, fault)) return false;
    *offset = found.offsets[0];
  }
  if (!accept(&in, '}') || peek(&in) || in.at != in.end) return malformed(&in, header, fault);
  if (last != data_bytes)
    return gb_weights_refuse(
        fault, "is %s: it has %" PRIu64 " bytes of tensors, and its header lists %" PRIu64,
        last > data_bytes ? "cut short" : "too long", data_bytes, last);
  if (total != data_bytes)
    return gb_weights_refuse(fault, "is not a safetensors file: its tensors overlap or leave gaps");
  for (size_t index = 0; index < file->count; index++)
    if (offsets[index] == NOT_FOUND)
      return gb_weights_refuse(fault, "has no tensor `%s`", file->weights[index].name);
  return true;
}
