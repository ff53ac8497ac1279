/* Scenarios play the part of emitted code. Each is one run of the test program, which then checks
 * that the runtime has given everything back. */
#ifndef SCENARIO_H
#define SCENARIO_H

#include <string.h>

#include "gpubuild/calls.h"
#include "strict_driver.h"

void add_scenario(const char *name, void (*run)(void));

#define SCENARIO(name)                                                              \
  static void name(void);                                                           \
  __attribute__((constructor)) static void add_##name(void) { add_scenario(#name, name); } \
  static void name(void)

/* A scenario that is the body of one successful call. */
#define CALL_SCENARIO(name)             \
  static void name##_body(void);        \
  SCENARIO(name) { succeeds(name##_body); } \
  static void name##_body(void)

gb_status call(void (*body)(void));
void succeeds(void (*body)(void));
void expect_error(gb_status status, gb_status expected, const char *words);
#define fails(body, status, words) expect_error(call(body), status, words)

/* memref<?x?xi32, strided<[?, ?], offset: ?>> */
typedef struct matrix {
  void *allocated;
  int32_t *aligned;
  int64_t offset, sizes[2], strides[2];
} matrix;

matrix matrix_at(void *data, int64_t rows, int64_t columns);
matrix heap_matrix(int64_t rows, int64_t columns);
matrix gpu_matrix(gb_queue queue, bool shared, int64_t rows, int64_t columns);
matrix slice(matrix whole, int64_t offset, int64_t rows, int64_t columns, int64_t down,
             int64_t across);
int32_t *element(matrix view, int64_t row, int64_t column);

/* These touch the view first. `count_up` stores `first`, `first` + 1 and so on. */
void count_up(matrix view, int32_t first);
bool counts_up(matrix view, int32_t first);

void copy(gb_queue queue, matrix to, matrix from);
void assign(matrix to, matrix from);
void fill(gb_queue queue, matrix to, int32_t value);
void gpu_free(gb_queue queue, matrix view);
void heap_free(matrix view);

/* The kernels. `add` sets `to` to `from` plus `value`. `check` fails an assertion in `threads`
 * threads. `note` sets a flag in the test's own memory, to show when it has run,
 * or faults if that is NULL. */
extern const gb_kernel add_kernel, scheduled_kernel, note_kernel, poke_kernel, sum_kernel;
void launch_with(gb_queue queue, const gb_kernel *kernel, gb_launch_size size, uintptr_t word);
void add(gb_queue queue, matrix to, matrix from, int32_t value);
void check(gb_queue queue, int64_t threads);
void note(gb_queue queue, bool *ran);

#define ONE_THREAD ((gb_launch_size){{1, 1, 1}, {1, 1, 1}, {0}, 0})

static inline gb_queue after(gb_token token) { return gb_after(true, 1, &token); }
static inline gb_token root(void) { return gb_mark(gb_after(true, 0, NULL), false); }

#endif
