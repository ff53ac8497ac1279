#include "thread_pool.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../../core/cleanup.h"

/* Tasks mostly wait for a device, so even a small machine runs this many at once. */
enum { MIN_WIDTH = 32 };

typedef struct worker {
  struct worker *next;
  pthread_t thread;
} worker;

/* It has a lock of its own, since an idle worker has no context to take the call's with. */
typedef struct pool {
  pthread_mutex_t lock;
  pthread_cond_t changed;
  gb_job *first, **last;
  worker *workers;
  size_t width;  /* the most workers that are awake */
  size_t awake;  /* workers that are not in gb_thread_pool_sleep_until */
  size_t idle;   /* those of them that have no job */
  size_t queued; /* jobs that have no worker */
  bool closing;
} pool;

int gb_core_count(void) {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return (int)sysconf(_SC_NPROCESSORS_ONLN); /* more than a cpu_set_t holds */
}

static void *work(void *data) {
  pool *self = data;
  pthread_mutex_lock(&self->lock);
  while (!self->closing) {
    gb_job *job = self->first;
    if (!job) {
      pthread_cond_wait(&self->changed, &self->lock);
      continue;
    }
    if (!(self->first = job->next)) self->last = &self->first;
    self->queued--;
    self->idle--;
    pthread_mutex_unlock(&self->lock);
    gb_task_run(job->task, job->body, job);
    pthread_mutex_lock(&self->lock);
    self->idle++;
  }
  pthread_mutex_unlock(&self->lock);
  return NULL;
}

/* Needs the pool's lock. Returns an errno value. */
static int add_worker(pool *self) {
  worker *new = malloc(sizeof *new);
  int problem = new ? pthread_create(&new->thread, NULL, work, self) : ENOMEM;
  if (problem) {
    free(new);
    return problem;
  }
  new->next = self->workers;
  self->workers = new;
  self->awake++;
  self->idle++;
  return 0;
}

/* Releases the pool's lock, after adding a worker if fewer than `wanted` are idle. */
static void grow_and_unlock(pool *self, size_t wanted) {
  int problem = self->idle < wanted && self->awake < self->width ? add_worker(self) : 0;
  pthread_mutex_unlock(&self->lock);
  if (problem)
    gb_fail(GB_OUT_OF_MEMORY, "async.execute cannot start a thread: %s", strerror(problem));
}

/* The call's tasks have ended by now, so no job is left. */
static void close_pool(void *data) {
  pool *self = data;
  pthread_mutex_lock(&self->lock);
  self->closing = true;
  pthread_cond_broadcast(&self->changed);
  pthread_mutex_unlock(&self->lock);
  for (worker *at = self->workers, *next; at; at = next) {
    next = at->next;
    pthread_join(at->thread, NULL);
    free(at);
  }
  pthread_cond_destroy(&self->changed);
  pthread_mutex_destroy(&self->lock);
  free(self);
}

/* It has a worker before it has a job, so that a failed call's tasks are always given back. */
static pool *this_pool(void) {
  gb_lock();
  pool *self = gb_deferred(close_pool);
  if (!self) {
    int cores = gb_core_count();
    self = gb_new(sizeof *self);
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    self->last = &self->first;
    self->width = cores > MIN_WIDTH ? (size_t)cores : MIN_WIDTH;
    gb_defer(close_pool, self);
    pthread_mutex_lock(&self->lock);
    grow_and_unlock(self, 1);
  }
  gb_unlock();
  return self;
}

void gb_thread_pool_submit(gb_job *job) {
  pool *self = this_pool();
  job->task = gb_task_create();
  job->next = NULL;
  pthread_mutex_lock(&self->lock);
  *self->last = job;
  self->last = &job->next;
  pthread_cond_signal(&self->changed);
  grow_and_unlock(self, ++self->queued);
}

void gb_thread_pool_sleep_until(bool (*ready)(void *data), void *data) {
  if (!gb_current->is_task) {
    gb_sleep_until(ready, data);
    return;
  }
  pool *self = this_pool();
  pthread_mutex_lock(&self->lock);
  self->awake--;
  grow_and_unlock(self, self->queued);
  gb_sleep_until(ready, data);
  pthread_mutex_lock(&self->lock);
  self->awake++;
  pthread_mutex_unlock(&self->lock);
}
