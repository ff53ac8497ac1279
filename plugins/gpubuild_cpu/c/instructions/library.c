/* The functions that CUDA's driver supplies: vprintf, __assertfail, malloc and free. */
#include <stdio.h>
#include <stdlib.h>

#include "instructions.h"
#include "memory.h"

enum { MAX_SPECIFICATION = 40 };

/* A fault ends the launch at once, so a message is first walked with no `out`, before anything that
 * would have to be freed is made. Its arguments lie in one buffer, each aligned to its size. */
typedef struct message {
  gb_cpu_warp *warp;
  uint32_t lane;
  uint64_t format, arguments;
  FILE *out;
  size_t offset;
  int32_t count;
} message;

/* It reads no more than `most` characters. */
static const char *string_at(gb_cpu_warp *warp, uint32_t lane, uint64_t address, size_t most) {
  static const gb_cpu_address generic = {.space = GB_CPU_GENERIC};
  char last = 1;
  for (size_t at = 0; last && at < most; at++) gb_cpu_fetch(warp, lane, address + at, &last, 1);
  gb_cpu_access access = {warp, &generic, .owner = (int32_t)lane, .addresses = {address}};
  gb_cpu_extent room;
  const gb_cpu_extent *extent = gb_cpu_extent_at(&access, address, &room);
  return most ? extent->data + gb_cpu_offset(&access, extent, 0) : "";
}

static void take(message *m, void *value, uint32_t size) {
  m->offset = (m->offset + size - 1) / size * size;
  gb_cpu_fetch(m->warp, m->lane, m->arguments + m->offset, value, size);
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
    const char *dot = strchr(head, '.');
    size_t most = dot ? strtoul(dot + 1, NULL, 10) : SIZE_MAX;
    if (conversion == 's')
      pointer = pointer ? string_at(m->warp, m->lane, value.address, most) : "(null)";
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

static int32_t print_to(FILE *out, message m) {
  m.out = out;
  for (const char *format = string_at(m.warp, m.lane, m.format, SIZE_MAX); *format;) {
    int plain = (int)strcspn(format, "%");
    PRINT(&m, "%.*s", plain, format);
    format += plain;
    if (*format) format = print_specification(&m, format);
  }
  return m.count;
}

static int32_t print_message(message m) {
  if (!m.format) return -1;
  print_to(NULL, m);
  char *text = NULL;
  size_t size = 0;
  FILE *out = open_memstream(&text, &size);
  if (!out) gb_cpu_fail_for_memory(m.warp->core);
  int32_t count = print_to(out, m);
  if (fclose(out) != 0 || fwrite(text, 1, size, stdout) != size) count = -2;
  free(text);
  return count;
}

/* The operands of each are its result, and then its arguments. */
static uint64_t argument(const gb_cpu_warp *warp, const void *operands, int number, uint32_t lane) {
  return gb_cpu_longs(warp, ((const gb_cpu_register *)operands)[1 + number])[lane];
}

static gb_u64 *result(const gb_cpu_warp *warp, const void *operands, uint32_t lane) {
  return &gb_cpu_longs(warp, *(const gb_cpu_register *)operands)[lane];
}

static void call_vprintf(gb_cpu_warp *warp, const void *op, uint32_t lanes) {
  GB_CPU_EACH_LANE(lane, lanes) {
    message m = {warp, lane, argument(warp, op, 0, lane), .arguments = argument(warp, op, 1, lane)};
    *result(warp, op, lane) = (uint64_t)print_message(m);
  }
}

static void call_assertfail(gb_cpu_warp *warp, const void *op, uint32_t lanes) {
  uint32_t lane = gb_cpu_first(lanes);
  const char *texts[4];
  for (int at = 0; at < 4; at++)
    texts[at] = string_at(warp, lane, argument(warp, op, at, lane), at == 2 ? 0 : SIZE_MAX);
  gb_cpu_fail(warp, lane, "%s:%u: %s: Assertion `%s` failed.", texts[1],
              (uint32_t)argument(warp, op, 2, lane), texts[3], texts[0]);
}

static void call_malloc(gb_cpu_warp *warp, const void *op, uint32_t lanes) {
  GB_CPU_EACH_LANE(lane, lanes) {
    size_t bytes = argument(warp, op, 0, lane);
    *result(warp, op, lane) = (uintptr_t)gb_cpu_allocate(GB_MEMORY_DEVICE, GB_CPU_HEAP, bytes);
  }
}

static void call_free(gb_cpu_warp *warp, const void *op, uint32_t lanes) {
  GB_CPU_EACH_LANE(lane, lanes) {
    void *address = (void *)argument(warp, op, 0, lane);
    gb_cpu_region *region = address ? gb_cpu_claim(address, GB_CPU_HEAP) : NULL;
    if (region) gb_cpu_remove(region);
    else if (address)
      gb_cpu_fail(warp, lane, "freed %p, which no kernel allocated or which is already freed",
                  address);
  }
  gb_cpu_forget_memory(warp->core);
}

const gb_cpu_operation gb_cpu_library_actions[] = {
    GB_CPU_ACTS(call_vprintf), GB_CPU_ACTS(call_assertfail), GB_CPU_ACTS(call_malloc),
    GB_CPU_ACTS(call_free),    {0},
};
