/* What a driver's scenarios work with. It is all given back however a scenario ends. */
#ifndef RIG_H
#define RIG_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpubuild/driver.h"

/* The compiler is told which, as -DDRIVER=gb_driver_cuda. */
extern const gb_driver DRIVER;

typedef struct rig {
  gb_device_info info;
  gb_blob blob;
  void *device, *module, *stream, *other_stream, *event;
  bool entered;
  struct {
    gb_memory kind; /* GB_MEMORY_HOST for what is pinned */
    void *data;
  } held[16];
  int held_count;
} rig;

extern rig the;
extern _Thread_local gb_error error;

#define CHECK(condition)                                                                           \
  ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), abort()))

/* A failure is printed as "STATUS: message", and ends the program with status 1. */
void must(gb_status status);
#define DO(function, ...) must(DRIVER.function(the.device, __VA_ARGS__, &error))

void open_rig(int ordinal);
void close_rig(void);

void *allocate(gb_memory kind, size_t bytes);
void *pin(const void *data, size_t bytes);
void *find(const char *name);

/* Copies on `the.stream` and waits. */
void copy(void *to, const void *from, size_t bytes);

typedef struct scenario {
  const char *name;
  void (*run)(void);
} scenario;
#define SCENARIO(name) {#name, name}

/* What scenarios.c runs besides its own. The list ends with an empty one. */
extern const scenario vendors_scenarios[];

#endif
