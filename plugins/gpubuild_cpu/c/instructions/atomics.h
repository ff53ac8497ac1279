/* Atomic updates, for atom, red and the bulk reductions. */
#pragma once

#include "../core/access.h"

typedef enum gb_cpu_update {
  GB_CPU_NO_UPDATE,
  GB_CPU_EXCH,
  GB_CPU_CAS,
  GB_CPU_ADD,
  GB_CPU_MIN,
  GB_CPU_MAX,
  GB_CPU_AND,
  GB_CPU_OR,
  GB_CPU_XOR,
  GB_CPU_INC,
  GB_CPU_DEC,
} gb_cpu_update;

/* With the size of the access, the type of a value. */
typedef enum gb_cpu_number {
  GB_CPU_UNSIGNED,
  GB_CPU_SIGNED,
  GB_CPU_IEEE,
  GB_CPU_BRAIN
} gb_cpu_number;

/* Lanes go in order. Each one's value is replaced with the old one, whose states are in `old`. */
void gb_cpu_update_lanes(const gb_cpu_access *access, gb_cpu_update update, gb_cpu_number type,
                         uint64_t *values, const uint64_t *expected, gb_cpu_data *old);
