#include "failure.h"

#include <stdlib.h>

#include "stream.h"

void gb_attempt(void (*body)(void *data), void *data) {
  gb_context *const context = gb_current;
  jmp_buf unwind, *const before = context->unwind;
  context->unwind = &unwind;
  if (!setjmp(unwind)) body(data);
  context->unwind = before;
}

void gb_unwind(void) {
  gb_suspend_lock();
  if (!gb_current->is_task) gb_join_tasks();
  gb_drain();
  longjmp(*gb_current->unwind, 1);
}

void gb_fail(gb_status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  gb_vreport(status, format, arguments);
  va_end(arguments);
  gb_unwind();
}

void gb_check(gb_status status) {
  if (status != GB_OK) gb_fail(status, "%s", gb_current->error.message);
}

void *gb_new(size_t bytes) {
  void *data = calloc(1, bytes ? bytes : 1);
  if (!data) gb_fail(GB_OUT_OF_MEMORY, "the host is out of memory");
  return data;
}

void *gb_grow(void *items, size_t count, size_t *capacity, size_t size) {
  if (count < *capacity) return items;
  size_t larger = count ? 2 * count : 4;
  items = realloc(items, larger * size);
  if (!items) gb_fail(GB_OUT_OF_MEMORY, "the host is out of memory");
  *capacity = larger;
  return items;
}

void gb_refuse_in_capture(const char *what) {
  if (gb_captured_stream())
    gb_fail(GB_DEVICE_ERROR,
            "a call cannot %s while its stream is being captured into a graph; discard that graph, "
            "and make this call outside a capture",
            what);
}
