/* What `convert-async-to-llvm` calls. Tokens, values and groups belong to the current call and are
 * guarded by its lock. A suspended coroutine is no task until it can go on, so a failed call has
 * nothing to wake but the threads that sleep in it, and its end frees the rest. */
#include <stdio.h>

#include "../names.h"
#include "thread_pool.h"

typedef void (*resume_function)(void *handle);

/* A coroutine to resume, or a group to tell. */
typedef struct waiter {
  gb_job job;
  struct waiter *next;
  struct future *group;
  void *handle;
  resume_function resume;
  gb_device *device;
} waiter;

typedef struct waiters {
  waiter *first, *last;
} waiters;

/* A token, value or group. The first two wait for one result, and a group for one a member. */
typedef struct future {
  int64_t references;
  int64_t expected, results, members;
  bool failed;
  waiters waiters;
  _Alignas(GB_OWNED_ALIGNMENT) char storage[];
} future;

static void append(waiters *list, waiter *new) {
  new->next = NULL;
  *(list->first ? &list->last->next : &list->first) = new;
  list->last = new;
}

static bool is_ready(void *data) {
  future *self = data;
  return self->results >= self->expected;
}

static future *create(int64_t references, int64_t expected, int64_t bytes) {
  future *self = gb_owned_new(sizeof *self + (size_t)bytes);
  self->references = references;
  self->expected = expected;
  return self;
}

static void add_references(future *self, int64_t count) {
  gb_lock();
  if ((self->references += count) == 0) gb_owned_free(self);
  gb_unlock();
}

static void run(void *job) {
  waiter self = *(waiter *)job;
  gb_owned_free(job);
  /* The task came from whichever thread ended the wait, which may have chosen another device. */
  gb_current->device = self.device;
  self.resume(self.handle);
}

static waiter *suspended(void *handle, resume_function resume) {
  waiter *self = gb_owned_new(sizeof *self);
  *self = (waiter){.job.body = run, .handle = handle, .resume = resume};
  self->device = gb_current->device;
  return self;
}

/* Counts a result, and drops the reference that kept `self` for it. Needs the lock. */
static void count_result(future *self, bool failed, waiters *due) {
  self->failed |= failed;
  self->results++;
  if (is_ready(self)) {
    for (waiter *at = self->waiters.first, *next; at; at = next) {
      next = at->next;
      if (at->group) {
        count_result(at->group, self->failed, due);
        gb_owned_free(at);
      } else {
        append(due, at);
      }
    }
    self->waiters = (waiters){0};
    gb_wake();
  }
  add_references(self, -1);
}

static void resume_each(waiters due) {
  for (waiter *at = due.first, *next; at; at = next) {
    next = at->next;
    gb_thread_pool_submit(&at->job);
  }
}

static void complete(future *self, bool failed) {
  gb_settle(); /* whoever waits takes this thread's blocking ops to have ended */
  waiters due = {0};
  gb_lock();
  count_result(self, failed, &due);
  gb_unlock();
  resume_each(due);
}

static void await(future *self) { gb_thread_pool_sleep_until(is_ready, self); }

static bool has_failed(future *self) {
  gb_lock();
  bool failed = self->failed;
  gb_unlock();
  return failed;
}

/* Never on this thread, even if it could go on at once: a loop of awaits would fill the stack. */
static void resume_after(future *self, void *handle, resume_function resume) {
  gb_settle();
  waiter *coroutine = suspended(handle, resume);
  waiters due = {0};
  gb_lock();
  append(is_ready(self) ? &due : &self->waiters, coroutine);
  gb_unlock();
  resume_each(due);
}

GB_WEAK void mlirAsyncRuntimeAddRef(future *self, int64_t count) { add_references(self, count); }
GB_WEAK void mlirAsyncRuntimeDropRef(future *self, int64_t count) { add_references(self, -count); }

/* One reference is the caller's, and one lasts until the result is there. */
GB_WEAK future *mlirAsyncRuntimeCreateToken(void) { return create(2, 1, 0); }
GB_WEAK future *mlirAsyncRuntimeCreateValue(int64_t bytes) { return create(2, 1, bytes); }
GB_WEAK future *mlirAsyncRuntimeCreateGroup(int64_t size) { return create(1, size, 0); }
GB_WEAK void *mlirAsyncRuntimeGetValueStorage(future *value) { return value->storage; }

GB_WEAK int64_t mlirAsyncRuntimeAddTokenToGroup(future *token, future *group) {
  waiters due = {0};
  gb_lock();
  int64_t rank = group->members++;
  if (group->members > group->expected) group->expected = group->members;
  group->references++;
  if (is_ready(token)) {
    count_result(group, token->failed, &due);
  } else {
    waiter *member = gb_owned_new(sizeof *member);
    member->group = group;
    append(&token->waiters, member);
  }
  gb_unlock();
  resume_each(due);
  return rank;
}

#define COMPLETING(Kind)                                                                           \
  GB_WEAK void mlirAsyncRuntimeEmplace##Kind(future *self) { complete(self, false); }              \
  GB_WEAK void mlirAsyncRuntimeSet##Kind##Error(future *self) { complete(self, true); }

#define AWAITING(Kind, Await)                                                                      \
  GB_WEAK bool mlirAsyncRuntimeIs##Kind##Error(future *self) { return has_failed(self); }          \
  GB_WEAK void mlirAsyncRuntime##Await(future *self) { await(self); }                              \
  GB_WEAK void mlirAsyncRuntime##Await##AndExecute(future *self, void *handle,                     \
                                                   resume_function resume) {                       \
    resume_after(self, handle, resume);                                                            \
  }

COMPLETING(Token)
COMPLETING(Value)
AWAITING(Token, AwaitToken)
AWAITING(Value, AwaitValue)
AWAITING(Group, AwaitAllInGroup)

GB_WEAK void mlirAsyncRuntimeExecute(void *handle, resume_function resume) {
  gb_thread_pool_submit(&suspended(handle, resume)->job);
}

/* MLIR misspells it so. */
GB_WEAK int64_t mlirAsyncRuntimGetNumWorkerThreads(void) { return gb_core_count(); }

GB_WEAK void mlirAsyncRuntimePrintCurrentThreadId(void) {
  gb_settle();
  printf("Current thread id: %lu\n", (unsigned long)pthread_self());
}
