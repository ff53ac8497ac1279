#include "checks.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static uint32_t checks;

static uint32_t check_named(const char *name, size_t length) {
  static const struct {
    const char *name;
    uint32_t checks;
  } known[] = {
      {"all", GB_CPU_BOUNDS | GB_CPU_RACES | GB_CPU_UNINITIALIZED},
      {"none", 0},
      {"bounds", GB_CPU_BOUNDS},
      {"races", GB_CPU_RACES},
      {"uninitialized", GB_CPU_UNINITIALIZED},
      {"nan", GB_CPU_NANS},
  };
  for (size_t at = 0; at < sizeof known / sizeof *known; at++)
    if (strlen(known[at].name) == length && memcmp(known[at].name, name, length) == 0)
      return known[at].checks;
  return GB_CPU_UNKNOWN_CHECK;
}

static void read_checks(void) {
  const char *text = getenv("GPUBUILD_CPU_CHECKS");
  for (size_t length; text && *(text += strspn(text, ", ")); text += length)
    checks |= check_named(text, length = strcspn(text, ", "));
}

uint32_t gb_cpu_checks(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, read_checks);
  return checks;
}
