#ifndef FAKE_HIP_WAVES_H
#define FAKE_HIP_WAVES_H

#include "fake.h"

/* A kernel compiled for the host, with the facts of its code object's metadata. */
typedef struct host_kernel {
  void (*enter)(const char *arguments);
  const uint32_t *places; /* the offset and size of each argument, up to a size of 0 */
  uint32_t lanes, most_threads, shared, calls_host, has_dynamic_stack;
} host_kernel;

typedef struct launch {
  const host_kernel *kernel;
  uint32_t grid[3];
  uint16_t block[3]; /* With `grid`, the start of the implicit arguments. */
  _Alignas(16) char arguments[4096];
} launch;

void run_launch(void *launch);

#endif
