/* The clocks that benchmarks read. They settle first, or they would time only the enqueueing. */
#include <stdio.h>
#include <time.h>

#include "names.h"

static int64_t nanoseconds(void) {
  gb_settle();
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

GB_WEAK int64_t nanoTime(void) { return nanoseconds(); }
GB_WEAK int64_t _mlir_ciface_nanoTime(void) { return nanoseconds(); }
GB_WEAK double rtclock(void) { return (double)nanoseconds() / 1e9; }

GB_WEAK void printFlops(double flops) {
  gb_settle();
  fprintf(stderr, "%f GFLOPS\n", flops / 1e9);
}
