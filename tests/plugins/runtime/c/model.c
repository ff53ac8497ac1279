/* Random programs over every kind of memory, against a model that does each op at once. */
#include "scenario.h"

enum { LENGTH = 48, STEPS = 60 };
enum { GLOBAL, STACK, HEAP, SHARED, DEVICE, BUFFERS };

static unsigned seed;
static int32_t global[LENGTH], model[BUFFERS][LENGTH];
static matrix buffers[BUFFERS];

static int pick(int count) { return rand_r(&seed) % count; }

typedef struct pair {
  int buffer;
  matrix real, model;
} pair;

/* No two elements of a view to be written share an address. */
static pair view(int buffer, int rows, int columns, bool written) {
  int across = written ? 1 + pick(2) : pick(3);
  int down = written ? across * columns + pick(2) : pick(6);
  if (pick(3) == 0) down = 1 + pick(2), across = down * rows + pick(2);
  int offset = pick(LENGTH - (rows - 1) * down - (columns - 1) * across);
  if (pick(4) == 0) offset += (rows - 1) * down, down = -down;
  if (pick(4) == 0) offset += (columns - 1) * across, across = -across;
  return (pair){buffer, slice(buffers[buffer], offset, rows, columns, down, across),
                slice(matrix_at(model[buffer], 0, 0), offset, rows, columns, down, across)};
}

static void add_at_once(matrix to, matrix from, int32_t value) {
  for (int row = 0; row < to.sizes[0]; row++)
    for (int column = 0; column < to.sizes[1]; column++)
      *element(to, row, column) = *element(from, row, column) + value;
}

static bool share_elements(matrix a, matrix b) {
  int64_t columns = a.sizes[1], count = a.sizes[0] * columns;
  for (int64_t i = 0; i < count; i++)
    for (int64_t j = 0; j < count; j++)
      if (element(a, i / columns, i % columns) == element(b, j / columns, j % columns)) return true;
  return false;
}

static void compare(matrix real, matrix expected) {
  gb_touch(GB_READS, 4, 2, &real);
  for (int row = 0; row < real.sizes[0]; row++)
    for (int column = 0; column < real.sizes[1]; column++)
      EXPECT(*element(real, row, column) == *element(expected, row, column));
}

/* Ops form one chain, but often on a stream other than that of the op before. */
static gb_queue next_queue(gb_token *last) {
  bool async = pick(2);
  if (async && *last && pick(2)) after(*last);
  gb_queue queue = gb_after(async, *last != 0, last);
  *last = 0;
  return queue;
}

static void device_step(gb_token *last, pair to, pair from) {
  gb_queue queue = next_queue(last);
  int32_t value = pick(100);
  int op = pick(4);
  if (op == 0) {
    fill(queue, to.real, value);
    add_at_once(to.model, slice(matrix_at(&value, 0, 0), 0, 1, 1, 0, 0), 0);
  } else if (op == 1 && !share_elements(to.model, from.model)) {
    if (queue == GB_CALL_QUEUE && pick(2)) assign(to.real, from.real);
    else copy(queue, to.real, from.real);
    add_at_once(to.model, from.model, 0);
  } else {
    add(queue, to.real, from.real, value);
    add_at_once(to.model, from.model, value);
  }
  if (queue != GB_CALL_QUEUE) *last = gb_mark(queue, pick(2));
}

static void host_step(pair some) {
  int op = pick(12);
  if (op < 5) {
    compare(some.real, some.model);
  } else if (op < 9) {
    int32_t first = pick(100);
    count_up(some.real, first);
    int32_t next = first;
    for (int row = 0; row < some.model.sizes[0]; row++)
      for (int column = 0; column < some.model.sizes[1]; column++)
        *element(some.model, row, column) = next++;
  } else if (op == 9) {
    (pick(3) ? gb_register : gb_unregister)(4, 2, &some.real);
  } else if (op == 10 && some.buffer != HEAP) {
    gb_touch(GB_READS | GB_WRITES | GB_FOREIGN, 4, 2, &some.real);
    *element(some.real, 0, 0) = *element(some.model, 0, 0) += 3;
  } else if (pick(4) == 0) {
    gb_touch_all();
    *element(some.real, 0, 0) = *element(some.model, 0, 0) += 3;
  }
}

static void random_program(void) {
  int32_t stack[LENGTH];
  buffers[GLOBAL] = matrix_at(global, 1, LENGTH);
  buffers[STACK] = matrix_at(stack, 1, LENGTH);
  buffers[HEAP] = heap_matrix(1, LENGTH);
  buffers[SHARED] = gpu_matrix(GB_CALL_QUEUE, true, 1, LENGTH);
  buffers[DEVICE] = gpu_matrix(GB_CALL_QUEUE, false, 1, LENGTH);
  count_up(buffers[GLOBAL], 0);
  count_up(buffers[STACK], 0);
  for (int buffer = 0; buffer < BUFFERS; buffer++) {
    for (int at = 0; at < LENGTH; at++) model[buffer][at] = at;
    if (buffer < HEAP) continue;
    if (pick(2)) copy(GB_CALL_QUEUE, buffers[buffer], buffers[GLOBAL]);
    else add(GB_CALL_QUEUE, buffers[buffer], slice(buffers[pick(2)], 0, 1, LENGTH, 0, 1), 0);
  }
  if (pick(2)) gb_touch_all();

  gb_token last = 0;
  for (int step = 0; step < STEPS; step++) {
    int rows = 1 + pick(4), columns = 1 + pick(4);
    pair to = view(pick(BUFFERS), rows, columns, true);
    if (to.buffer == DEVICE || pick(3)) {
      device_step(&last, to, view(pick(BUFFERS), rows, columns, false));
      continue;
    }
    if (last) gb_wait(1, &last);
    last = 0;
    host_step(to);
  }

  if (last) gb_wait(1, &last);
  for (int buffer = STACK; buffer < BUFFERS; buffer++) {
    if (buffer == DEVICE) copy(GB_CALL_QUEUE, buffers[STACK], buffers[DEVICE]);
    compare(buffers[buffer == DEVICE ? STACK : buffer], matrix_at(model[buffer], 1, LENGTH));
  }
  gb_forget(4, 2, &buffers[STACK]);
  heap_free(buffers[HEAP]);
  gpu_free(GB_CALL_QUEUE, buffers[SHARED]);
  gpu_free(GB_CALL_QUEUE, buffers[DEVICE]);
}

SCENARIO(random_programs_agree_with_a_model) {
  int programs = getenv("PROGRAMS") ? atoi(getenv("PROGRAMS")) : 400;
  for (int program = 0; program < programs; program++) {
    seed = (unsigned)program;
    strict.hurry = program % 2 ? 0 : 25;
    succeeds(random_program);
    EXPECT(memcmp(global, model[GLOBAL], sizeof global) == 0 && !strict.allocations);
  }
}

enum { MAX_RANK = 4, CAPACITY = 1 << 18 };

typedef struct strided {
  void *allocated, *aligned;
  int64_t offset, shape[2 * MAX_RANK];
} strided;

/* Lays the dimensions out in a random order, with gaps, flips and, if `repeats`, zero strides. */
static strided lay_out(void *data, int rank, const int64_t *sizes, bool repeats) {
  strided made = {data, data, 0, {0}};
  int64_t stride = 1 + pick(2);
  for (int step = 0, start = pick(MAX_RANK); step < rank; step++) {
    int axis = (start + step) % rank;
    int64_t sign = repeats && pick(4) == 0 ? 0 : pick(3) ? 1 : -1;
    made.shape[axis] = sizes[axis];
    made.shape[rank + axis] = sign * stride;
    if (sign < 0) made.offset += (sizes[axis] - 1) * stride;
    stride = stride * sizes[axis] + pick(2);
  }
  return made;
}

static char *address_of(const strided *view, int rank, int64_t size, int64_t number) {
  int64_t index = view->offset;
  for (int axis = 0; axis < rank; number /= view->shape[axis++])
    index += number % view->shape[axis] * view->shape[rank + axis];
  return (char *)view->aligned + index * size;
}

static void copy_unranked(int64_t size, int rank, strided to, strided from) {
  gb_unranked pack[] = {{rank, (gb_memref *)&to}, {rank, (gb_memref *)&from}};
  gb_copy(GB_CALL_QUEUE, size, GB_UNRANKED, pack);
}

CALL_SCENARIO(copies_take_any_rank_strides_and_width) {
  static char source[CAPACITY], target[CAPACITY];
  matrix first = gpu_matrix(GB_CALL_QUEUE, false, 1, CAPACITY / 4);
  matrix all = matrix_at(target, 1, CAPACITY / 4);
  for (int at = 0; at < CAPACITY; at++) source[at] = (char)pick(256);
  for (int round = 0; round < 150; round++) {
    int rank = pick(MAX_RANK + 1), long_axis = pick(MAX_RANK);
    int64_t size = 1 + pick(8), sizes[MAX_RANK], count = 1;
    for (int axis = 0; axis < rank; axis++)
      count *= sizes[axis] = axis == long_axis ? 60 + pick(300) : 1 + pick(3);
    strided from = lay_out(source, rank, sizes, true), to = lay_out(target, rank, sizes, false);
    strided middle = lay_out(first.aligned, rank, sizes, false);
    copy_unranked(size, rank, middle, from);
    copy_unranked(size, rank, to, middle);
    gb_touch(GB_READS, 4, 2, &all);
    for (int64_t number = 0; number < count; number++)
      EXPECT(!memcmp(address_of(&to, rank, size, number), address_of(&from, rank, size, number),
                     (size_t)size));
  }
  gpu_free(GB_CALL_QUEUE, first);
}
