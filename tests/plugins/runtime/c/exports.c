/* Exported functions, and the rest of entry.h. */
#include <pthread.h>

#include "scenario.h"
#include "streams/queue.h"

typedef struct array {
  void *data;
  int64_t sizes[2], strides[2];
} array;

static const int64_t any[] = {GB_DYNAMIC, GB_DYNAMIC}, four_wide[] = {GB_DYNAMIC, 4};
static const int64_t unit_rows[] = {GB_DYNAMIC, 1};
#define MATRIX(name, sizes, strides, offset) \
  { name, "memref<i32>", GB_MEMREF, 4, 2, sizes, strides, offset, 0 }

static int32_t input[8] = {0, 1, 2, 3, 4, 5, 6, 7}, output[8];
static array dense(void *data) { return (array){data, {2, 4}, {4, 1}}; }

static void *on_device(void) {
  void *data;
  EXPECT(gb_device_allocate(sizeof input, &data) == GB_OK);
  EXPECT(gb_device_copy(data, input, sizeof input) == GB_OK);
  return data;
}

static bool holds(array result, int32_t first) {
  int32_t values[8];
  EXPECT(result.sizes[0] == 2 && result.sizes[1] == 4 && result.strides[0] == 4);
  EXPECT(gb_device_copy(values, result.data, sizeof values) == GB_OK);
  return counts_up(matrix_at(values, 2, 4), first);
}

static void increment_entry(const void *arguments, void *results) {
  const matrix *x = arguments;
  *(matrix *)results = heap_matrix(x->sizes[0], x->sizes[1]);
  add(GB_CALL_QUEUE, *(matrix *)results, *x, 1);
}

static const gb_parameter increment_parameters[] = {MATRIX("x", four_wide, NULL, 0),
                                                    MATRIX("y", four_wide, NULL, 0)};
static const gb_function increment = {
    "increment", increment_entry, 1, 1, increment_parameters, 0, NULL, 0, NULL};

static gb_status call_with(const gb_function *function, array x, array *y) {
  return gb_call(function, (void *[]){&x, y});
}

SCENARIO(a_fresh_result_is_handed_over_where_the_arguments_are) {
  array y = {0};
  EXPECT(call_with(&increment, dense(input), &y) == GB_OK && strict.copies == 2);
  EXPECT(!strict_is_device_address(y.data) && holds(y, 1) && gb_release(y.data) == GB_OK);
  expect_error(gb_release(y.data), GB_BAD_ARGUMENT, "already released");

  void *x = on_device();
  y.data = NULL, strict.copies = 0;
  EXPECT(call_with(&increment, dense(x), &y) == GB_OK && !strict.copies);
  EXPECT(strict_is_device_address(y.data) && holds(y, 1));
  pthread_t thread;
  pthread_create(&thread, NULL, (void *(*)(void *))(void (*)(void))gb_release, y.data);
  pthread_join(thread, NULL);
  EXPECT(gb_unload() == GB_OK && gb_release(x) == GB_OK && gb_release(NULL) == GB_OK);
}

SCENARIO(a_device_argument_opens_the_device) {
  array x = dense(on_device()), y = {0};
  EXPECT(gb_unload() == GB_OK && call_with(&increment, x, &y) == GB_OK);
  EXPECT(strict_is_device_address(y.data) && holds(y, 1));
  EXPECT(gb_release(x.data) == GB_OK && gb_release(y.data) == GB_OK);
}

SCENARIO(a_supplied_result_is_filled_in) {
  array y = {output, {2, 4}, {1, 2}};
  EXPECT(call_with(&increment, dense(input), &y) == GB_OK && y.data == output);
  EXPECT(counts_up(slice(matrix_at(output, 0, 0), 0, 2, 4, 1, 2), 1));
  y.sizes[0] = 1;
  expect_error(call_with(&increment, dense(input), &y), GB_BAD_ARGUMENT,
               "increment: result y has sizes [2, 4], but the array for it has [1, 4]");
}

static void aliases_entry(const void *arguments, void *results) {
  const matrix *x = arguments;
  matrix *out = results, fresh = heap_matrix(2, 4), transposed = heap_matrix(4, 2);
  transposed = slice(transposed, 0, 2, 4, 1, 2);
  add(GB_CALL_QUEUE, fresh, *x, 1);
  add(after(root()), transposed, *x, 2);
  out[0] = *x, out[1] = out[2] = fresh, out[3] = transposed, out[4] = matrix_at(input, 2, 4);
  *(int16_t *)&out[5] = -3;
}

SCENARIO(results_alias_nothing) {
  static const gb_parameter parameters[] = {
      MATRIX("x", any, any, 3), MATRIX("a", any, any, 0), MATRIX("b", any, any, 0),
      MATRIX("c", any, any, 0), MATRIX("d", any, any, 0), MATRIX("e", any, any, 0),
      {"n", "i16", GB_SCALAR, 2, 0, NULL, NULL, 0, 0}};
  static const gb_function aliases = {"aliases", aliases_entry, 1, 6, parameters, 0, NULL, 0, NULL};
  for (int device = 0; device < 2; device++) {
    array x = dense(device ? on_device() : input), out[5] = {{0}};
    int16_t n;
    EXPECT(gb_call(&aliases, (void *[]){&x, out, out + 1, out + 2, out + 3, out + 4, &n}) == GB_OK);
    EXPECT(n == -3 && out[0].data != x.data && out[1].data != out[2].data && out[4].data != input);
    for (int index = 0; index < 5; index++) {
      EXPECT(holds(out[index], (int[]){0, 1, 1, 2, 0}[index]));
      EXPECT(strict_is_device_address(out[index].data) == device);
      EXPECT(gb_release(out[index].data) == GB_OK);
    }
    if (device) EXPECT(gb_release(x.data) == GB_OK);
  }
}

static void swap_entry(const void *arguments, void *results) {
  ((matrix *)results)[0] = ((const matrix *)arguments)[1];
  ((matrix *)results)[1] = ((const matrix *)arguments)[0];
}

SCENARIO(results_may_be_supplied_over_the_arguments) {
  static const gb_parameter parameters[] = {MATRIX("a", any, NULL, 0), MATRIX("b", any, NULL, 0),
                                            MATRIX("c", any, NULL, 0), MATRIX("d", any, NULL, 0)};
  static const gb_function swap = {"swap", swap_entry, 2, 2, parameters, 0, NULL, 0, NULL};
  array a = dense(input), b = dense(output);
  count_up(matrix_at(output, 2, 4), 10);
  EXPECT(gb_call(&swap, (void *[]){&a, &b, &a, &b}) == GB_OK);
  EXPECT(holds(a, 10) && holds(b, 0) && !strict.opens);
}

SCENARIO(wrong_arrays_are_refused_by_name) {
  static const gb_parameter parameters[] = {MATRIX("x", any, unit_rows, GB_DYNAMIC),
                                            MATRIX("y", any, NULL, 0)};
  static const gb_function strided = {
      "strided", increment_entry, 1, 1, parameters, 0, NULL, 0, NULL};
  const struct {
    const gb_function *function;
    array x;
    const char *words;
  } cases[] = {
      {&increment, {input, {4, 2}, {2, 1}},
       "increment: argument x (memref<i32>) must have sizes [?, 4], but has [4, 2]"},
      {&increment, {input, {2, 4}, {1, 2}}, "must be row-major"},
      {&increment, {input, {-1, 4}, {4, 1}}, "negative size"},
      {&increment, {input, {INT64_MAX, 4}, {4, 1}}, "larger than memory"},
      {&increment, dense(NULL), "has no data"},
      {&increment, dense((char *)input + 1), "aligned to 4 bytes"},
      {&strided, {input, {2, 2}, {4, 2}}, "must have strides [?, 1], but has [4, 2]"},
      {&increment, {input, {1, 4}, {99, 1}}, NULL},
      {&increment, {NULL, {0, 4}, {0, 0}}, NULL},
      {&strided, {input + 4, {2, 1}, {-4, 9}}, NULL},
  };
  for (size_t index = 0; index < sizeof cases / sizeof *cases; index++) {
    array y = {0};
    const char *words = cases[index].words;
    expect_error(call_with(cases[index].function, cases[index].x, &y),
                 words ? GB_BAD_ARGUMENT : GB_OK, words ? words : "");
    EXPECT(!y.data == !!words && gb_release(y.data) == GB_OK);
  }
  expect_error(call_with(&increment, dense(input), NULL), GB_BAD_ARGUMENT, "result y");
}

static void unranked_entry(const void *arguments, void *results) {
  const gb_unranked *x = arguments;
  EXPECT(x->rank == 2 && counts_up(*(matrix *)x->memref, 0));
}

SCENARIO(an_unranked_array_arrives_whole) {
  static const gb_parameter parameter = {
      "x", "memref<*xi32>", GB_MEMREF, 4, GB_UNRANKED, 0, 0, 0, 0};
  static const gb_function function = {
      "unranked", unranked_entry, 1, 0, &parameter, 0, NULL, 0, NULL};
  gb_unranked_array x = {input, 2, (int64_t[]){4, 2}, (int64_t[]){2, 1}};
  EXPECT(gb_call(&function, (void *[]){&x}) == GB_OK);
  x.rank = -1;
  expect_error(gb_call(&function, (void *[]){&x}), GB_BAD_ARGUMENT, "has rank -1");
}

static void *stream;

/* Takes a stream from deep in the pool, which the calls that follow will not pick for their own. */
static void hold_stream(void) {
  for (int skipped = 0; skipped < 3; skipped++) gb_stream_hold();
  stream = gb_stream_hold();
  bool ran = false;
  note(gb_queue_of(stream), &ran);
  EXPECT(strict.last_stream == stream);
  gb_queue_finish(gb_queue_of(stream));
  EXPECT(ran);
}

SCENARIO(a_call_on_the_callers_stream_waits_only_for_host_data) {
  array x = dense(on_device()), y = {0}, z = {0};
  succeeds(hold_stream);
  gb_use_stream(stream, true);
  strict.waits = 0;
  EXPECT(call_with(&increment, x, &y) == GB_OK && !strict.waits && strict.last_stream == stream);
  EXPECT(call_with(&increment, y, &z) == GB_OK && gb_release(y.data) == GB_OK && !strict.waits);
  EXPECT(holds(z, 2));
  y = dense(output);
  EXPECT(call_with(&increment, z, &y) == GB_OK && counts_up(matrix_at(output, 2, 4), 3));
  gb_use_stream(NULL, false);
  EXPECT(gb_release(x.data) == GB_OK && gb_release(z.data) == GB_OK);
}

SCENARIO(a_result_still_being_made_can_be_released_from_anywhere) {
  array x = dense(on_device()), y = {0};
  succeeds(hold_stream);
  gb_use_stream(stream, true);
  EXPECT(call_with(&increment, x, &y) == GB_OK);
  gb_use_stream(NULL, false);
  EXPECT(gb_release(y.data) == GB_OK && gb_release(x.data) == GB_OK);
}

SCENARIO(a_caller_lists_and_chooses_devices) {
  EXPECT(gb_device_count() == 3 && !strcmp(gb_device_name(1), "cuda:1"));
  EXPECT(!strcmp(gb_device_name(2), "cpu") && !gb_device_name(3) && !gb_device_name(-1));
  expect_error(gb_use_device("rocm"), GB_NO_DEVICE, "cannot run on rocm");
  EXPECT(gb_use_device("cuda:1") == GB_OK && !strict.opens);
  EXPECT(gb_warm_up() == GB_OK && strict.loads == 2);
  void *x = on_device();
  array y = {0};
  EXPECT(gb_use_device(NULL) == GB_OK);
  expect_error(call_with(&increment, dense(x), &y), GB_DEVICE_ERROR, "another device than cuda:0");
  EXPECT(gb_release(x) == GB_OK);
}

static void main_entry(const void *arguments, void *results) {
  static bool ran;
  printf("before\n");
  matrix host = heap_matrix(2, 4), device = gpu_matrix(GB_CALL_QUEUE, false, 2, 4);
  count_up(host, 0);
  copy(GB_CALL_QUEUE, device, slice(host, 0, 2, 4, 1, 2));
  launch_with(GB_CALL_QUEUE, &note_kernel, (gb_launch_size){{2, 3, 4}, {5, 6, 7}, {0}, 0},
              (uintptr_t)&ran);
  check(GB_CALL_QUEUE, getenv("FAIL") != NULL);
  gpu_free(GB_CALL_QUEUE, device);
  heap_free(host);
  *(int8_t *)results = 42;
}

/* The Python tests look at what this prints, traces and exits with. */
static void run_executable(void) {
  static const gb_parameter parameter = {"status", "i8", GB_SCALAR, 1, 0, NULL, NULL, 0, 0};
  static const gb_function function = {"main", main_entry, 0, 1, &parameter, 0, NULL, 0, NULL};
  exit(gb_main(&function));
}

__attribute__((constructor)) static void add_executable(void) {
  add_scenario("executable", run_executable);
}
