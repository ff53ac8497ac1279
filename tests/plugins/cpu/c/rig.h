/* Drives the cpu device with none of the runtime around it, so that sanitizers see it all. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpubuild/driver.h"

extern const gb_driver gb_driver_cpu;
extern void *device;
extern gb_error error;
extern char **arguments; /* those after the test's name */

#define CHECK(condition)                                                                           \
  ((condition)                                                                                     \
       ? (void)0                                                                                   \
       : (fprintf(stderr, "%s:%d: %s (%s)\n", __FILE__, __LINE__, #condition, error.message),      \
          abort()))
#define TRY(function, ...) gb_driver_cpu.function(device, __VA_ARGS__, &error)
#define DO(function, ...) CHECK(TRY(function, __VA_ARGS__) == GB_OK)
#define FAILS(status, text) CHECK((status) == GB_DEVICE_ERROR && strstr(error.message, text))

typedef struct shape {
  uint32_t blocks, threads, cluster, shared;
} shape;

/* A kernel takes `data`, and may take `more`. */
void launch_with(void *stream, const char *name, shape size, uint32_t *data, uint32_t *more);
static inline void launch(void *stream, const char *name, shape size, uint32_t *data) {
  launch_with(stream, name, size, data, NULL);
}
gb_status run(const char *name, shape size, uint32_t *data);
uint32_t *allocate(gb_memory kind, size_t words);
void release(gb_memory kind, void *data);

#define TEST(name)                                                                                 \
  static void name(void);                                                                          \
  __attribute__((constructor)) static void add_##name(void) { add_test(#name, name); }             \
  static void name(void)
void add_test(const char *name, void (*test)(void));
