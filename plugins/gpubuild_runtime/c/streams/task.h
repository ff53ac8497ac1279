/* Tasks: parts of a call that run on other threads, each with a stream of its own. */
#pragma once

#include "../core/failure.h"

typedef struct gb_task gb_task;

/* Waits for this thread's blocking ops and makes a task. The call cannot end until some thread has
 * passed it to gb_task_run, exactly once. */
gb_task *gb_task_create(void);

/* Runs `body` in a context of its own, waits for its blocking ops, and frees the task. It needs no
 * current context and never unwinds. If the call has failed, or `body` is NULL, nothing runs. The
 * call may be gone once this returns. A body that lets another thread go on before it returns must
 * call gb_settle first. */
void gb_task_run(gb_task *task, void (*body)(void *data), void *data);

/* Sleeps until `ready`, which runs under the call's lock; unwinds as soon as the call fails.
 * Whoever makes it true does so under gb_lock and calls gb_wake. */
void gb_sleep_until(bool (*ready)(void *data), void *data);
