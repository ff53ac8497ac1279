/* Barriers, warps and spinning. */
#include "rig.h"

TEST(blocks_meet_at_barriers_with_fresh_shared_memory) {
  uint32_t *data = allocate(GB_MEMORY_SHARED, 5 * 70);
  CHECK(run("reverse", (shape){5, 70, 0, 70 * 4}, data) == GB_OK);
  for (uint32_t i = 0; i < 5 * 70; i++) CHECK(data[i] == i / 70 * 70 + 69 - i % 70);
  release(GB_MEMORY_SHARED, data);
}

TEST(named_barriers_count_warps) {
  uint32_t *data = allocate(GB_MEMORY_SHARED, 64);
  CHECK(run("produce_and_consume", (shape){1, 96, 0, 128}, data) == GB_OK);
  for (uint32_t i = 0; i < 64; i++) CHECK(data[i] == i + 32);
  release(GB_MEMORY_SHARED, data);
}

TEST(waits_that_cannot_complete_are_errors) {
  FAILS(run("crowded_barrier", (shape){1, 32, 0, 0}, NULL), "more threads than there are");
  FAILS(run("mix_warp_ops", (shape){1, 32, 0, 0}, NULL), "waits at a different warp operation");
  FAILS(run("leave_self_out", (shape){1, 5, 0, 0}, NULL), "lane 4 ran a warp operation whose mask");
  CHECK(run("just_meet", (shape){3, 64, 0, 0}, NULL) == GB_OK);
}

TEST(threads_that_exit_are_not_waited_for) {
  uint32_t *data = allocate(GB_MEMORY_SHARED, 70);
  CHECK(run("exit_early", (shape){2, 70, 2, 0}, data) == GB_OK);
  CHECK(data[0] == 3135 && data[64] == 535 && data[1] == UINT32_MAX && data[67] == UINT32_MAX);
  release(GB_MEMORY_SHARED, data);
}

TEST(spinning_lets_threads_blocks_and_streams_go_on) {
  uint32_t *data = allocate(GB_MEMORY_SHARED, 1);
  *data = 0;
  CHECK(run("take_turns_backwards", (shape){1, 40, 0, 0}, data) == GB_OK && *data == 40);
  *data = 0;
  CHECK(run("meet_six", (shape){6, 1, 0, 0}, data) == GB_OK);
  *data = 0;
  void *streams[6];
  for (int i = 0; i < 6; i++) {
    DO(stream_create, &streams[i]);
    launch(streams[i], "meet_six", (shape){1, 1, 0, 0}, data);
  }
  for (int i = 0; i < 6; i++) {
    DO(stream_finish, streams[i]);
    gb_driver_cpu.stream_destroy(device, streams[i]);
  }
  FAILS(run("spin_or_trap", (shape){2, 1, 0, 0}, data), "[1,0,0], thread [0,0,0]: executed a trap");
  release(GB_MEMORY_SHARED, data);
}

TEST(a_stack_overflow_is_an_error) {
  uint32_t *data = allocate(GB_MEMORY_SHARED, 1);
  *data = 10;
  CHECK(run("recur", (shape){1, 1, 0, 0}, data) == GB_OK && *data == 10);
  *data = 1000000;
  FAILS(run("recur", (shape){1, 1, 0, 0}, data), "overflowed its stack");
  release(GB_MEMORY_SHARED, data);
}

TEST(printf_follows_cuda_and_checks_its_pointers) {
  char *text;
  size_t size;
  FILE *real = stdout;
  stdout = open_memstream(&text, &size);
  FAILS(run("print_everything", (shape){1, 1, 0, 256}, NULL), "read 1 bytes at 0x101010101010101");
  fclose(stdout);
  stdout = real;
  CHECK(!strcmp(text, "lane -7 |   2.50|123456789|-1|q|1.000000e+10|100%|%y|%"));
  free(text);
}
