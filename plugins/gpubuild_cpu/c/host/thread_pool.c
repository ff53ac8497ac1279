#include "thread_pool.h"

#include <sched.h>
#include <signal.h>
#include <unistd.h>

bool gb_cpu_start_thread(pthread_t *thread, void *(*run)(void *), void *argument) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  bool started = pthread_create(thread, NULL, run, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return started;
}

static uint32_t count_processors(void) {
  cpu_set_t allowed;
  bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  long count = known ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
  return count < 1 ? 1 : count > GB_CPU_MAX_WORKERS ? GB_CPU_MAX_WORKERS : (uint32_t)count;
}

void gb_cpu_pool_init(gb_cpu_thread_pool *pool) {
  *pool = (gb_cpu_thread_pool){.processors = count_processors()};
  pthread_mutex_init(&pool->lock, NULL);
  pthread_cond_init(&pool->has_job, NULL);
  pthread_cond_init(&pool->has_left, NULL);
}

void gb_cpu_pool_destroy(gb_cpu_thread_pool *pool) {
  pthread_mutex_lock(&pool->lock);
  pool->closing = true;
  pthread_cond_broadcast(&pool->has_job);
  pthread_mutex_unlock(&pool->lock);
  while (pool->worker_count) pthread_join(pool->workers[--pool->worker_count], NULL);
  pthread_cond_destroy(&pool->has_left);
  pthread_cond_destroy(&pool->has_job);
  pthread_mutex_destroy(&pool->lock);
}

static void *work(void *argument) {
  gb_cpu_thread_pool *pool = argument;
  pthread_mutex_lock(&pool->lock);
  while (!pool->closing) {
    gb_cpu_job *job = pool->jobs;
    while (job && !job->wanted) job = job->next;
    if (!job) {
      pthread_cond_wait(&pool->has_job, &pool->lock);
      continue;
    }
    job->wanted--;
    job->running++;
    pool->busy++;
    pthread_mutex_unlock(&pool->lock);
    job->run(job);
    pthread_mutex_lock(&pool->lock);
    job->wanted = 0;
    pool->busy--;
    if (!--job->running) pthread_cond_broadcast(&pool->has_left);
  }
  pthread_mutex_unlock(&pool->lock);
  return NULL;
}

void gb_cpu_pool_offer(gb_cpu_thread_pool *pool, gb_cpu_job *job, uint32_t wanted,
                       uint32_t max_workers) {
  pthread_mutex_lock(&pool->lock);
  if (!atomic_exchange(&job->offered, true)) {
    job->next = pool->jobs;
    pool->jobs = job;
  }
  if (job->wanted < wanted) job->wanted = wanted;
  while (pool->worker_count < pool->busy + wanted && pool->worker_count < max_workers &&
         gb_cpu_start_thread(&pool->workers[pool->worker_count], work, pool)) {
    pool->worker_count++;
  }
  while (wanted--) pthread_cond_signal(&pool->has_job);
  pthread_mutex_unlock(&pool->lock);
}

void gb_cpu_pool_withdraw(gb_cpu_thread_pool *pool, gb_cpu_job *job) {
  if (!job->offered) return;
  pthread_mutex_lock(&pool->lock);
  gb_cpu_job **link = &pool->jobs;
  while (*link != job) link = &(*link)->next;
  *link = job->next;
  while (job->running) pthread_cond_wait(&pool->has_left, &pool->lock);
  pthread_mutex_unlock(&pool->lock);
}
