/* A program that runs the scenario named by its argument as one call into an artifact, on the CUDA
 * driver. The stand-in for libcuda does no work until it is waited for, so a missing wait shows.
 *
 * The scenarios declare MLIR's functions as compiled programs do, with no header. */
#ifndef SCENARIO_H
#define SCENARIO_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpubuild/calls.h"

#define CHECK(condition)                                                                           \
  ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), abort()))

/* The members of a memref: after its offset come its sizes and then its strides. */
#define MEMREF(data, ...) ((int64_t[]){(int64_t)(data), (int64_t)(data), __VA_ARGS__})

typedef struct scenario {
  const char *name;
  void (*run)(void);
} scenario;

#define SCENARIO(name) {#name, name}

/* It ends with an empty one. */
extern const scenario scenarios[];

#endif
