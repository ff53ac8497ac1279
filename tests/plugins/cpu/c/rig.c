#include "rig.h"

#include <dirent.h>
#include <pthread.h>
#include <stdarg.h>
#include <unistd.h>

void *device;
gb_error error;
char **arguments;
static void *module;

gb_status gb_error_set(gb_error *to, gb_status status, const char *format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(to->message, sizeof to->message, format, values);
  va_end(values);
  return status;
}

gb_status gb_trace_counts(const char *name, const char *kernel, const gb_counts *counts,
                          gb_error *to) {
  (void)name, (void)counts;
  return gb_error_set(to, GB_DEVICE_ERROR, "kernel %s was not built to count", kernel);
}

void launch_with(void *stream, const char *name, shape size, uint32_t *data, uint32_t *more) {
  gb_error error;
  gb_dispatch dispatch = {
      .grid = {size.blocks, 1, 1},
      .block = {size.threads, 1, 1},
      .cluster = {size.cluster, size.cluster != 0, size.cluster != 0},
      .dynamic_shared = size.shared,
      .parameters = (void *[]){&data, &more},
  };
  DO(find, module, name, &dispatch.function);
  DO(launch, stream, &dispatch);
}

gb_status run(const char *name, shape size, uint32_t *data) {
  launch(NULL, name, size, data);
  return TRY(stream_finish, NULL);
}

uint32_t *allocate(gb_memory kind, size_t words) {
  void *data;
  DO(allocate, NULL, kind, words * 4, &data);
  return data;
}

void release(gb_memory kind, void *data) { DO(release, NULL, kind, data); }

static struct {
  const char *name;
  void (*run)(void);
} tests[64];
static size_t test_count;

void add_test(const char *name, void (*test)(void)) {
  tests[test_count].name = name;
  tests[test_count++].run = test;
}

static int count_threads(void) {
  DIR *tasks = opendir("/proc/self/task");
  int count = 0;
  while (readdir(tasks)) count++;
  closedir(tasks);
  return count;
}

/* A joined thread leaves /proc a moment after its join returns. */
static bool threads_drop_to(int count) {
  for (int tries = 0; tries < 5000 && count_threads() > count; tries++) usleep(1000);
  return count_threads() <= count;
}

static void *count_others(void *count) {
  *(int *)count = count_threads() - 1;
  return NULL;
}

/* It takes the file of a blob, the name of a test, and that test's arguments. */
int main(int count, char **given) {
  static uint32_t blob[1 << 20];
  FILE *file = count > 2 ? fopen(given[1], "rb") : NULL;
  CHECK(file && fread(blob, 1, sizeof blob, file) < sizeof blob && !fclose(file));
  size_t index = 0;
  while (index < test_count && strcmp(tests[index].name, given[2])) index++;
  CHECK(index < test_count);
  arguments = given + 3;

  /* The thread sanitizer starts a thread of its own along with the first other one. */
  int threads;
  pthread_t first;
  CHECK(!pthread_create(&first, NULL, count_others, &threads) && !pthread_join(first, NULL));

  CHECK(gb_driver_cpu.open(0, &device, &error) == GB_OK);
  DO(load, &((gb_blob){.data = blob}), &module);
  tests[index].run();
  DO(stream_finish, NULL);
  gb_driver_cpu.unload(device, module);
  gb_driver_cpu.close(device);
  CHECK(threads_drop_to(threads));
  return 0;
}
