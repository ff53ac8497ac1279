#include "trace.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "context.h"

enum { UNOPENED = -2, OFF = -1 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int file = UNOPENED;

static gb_status open_file(gb_error *error) {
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
  if (!problem) return GB_OK;
  return gb_error_set(error, GB_BAD_ARGUMENT, "cannot open GPUBUILD_TRACE file %s: %s", path,
                      strerror(problem));
}

static bool tracing(void) {
  gb_error error;
  if (file == UNOPENED && open_file(&error)) gb_report(GB_BAD_ARGUMENT, "%s", error.message);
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
static gb_status write_event(const char *op, const char *device, const char *name,
                             const char *members, const gb_counts *counts, gb_error *error) {
  char *text = NULL;
  size_t length = 0;
  ssize_t written = -1;
  FILE *line = open_memstream(&text, &length);
  if (line) {
    fprintf(line, "{\"op\": \"%s\"", op);
    put_string(line, "device", device);
    if (name) put_string(line, "name", name);
    fputs(members, line);
    if (counts && counts->worst_transactions_at)
      put_string(line, "worst_transactions_at", counts->worst_transactions_at);
    if (counts && counts->worst_conflicts_at)
      put_string(line, "worst_conflicts_at", counts->worst_conflicts_at);
    fputs("}\n", line);
    if (fclose(line) == 0) written = TEMP_FAILURE_RETRY(write(file, text, length));
  }
  int problem = written < 0 ? errno : (size_t)written < length ? ENOSPC : 0;
  free(text);
  if (!problem) return GB_OK;
  return gb_error_set(error, GB_BAD_ARGUMENT, "cannot write to the GPUBUILD_TRACE file: %s",
                      strerror(problem));
}

static void put_event(const char *op, const gb_device *device, const char *name,
                      const char *members) {
  gb_error error;
  if (write_event(op, device->name, name, members, NULL, &error))
    gb_report(GB_BAD_ARGUMENT, "%s", error.message);
}

gb_status gb_trace_counts(const char *device, const char *kernel, const gb_counts *counts,
                          gb_error *error) {
  gb_status status = file == UNOPENED ? open_file(error) : GB_OK;
  if (file < 0) return status;
  char members[256];
  snprintf(members, sizeof members,
           ", \"transactions\": %" PRIu64 ", \"fewest_transactions\": %" PRIu64
           ", \"shared_accesses\": %" PRIu64 ", \"bank_conflicts\": %" PRIu64,
           counts->transactions, counts->fewest_transactions, counts->shared_accesses,
           counts->bank_conflicts);
  return write_event("counts", device, kernel, members, counts, error);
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
