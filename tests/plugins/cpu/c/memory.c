/* Who can reach which memory, and the order of streams. */
#include <pthread.h>
#include <sys/mman.h>

#include "rig.h"

static const shape ONE = {1, 1, 0, 0};

static uint32_t fetch(const uint32_t *data) {
  uint32_t word;
  DO(copy, NULL, &((gb_transfer){&word, data, 0, 0, 4, 1}));
  DO(stream_finish, NULL);
  return word;
}

static uint32_t *offset(uint32_t *data, intptr_t bytes) {
  return (uint32_t *)((uintptr_t)data + (uintptr_t)bytes);
}

TEST(device_memory_is_padded_not_zero_and_out_of_the_hosts_reach) {
  uint32_t *data = allocate(GB_MEMORY_DEVICE, 1);
  CHECK((uintptr_t)data % 256 == 0 && gb_driver_cpu.locate(device, data) == GB_MEMORY_DEVICE);
  CHECK(msync((void *)((uintptr_t)data >> 16 << 16), 1, MS_ASYNC) != 0);
  CHECK(fetch(data) == UINT32_MAX);
  CHECK(run("increment", (shape){1, 64, 0, 0}, data) == GB_OK && fetch(offset(data, 252)) == 0);
  FAILS(run("increment", (shape){1, 65, 0, 0}, data),
        "at offset 256 of an allocation of 4 bytes");
  FAILS(run("increment", ONE, offset(data, -4)), "at offset -4");
  FAILS(run("increment", ONE, offset(data, 2)), "misaligned");
  FAILS(run("increment", ONE, offset(data, 1LL << 40)), "no allocation is there");
  FAILS(run("increment", ONE, NULL), "null pointer");
  release(GB_MEMORY_DEVICE, data);
  FAILS(TRY(release, NULL, GB_MEMORY_DEVICE, data), "already freed");
  DO(stream_finish, NULL);
  uint32_t *successor = allocate(GB_MEMORY_DEVICE, 1);
  FAILS(run("increment", ONE, data), "has been freed");
  release(GB_MEMORY_DEVICE, successor);
}

TEST(host_memory_is_in_reach_only_while_registered) {
  static uint32_t words[4];
  void *mapped;
  FAILS(run("increment", ONE, words), "not registered");
  DO(pin, words, 12, &mapped);
  FAILS(TRY(pin, words + 2, 8, &mapped), "already reach");
  CHECK(gb_driver_cpu.locate(device, words + 2) == GB_MEMORY_PINNED);
  CHECK(gb_driver_cpu.locate(device, words + 3) == GB_MEMORY_HOST);
  FAILS(run("increment", (shape){1, 4, 0, 0}, words), "thread [3,0,0]");
  CHECK(run("increment", (shape){1, 3, 0, 0}, words) == GB_OK);
  CHECK(words[2] == 1 && words[3] == 0);
  DO(unpin, words);
  FAILS(run("increment", ONE, words), "not registered");
}

TEST(huge_allocations_cost_only_what_is_touched) {
  size_t words = (size_t)3 << 30;
  uint32_t *data = allocate(GB_MEMORY_DEVICE, words), *last = offset(data, (intptr_t)words * 4 - 4);
  CHECK(run("increment", ONE, last) == GB_OK);
  CHECK(fetch(last) == 0 && fetch(offset(last, -(16 << 20))) == UINT32_MAX);
  release(GB_MEMORY_DEVICE, data);
  void *absurd;
  CHECK(TRY(allocate, NULL, GB_MEMORY_DEVICE, SIZE_MAX - 5, &absurd) == GB_OUT_OF_MEMORY);
}

TEST(copies_and_fills_follow_pitches_and_stay_in_bounds) {
  uint32_t *data = allocate(GB_MEMORY_DEVICE, 64);
  uint16_t half = 0x1234, back[3][20];
  DO(fill, NULL, &((gb_transfer){data, &half, 64, 0, 38, 3}), 2);
  half = 0;
  DO(copy, NULL, &((gb_transfer){back, data, 40, 64, 40, 3}));
  DO(stream_finish, NULL);
  for (int i = 0; i < 60; i++) CHECK(back[i / 20][i % 20] == (i % 20 < 19 ? 0x1234 : 0xFFFF));
  DO(copy, NULL, &((gb_transfer){data, back, 256, 40, 40, 2}));
  FAILS(TRY(stream_finish, NULL), "cannot copy to 296 bytes");
  DO(fill, NULL, &((gb_transfer){back, &half, 0, 0, 2, 1}), 2);
  FAILS(TRY(stream_finish, NULL), "not registered");
  release(GB_MEMORY_DEVICE, data);
}

TEST(kernels_have_a_bounded_heap) { FAILS(run("use_heap", ONE, NULL), "has been freed"); }

TEST(events_order_streams_and_carry_failures) {
  uint32_t *data = allocate(GB_MEMORY_SHARED, 1), expected = *data = 0;
  void *a, *b, *event;
  DO(stream_create, &a);
  DO(stream_create, &b);
  DO(event_create, &event);
  DO(event_finish, event);
  for (int step = 0; step < 200; step++) {
    launch(step % 2 ? a : b, step % 2 ? "twice" : "increment", ONE, data);
    expected = step % 2 ? expected * 2 : expected + 1;
    DO(event_record, event, step % 2 ? a : b);
    DO(event_wait, event, step % 2 ? b : a);
  }
  DO(event_finish, event);
  CHECK(*data == expected);

  launch(a, "increment", ONE, NULL);
  DO(event_record, event, a);
  DO(event_wait, event, b);
  launch(b, "increment", ONE, data);
  FAILS(TRY(stream_finish, b), "null pointer");
  FAILS(TRY(stream_finish, a), "null pointer");
  CHECK(*data == expected);
  launch(a, "increment", ONE, data);
  DO(stream_finish, a);
  CHECK(*data == expected + 1);
  gb_driver_cpu.event_destroy(device, event);
  gb_driver_cpu.stream_destroy(device, a);
  gb_driver_cpu.stream_destroy(device, b);
  release(GB_MEMORY_SHARED, data);
}

static void *count_on_own_stream(void *unused) {
  gb_error error;
  void *stream, *data;
  uint32_t words[256] = {0};
  DO(stream_create, &stream);
  for (uint32_t round = 1; round <= 10; round++) {
    DO(allocate, stream, GB_MEMORY_DEVICE, sizeof words, &data);
    DO(copy, stream, &((gb_transfer){data, words, 0, 0, sizeof words, 1}));
    launch(stream, "increment", (shape){16, 16, 0, 0}, data);
    DO(copy, stream, &((gb_transfer){words, data, 0, 0, sizeof words, 1}));
    DO(release, stream, GB_MEMORY_DEVICE, data);
    DO(stream_finish, stream);
    for (int i = 0; i < 256; i++) CHECK(words[i] == round);
  }
  gb_driver_cpu.stream_destroy(device, stream);
  return unused;
}

TEST(many_host_threads_share_the_device) {
  pthread_t threads[4];
  for (int i = 0; i < 4; i++) CHECK(!pthread_create(&threads[i], NULL, count_on_own_stream, NULL));
  for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
}

TEST(a_long_queue_loses_nothing) {
  uint32_t *data = allocate(GB_MEMORY_SHARED, 1);
  for (uint32_t i = 0; i < 10000; i++) DO(fill, NULL, &((gb_transfer){data, &i, 0, 0, 4, 1}), 4);
  CHECK(fetch(data) == 9999);
  release(GB_MEMORY_SHARED, data);
}
