/* Runs a kernel of checks.cu, and prints what is wrong with it. */
#include "rig.h"

TEST(watch) {
  enum { WORDS = 1024 };
  uint32_t *data = allocate(GB_MEMORY_DEVICE, WORDS), *fresh = allocate(GB_MEMORY_DEVICE, WORDS);
  uint32_t words[WORDS];
  for (uint32_t i = 0; i < WORDS; i++) words[i] = i;
  DO(copy, NULL, &((gb_transfer){data, words, 0, 0, sizeof words, 1}));
  shape size = {atoi(arguments[1]), atoi(arguments[2]), atoi(arguments[3]), 0};
  launch_with(NULL, arguments[0], size, data, fresh);
  if (TRY(stream_finish, NULL)) puts(error.message);
  release(GB_MEMORY_DEVICE, data);
  release(GB_MEMORY_DEVICE, fresh);
}
