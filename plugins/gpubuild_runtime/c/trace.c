#include "trace.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { UNOPENED = -2, OFF = -1 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int file = UNOPENED;
static void (*log_line)(void *user, const char *line);
static void *log_user;

static bool tracing(void) {
  if (file != UNOPENED) return file != OFF;
  const char *path = getenv("GPUBUILD_TRACE");
  int problem = 0;
  pthread_mutex_lock(&lock);
  if (file == UNOPENED && !(path && *path)) file = OFF;
  if (file == UNOPENED) {
    int opened = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (opened < 0) problem = errno;
    else file = opened;
  }
  pthread_mutex_unlock(&lock);
  if (problem)
    gb_report(GB_BAD_ARGUMENT, "cannot open GPUBUILD_TRACE file %s: %s", path, strerror(problem));
  return file >= 0;
}

void gb_trace_close(void) {
  int was = atomic_exchange(&file, UNOPENED);
  if (was >= 0) close(was);
}

static void put_string(FILE *line, const char *key, const char *text) {
  fprintf(line, ", \"%s\": \"", key);
  for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
    if (*at == '"' || *at == '\\') fprintf(line, "\\%c", *at);
    else if (*at < ' ') fprintf(line, "\\u%04x", *at);
    else fputc(*at, line);
  }
  fputc('"', line);
}

/* `name` may be NULL. `members` is the rest of the object, each member after a comma. */
static void put_event(const char *op, const gb_device *device, const char *name,
                      const char *members) {
  char *text = NULL;
  size_t length = 0;
  ssize_t written = -1;
  FILE *line = open_memstream(&text, &length);
  if (line) {
    fprintf(line, "{\"op\": \"%s\"", op);
    put_string(line, "device", device->name);
    if (name) put_string(line, "name", name);
    fprintf(line, "%s}\n", members);
    if (fclose(line) == 0) written = TEMP_FAILURE_RETRY(write(file, text, length));
  }
  if (written < 0 || (size_t)written < length)
    gb_report(GB_BAD_ARGUMENT, "cannot write to the GPUBUILD_TRACE file: %s",
              strerror(written < 0 ? errno : ENOSPC));
  free(text);
}

void gb_trace_launch(const gb_device *device, const gb_dispatch *dispatch) {
  if (!tracing()) return;
  const uint32_t *grid = dispatch->grid, *block = dispatch->block;
  char members[128];
  snprintf(members, sizeof members, ", \"grid\": [%u, %u, %u], \"block\": [%u, %u, %u]", grid[0],
           grid[1], grid[2], block[0], block[1], block[2]);
  put_event("launch", device, dispatch->kernel->name, members);
}

void gb_trace_library(const gb_device *device, const char *name) {
  if (tracing()) put_event("library", device, name, "");
}

void gb_trace_copy(const gb_device *device, size_t bytes, gb_direction direction) {
  static const char *const directions[] = {"to_device", "to_host", "on_device"};
  if (!tracing()) return;
  char members[128];
  snprintf(members, sizeof members, ", \"bytes\": %zu, \"direction\": \"%s\"", bytes,
           directions[direction]);
  put_event("copy", device, NULL, members);
}

void gb_trace_memory(const gb_device *device, const char *op, size_t bytes) {
  if (!tracing()) return;
  char members[128];
  snprintf(members, sizeof members, ", \"bytes\": %zu", bytes);
  put_event(op, device, NULL, members);
}

void gb_use_log(void (*log)(void *user, const char *line), void *user) {
  pthread_mutex_lock(&lock);
  log_line = log;
  log_user = user;
  pthread_mutex_unlock(&lock);
}

void gb_notice(const char *format, ...) {
  char line[2048];
  GB_FORMAT(line, format);
  for (char *at = line; (at = strchr(at, '\n'));) *at = ' ';

  pthread_mutex_lock(&lock);
  void (*log)(void *, const char *) = log_line;
  void *user = log_user;
  pthread_mutex_unlock(&lock);
  if (log) log(user, line);
  else fprintf(stderr, "%s: %s\n", gb_this_program.name, line);
}
