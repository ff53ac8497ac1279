#include "scenario.h"

typedef struct add_pack {
  matrix to, from;
  int64_t value;
} add_pack;

static int32_t *reach(matrix view, int64_t row, int64_t column) {
  return strict_bytes((uintptr_t)element(view, row, column), 4);
}

static void run_add(const void *pack) {
  const add_pack *given = pack;
  for (int64_t row = 0; row < given->to.sizes[0]; row++)
    for (int64_t column = 0; column < given->to.sizes[1]; column++)
      *reach(given->to, row, column) = *reach(given->from, row, column) + (int32_t)given->value;
}

static void run_check(const void *pack) {
  const uintptr_t *words = pack;
  gb_faults *faults = strict_bytes(words[1], sizeof *faults);
  for (uint32_t thread = (uint32_t)words[0]; thread-- > 0;) {
    __atomic_store_n(&faults->failed, 1, __ATOMIC_RELAXED);
    if (strict.drop_atomics) continue;
    uint32_t at = __atomic_fetch_add(&faults->count, 1, __ATOMIC_RELAXED);
    if (at < GB_FAULT_CAPACITY)
      faults->entries[at] = (gb_fault){(gb_kernel *)words[2], 0, {thread / 2}, {thread % 2}, 0};
  }
}

static void run_note(const void *pack) {
  bool *ran = *(bool *const *)pack;
  if (ran) *ran = true;
  else strict_fault();
}

static void run_nothing(const void *pack) {}

static void run_poke(const void *pack) {
  uintptr_t address = *(const uintptr_t *)pack;
  if (address) *(int32_t *)strict_bytes(address, 4) = 7;
}

/* Stores the sum of an unranked matrix in its first element. */
static void run_sum(const void *pack) {
  const gb_unranked *unranked = pack;
  matrix view = *(matrix *)strict_bytes((uintptr_t)unranked->memref, sizeof view);
  for (int64_t at = 1; at < view.sizes[0] * view.sizes[1]; at++)
    *reach(view, 0, 0) += *reach(view, at / view.sizes[1], at % view.sizes[1]);
}

static const strict_kernel first_group[] = {
    {"add", run_add}, {"check", run_check}, {"no\"te\n", run_note}};
static const strict_kernel second_group[] = {
    {"scheduled", run_nothing}, {"poke", run_poke}, {"sum", run_sum}};
static const gb_blob_place blobs[] = {{first_group, 0, 0}, {second_group, 0, 0}};

static const gb_shape narrow = {{{1, 32, 9}, {0, 1, 1}, {0, 1, 1}}, .block = {32, 1, 1}};
static const gb_shape wide = {{{5, 256, 1000}, {4, 1, 3}, {0, 1, 1}}, .block = {256, 1, 1}, 64};
static const gb_variant first[] = {{"cuda", "sm_80", .shared = 1024}, {"cpu", "cpu", .blob = 0}};
static const gb_variant second[] = {{"cuda", "sm_80", .blob = 1}};
static const gb_variant shaped[] = {
    {"cuda", "sm_80", 1, .shape = &narrow},
    {"cuda", "sm_90", 1, .shape = &wide},
    {"cuda", "sm_99", .blob = 1}};

static const gb_argument add_arguments[] = {
    {GB_MEMREF, 4, 2, GB_WRITES}, {GB_MEMREF, 4, 2, GB_READS}, {GB_SCALAR, 4, 0, 0}};
static const gb_argument words[] = {
    {GB_SCALAR, 8, 0, 0}, {GB_SCALAR, 16, 0, 0}, {GB_SCALAR, 8, 0, 0}};
static const gb_argument pointer = {GB_POINTER, 8, 0, 0};
static const gb_argument unranked = {GB_MEMREF, 4, GB_UNRANKED, GB_READS | GB_WRITES};
static const gb_assertion assertion = {"a.mlir:7: f", "too big"};

const gb_kernel add_kernel = {"add", 0, 3, add_arguments, 2, first, .assertions = NULL};
static const gb_kernel check_kernel = {"check", 1, 1, words, 2, first, 1, &assertion, false};
const gb_kernel note_kernel = {"no\"te\n", 2, 1, words, 2, first, .assertions = NULL};
const gb_kernel scheduled_kernel = {"scheduled", 3, 3, words, 3, shaped, .assertions = NULL};
const gb_kernel poke_kernel = {"poke", 4, 1, &pointer, 1, second, .assertions = NULL};
const gb_kernel sum_kernel = {"sum", 5, 1, &unranked, 1, second, .assertions = NULL};

static const gb_kernel *const kernels[] = {&add_kernel,       &check_kernel, &note_kernel,
                                           &scheduled_kernel, &poke_kernel,  &sum_kernel};
static const gb_driver *const drivers[] = {&strict_gpu, &strict_cpu};

const gb_program gb_this_program = {"demo", 2, drivers, 2, first, 2, blobs, 6, kernels};

static void enter(const void *arguments, void *results) { (*(void (*const *)(void))arguments)(); }

gb_status call(void (*body)(void)) {
  static const gb_parameter parameter = {"body", "i64", GB_SCALAR, 8, 0, NULL, NULL, 0, 0};
  static const gb_function function = {"call", enter, 1, 0, &parameter, 0, NULL, 0, NULL};
  return gb_call(&function, (void *[]){&body});
}

void succeeds(void (*body)(void)) { expect_error(call(body), GB_OK, ""); }

void expect_error(gb_status status, gb_status expected, const char *words) {
  if (status == expected && strstr(gb_last_error(), words)) return;
  fprintf(stderr, "expected %d, \"%s\"; got %d, \"%s\"\n", expected, words, status,
          gb_last_error());
  abort();
}

matrix matrix_at(void *data, int64_t rows, int64_t columns) {
  return (matrix){data, data, 0, {rows, columns}, {columns, 1}};
}

matrix heap_matrix(int64_t rows, int64_t columns) {
  return matrix_at(_mlir_memref_to_llvm_alloc((size_t)(4 * rows * columns)), rows, columns);
}

matrix gpu_matrix(gb_queue queue, bool shared, int64_t rows, int64_t columns) {
  return matrix_at(gb_allocate(queue, shared, 4, 2, (int64_t[]){rows, columns}), rows, columns);
}

matrix slice(matrix whole, int64_t offset, int64_t rows, int64_t columns, int64_t down,
             int64_t across) {
  return (matrix){whole.allocated, whole.aligned, offset, {rows, columns}, {down, across}};
}

int32_t *element(matrix view, int64_t row, int64_t column) {
  int64_t index = view.offset + row * view.strides[0] + column * view.strides[1];
  return (int32_t *)((uintptr_t)view.aligned + (uintptr_t)(4 * index));
}

void count_up(matrix view, int32_t next) {
  gb_touch(GB_WRITES, 4, 2, &view);
  for (int64_t row = 0; row < view.sizes[0]; row++)
    for (int64_t column = 0; column < view.sizes[1]; column++) *element(view, row, column) = next++;
}

bool counts_up(matrix view, int32_t next) {
  gb_touch(GB_READS, 4, 2, &view);
  for (int64_t row = 0; row < view.sizes[0]; row++)
    for (int64_t column = 0; column < view.sizes[1]; column++)
      if (*element(view, row, column) != next++) return false;
  return true;
}

void copy(gb_queue queue, matrix to, matrix from) { gb_copy(queue, 4, 2, (matrix[]){to, from}); }
void assign(matrix to, matrix from) { gb_assign(4, 2, (matrix[]){to, from}); }
void gpu_free(gb_queue queue, matrix view) { gb_free(queue, 4, 2, &view); }
void heap_free(matrix view) { _mlir_memref_to_llvm_free(view.allocated); }

void fill(gb_queue queue, matrix to, int32_t value) {
  struct {
    matrix to;
    int64_t value;
  } pack = {to, value};
  gb_fill(queue, 4, 2, &pack);
}

void add(gb_queue queue, matrix to, matrix from, int32_t value) {
  struct {
    gb_launch_size size;
    add_pack arguments;
  } pack = {ONE_THREAD, {to, from, value}};
  gb_launch(queue, &add_kernel, &pack);
}

void launch_with(gb_queue queue, const gb_kernel *kernel, gb_launch_size size, uintptr_t word) {
  struct {
    gb_launch_size size;
    uintptr_t word;
  } pack = {size, word};
  gb_launch(queue, kernel, &pack);
}

void check(gb_queue queue, int64_t threads) {
  launch_with(queue, &check_kernel, ONE_THREAD, (uintptr_t)threads);
}

void note(gb_queue queue, bool *ran) {
  launch_with(queue, &note_kernel, ONE_THREAD, (uintptr_t)ran);
}

static struct {
  const char *name;
  void (*run)(void);
} scenarios[128];
static size_t scenario_count;

void add_scenario(const char *name, void (*run)(void)) {
  scenarios[scenario_count].name = name;
  scenarios[scenario_count++].run = run;
}

int main(int count, char **arguments) {
  size_t index = 0;
  while (index < scenario_count && strcmp(scenarios[index].name, arguments[1])) index++;
  EXPECT(index < scenario_count);
  scenarios[index].run();
  expect_error(gb_unload(), GB_OK, "");
  EXPECT(!strict.devices && !strict.modules && !strict.streams && !strict.events);
  EXPECT(!strict.allocations && !strict.pins);
  return 0;
}
