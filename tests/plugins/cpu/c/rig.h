/* Drives the cpu device with kernels written in C against kernel.h, so that sanitizers see it all.
 */
#ifndef RIG_H
#define RIG_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/kernel.h"
#include "gpubuild/driver.h"

extern const gb_driver gb_driver_cpu;
extern void *device;
extern gb_error error;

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

typedef void thread_body(uint32_t *data, uint32_t thread, const gb_cpu_registers *registers);

#define UNUSED __attribute__((unused))
#define KERNEL(name)                                                                               \
  static void name(UNUSED uint32_t *data, UNUSED uint32_t thread,                                  \
                   UNUSED const gb_cpu_registers *registers)

void launch(void *stream, thread_body *body, shape size, uint32_t *data);
gb_status run(thread_body *body, shape size, uint32_t *data);
uint32_t *allocate(gb_memory kind, size_t words);
void release(gb_memory kind, void *data);

/* In a kernel: where a word really lies, if the thread may write it. */
uint32_t *at(uint32_t *address);

#define TEST(name)                                                                                 \
  static void name(void);                                                                          \
  __attribute__((constructor)) static void add_##name(void) { add_test(#name, name); }             \
  static void name(void)
void add_test(const char *name, void (*test)(void));

#endif
