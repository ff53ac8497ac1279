/* Runs a grid on the host's processors. The thread that launches it always takes part, so launches
 * on different streams never wait for each other; the pool's threads join in when the launch is
 * long enough to repay waking them. */
#include <fenv.h>
#include <stdlib.h>

#include "../instructions/memory.h"
#include "../sanitizer/coalescing.h"
#include "../sanitizer/watch.h"
#include "scheduler.h"

enum { CHUNKS_PER_PROCESSOR = 512 };

void gb_cpu_executor_init(gb_cpu_executor *executor) {
  gb_cpu_pool_init(&executor->pool);
  pthread_mutex_init(&executor->lock, NULL);
  executor->idle_cores = NULL;
}

static void destroy_core(gb_cpu_core *core) {
  for (size_t number = 0; number < core->warps.count; number++)
    free(gb_cpu_warps(core)[number].copies.items);
  gb_cpu_list *lists[] = {&core->warps, &core->registers,   &core->shared,
                          &core->local, &core->bulk_copies, &core->held};
  for (size_t at = 0; at < sizeof lists / sizeof *lists; at++) free(lists[at]->items);
  free(core);
}

void gb_cpu_executor_destroy(gb_cpu_executor *executor) {
  gb_cpu_pool_destroy(&executor->pool);
  for (gb_cpu_core *core; (core = executor->idle_cores); destroy_core(core))
    executor->idle_cores = core->next;
  pthread_mutex_destroy(&executor->lock);
}

static void run_core(gb_cpu_core *core, gb_cpu_launch *launch) {
  core->launch = launch;
  core->grid = launch->grid;
  core->kernel = launch->grid->kernel;
  core->checks = launch->checks;
  /* The host's rounding mode, traps and flushing of subnormals are not the device's. */
  fenv_t host;
  fegetenv(&host);
  fesetenv(FE_DFL_ENV);
  if (!setjmp(core->escape)) gb_cpu_run_clusters(core);
  fesetenv(&host);
  if (core->shadow) gb_cpu_end_watch(core);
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
    gb_error error;
    gb_cpu_record_failure(launch, gb_cpu_no_memory(&error), &error);
    return;
  }
  run_core(core, launch);
  pthread_mutex_lock(&executor->lock);
  core->next = executor->idle_cores;
  executor->idle_cores = core;
  pthread_mutex_unlock(&executor->lock);
}

gb_status gb_cpu_run_grid(gb_cpu_executor *executor, const gb_cpu_grid *grid,
                          const gb_cpu_order *order, gb_error *error) {
  gb_cpu_kernel *kernel = grid->kernel;
  bool counts = kernel->description->flags & GB_CPU_COUNTED;
  gb_cpu_launch launch = {{.run = take_part}, executor, grid, order, .clusters = 1, .error = error};
  launch.checks = gb_cpu_checks() | (counts ? GB_CPU_COUNTS : 0);
  if (counts && !(launch.by_place = calloc(kernel->module->string_count, sizeof(gb_counts))))
    return gb_cpu_no_memory(error);
  uint64_t threads = 1;
  for (int axis = 0; axis < 3; axis++) {
    launch.clusters *= grid->blocks[axis] / grid->cluster[axis];
    threads *= (uint64_t)grid->blocks[axis] * grid->threads[axis];
  }
  launch.chunk_size = launch.clusters / (executor->pool.processors * CHUNKS_PER_PROCESSOR) + 1;
  bool was_brief = threads <= kernel->brief_threads;
  launch.began = gb_cpu_clock();
  if (!was_brief) gb_cpu_distribute(&launch);
  take_part(&launch.job);
  bool is_brief = gb_cpu_clock() - launch.began <= GB_CPU_BRIEF_NS;
  gb_cpu_pool_withdraw(&executor->pool, &launch.job);
  if (is_brief != was_brief) kernel->brief_threads = is_brief ? threads : 0;
  if (launch.has_suspicion) gb_cpu_record_failure(&launch, GB_DEVICE_ERROR, &launch.suspicion);
  if (counts && !launch.status) launch.status = gb_cpu_report_counts(&launch);
  free(launch.by_place);
  return launch.status;
}
