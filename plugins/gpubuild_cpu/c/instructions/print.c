/* CUDA's vprintf, whose arguments lie in one buffer, each aligned to its size, and __assertfail. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../core/core.h"

enum { MAX_SPECIFICATION = 40 };

/* A fault ends the thread at once, so a message is first walked with no `out`, before anything that
 * would have to be freed is made. */
typedef struct message {
  FILE *out;
  uintptr_t arguments;
  size_t offset;
  int32_t count;
} message;

static const char *string_at(uintptr_t address) {
  for (uintptr_t at = address;; at++) {
    uintptr_t shift = gb_cpu_reach((const void *)at, 1, 0);
    if (!*(const char *)(at + shift)) return (const char *)(address + shift);
  }
}

static void take(message *m, void *value, size_t size) {
  m->offset = (m->offset + size - 1) / size * size;
  uintptr_t address = m->arguments + m->offset;
  memcpy(value, (const void *)(address + gb_cpu_reach((const void *)address, size, 0)), size);
  m->offset += size;
  m->count++;
}

#define PRINT(m, ...) ((m)->out ? (void)fprintf((m)->out, __VA_ARGS__) : (void)0)

/* `head` is a specification up to its length modifier, and has room for the rest. */
static void convert(message *m, char *head, const char *modifier, char conversion) {
  union {
    int32_t narrow;
    long long wide;
    double real;
    uintptr_t address;
  } value;
  char *tail = head + strlen(head);
  if (strchr("aAeEfFgG", conversion)) {
    take(m, &value, 8);
    sprintf(tail, "%c", conversion);
    PRINT(m, head, value.real);
  } else if (conversion == 's' || conversion == 'p') {
    take(m, &value, 8);
    sprintf(tail, "%c", conversion);
    const char *pointer = (const char *)value.address;
    if (conversion == 's') pointer = pointer ? string_at(value.address) : "(null)";
    PRINT(m, head, pointer);
  } else if (conversion != 'c' && strchr("ljzt", *modifier)) {
    take(m, &value, 8);
    sprintf(tail, "ll%c", conversion);
    PRINT(m, head, value.wide);
  } else {
    take(m, &value, 4);
    int shorts = conversion == 'c' ? 0 : (int)strspn(modifier, "h");
    sprintf(tail, "%.*s%c", shorts, "hh", conversion);
    PRINT(m, head, value.narrow);
  }
}

/* Prints the specification at `start`, and gives its end. A malformed one is printed as text. */
static const char *print_specification(message *m, const char *start) {
  const char *width = start + 1 + strspn(start + 1, "#0- +");
  const char *dot = width + (*width == '*' ? 1 : strspn(width, "0123456789"));
  const char *modifier = dot;
  if (*dot == '.') modifier += 1 + (dot[1] == '*' ? 1 : strspn(dot + 1, "0123456789"));
  const char *last = modifier + strspn(modifier, "hljzt");
  if (!*last || !strchr("cdiouxXaAeEfFgGsp", *last) || last - start > MAX_SPECIFICATION) {
    PRINT(m, "%%");
    return start + 1 + (start[1] == '%');
  }
  char head[MAX_SPECIFICATION + 32], *end = head;
  for (const char *at = start; at < modifier; at++) {
    int32_t number;
    if (*at != '*') {
      *end++ = *at;
      continue;
    }
    take(m, &number, 4);
    if (at > dot && number < 0) {
      end--; /* a negative precision is none */
    } else {
      end += sprintf(end, "%d", number);
    }
  }
  *end = '\0';
  convert(m, head, modifier, *last);
  return last + 1;
}

static int32_t print(FILE *out, const char *format, const void *arguments) {
  message m = {.out = out, .arguments = (uintptr_t)arguments};
  while (*format) {
    int plain = (int)strcspn(format, "%");
    PRINT(&m, "%.*s", plain, format);
    format += plain;
    if (*format) format = print_specification(&m, format);
  }
  return m.count;
}

int32_t gb_cpu_vprintf(const char *format, const void *arguments) {
  if (!format) return -1;
  format = string_at((uintptr_t)format);
  print(NULL, format, arguments);
  char *text = NULL;
  size_t size = 0;
  FILE *out = open_memstream(&text, &size);
  if (!out) gb_cpu_fail(gb_cpu_running(), "cannot print: the cpu device is out of host memory");
  int32_t count = print(out, format, arguments);
  if (fclose(out) != 0 || fwrite(text, 1, size, stdout) != size) count = -2;
  free(text);
  return count;
}

void gb_cpu_assertfail(const char *message, const char *file, uint32_t line, const char *function,
                       uint64_t character_size) {
  (void)character_size;
  gb_cpu_fail(gb_cpu_running(), "%s:%u: %s: Assertion `%s` failed.", string_at((uintptr_t)file),
              line, string_at((uintptr_t)function), string_at((uintptr_t)message));
}
