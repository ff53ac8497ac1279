#include "task.h"

#include <stdlib.h>

#include "../core/stream.h"

struct gb_task {
  gb_invocation *call;
  gb_device *device;
  void (*body)(void *data);
  void *data;
};

/* From here on the call's lock, which the caller holds, is a real one. */
static void share(gb_invocation *call) {
  if (call->shared) return;
  pthread_mutex_lock(&call->lock);
  call->shared = true;
}

gb_task *gb_task_create(void) {
  gb_settle();
  gb_context *context = gb_lock();
  gb_task *task = gb_new(sizeof *task);
  share(context->call);
  task->call = context->call;
  task->device = context->device;
  context->call->tasks++;
  gb_unlock();
  return task;
}

static void run(void *data) {
  gb_task *task = data;
  task->body(task->data);
  gb_settle();
}

void gb_task_run(gb_task *task, void (*body)(void *data), void *data) {
  gb_invocation *call = task->call;
  gb_context context;
  gb_context_open(&context, call, true);
  context.device = task->device;
  task->body = body;
  task->data = data;
  if (body && call->status == GB_OK) gb_attempt(run, task);
  free(task);
  gb_context_close(&context);

  pthread_mutex_lock(&call->lock);
  if (context.stream) context.stream->role = GB_STREAM_ASYNC;
  if (--call->tasks == 0) pthread_cond_broadcast(&call->changed);
  pthread_mutex_unlock(&call->lock);
}

void gb_sleep_until(bool (*ready)(void *data), void *data) {
  gb_invocation *call = gb_lock()->call;
  share(call);
  while (!ready(data)) {
    pthread_cond_wait(&call->changed, &call->lock);
    gb_poll();
  }
  gb_unlock();
}
