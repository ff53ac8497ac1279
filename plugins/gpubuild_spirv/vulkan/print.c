/* Printing what kernels have logged. */
#include <stdio.h>
#include <string.h>

#include "device.h"

typedef struct arguments {
  const uint32_t *words;
  uint32_t count;
} arguments;

static uint64_t take(arguments *left) {
  uint64_t bits = 0;
  if (!left->count) return bits;
  memcpy(&bits, left->words, sizeof bits);
  *left = (arguments){left->words + 2, left->count - 1};
  return bits;
}

/* Prints the conversion at `start`, and returns what follows. One that would follow a pointer, or
 * makes no sense, is printed as it is. */
static const char *convert(const char *start, arguments *left) {
  char format[96] = "%";
  size_t length = 1;
  const char *at = start + 1;
  for (; *at && strchr("-+ #.*0123456789", *at) && length < 64; at++) {
    if (*at != '*') format[length++] = *at;
    else length += (size_t)snprintf(format + length, 16, "%d", (int)take(left));
  }
  size_t halves = strspn(at, "h"), longs = halves ? 0 : strspn(at, "ljztL");
  at += halves + longs;
  if (*at && strchr("diouxXcp", *at)) {
    bool is_long = *at == 'p' || (longs && *at != 'c');
    const char *size = *at == 'p' ? "#ll" : is_long ? "ll" : halves > 1 ? "hh" : halves ? "h" : "";
    snprintf(format + length, 8, "%s%c", size, *at == 'p' ? 'x' : *at);
    if (is_long) printf(format, (long long)take(left));
    else printf(format, (int)take(left));
  } else if (*at && strchr("aAeEfFgG", *at)) {
    uint64_t bits = take(left);
    double number;
    memcpy(&number, &bits, sizeof number);
    format[length] = *at;
    printf(format, number);
  } else if (*at == '%') {
    putchar('%');
  } else {
    take(left);
    fwrite(start, 1, (size_t)(at - start) + (*at != 0), stdout);
  }
  return at + (*at != 0);
}

bool gb_vk_print(gb_vk_log *log) {
  /* Where records stopped fitting is not known, so a log that has overflowed is not read. */
  if (log->used > GB_VK_LOG_WORDS) return false;
  flockfile(stdout);
  for (const uint32_t *record = log->words; record < log->words + log->used; record += *record) {
    arguments left = {record + 2, record[1]};
    for (const char *at = (const char *)(left.words + 2 * left.count); *at;) {
      if (*at == '%') at = convert(at, &left);
      else putchar(*at++);
    }
  }
  funlockfile(stdout);
  return true;
}
