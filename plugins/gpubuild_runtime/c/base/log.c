#include "log.h"

#include <pthread.h>
#include <string.h>

#include "gpubuild/calls.h"
#include "gpubuild/driver.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void (*log_line)(void *user, const char *line);
static void *log_user;
static uint64_t told[1024]; /* a hash of each line that this log has had, while there is space */
static size_t told_count;

void gb_use_log(void (*log)(void *user, const char *line), void *user) {
  pthread_mutex_lock(&lock);
  log_line = log;
  log_user = user;
  told_count = 0;
  pthread_mutex_unlock(&lock);
}

static bool is_new(const char *line) {
  uint64_t hash = 14695981039346656037u; /* FNV-1a */
  while (*line) hash = (hash ^ (unsigned char)*line++) * 1099511628211u;
  for (size_t index = 0; index < told_count; index++)
    if (told[index] == hash) return false;
  if (told_count < sizeof told / sizeof *told) told[told_count++] = hash;
  return true;
}

void gb_notice(const char *format, ...) {
  char line[2048];
  GB_FORMAT(line, format);
  for (char *at = line; (at = strchr(at, '\n'));) *at = ' ';

  pthread_mutex_lock(&lock);
  void (*log)(void *, const char *) = log_line;
  void *user = log_user;
  bool is_wanted = is_new(line);
  pthread_mutex_unlock(&lock);
  if (!is_wanted) return;
  if (log) log(user, line);
  else fprintf(stderr, "%s: %s\n", gb_this_program.name, line);
}

void gb_warn(const char *place, const char *message) {
  static _Thread_local const char *latest; /* spares a hot loop the formatting */
  if (place != latest) gb_notice("%s: %s", place, message);
  latest = place;
}

gb_status gb_error_set(gb_error *error, gb_status status, const char *format, ...) {
  /* The arguments may include the message that this one replaces. */
  char message[sizeof error->message];
  GB_FORMAT(message, format);
  strcpy(error->message, message);
  return status;
}
