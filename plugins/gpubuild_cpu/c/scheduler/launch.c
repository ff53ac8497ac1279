/* Runs a grid on the host's processors. The thread that launches it always takes part, so launches
 * on different streams never wait for each other; the pool's threads join in when the launch is
 * long enough to repay waking them. */
#include <fenv.h>
#include <stdlib.h>

#include "scheduler.h"

enum { CHUNKS_PER_PROCESSOR = 512 };

void gb_cpu_executor_init(gb_cpu_executor *executor) {
  gb_cpu_pool_init(&executor->pool);
  pthread_mutex_init(&executor->lock, NULL);
  executor->idle_cores = NULL;
}

static void destroy_core(gb_cpu_core *core) {
  while (core->all) {
    gb_cpu_thread *thread = core->all;
    core->all = thread->sibling;
    gb_cpu_fiber_destroy(&thread->fiber);
    free(thread->copies.pending);
    free(thread);
  }
  free(core->spans);
  free(core->filled);
  free(core->shared);
  free(core);
}

void gb_cpu_executor_destroy(gb_cpu_executor *executor) {
  gb_cpu_pool_destroy(&executor->pool);
  for (gb_cpu_core *core; (core = executor->idle_cores); destroy_core(core))
    executor->idle_cores = core->next;
  pthread_mutex_destroy(&executor->lock);
}

static void run_core(gb_cpu_core *core, gb_cpu_launch *launch) {
  gb_cpu_start_core(core, launch);
  /* The host's rounding mode, traps and flushing of subnormals are not the device's. */
  fenv_t host;
  fegetenv(&host);
  fesetenv(FE_DFL_ENV);
  while (!core->failed && gb_cpu_next_cluster(core)) gb_cpu_run_threads(core);
  fesetenv(&host);
  if (core->shadow) gb_cpu_shadow_destroy(core, launch->by_place);
  gb_cpu_forget_memory(core);
}

static void take_part(gb_cpu_job *job) {
  gb_cpu_launch *launch = (gb_cpu_launch *)job;
  gb_cpu_executor *executor = launch->executor;
  pthread_mutex_lock(&executor->lock);
  gb_cpu_core *core = executor->idle_cores;
  if (core) executor->idle_cores = core->next;
  pthread_mutex_unlock(&executor->lock);
  if (!core && !(core = calloc(1, sizeof *core))) {
    gb_cpu_record_failure(launch, GB_OUT_OF_MEMORY, "the cpu device is out of host memory");
    return;
  }
  run_core(core, launch);
  pthread_mutex_lock(&executor->lock);
  core->next = executor->idle_cores;
  executor->idle_cores = core;
  pthread_mutex_unlock(&executor->lock);
}

gb_status gb_cpu_run_grid(gb_cpu_executor *executor, const gb_cpu_grid *grid, gb_error *error) {
  gb_cpu_launch launch = {{.run = take_part}, executor, grid, .clusters = 1, .error = error};
  uint32_t places = grid->function->module->place_count;
  if (places && !(launch.by_place = calloc(places, sizeof(gb_counts))))
    return gb_cpu_no_memory(error);
  uint64_t threads = 1;
  for (int axis = 0; axis < 3; axis++) {
    launch.clusters *= grid->blocks[axis] / grid->cluster[axis];
    threads *= (uint64_t)grid->blocks[axis] * grid->threads[axis];
  }
  launch.chunk_size = launch.clusters / (executor->pool.processors * CHUNKS_PER_PROCESSOR) + 1;
  bool was_brief = threads <= grid->function->brief_threads;
  if (!was_brief) gb_cpu_distribute(&launch);
  launch.began = gb_cpu_clock();
  take_part(&launch.job);
  bool is_brief = gb_cpu_clock() - launch.began <= GB_CPU_BRIEF_NS;
  gb_cpu_pool_withdraw(&executor->pool, &launch.job);
  if (is_brief != was_brief) grid->function->brief_threads = is_brief ? threads : 0;
  if (places && !launch.status) launch.status = gb_cpu_report_counts(grid, launch.by_place, error);
  free(launch.by_place);
  return launch.status;
}
