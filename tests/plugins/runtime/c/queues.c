/* Launches, tokens, tasks and failure. */
#include <malloc.h>
#include <pthread.h>

#include "core/cleanup.h"
#include "scenario.h"
#include "streams/task.h"

static bool ran[4];

CALL_SCENARIO(blocking_ops_wait_only_when_the_host_could_tell) {
  matrix device = gpu_matrix(GB_CALL_QUEUE, false, 2, 2), host = heap_matrix(2, 2);
  note(GB_CALL_QUEUE, &ran[0]);
  fill(GB_CALL_QUEUE, device, 1);
  count_up(host, 0);
  EXPECT(!ran[0]);
  gb_settle();
  EXPECT(ran[0]);
  gpu_free(GB_CALL_QUEUE, device);
  heap_free(host);
}

CALL_SCENARIO(two_roots_run_apart) {
  gb_token first = root(), second = root();
  note(after(first), &ran[0]);
  gb_queue queue = after(second);
  note(queue, &ran[1]);
  gb_wait(1, (gb_token[]){gb_mark(queue, false)});
  EXPECT(!ran[0] && ran[1]);
  gb_wait(0, NULL);
  EXPECT(ran[0]);
}

CALL_SCENARIO(two_forks_run_apart_after_their_token_and_blocking_ops) {
  note(GB_CALL_QUEUE, &ran[0]);
  gb_queue trunk = after(root());
  note(trunk, &ran[1]);
  gb_token fork = gb_mark(trunk, true);
  gb_queue left = after(fork);
  note(left, &ran[2]);
  gb_queue right = after(fork);
  note(right, &ran[3]);
  EXPECT(left == trunk);
  gb_wait(1, (gb_token[]){gb_mark(right, false)});
  EXPECT(ran[0] && ran[1] && !ran[2] && ran[3]);
}

CALL_SCENARIO(a_blocking_op_follows_its_tokens) {
  matrix device = gpu_matrix(GB_CALL_QUEUE, false, 1, 1), host = heap_matrix(1, 1);
  fill(GB_CALL_QUEUE, device, 5);
  gb_queue queue = after(root());
  copy(queue, host, device);
  note(gb_after(false, 1, (gb_token[]){gb_mark(queue, false)}), &ran[0]);
  EXPECT(counts_up(host, 5));
  gpu_free(GB_CALL_QUEUE, device);
  heap_free(host);
}

CALL_SCENARIO(a_long_loop_of_async_ops_holds_few_streams_and_events) {
  matrix counter = gpu_matrix(GB_CALL_QUEUE, true, 1, 1);
  count_up(counter, 0);
  gb_token token = root();
  for (int round = 0; round < 3000; round++) {
    gb_queue left = after(token), right = after(token);
    add(right, counter, counter, 1);
    gb_token both[] = {gb_mark(left, false), gb_mark(right, false)};
    token = gb_mark(gb_after(true, 2, both), true);
  }
  gb_wait(1, &token);
  EXPECT(counts_up(counter, 3000));
  EXPECT(strict.streams <= 33 && strict.events <= 33 * 16);
  gpu_free(GB_CALL_QUEUE, counter);
}

CALL_SCENARIO(kernels_load_lazily_until_an_async_launch) {
  note(GB_CALL_QUEUE, &ran[0]);
  EXPECT(strict.loads == 1);
  note(after(root()), &ran[0]);
  EXPECT(strict.loads == 2);
}

CALL_SCENARIO(a_blocking_dealloc_follows_async_users) {
  matrix device = gpu_matrix(GB_CALL_QUEUE, false, 4, 4);
  matrix shared = gpu_matrix(GB_CALL_QUEUE, true, 4, 4);
  add(after(root()), shared, device, 0);
  gpu_free(GB_CALL_QUEUE, device);
  gb_settle();
  gpu_free(GB_CALL_QUEUE, shared);
}

static void mixed_work(void) {
  int32_t local[8];
  matrix stack = matrix_at(local, 2, 4), heap = heap_matrix(2, 4), pinned = heap_matrix(2, 4);
  matrix device = gpu_matrix(GB_CALL_QUEUE, false, 2, 4);
  count_up(stack, 0);
  gb_register(4, 2, &pinned);
  copy(GB_CALL_QUEUE, device, stack);
  check(GB_CALL_QUEUE, 0);
  add(GB_CALL_QUEUE, slice(stack, 0, 1, 5, 0, 1), slice(stack, 0, 1, 5, 0, 1), 0);
  gb_token fork = gb_mark(gb_after(true, 0, NULL), true);
  gb_queue left = after(fork), right = after(fork);
  add(left, heap, stack, 1);
  add(right, pinned, device, 2);
  gb_wait(2, (gb_token[]){gb_mark(left, false), gb_mark(right, false)});
  EXPECT(counts_up(heap, 1) && counts_up(pinned, 2));
  gb_forget(4, 2, &stack);
  heap_free(heap);
  heap_free(pinned);
  gpu_free(GB_CALL_QUEUE, device);
}

SCENARIO(a_warm_call_creates_nothing) {
  for (int round = 0; round < 3; round++) succeeds(mixed_work);
  strict_state before = strict;
  size_t bytes = mallinfo2().uordblks;
  for (int round = 0; round < 2000; round++) succeeds(mixed_work);
  EXPECT(mallinfo2().uordblks < bytes + 16000);
  EXPECT(strict.creations == before.creations && strict.loads == before.loads);
  EXPECT(strict.opens == 1 && !strict.allocations && !strict.pins);
}

SCENARIO(a_driver_failure_anywhere_leaks_nothing_and_the_next_call_works) {
  for (long step = 1;; step++) {
    strict.fail_in = step;
    gb_status status = call(mixed_work);
    bool reached = strict.fail_in <= 0;
    strict.fail_in = 0;
    if (!reached) break;
    expect_error(status, GB_DEVICE_ERROR, "told to fail");
    EXPECT(!strict.allocations && !strict.pins);
    succeeds(mixed_work);
    EXPECT(gb_unload() == GB_OK);
  }
}

static gb_launch_size size;
static void launch_at_size(void) { launch_with(GB_CALL_QUEUE, &note_kernel, size, (uintptr_t)ran); }

SCENARIO(a_launch_past_a_limit_is_refused_by_name) {
  static const struct {
    gb_launch_size size;
    const char *words;
  } cases[] = {
      {{{1, 65536, 1}, {1, 1, 1}, {0}, 0}, "[1, 65536, 1], and cuda:0 allows 1 to 65535 along y"},
      {{{-1, 0, 1}, {1, 1, 1}, {0}, 0}, "grid size is [-1, 0, 1]"},
      {{{1, 1, 1}, {1, 1, 65}, {0}, 0}, "block size is [1, 1, 65]"},
      {{{1, 1, 1}, {0, 1, 1}, {0}, 0}, "block size is [0, 1, 1]"},
      {{{1, 1, 1}, {64, 32, 1}, {0}, 0}, "2048 threads in a block"},
      {{{1, 1, 1}, {1, 1, 1}, {0}, 48129}, "1024 static and 48129 dynamic"},
      {{{1, 1, 1}, {1, 1, 1}, {0}, -4}, "-4 dynamic"},
      {{{4, 4, 1}, {1, 1, 1}, {4, 4, 1}, 0}, "16 blocks in a cluster"},
      {{{3, 1, 1}, {1, 1, 1}, {2, 1, 1}, 0}, "does not divide"},
  };
  for (size_t index = 0; index < sizeof cases / sizeof *cases; index++) {
    size = cases[index].size;
    fails(launch_at_size, GB_DEVICE_ERROR, cases[index].words);
    EXPECT(strstr(gb_last_error(), "cannot launch kernel no\"te"));
  }
  size = (gb_launch_size){{4, 0, 1}, {0, 1, 1}, {0}, 0};
  succeeds(launch_at_size);
  EXPECT(!strict.launches);
  size = (gb_launch_size){{4, 1, 1}, {1024, 1, 1}, {2, 1, 1}, 48128};
  succeeds(launch_at_size);
  EXPECT(ran[0] && strict.last_launch.cluster[0] == 2);
}

static void launch_scheduled(int64_t rows, int64_t columns) {
  struct {
    gb_launch_size size;
    int64_t rows, vector[2], columns;
  } pack = {ONE_THREAD, rows, {0}, columns};
  gb_launch(GB_CALL_QUEUE, &scheduled_kernel, &pack);
}

CALL_SCENARIO(the_best_variant_derives_the_grid) {
  const gb_dispatch *last = &strict.last_launch;
  launch_scheduled(257, 2);
  EXPECT(last->grid[0] == 3 && last->grid[1] == 2 && last->grid[2] == 1);
  EXPECT(last->block[0] == 256 && last->dynamic_shared == 64);
  launch_scheduled(INT64_MAX, INT64_MAX);
  EXPECT(last->grid[0] == 1000 && last->grid[1] == 3);
  launch_scheduled(-2, -2);
  EXPECT(strict.launches == 2);
}

static void three_threads_fail(void) {
  heap_matrix(2, 2);
  check(GB_CALL_QUEUE, 3);
  gb_settle();
  abort();
}

static void many_threads_fail(void) { check(after(root()), 20); }
static void no_thread_fails(void) { check(GB_CALL_QUEUE, 0); }

SCENARIO(a_kernel_assertion_lists_its_threads_in_order) {
  fails(three_threads_fail, GB_ASSERTION_FAILED,
        "an assertion failed in kernel check\n"
        "a.mlir:7: f: block: [0,0,0], thread: [0,0,0] Assertion `too big` failed.\n"
        "a.mlir:7: f: block: [0,0,0], thread: [1,0,0] Assertion `too big` failed.\n"
        "a.mlir:7: f: block: [1,0,0], thread: [0,0,0] Assertion `too big` failed.");
  succeeds(no_thread_fails);
  fails(many_threads_fail, GB_ASSERTION_FAILED, "failed.\n4 more threads failed");
  succeeds(no_thread_fails);
}

static void kernel_then_host_fail(void) {
  note(GB_CALL_QUEUE, NULL);
  gb_assertion_failed("a.mlir:9: f", "later");
}

SCENARIO(the_first_failure_wins) { fails(kernel_then_host_fail, GB_DEVICE_ERROR, "faulted"); }

static void fail_with_a_copy_to_the_stack_pending(void) {
  int32_t local[256];
  copy(GB_CALL_QUEUE, matrix_at(local, 16, 16), gpu_matrix(GB_CALL_QUEUE, false, 16, 16));
  gpu_matrix(GB_CALL_QUEUE, false, 1 << 20, 1 << 10);
}

SCENARIO(work_ends_before_the_stack_unwinds) {
  fails(fail_with_a_copy_to_the_stack_pending, GB_OUT_OF_MEMORY, "4294967296 bytes on cuda:0");
}

typedef struct job {
  pthread_t thread;
  gb_task *task;
  void (*body)(void *data);
  matrix view;
} job;

static job jobs[4];

static void *run_job(void *data) {
  gb_task_run(((job *)data)->task, ((job *)data)->body, data);
  return NULL;
}

static void start(job *each, void (*body)(void *data)) {
  each->task = gb_task_create();
  each->body = body;
  pthread_create(&each->thread, NULL, run_job, each);
}

static void work_on_a_row(void *data) {
  matrix row = ((job *)data)->view;
  for (int round = 0; round < 50; round++) {
    count_up(row, round);
    add(GB_CALL_QUEUE, row, row, 1);
    EXPECT(counts_up(row, round + 1));
  }
  add(GB_CALL_QUEUE, row, row, 1);
}

static int32_t rows[4][16];

static void share_rows(void) {
  matrix whole = matrix_at(rows, 4, 16);
  add(GB_CALL_QUEUE, whole, whole, 1);
  for (int index = 0; index < 4; index++) {
    jobs[index].view = slice(whole, 16 * index, 1, 16, 16, 1);
    start(&jobs[index], work_on_a_row);
  }
}

SCENARIO(tasks_share_a_mirror_and_end_before_the_call) {
  succeeds(share_rows);
  for (int index = 0; index < 4; index++) {
    EXPECT(counts_up(jobs[index].view, 51));
    pthread_join(jobs[index].thread, NULL);
  }
}

static bool never(void *data) { return false; }
static void sleep_for_ever(void *data) { gb_sleep_until(never, NULL); }
static void give_up(void *data) { gb_assertion_failed("a.mlir:3: f", "in a task"); }
static void set_flag(void *flag) { *(bool *)flag = true; }

static void wait_for_a_failing_task(void) {
  gb_defer(set_flag, &ran[0]);
  EXPECT(gb_deferred(set_flag) == &ran[0]);
  start(&jobs[0], sleep_for_ever);
  start(&jobs[1], give_up);
  sleep_for_ever(NULL);
}

SCENARIO(a_failing_task_wakes_every_sleeper) {
  fails(wait_for_a_failing_task, GB_ASSERTION_FAILED, "a.mlir:3: f: Assertion `in a task` failed.");
  EXPECT(ran[0]);
  for (int index = 0; index < 2; index++) pthread_join(jobs[index].thread, NULL);
}

static void *call_often(void *unused) {
  for (int round = 0; round < 30; round++) {
    succeeds(mixed_work);
    fails(three_threads_fail, GB_ASSERTION_FAILED, "too big");
  }
  return NULL;
}

SCENARIO(many_threads_call_at_once) {
  pthread_t threads[4];
  for (int index = 0; index < 4; index++) pthread_create(&threads[index], NULL, call_often, NULL);
  for (int index = 0; index < 4; index++) pthread_join(threads[index], NULL);
  EXPECT(strict.opens == 1 && !*gb_last_error());
}

static void add_to_global(void) {
  matrix global = matrix_at(rows, 1, 4);
  add(GB_CALL_QUEUE, global, global, 1);
}

CALL_SCENARIO(a_nested_call_sees_globals_and_fails_alone) {
  count_up(matrix_at(rows, 1, 4), 0);
  add_to_global();
  succeeds(add_to_global);
  fails(three_threads_fail, GB_ASSERTION_FAILED, "too big");
  expect_error(gb_unload(), GB_BAD_ARGUMENT, "while a call into it is running");
  add_to_global();
  EXPECT(counts_up(matrix_at(rows, 1, 4), 3));
}

static void fail_in_one_thread(void) { check(GB_CALL_QUEUE, 1); }

SCENARIO(an_assertion_fails_the_call_though_its_atomic_is_lost) {
  strict.drop_atomics = true;
  fails(fail_in_one_thread, GB_ASSERTION_FAILED, "an assertion failed in a kernel");
}
