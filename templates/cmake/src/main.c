#include <stdio.h>

#include "kernels.h"

int main(void) {
  float xs[] = {1, 2, 3, 4}, ys[] = {10, 20, 30, 40};
  kernels_memref_1d_f32 x = {xs, {4}, {1}}, y = {ys, {4}, {1}}; /* data, sizes, strides */
  if (kernels_saxpy(2.0f, &x, &y) != KERNELS_RT_OK) {
    fprintf(stderr, "%s\n", kernels_rt_error());
    return 1;
  }
  printf("%g %g %g %g\n", ys[0], ys[1], ys[2], ys[3]);
  return 0;
}
