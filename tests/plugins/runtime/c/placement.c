/* Mirrors, registration, copies and fills. */
#include <pthread.h>

#include "scenario.h"

static int32_t global[64];
static const int32_t table[8] = {0, 1, 2, 3, 4, 5, 6, 7};

CALL_SCENARIO(a_hundred_launches_make_one_copy_in_and_one_out) {
  matrix host = heap_matrix(4, 4);
  count_up(host, 0);
  for (int round = 0; round < 100; round++) add(GB_CALL_QUEUE, host, host, 1);
  EXPECT(counts_up(host, 100) && strict.copies == 2);
  heap_free(host);
}

CALL_SCENARIO(fresh_buffers_and_inputs_are_not_copied_needlessly) {
  matrix input = matrix_at(global, 4, 4), middle = heap_matrix(4, 4), other = heap_matrix(4, 4);
  count_up(input, 0);
  add(GB_CALL_QUEUE, middle, input, 1);
  EXPECT(counts_up(input, 0) && strict.copies == 1);
  assign(other, middle);
  heap_free(middle);
  add(GB_CALL_QUEUE, other, other, 1);
  EXPECT(strict.copies == 2 && !strict.waits);
  EXPECT(counts_up(other, 2) && strict.copies == 3);
  heap_free(other);
}

CALL_SCENARIO(a_mirror_keeps_its_alignment) {
  matrix view = matrix_at(global + 3, 1, 4);
  add(GB_CALL_QUEUE, view, view, 1);
  EXPECT(strict.last_word % 256 == (uintptr_t)view.aligned % 256);
}

static void write_even_columns(void) {
  matrix evens = slice(matrix_at(global, 8, 8), 0, 8, 4, 8, 2);
  add(GB_CALL_QUEUE, evens, evens, 1);
  gb_settle();
  global[1] = 77; /* as another thread of the caller might */
}

SCENARIO(write_back_leaves_the_gaps_of_a_view_alone) {
  succeeds(write_even_columns);
  EXPECT(global[0] == 1 && global[1] == 77 && global[62] == 1 && global[63] == 0);
}

static void leave_an_async_write_running(void) {
  matrix view = matrix_at(global, 1, 4);
  add(after(root()), view, view, 1);
}

SCENARIO(write_back_follows_async_ops_that_nothing_waited_for) {
  succeeds(leave_an_async_write_running);
  EXPECT(global[0] == 1 && global[3] == 1);
}

CALL_SCENARIO(columns_written_one_by_one_come_home_together) {
  matrix whole = heap_matrix(8, 8), input = matrix_at(global, 8, 8);
  count_up(input, 0);
  for (int column = 0; column < 8; column++)
    add(GB_CALL_QUEUE, slice(whole, column, 8, 1, 8, 1), slice(input, column, 8, 1, 8, 1), 1);
  long before = strict.copies;
  EXPECT(counts_up(whole, 1) && strict.copies == before + 1);
  heap_free(whole);
}

static void read_table(void) {
  matrix constant = matrix_at((void *)table, 2, 4), out = gpu_matrix(GB_CALL_QUEUE, true, 2, 4);
  gb_constant(4, 2, &constant);
  gb_register(4, 2, &constant);
  add(GB_CALL_QUEUE, out, constant, 1);
  EXPECT(counts_up(out, 1));
  gb_unregister(4, 2, &constant);
  gpu_free(GB_CALL_QUEUE, out);
}

SCENARIO(a_constant_goes_to_each_device_once) {
  for (int round = 0; round < 4; round++) {
    EXPECT(gb_use_device(round % 2 ? "cuda:1" : "cuda:0") == GB_OK);
    succeeds(read_table);
  }
  EXPECT(strict.copies == 2);
}

static void fail_after_writing(void) {
  matrix view = matrix_at(global, 1, 4), heap = heap_matrix(2, 2), given = heap_matrix(2, 2);
  gb_register(4, 2, &heap);
  gb_touch(GB_READS | GB_WRITES | GB_FOREIGN, 4, 2, &given);
  free(given.allocated);
  add(GB_CALL_QUEUE, view, view, 1);
  gpu_matrix(GB_CALL_QUEUE, true, 2, 2);
  gb_assertion_failed("here", "no");
}

SCENARIO(a_failed_call_frees_its_own_memory_and_writes_nothing_back) {
  fails(fail_after_writing, GB_ASSERTION_FAILED, "Assertion `no` failed");
  EXPECT(global[0] == 0 && !strict.allocations && !strict.pins);
}

static void write_and_fail_in_a_kernel(void) {
  matrix view = matrix_at(global, 1, 4);
  add(GB_CALL_QUEUE, view, view, 1);
  check(GB_CALL_QUEUE, 1);
}

SCENARIO(nothing_is_written_back_after_a_kernel_assertion) {
  fails(write_and_fail_in_a_kernel, GB_ASSERTION_FAILED, "too big");
  EXPECT(global[0] == 0);
}

CALL_SCENARIO(c_code_and_the_program_free_each_others_buffers) {
  for (int round = 0; round < 3; round++) {
    matrix ours = heap_matrix(2, 4);
    fill(GB_CALL_QUEUE, ours, 1);
    gb_touch(GB_READS | GB_FOREIGN, 4, 2, &ours);
    free(ours.allocated);
    matrix theirs = matrix_at(calloc(8, 4), 2, 4);
    add(GB_CALL_QUEUE, theirs, theirs, 5);
    EXPECT(counts_up(slice(theirs, 0, 1, 1, 1, 1), 5));
    add(GB_CALL_QUEUE, theirs, theirs, 5);
    heap_free(theirs);
    EXPECT(!strict.allocations);
  }
}

static matrix left_behind;
static void allocate_and_return(void) { left_behind = gpu_matrix(GB_CALL_QUEUE, false, 2, 2); }
static void free_what_was_left(void) { gpu_free(GB_CALL_QUEUE, left_behind); }

SCENARIO(a_later_call_frees_an_earlier_ones_device_memory) {
  succeeds(allocate_and_return);
  succeeds(free_what_was_left);
}

CALL_SCENARIO(registered_memory_is_used_in_place) {
  matrix host = heap_matrix(4, 4), row = slice(host, 4, 1, 4, 4, 1);
  count_up(host, 0);
  gb_register(4, 2, &row);
  gb_register(4, 2, &host);
  gb_unregister(4, 2, &row);
  add(GB_CALL_QUEUE, host, host, 1);
  EXPECT(counts_up(host, 1));
  launch_with(GB_CALL_QUEUE, &poke_kernel, ONE_THREAD, (uintptr_t)host.aligned);
  gb_unregister(4, 2, &host);
  EXPECT(*host.aligned == 7 && !strict.copies && !strict.pins);
  heap_free(host);

  matrix scalar = matrix_at(global, 1, 1);
  gb_register(4, 0, &scalar);
  add(GB_CALL_QUEUE, scalar, scalar, 1);
  EXPECT(counts_up(scalar, 1) && !strict.copies);
}

static void remember_line(void *user, const char *line) { strcpy(user, line); }

CALL_SCENARIO(a_mirror_serves_where_pinning_is_refused) {
  char line[300] = "";
  gb_use_log(remember_line, line);
  strict.refuse_pins = true;
  matrix view = matrix_at(global, 1, 1);
  gb_register(4, 2, &view);
  add(GB_CALL_QUEUE, view, view, 1);
  gb_unregister(4, 2, &view);
  EXPECT(counts_up(view, 1) && strstr(line, "cannot be pinned: it is read-only"));
}

static void read_registered_global(void) {
  matrix input = matrix_at(global, 8, 8), out = heap_matrix(8, 8);
  gb_register(4, 2, &input);
  add(GB_CALL_QUEUE, out, input, 1);
  EXPECT(counts_up(out, 1));
  heap_free(out);
}

static void *register_often(void *unused) {
  for (int round = 0; round < 100; round++) succeeds(read_registered_global);
  return NULL;
}

SCENARIO(threads_register_the_same_memory) {
  count_up(matrix_at(global, 8, 8), 0);
  pthread_t threads[3];
  for (int index = 0; index < 3; index++)
    pthread_create(&threads[index], NULL, register_often, NULL);
  for (int index = 0; index < 3; index++) pthread_join(threads[index], NULL);
}

CALL_SCENARIO(an_unranked_argument_gets_a_descriptor_on_the_device) {
  matrix host = heap_matrix(2, 2);
  count_up(host, 1);
  struct {
    gb_launch_size size;
    gb_unranked argument;
  } pack = {ONE_THREAD, {2, (gb_memref *)&host}};
  for (int round = 0; round < 1100; round++) gb_launch(GB_CALL_QUEUE, &sum_kernel, &pack);
  EXPECT(counts_up(slice(host, 0, 1, 1, 1, 1), 1 + 1100 * 9));
  heap_free(host);
}

CALL_SCENARIO(buffers_with_no_elements_work_everywhere) {
  matrix host = heap_matrix(0, 4), device = gpu_matrix(GB_CALL_QUEUE, false, 0, 4);
  gb_register(4, 2, &host);
  copy(GB_CALL_QUEUE, device, host);
  fill(GB_CALL_QUEUE, device, 1);
  add(GB_CALL_QUEUE, host, device, 1);
  launch_with(GB_CALL_QUEUE, &poke_kernel, ONE_THREAD, 0);
  EXPECT(counts_up(device, 0) && !strict.copies);
  matrix unused = slice(host, 0, -1, 4, 4, 1);
  gb_touch(GB_READS | GB_PERHAPS, 4, 2, &unused);
  gb_unregister(4, 2, &host);
  gpu_free(GB_CALL_QUEUE, device);
  heap_free(host);
}

CALL_SCENARIO(host_work_opens_no_device) {
  matrix a = heap_matrix(4, 4), b = heap_matrix(4, 4), constant = matrix_at((void *)table, 2, 4);
  gb_constant(4, 2, &constant);
  count_up(a, 0);
  copy(GB_CALL_QUEUE, b, slice(a, 0, 4, 4, 1, 4));
  assign(a, b);
  gb_touch_all();
  gb_wait(0, NULL);
  gb_settle();
  EXPECT(counts_up(slice(a, 0, 4, 4, 1, 4), 0) && !strict.opens);
  heap_free(a);
  heap_free(b);
}

CALL_SCENARIO(a_bare_pointer_sees_every_buffer) {
  matrix written = heap_matrix(1, 1), fresh = heap_matrix(1, 1);
  fill(GB_CALL_QUEUE, written, 4);
  gb_touch_all();
  *fresh.aligned = *written.aligned;
  add(GB_CALL_QUEUE, written, fresh, 1);
  EXPECT(counts_up(written, 5));
  heap_free(written);
  heap_free(fresh);
}

CALL_SCENARIO(a_bare_pointer_may_write_a_buffer_allocated_after_the_touch) {
  gb_touch_all();
  matrix fresh = heap_matrix(1, 1);
  *fresh.aligned = 4;
  add(GB_CALL_QUEUE, fresh, fresh, 1);
  EXPECT(counts_up(fresh, 5));
  heap_free(fresh);
}

CALL_SCENARIO(mirrors_follow_a_change_of_device) {
  matrix host = matrix_at(global, 2, 2), first = gpu_matrix(GB_CALL_QUEUE, false, 2, 2);
  count_up(host, 0);
  add(GB_CALL_QUEUE, host, host, 1);
  add(GB_CALL_QUEUE, first, host, 1);
  gb_set_device(1);
  add(GB_CALL_QUEUE, host, host, 5);
  EXPECT(counts_up(host, 6));
  copy(GB_CALL_QUEUE, host, first);
  gpu_free(GB_CALL_QUEUE, first);
  EXPECT(counts_up(host, 2) && strict.devices == 2);
}

CALL_SCENARIO(fills_take_any_width_and_alignment) {
  for (int64_t size = 1; size <= 17; size++) {
    unsigned char bytes[200] = {0};
    struct {
      matrix to;
      unsigned char value[24];
    } pack = {slice(matrix_at(bytes + size % 4, 0, 0), 0, 2, 2, 5, 2), {0}};
    for (int at = 0; at < size; at++) pack.value[at] = (unsigned char)(at + 1);
    gb_fill(GB_CALL_QUEUE, size, 2, &pack);
    matrix all = matrix_at(bytes, 1, 200);
    gb_touch(GB_READS, 1, 2, &all);
    for (int at = 0; at < 190; at++) {
      int64_t index = at / size;
      bool inside = index == 0 || index == 2 || index == 5 || index == 7;
      EXPECT(bytes[size % 4 + at] == (inside ? at % size + 1 : 0));
    }
    gb_forget(1, 2, &all);
  }
}

CALL_SCENARIO(awkward_copies_take_few_driver_calls) {
  enum { N = 10007 };
  matrix host = heap_matrix(1, N), back = heap_matrix(1, N);
  matrix device = gpu_matrix(GB_CALL_QUEUE, false, 1, N);
  count_up(host, 0);
  copy(GB_CALL_QUEUE, device, slice(host, N - 1, 1, N, 0, -1));
  copy(GB_CALL_QUEUE, slice(back, N - 1, 1, N, 0, -1), device);
  EXPECT(counts_up(back, 0) && strict.copies < 700);

  strict.copies = 0;
  copy(GB_CALL_QUEUE, slice(device, 0, N / 2, 2, 2, 1), slice(host, 5, N / 2, 2, 0, 1));
  copy(GB_CALL_QUEUE, back, device);
  EXPECT(strict.copies < 20);
  for (int row = 0; row < N / 2; row++) EXPECT(counts_up(slice(back, 2 * row, 1, 2, 0, 1), 5));

  strict.copies = 0;
  copy(GB_CALL_QUEUE, slice(device, 0, 3, 3000, 3000, 1), slice(host, 0, 3, 3000, 1, 3));
  copy(GB_CALL_QUEUE, back, device);
  EXPECT(strict.copies == 4 && counts_up(slice(back, 0, 3000, 3, 1, 3000), 0));
  heap_free(host);
  heap_free(back);
  gpu_free(GB_CALL_QUEUE, device);
}

static matrix on_device(void) { return gpu_matrix(GB_CALL_QUEUE, false, 2, 2); }
static void free_host(void) { gpu_free(GB_CALL_QUEUE, heap_matrix(2, 2)); }
static void free_device_as_host(void) { heap_free(on_device()); }
static void allocate_negative(void) { gpu_matrix(GB_CALL_QUEUE, false, -2, -2); }
static void allocate_too_much(void) { gpu_matrix(GB_CALL_QUEUE, false, 1L << 40, 1L << 40); }
static void allocate_negative_on_host(void) { heap_matrix(-1, 1); }
static void copy_other_shape(void) { copy(GB_CALL_QUEUE, on_device(), heap_matrix(1, 4)); }
static void write_past_the_end(void) {
  fill(GB_CALL_QUEUE, slice(heap_matrix(2, 2), 0, 3, 2, 2, 1), 0);
}
static void change_to_no_device(void) { gb_set_device(2); }
static void point_at_host(void) {
  launch_with(GB_CALL_QUEUE, &poke_kernel, ONE_THREAD, (uintptr_t)global);
}

static void free_twice(void) {
  matrix device = on_device();
  gpu_free(GB_CALL_QUEUE, device);
  gpu_free(GB_CALL_QUEUE, device);
}

static void read_device(void) {
  matrix device = on_device();
  gb_touch(GB_READS | GB_PERHAPS, 4, 2, &device);
  gb_touch(GB_READS | GB_FOREIGN, 4, 2, &device);
  global[0] = 1;
  counts_up(device, 0);
}

static void use_other_device(void) {
  matrix device = on_device();
  gb_set_device(1);
  add(GB_CALL_QUEUE, device, device, 1);
}

SCENARIO(misused_memory_is_a_clear_error) {
  fails(free_host, GB_BAD_ARGUMENT, "not from gpu.alloc");
  fails(free_twice, GB_BAD_ARGUMENT, "already freed");
  fails(free_device_as_host, GB_BAD_ARGUMENT, "use gpu.dealloc");
  fails(allocate_negative, GB_BAD_ARGUMENT, "gpu.alloc: sizes [-2, -2] include a negative one");
  fails(allocate_too_much, GB_BAD_ARGUMENT, "overflow");
  fails(allocate_negative_on_host, GB_BAD_ARGUMENT, "memref.alloc: the size is negative");
  fails(copy_other_shape, GB_BAD_ARGUMENT, "source has sizes [1, 4], but the destination [2, 2]");
  fails(write_past_the_end, GB_BAD_ARGUMENT, "reaches past the 16 bytes");
  fails(point_at_host, GB_DEVICE_ERROR, "kernel poke: argument 0 points to memory");
  fails(read_device, GB_DEVICE_ERROR, "the host cannot read device memory");
  EXPECT(global[0] == 1);
  fails(use_other_device, GB_DEVICE_ERROR, "argument 0 is on another device than cuda:1");
  fails(change_to_no_device, GB_NO_DEVICE, "cuda has 2 devices");
}
