#include "scenario.h"

#include <dirent.h>
#include <sched.h>

#include "gpubuild/driver.h"

extern const gb_driver gb_driver_cuda;

const gb_program gb_this_program = {
    .name = "scenario",
    .driver_count = 1,
    .drivers = (const gb_driver *const[]){&gb_driver_cuda},
    .target_count = 1,
    .targets = (const gb_variant[]){{.driver = "cuda", .target = "compute_80"}},
};

static const scenario *chosen = scenarios;

static void enter(const void *arguments, void *results) {
  (void)arguments, (void)results;
  chosen->run();
}

static int thread_count(void) {
  DIR *threads = opendir("/proc/self/task");
  int count = -2;
  while (readdir(threads)) count++;
  closedir(threads);
  return count;
}

int main(int count, char **arguments) {
  CHECK(count == 2);
  while (strcmp(chosen->name, arguments[1]) != 0) CHECK((++chosen)->name);
  gb_status status = gb_call(&(gb_function){.name = chosen->name, .entry = enter}, NULL);
  if (status != GB_OK) fprintf(stderr, "%s\n", gb_last_error());
  CHECK(gb_unload() == GB_OK);
  /* The kernel lists a joined thread a moment longer, and the thread sanitizer has one itself. */
#ifdef __SANITIZE_THREAD__
  const int most = 2;
#else
  const int most = 1;
#endif
  for (int tries = 0; thread_count() > most; sched_yield()) CHECK(++tries < 100000);
  return (int)status;
}
