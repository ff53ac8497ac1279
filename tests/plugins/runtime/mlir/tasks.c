/* The async runtime, driven as lowered coroutines drive it. */
#include <pthread.h>
#include <stdatomic.h>

#include "scenario.h"

typedef void resume(void *handle);
void *mlirAsyncRuntimeCreateToken(void), *mlirAsyncRuntimeCreateValue(int64_t);
void *mlirAsyncRuntimeCreateGroup(int64_t), *mlirAsyncRuntimeGetValueStorage(void *);
void mlirAsyncRuntimeAddRef(void *, int64_t), mlirAsyncRuntimeDropRef(void *, int64_t);
void mlirAsyncRuntimeEmplaceToken(void *), mlirAsyncRuntimeEmplaceValue(void *);
void mlirAsyncRuntimeSetTokenError(void *), mlirAsyncRuntimeSetValueError(void *);
void mlirAsyncRuntimeAwaitToken(void *), mlirAsyncRuntimeAwaitValue(void *);
void mlirAsyncRuntimeAwaitAllInGroup(void *), mlirAsyncRuntimeExecute(void *, resume *);
void mlirAsyncRuntimeAwaitTokenAndExecute(void *, void *, resume *);
void mlirAsyncRuntimeAwaitValueAndExecute(void *, void *, resume *);
void mlirAsyncRuntimeAwaitAllInGroupAndExecute(void *, void *, resume *);
bool mlirAsyncRuntimeIsTokenError(void *), mlirAsyncRuntimeIsValueError(void *);
bool mlirAsyncRuntimeIsGroupError(void *);
int64_t mlirAsyncRuntimeAddTokenToGroup(void *, void *), mlirAsyncRuntimGetNumWorkerThreads(void);

#define ASYNC(name) mlirAsyncRuntime##name

typedef struct frame {
  void *awaited, *result;
  int left;
} frame;

static frame *new_frame(void *awaited, void *result) {
  frame *self = _mlir_memref_to_llvm_aligned_alloc(8, sizeof *self);
  *self = (frame){awaited, result, 0};
  return self;
}

static void finish(void *handle) {
  ASYNC(EmplaceToken)(((frame *)handle)->result);
  _mlir_memref_to_llvm_free(handle);
}

static int *number(void *value) { return ASYNC(GetValueStorage)(value); }

static void add_one(void *handle) {
  frame *self = handle;
  *number(self->result) = *number(self->awaited) + 1;
  ASYNC(DropRef)(self->awaited, 1);
  ASYNC(EmplaceValue)(self->result);
  _mlir_memref_to_llvm_free(self);
}

static void chain_of_values(void) {
  void *first = ASYNC(CreateValue)(4), *last = first;
  ASYNC(AddRef)(first, 1);
  for (int i = 0; i < 500; i++) {
    void *next = ASYNC(CreateValue)(4);
    ASYNC(AwaitValueAndExecute)(last, new_frame(last, next), add_one);
    last = next;
  }
  *number(first) = 7;
  ASYNC(EmplaceValue)(first);
  ASYNC(AwaitValue)(last);
  CHECK(*number(last) == 507 && *number(first) == 7 && !ASYNC(IsValueError)(last));
  CHECK((uintptr_t)number(last) % 64 == 0 && mlirAsyncRuntimGetNumWorkerThreads() >= 1);
}

static atomic_int ran;

static void count(void *handle) {
  ran++;
  finish(handle);
}

static void groups(void) {
  void *group = ASYNC(CreateGroup)(1000), *after = ASYNC(CreateToken)();
  ASYNC(AwaitAllInGroupAndExecute)(group, new_frame(NULL, after), finish);
  for (int i = 0; i < 1000; i++) {
    void *token = ASYNC(CreateToken)();
    ASYNC(Execute)(new_frame(NULL, token), count);
    CHECK(ASYNC(AddTokenToGroup)(token, group) == i);
    ASYNC(DropRef)(token, 1);
  }
  ASYNC(AwaitToken)(after);
  CHECK(ran == 1000 && !ASYNC(IsGroupError)(group));
  ASYNC(AwaitAllInGroup)(ASYNC(CreateGroup)(0));
}

static void error_states(void) {
  void *early = ASYNC(CreateToken)(), *late = ASYNC(CreateValue)(4);
  void *groups[] = {ASYNC(CreateGroup)(1), ASYNC(CreateGroup)(1)};
  ASYNC(SetTokenError)(early);
  ASYNC(AddTokenToGroup)(early, groups[0]);
  ASYNC(AddTokenToGroup)(late, groups[1]);
  CHECK(!ASYNC(IsGroupError)(groups[1]));
  ASYNC(SetValueError)(late);
  for (int i = 0; i < 2; i++) {
    ASYNC(AwaitAllInGroup)(groups[i]);
    CHECK(ASYNC(IsGroupError)(groups[i]));
  }
  CHECK(ASYNC(IsTokenError)(early) && ASYNC(IsValueError)(late));
}

static void sleep_then_finish(void *handle) {
  ASYNC(AwaitToken)(((frame *)handle)->awaited);
  finish(handle);
}

/* Each sleeps until the one submitted after it has finished. */
static void more_sleepers_than_workers(void) {
  void *first = ASYNC(CreateToken)(), *token = first;
  for (int i = 0; i < mlirAsyncRuntimGetNumWorkerThreads() + 60; i++) {
    void *next = ASYNC(CreateToken)();
    ASYNC(Execute)(new_frame(next, token), sleep_then_finish);
    token = next;
  }
  ASYNC(Execute)(new_frame(NULL, token), finish);
  ASYNC(AwaitToken)(first);
}

static pthread_barrier_t meeting;

static void meet(void *handle) {
  pthread_barrier_wait(&meeting);
  finish(handle);
}

static void tasks_run_at_once(void) {
  pthread_barrier_init(&meeting, NULL, 8);
  for (int i = 0; i < 8; i++) ASYNC(Execute)(new_frame(NULL, ASYNC(CreateToken)()), meet);
}

static void await_again(void *handle) {
  frame *self = handle;
  char deep[100000];
  memset(deep, self->left, sizeof deep);
  if (self->left--) ASYNC(AwaitTokenAndExecute)(self->awaited, self, await_again);
  else finish(self);
  CHECK(deep[0] == deep[sizeof deep - 1]);
}

static void loop_of_awaits(void) {
  void *ready = ASYNC(CreateToken)(), *done = ASYNC(CreateToken)();
  ASYNC(EmplaceToken)(ready);
  frame *self = new_frame(ready, done);
  self->left = 1000;
  await_again(self);
  ASYNC(AwaitToken)(done);
}

static void fail(void *handle) {
  (void)handle;
  gb_assertion_failed("task.mlir:3", "the task gave up");
}

static void never(void *handle) { CHECK(!handle); }

static void failing_task(void) {
  void *token = ASYNC(CreateToken)(), *group = ASYNC(CreateGroup)(1);
  ASYNC(AddTokenToGroup)(token, group);
  ASYNC(AwaitAllInGroupAndExecute)(group, new_frame(NULL, NULL), never);
  for (int i = 0; i < 50; i++) {
    ASYNC(AwaitTokenAndExecute)(token, new_frame(NULL, NULL), never);
    ASYNC(Execute)(new_frame(token, NULL), sleep_then_finish);
  }
  ASYNC(Execute)(new_frame(NULL, token), fail);
  ASYNC(AwaitToken)(token);
  CHECK(false);
}

static void failing_task_that_nobody_awaits(void) { ASYNC(Execute)(new_frame(NULL, NULL), fail); }

static void failing_caller(void) {
  ASYNC(Execute)(new_frame(ASYNC(CreateToken)(), NULL), sleep_then_finish);
  fail(NULL);
}

static int32_t host[2];

static void download(void *handle) {
  int64_t device = (int64_t)((frame *)handle)->awaited;
  gb_copy(GB_CALL_QUEUE, 4, 1, MEMREF(host, 0, 2, 1, device, device, 0, 2, 1));
  finish(handle);
}

static void blocking_ops_are_ordered(void) {
  void *device = gb_allocate(GB_CALL_QUEUE, 0, 4, 1, &(int64_t){2});
  for (int value = 1; value <= 2; value++) {
    void *done = ASYNC(CreateToken)(), *start = ASYNC(CreateToken)();
    if (value == 1) ASYNC(AwaitTokenAndExecute)(start, new_frame(device, done), download);
    gb_fill(GB_CALL_QUEUE, 4, 1, MEMREF(device, 0, 2, 1, value));
    if (value == 1) ASYNC(EmplaceToken)(start);
    else ASYNC(Execute)(new_frame(device, done), download);
    ASYNC(AwaitToken)(done);
    CHECK(host[1] == value);
  }
  gb_free(GB_CALL_QUEUE, 4, 1, MEMREF(device, 0, 2, 1));
}

static void allocate(void *handle) {
  void *data = gb_allocate(GB_CALL_QUEUE, 0, 4, 1, &(int64_t){2});
  gb_free(GB_CALL_QUEUE, 4, 1, MEMREF(data, 0, 2, 1));
  finish(handle);
}

static void coroutine_keeps_its_device(void) {
  void *done = ASYNC(CreateToken)(), *start = ASYNC(CreateToken)();
  gb_set_device(1);
  ASYNC(AwaitTokenAndExecute)(start, new_frame(NULL, done), allocate);
  gb_set_device(0);
  ASYNC(EmplaceToken)(start);
  ASYNC(AwaitToken)(done);
}

const scenario scenarios[] = {
    SCENARIO(chain_of_values),
    SCENARIO(groups),
    SCENARIO(error_states),
    SCENARIO(more_sleepers_than_workers),
    SCENARIO(tasks_run_at_once),
    SCENARIO(loop_of_awaits),
    SCENARIO(failing_task),
    SCENARIO(failing_task_that_nobody_awaits),
    SCENARIO(failing_caller),
    SCENARIO(blocking_ops_are_ordered),
    SCENARIO(coroutine_keeps_its_device),
    {0},
};
