/* The threads that run a call's async tasks. They start on demand and end with the call, so none
 * is left to outlive gb_unload, dlclose or a fork. */
#pragma once

#include "../../streams/task.h"

/* Its memory must last until `body` starts, or to the end of the call if that fails first. */
typedef struct gb_job {
  void (*body)(void *job);
  struct gb_job *next;
  gb_task *task;
} gb_job;

/* Waits for this thread's blocking ops, then has a worker run `body` as a task of this call. */
void gb_thread_pool_submit(gb_job *job);

/* gb_sleep_until. If this thread is a worker, another takes its place meanwhile. */
void gb_thread_pool_sleep_until(bool (*ready)(void *data), void *data);

int gb_core_count(void);
