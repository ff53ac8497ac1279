/* The device's limits, and what a launch runs. */
#pragma once

#include "kernel.h"
#include "../memory/memory.h"

/* Those of sm_90. The compiler's copy is in target.py. */
enum {
  GB_CPU_LANES = 32,
  GB_CPU_MAX_THREADS = 1024,
  GB_CPU_MAX_WARPS = GB_CPU_MAX_THREADS / GB_CPU_LANES,
  GB_CPU_MAX_CLUSTER = 8,
  GB_CPU_MAX_SHARED = 227 * 1024,
  GB_CPU_MAX_PRIVATE = 512 * 1024,
  GB_CPU_BARRIERS = 16,
};

typedef struct gb_cpu_function {
  const gb_cpu_module *module;
  const gb_cpu_kernel *kernel;
  /* The most threads of a launch that was over too soon to be worth distributing, since the last
   * that was not. */
  _Atomic uint64_t brief_threads;
} gb_cpu_function;

typedef struct gb_cpu_grid {
  gb_cpu_function *function;
  const char *name;
  uint32_t blocks[3], threads[3];
  uint32_t cluster[3]; /* all 1 for none */
  uint32_t dynamic_shared;
  uint32_t id; /* from 1, below 2^31 */
  const void *pack;
  bool reverse; /* whether the last block and the last thread go first */
} gb_cpu_grid;
