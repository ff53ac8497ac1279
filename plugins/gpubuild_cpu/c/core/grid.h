/* The device's limits, and what a launch runs. */
#pragma once

#include "program.h"

/* Those of sm_90. The compiler's copy is in target.py. */
enum {
  GB_CPU_MAX_THREADS = 1024,
  GB_CPU_MAX_WARPS = GB_CPU_MAX_THREADS / GB_CPU_LANES,
  GB_CPU_MAX_CLUSTER = 8,
  GB_CPU_MAX_SHARED = 227 * 1024,
  GB_CPU_BARRIERS = 16,
  GB_CPU_WARPGROUP = 4,
};

/* A piece of work's place among the streams. Work on later streams than these is taken as ordered.
 */
enum { GB_CPU_ORDERED_STREAMS = 32 };
typedef struct gb_cpu_order {
  uint32_t stream, sequence;
  uint32_t after[GB_CPU_ORDERED_STREAMS]; /* the last work of each that happens before it */
} gb_cpu_order;

typedef struct gb_cpu_grid {
  gb_cpu_kernel *kernel;
  uint32_t blocks[3], threads[3];
  uint32_t cluster[3]; /* all 1 for none */
  uint32_t dynamic_shared;
  uint32_t id; /* from 1, below 2^31 */
  const void *parameters;
} gb_cpu_grid;
