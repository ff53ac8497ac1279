#include "log.h"

#include <pthread.h>
#include <string.h>

#include "gpubuild/calls.h"
#include "gpubuild/driver.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void (*log_line)(void *user, const char *line);
static void *log_user;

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

void gb_warn(const char *place, const char *message) {
  static _Thread_local const char *latest;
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
