#include "rig.h"

#include <stdarg.h>

rig the;
_Thread_local gb_error error;

static bool failed;

gb_status gb_error_set(gb_error *into, gb_status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(into->message, sizeof into->message, format, arguments);
  va_end(arguments);
  return status;
}

static void report(gb_status status) {
  if (status == GB_OK || failed) return;
  failed = true;
  printf("%d: %s\n", status, error.message);
}

void must(gb_status status) {
  report(status);
  if (status != GB_OK) close_rig();
}

void open_rig(int ordinal) {
  must(DRIVER.describe(ordinal, &the.info, &error));
  must(DRIVER.open(ordinal, &the.device, &error));
  must(DRIVER.enter(the.device, &error));
  the.entered = true;
  DO(stream_create, &the.stream);
  DO(stream_create, &the.other_stream);
  DO(event_create, &the.event);
}

void close_rig(void) {
  void *device = the.device;
  if (the.stream) report(DRIVER.stream_finish(device, the.stream, &error));
  if (the.other_stream) report(DRIVER.stream_finish(device, the.other_stream, &error));
  for (int i = 0; i < the.held_count; i++) {
    gb_memory kind = the.held[i].kind;
    void *data = the.held[i].data;
    report(kind == GB_MEMORY_HOST ? DRIVER.unpin(device, data, &error)
                                  : DRIVER.release(device, the.stream, kind, data, &error));
  }
  if (the.event) DRIVER.event_destroy(device, the.event);
  if (the.other_stream) DRIVER.stream_destroy(device, the.other_stream);
  if (the.stream) DRIVER.stream_destroy(device, the.stream);
  if (the.module) DRIVER.unload(device, the.module);
  if (the.entered) DRIVER.leave(device);
  if (device) DRIVER.close(device);
  the = (rig){.blob = the.blob};
  if (failed) exit(1);
}

static void hold(gb_memory kind, void *data) {
  the.held[the.held_count].kind = kind;
  the.held[the.held_count++].data = data;
}

void *allocate(gb_memory kind, size_t bytes) {
  void *data;
  DO(allocate, the.stream, kind, bytes, &data);
  hold(kind, data);
  return data;
}

void *pin(const void *data, size_t bytes) {
  void *mapped;
  DO(pin, (void *)data, bytes, &mapped);
  hold(GB_MEMORY_HOST, (void *)data);
  return mapped;
}

void *find(const char *name) {
  void *function;
  if (!the.module) DO(load, &the.blob, &the.module);
  DO(find, the.module, name, &function);
  return function;
}

void copy(void *to, const void *from, size_t bytes) {
  DO(copy, the.stream, &(gb_transfer){.to = to, .from = from, .width = bytes, .rows = 1});
  DO(stream_finish, the.stream);
}
