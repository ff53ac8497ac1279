#include <stdio.h>

#include "example.h"

int main(void) {
  float sides[] = {3, 4}, length;
  example_memref_1d_f32 x = {sides, {2}, {1}}; /* data, sizes, strides */
  example_memref_1d_f32 unit = {0};            /* with no data, it receives a new buffer */
  if (example_normalize(&x, &unit, &length)) {
    fprintf(stderr, "%s\n", example_rt_error());
    return 1;
  }
  printf("%g * (%g, %g)\n", length, unit.data[0], unit.data[1]);
  return example_rt_free(unit.data);
}
