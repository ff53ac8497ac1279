/* Barriers, warps and spinning. */
#include "rig.h"

static uint32_t *shared_of(const gb_cpu_registers *registers) {
  return (uint32_t *)registers->dynamic_shared;
}

KERNEL(reverse) {
  uint32_t *shared = shared_of(registers), count = registers->ntid[0];
  CHECK(*at(shared + thread) == UINT32_MAX);
  *at(shared + thread) = registers->ctaid[0] * count + thread;
  CHECK(gb_cpu_barrier(0, 0, 1, thread % 3 == 0) == (count + 2) / 3);
  *at(data + registers->ctaid[0] * count + thread) = *at(shared + count - 1 - thread);
}

TEST(blocks_meet_at_barriers_with_fresh_shared_memory) {
  uint32_t *data = allocate(GB_MEMORY_SHARED, 5 * 70);
  CHECK(run(reverse, (shape){5, 70, 0, 70 * 4}, data) == GB_OK);
  for (uint32_t i = 0; i < 5 * 70; i++) CHECK(data[i] == i / 70 * 70 + 69 - i % 70);
  release(GB_MEMORY_SHARED, data);
}

/* Warp 1 produces for warp 0, twice, and warp 2 takes no part. */
KERNEL(produce_and_consume) {
  uint32_t *slot = shared_of(registers) + thread % 32;
  for (uint32_t round = 0; round < 2 && thread < 64; round++) {
    if (thread < 32) {
      gb_cpu_barrier(1, 64, 0, 0);
      *at(data + round * 32 + thread) = *at(slot);
      gb_cpu_barrier_arrive(2, 64);
    } else {
      *at(slot) = round * 32 + thread;
      gb_cpu_barrier_arrive(1, 64);
      gb_cpu_barrier(2, 64, 0, 0);
    }
  }
}

TEST(named_barriers_count_warps) {
  uint32_t *data = allocate(GB_MEMORY_SHARED, 64);
  CHECK(run(produce_and_consume, (shape){1, 96, 0, 128}, data) == GB_OK);
  for (uint32_t i = 0; i < 64; i++) CHECK(data[i] == i + 32);
  release(GB_MEMORY_SHARED, data);
}

KERNEL(skip_barrier) {
  if (thread != 37 || registers->ctaid[0] != 2) gb_cpu_barrier(0, 0, 1, 0);
}
KERNEL(split_barrier) { gb_cpu_barrier(0, 0, 1 + thread / 32, 0); }
KERNEL(crowded_barrier) { gb_cpu_barrier(1, 64, 0, 0); }
KERNEL(skip_shuffle) {
  if (thread != 3) gb_cpu_warp(GB_CPU_SHUFFLE_BFLY, UINT32_MAX, 0, 1, 31);
}
KERNEL(mix_warp_ops) { gb_cpu_warp(thread ? GB_CPU_SYNC : GB_CPU_ELECT, UINT32_MAX, 0, 0, 0); }
KERNEL(leave_self_out) { gb_cpu_warp(GB_CPU_SYNC, 0xF, 0, 0, 0); }
KERNEL(skip_cluster) {
  if (registers->cluster_ctarank) return;
  gb_cpu_cluster_arrive();
  gb_cpu_cluster_wait();
}
KERNEL(just_meet) { gb_cpu_barrier(0, 0, 1, 0); }

TEST(waits_that_cannot_complete_are_errors) {
  FAILS(run(skip_barrier, (shape){4, 40, 0, 0}, NULL),
        "kernel probe, block [2,0,0], thread [0,0,0]: waits at a barrier that cannot complete: "
        "thread [37,0,0] returned");
  FAILS(run(split_barrier, (shape){1, 64, 0, 0}, NULL), "thread [32,0,0]: reached a barrier while");
  FAILS(run(crowded_barrier, (shape){1, 32, 0, 0}, NULL), "more threads than there are");
  FAILS(run(skip_shuffle, (shape){1, 32, 0, 0}, NULL), "thread [3,0,0] returned");
  FAILS(run(mix_warp_ops, (shape){1, 32, 0, 0}, NULL), "waits at a different warp operation");
  FAILS(run(leave_self_out, (shape){1, 5, 0, 0}, NULL), "lane 4 ran a warp operation whose mask");
  FAILS(run(skip_cluster, (shape){2, 2, 2, 0}, NULL), "thread [0,0,0] of block [1,0,0] returned");
  CHECK(run(just_meet, (shape){3, 64, 0, 0}, NULL) == GB_OK);
}

KERNEL(exit_early) {
  if (thread == 1 || thread / 32 == 1 || thread == 69) gb_cpu_exit();
  uint32_t lanes = (uint32_t)gb_cpu_warp(GB_CPU_REDUX_ADD, UINT32_MAX, 1, 0, 0);
  if (thread == 68) gb_cpu_exit();
  uint32_t threads = gb_cpu_barrier(0, 0, 1, 1);
  if (thread == 67) gb_cpu_exit();
  gb_cpu_cluster_arrive();
  gb_cpu_cluster_wait();
  *at(data + thread) = lanes * 100 + threads;
}

TEST(threads_that_exit_are_not_waited_for) {
  uint32_t *data = allocate(GB_MEMORY_SHARED, 70);
  CHECK(run(exit_early, (shape){2, 70, 2, 0}, data) == GB_OK);
  CHECK(data[0] == 3135 && data[64] == 535 && data[1] == UINT32_MAX && data[67] == UINT32_MAX);
  release(GB_MEMORY_SHARED, data);
}

static void spin_until(uint32_t *word, uint32_t value) {
  while (__atomic_load_n(at(word), __ATOMIC_SEQ_CST) != value) gb_cpu_yield();
}

KERNEL(take_turns_backwards) {
  spin_until(data, registers->ntid[0] - 1 - thread);
  __atomic_fetch_add(at(data), 1, __ATOMIC_SEQ_CST);
}

KERNEL(meet_six) {
  __atomic_fetch_add(at(data), 1, __ATOMIC_SEQ_CST);
  spin_until(data, 6);
}

KERNEL(spin_or_trap) {
  if (registers->ctaid[0]) gb_cpu_trap();
  spin_until(data, 1000);
}

TEST(spinning_lets_threads_blocks_and_streams_go_on) {
  uint32_t *data = allocate(GB_MEMORY_SHARED, 1);
  *data = 0;
  CHECK(run(take_turns_backwards, (shape){1, 40, 0, 0}, data) == GB_OK && *data == 40);
  *data = 0;
  CHECK(run(meet_six, (shape){6, 1, 0, 0}, data) == GB_OK);
  *data = 0;
  void *streams[6];
  for (int i = 0; i < 6; i++) {
    DO(stream_create, &streams[i]);
    launch(streams[i], meet_six, (shape){1, 1, 0, 0}, data);
  }
  for (int i = 0; i < 6; i++) {
    DO(stream_finish, streams[i]);
    gb_driver_cpu.stream_destroy(device, streams[i]);
  }
  FAILS(run(spin_or_trap, (shape){2, 1, 0, 0}, data), "[1,0,0], thread [0,0,0]: executed a trap");
  release(GB_MEMORY_SHARED, data);
}

static uint32_t descend(uint32_t depth) {
  gb_cpu_need_stack(1, 1024);
  return depth ? descend(depth - 1) + 1 : 0;
}
KERNEL(recur) { *at(data) = descend(*at(data)); }

TEST(a_stack_overflow_is_an_error) {
  uint32_t *data = allocate(GB_MEMORY_SHARED, 1);
  *data = 1000;
  CHECK(run(recur, (shape){1, 1, 0, 0}, data) == GB_OK && *data == 1000);
  *data = 1000000;
  FAILS(run(recur, (shape){1, 1, 0, 0}, data), "overflowed its stack");
  release(GB_MEMORY_SHARED, data);
}

KERNEL(print_everything) {
  char name[] = "lane", format[] = "%s %-3d|%*.*f|%llx|%hhd|%c|%e|100%%|%y|%";
  struct {
    const char *s;
    int32_t d, width, precision;
    double f;
    int64_t x;
    int32_t narrow, c;
    double e;
  } arguments = {name, -7, 7, 2, 2.5, 0x123456789, 255, 'q', 1e10};
  /* The address sanitizer may keep locals off the stack, where a kernel cannot reach them. */
  char *shared = registers->dynamic_shared;
  arguments.s = strcpy(shared + 128, name);
  memcpy(shared, &arguments, sizeof arguments);
  CHECK(gb_cpu_vprintf(strcpy(shared + 160, format), shared) == 9);
  gb_cpu_vprintf(strcpy(shared + 160, "%s"), memset(shared, 1, 8));
}

TEST(printf_follows_cuda_and_checks_its_pointers) {
  char *text;
  size_t size;
  FILE *real = stdout;
  stdout = open_memstream(&text, &size);
  FAILS(run(print_everything, (shape){1, 1, 0, 256}, NULL), "read 1 bytes at 0x101010101010101");
  fclose(stdout);
  stdout = real;
  CHECK(!strcmp(text, "lane -7 |   2.50|123456789|-1|q|1.000000e+10|100%|%y|%"));
  free(text);
}
