/* Defines operations from a list, in which each has a name, a category, the types of its result
 * and of `a`, `b` and `c`, and the expression for one lane. A FAST one is vectorized. */
#pragma once

#include <math.h>

#include "../core/program.h"
#include "../host/floats.h"

typedef char gb_none;

extern const gb_cpu_operation gb_cpu_integer_operations[], gb_cpu_float_operations[],
    gb_cpu_conversion_operations[];

#define GB_CPU_LOOP(attributes, loop, name, D, A, B, C, expression)                                \
  attributes static void name(char *registers, const gb_cpu_instruction *at,                       \
                              const gb_cpu_instruction *end) {                                     \
    gb_##D *results = (gb_##D *)(registers + at->d);                                               \
    const char *as = registers + at->a, *bs = registers + at->b, *cs = registers + at->c;          \
    loop for (uint32_t lane = 0; lane < GB_CPU_LANES; lane++) {                                    \
      gb_##A a = ((const gb_##A *)as)[lane];                                                       \
      __attribute__((unused)) gb_##B b = ((const gb_##B *)bs)[lane];                               \
      __attribute__((unused)) gb_##C c = ((const gb_##C *)cs)[lane];                               \
      results[lane] = (gb_##D)(expression);                                                        \
    }                                                                                              \
    if (++at != end) at->compute(registers, at, end);                                              \
  }

#define GB_CPU_DEFINE(name, category, ...) GB_CPU_LOOP(, , name##_plain, __VA_ARGS__)
#define GB_CPU_DEFINE_FAST(name, category, ...)                                                    \
  GB_CPU_LOOP(, , name##_plain, __VA_ARGS__)                                                       \
  GB_CPU_LOOP(GB_CPU_WIDE, GB_CPU_SIMD, name##_wide, __VA_ARGS__)

#define GB_CPU_SIZE(type) (sizeof(gb_##type) & ~1u)
#define GB_CPU_ROW(wide, name, category, D, A, B, C, ...)                                          \
  {#name, GB_CPU_##category, {GB_CPU_SIZE(D), GB_CPU_SIZE(A), GB_CPU_SIZE(B), GB_CPU_SIZE(C)},     \
   {name##_plain, wide}, {0}},
#define GB_CPU_LIST(name, ...) GB_CPU_ROW(name##_plain, name, __VA_ARGS__)
#define GB_CPU_LIST_FAST(name, ...) GB_CPU_ROW(name##_wide, name, __VA_ARGS__)

#define GB_CPU_TABLE(table, OPERATIONS)                                                            \
  OPERATIONS(GB_CPU_DEFINE_FAST, GB_CPU_DEFINE)                                                    \
  const gb_cpu_operation table[] = {OPERATIONS(GB_CPU_LIST_FAST, GB_CPU_LIST){0}}

#define GB_CPU_TEST(condition) ((condition) ? -1 : 0)
