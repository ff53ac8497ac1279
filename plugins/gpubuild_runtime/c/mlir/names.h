/* How this folder defines the names of MLIR's own support libraries. */
#pragma once

#include "gpubuild/calls.h"
#include "gpubuild/support.h"

/* A function that takes a memref has two names. `_mlir_ciface_NAME` gets the address of the
 * descriptor; plain `NAME` gets its members one by one, which GB_MEMBERS_n declares and
 * GB_GATHERED_n puts back together. */
#define GB_MEMBERS_0 int64_t allocated, int64_t aligned, int64_t offset
#define GB_MEMBERS_1 GB_MEMBERS_0, int64_t a, int64_t b
#define GB_MEMBERS_2 GB_MEMBERS_1, int64_t c, int64_t d
#define GB_MEMBERS_3 GB_MEMBERS_2, int64_t e, int64_t f
#define GB_MEMBERS_4 GB_MEMBERS_3, int64_t g, int64_t h

typedef union gb_descriptor {
  int64_t words[3 + 2 * 4];
  gb_memref memref;
} gb_descriptor;

#define GB_GATHER(...) (&(gb_descriptor){{__VA_ARGS__}}.memref)
#define GB_GATHERED_0 GB_GATHER(allocated, aligned, offset)
#define GB_GATHERED_1 GB_GATHER(allocated, aligned, offset, a, b)
#define GB_GATHERED_2 GB_GATHER(allocated, aligned, offset, a, b, c, d)
#define GB_GATHERED_3 GB_GATHER(allocated, aligned, offset, a, b, c, d, e, f)
#define GB_GATHERED_4 GB_GATHER(allocated, aligned, offset, a, b, c, d, e, f, g, h)
