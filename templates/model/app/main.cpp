#include <cstdint>
#include <cstdio>

#include "example.h"

int main() {
  int64_t ids[2][4] = {{3, 1, 4, 1}, {5, 9, 2, 6}};
  float chances[2][3];
  example_memref_2d_i64 tokens = {ids[0], {2, 4}, {4, 1}}; // data, sizes, strides
  example_memref_2d_f32 scores = {chances[0], {2, 3}, {3, 1}};
  if (example_forward(&tokens, &scores)) {
    std::fprintf(stderr, "%s\n", example_rt_error());
    return 1;
  }
  for (const auto &row : chances) std::printf("%.2f %.2f %.2f\n", row[0], row[1], row[2]);
}
