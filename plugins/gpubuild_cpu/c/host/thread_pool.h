/* Host threads that join in a job which another thread is already running. They start on demand. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { GB_CPU_MAX_WORKERS = 264 }; /* as many blocks of 1,024 threads as an H100 keeps resident */

/* `run` returns once no part of the job is left to begin. The pool's lock guards the last three. */
typedef struct gb_cpu_job {
  void (*run)(struct gb_cpu_job *job);
  atomic_bool offered;
  uint32_t wanted, running; /* workers */
  struct gb_cpu_job *next;
} gb_cpu_job;

typedef struct gb_cpu_thread_pool {
  pthread_mutex_t lock;
  pthread_cond_t has_job, has_left;
  gb_cpu_job *jobs;
  uint32_t processors, worker_count, busy;
  bool closing;
  pthread_t workers[GB_CPU_MAX_WORKERS];
} gb_cpu_thread_pool;

void gb_cpu_pool_init(gb_cpu_thread_pool *pool);
void gb_cpu_pool_destroy(gb_cpu_thread_pool *pool);

/* Asks for `wanted` workers, and grows the pool up to `max_workers` to have them. */
void gb_cpu_pool_offer(gb_cpu_thread_pool *pool, gb_cpu_job *job, uint32_t wanted,
                       uint32_t max_workers);

/* Waits for the workers that run the job, if it was offered, and lets no more join. */
void gb_cpu_pool_withdraw(gb_cpu_thread_pool *pool, gb_cpu_job *job);

/* Starts a thread that takes none of the process's signals. */
bool gb_cpu_start_thread(pthread_t *thread, void *(*run)(void *), void *argument);
