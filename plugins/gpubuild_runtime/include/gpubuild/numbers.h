/* Arrays whose element type is known only at run time. Nothing here needs a context. */
#ifndef GPUBUILD_NUMBERS_H
#define GPUBUILD_NUMBERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Numbered as the code that MLIR's sparsifier emits has them. */
typedef enum gb_number_type {
  GB_F64 = 1,
  GB_F32,
  GB_F16,
  GB_BF16,
  GB_I64,
  GB_I32,
  GB_I16,
  GB_I8,
  GB_COMPLEX_F64,
  GB_COMPLEX_F32,
} gb_number_type;

static inline bool gb_is_integer(gb_number_type type) { return type >= GB_I64 && type <= GB_I8; }
static inline bool gb_is_complex(gb_number_type type) { return type >= GB_COMPLEX_F64; }

size_t gb_number_size(gb_number_type type);

/* As MLIR spells it. */
const char *gb_number_name(gb_number_type type);

typedef struct gb_number {
  double real, imaginary;
} gb_number;

/* A store rounds to nearest even, or for an integer type wraps. */
gb_number gb_number_load(gb_number_type type, const void *array, int64_t index);
void gb_number_store(gb_number_type type, void *array, int64_t index, gb_number value);

/* The same for integer types alone, and exact for all of them. */
int64_t gb_integer_load(gb_number_type type, const void *array, int64_t index);
void gb_integer_store(gb_number_type type, void *array, int64_t index, int64_t value);

#endif
