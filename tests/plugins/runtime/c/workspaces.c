/* Intermediate buffers that are kept between calls. */
#include <pthread.h>

#include "scenario.h"
#include "streams/queue.h"

enum { STREAMS = 10 };

static _Thread_local matrix in, out;

static matrix scratch(void) {
  return matrix_at(gb_allocate_scratch(4, 2, (int64_t[]){2, 4}), 2, 4);
}

/* Adds 3, through three buffers of which two live at once. */
static void chain(void) {
  matrix from = scratch();
  add(GB_CALL_QUEUE, from, in, 1);
  for (int step = 0; step < 2; step++) {
    matrix to = scratch();
    add(GB_CALL_QUEUE, to, from, 1);
    gpu_free(GB_CALL_QUEUE, from);
    from = to;
  }
  add(GB_CALL_QUEUE, out, from, 0);
  gpu_free(GB_CALL_QUEUE, from);
}

static matrix counting_from(int32_t first) {
  int32_t values[8];
  void *data;
  for (int index = 0; index < 8; index++) values[index] = first + index;
  EXPECT(gb_device_allocate(sizeof values, &data) == GB_OK);
  EXPECT(gb_device_copy(data, values, sizeof values) == GB_OK);
  return matrix_at(data, 2, 4);
}

static void expect_and_release(matrix view, int32_t first) {
  int32_t values[8];
  EXPECT(gb_device_copy(values, view.allocated, sizeof values) == GB_OK);
  EXPECT(counts_up(matrix_at(values, 2, 4), first) && gb_release(view.allocated) == GB_OK);
}

static void *repeat_chain(void *first) {
  in = out = counting_from((int32_t)(intptr_t)first);
  for (int round = 0; round < 20; round++) succeeds(chain);
  expect_and_release(out, (int32_t)(intptr_t)first + 60);
  return NULL;
}

SCENARIO(calls_on_one_thread_keep_one_workspace) {
  repeat_chain(NULL);
  EXPECT(strict.allocations == 1);
}

SCENARIO(threads_have_a_workspace_each) {
  pthread_t threads[4];
  for (intptr_t n = 0; n < 4; n++) pthread_create(&threads[n], NULL, repeat_chain, (void *)(100 * n));
  for (int n = 0; n < 4; n++) pthread_join(threads[n], NULL);
}

static void *streams[STREAMS];

static void make_streams(void) {
  gb_lock();
  for (int n = 0; n < STREAMS; n++) gb_check(GB_DRIVER(gb_need_device(), stream_create, &streams[n]));
  gb_unlock();
}

static void destroy_streams(void) {
  gb_lock();
  gb_device *device = gb_need_device();
  for (int n = 0; n < STREAMS; n++) device->driver->stream_destroy(device->handle, streams[n]);
  gb_unlock();
}

SCENARIO(unfinished_calls_on_many_streams_neither_wait_nor_mix) {
  matrix arrays[STREAMS];
  for (int n = 0; n < STREAMS; n++) arrays[n] = counting_from(100 * n);
  succeeds(make_streams);
  strict.waits = 0, strict.hurry = 30;
  for (int step = 0; step < 5 * STREAMS; step++) {
    gb_use_stream(streams[step % STREAMS], true);
    in = out = arrays[step % STREAMS];
    succeeds(chain);
  }
  EXPECT(!strict.waits);
  for (int n = STREAMS - 1; n >= 0; n--) {
    gb_use_stream(streams[n], true);
    expect_and_release(arrays[n], 100 * n + 15);
    EXPECT(gb_finish_stream() == GB_OK);
  }
  gb_use_stream(NULL, false);
  EXPECT(strict.allocations == 8);
  succeeds(destroy_streams);
}

SCENARIO(a_graph_has_intermediate_buffers_of_its_own) {
  matrix eager = counting_from(0), replayed = counting_from(100);
  succeeds(make_streams);
  gb_use_stream(streams[0], true);
  in = out = eager;
  succeeds(chain);
  strict_begin_capture(streams[0]);
  in = out = replayed;
  succeeds(chain);
  strict_end_capture();
  in = out = eager;
  succeeds(chain);
  strict_launch_graph();
  expect_and_release(eager, 6);
  expect_and_release(replayed, 103);
  EXPECT(gb_finish_stream() == GB_OK);
  gb_use_stream(NULL, false);
  succeeds(destroy_streams);
}

static void use_host_memory(void) {
  int32_t values[8] = {0};
  add(GB_CALL_QUEUE, out, matrix_at(values, 2, 4), 1);
}

static void copy_to_the_host(void) {
  int32_t values[8];
  copy(GB_CALL_QUEUE, matrix_at(values, 2, 4), in);
}

static void wait_for_the_chain(void) { chain(), gb_settle(); }
static void assert_in_a_kernel(void) { check(GB_CALL_QUEUE, 0); }
static void fork_a_stream(void) { add(after(0), out, in, 0); }
static void leave_a_buffer(void) { gpu_matrix(GB_CALL_QUEUE, false, 2, 4); }
static void share_a_buffer(void) { gpu_matrix(GB_CALL_QUEUE, true, 2, 4); }
static void free_the_input(void) { gpu_free(GB_CALL_QUEUE, in); }

SCENARIO(what_no_graph_can_hold_is_refused_and_spoils_nothing) {
  in = counting_from(0), out = counting_from(0);
  succeeds(make_streams);
  gb_use_stream(streams[0], true);
  succeeds(chain);
  EXPECT(gb_finish_stream() == GB_OK);
  strict_begin_capture(streams[0]);
  fails(use_host_memory, GB_DEVICE_ERROR, "use host memory while its stream is being captured");
  fails(copy_to_the_host, GB_DEVICE_ERROR, "use host memory");
  fails(wait_for_the_chain, GB_DEVICE_ERROR, "wait for the device");
  fails(assert_in_a_kernel, GB_DEVICE_ERROR, "check a kernel's assertions");
  fails(fork_a_stream, GB_DEVICE_ERROR, "use async ops");
  fails(leave_a_buffer, GB_DEVICE_ERROR, "leave one allocated");
  fails(share_a_buffer, GB_DEVICE_ERROR, "memory that the host shares");
  fails(free_the_input, GB_DEVICE_ERROR, "free a buffer");
  expect_error(gb_release(in.allocated), GB_DEVICE_ERROR, "free a buffer");
  strict_end_capture();
  strict_launch_graph();
  gb_use_stream(NULL, false);
  succeeds(chain);
  expect_and_release(out, 3);
  expect_and_release(in, 0);
  succeeds(destroy_streams);
}

static void quiet(void *user, const char *line) {}

SCENARIO(a_driver_failure_leaves_the_workspace_usable) {
  gb_use_log(quiet, NULL);
  for (long step = 1, reached = true; reached; step++) {
    in = counting_from(0), out = counting_from(0);
    strict.fail_in = step;
    for (int round = 0; round < 2; round++) call(chain);
    reached = strict.fail_in <= 0;
    strict.fail_in = 0;
    succeeds(chain);
    expect_and_release(out, 3);
    EXPECT(gb_release(in.allocated) == GB_OK && gb_unload() == GB_OK);
  }
}
