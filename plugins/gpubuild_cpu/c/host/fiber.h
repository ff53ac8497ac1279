/* Stacks, and switching between them on one thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A zeroed one stands for the thread's own stack. */
typedef struct gb_cpu_fiber {
  void *resume;
  char *stack;
  size_t size;
  bool guarded;
  void *sanitizer;
} gb_cpu_fiber;

/* Only the pages that the fiber touches take memory. */
bool gb_cpu_fiber_create(gb_cpu_fiber *fiber, size_t size);
void gb_cpu_fiber_destroy(gb_cpu_fiber *fiber);

/* Makes the next switch to `fiber` call `entry`, which calls gb_cpu_fiber_begin first and never
 * returns. Whatever the fiber was doing is dropped. */
void gb_cpu_fiber_prepare(gb_cpu_fiber *fiber, void (*entry)(void));
void gb_cpu_fiber_begin(void);

/* `last` says that `from` will not be resumed. */
void gb_cpu_fiber_switch(gb_cpu_fiber *from, gb_cpu_fiber *to, bool last);
