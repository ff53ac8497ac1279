/* The checks that GPUBUILD_CPU_CHECKS turns on, for the whole life of the process. */
#pragma once

#include <stdint.h>

enum {
  GB_CPU_BOUNDS = 1,
  GB_CPU_RACES = 2,
  GB_CPU_UNINITIALIZED = 4,
  GB_CPU_NANS = 8,
  GB_CPU_UNKNOWN_CHECK = 16,
  GB_CPU_COUNTS = 32, /* only a kernel asks for it; it finds races in shared memory too */
};

uint32_t gb_cpu_checks(void);
