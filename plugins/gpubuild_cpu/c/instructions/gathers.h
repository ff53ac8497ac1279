/* The usual ld and st, with AVX2: unchecked, of 32-bit values, and within one extent. */
#pragma once

#include "../core/access.h"

/* The operands of ld and st: `count` values of `size` bytes in each lane. */
typedef struct gb_cpu_load {
  gb_cpu_address address;
  uint32_t kind, size, count;
  gb_cpu_register registers[];
} gb_cpu_load;

#ifdef GB_CPU_HAS_AVX2
/* Each is false, and has done nothing, if the access is of another kind or is at fault. */
GB_CPU_WIDE bool gb_cpu_gather(gb_cpu_warp *warp, const gb_cpu_load *op, uint32_t lanes);
GB_CPU_WIDE bool gb_cpu_scatter(gb_cpu_warp *warp, const gb_cpu_load *op, uint32_t lanes);
#else
#define gb_cpu_gather(warp, op, lanes) false
#define gb_cpu_scatter(warp, op, lanes) false
#endif
