#include "core.h"

#include <stdlib.h>
#include <time.h>

#include "gpubuild/support.h"

_Thread_local gb_cpu_core *gb_cpu_this_core;

gb_cpu_context *gb_cpu_self(void) { return &gb_cpu_this_core->running->context; }

uint64_t gb_cpu_clock(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void gb_cpu_forget_memory(gb_cpu_core *core) {
  while (core->filled_count) core->spans[core->filled[--core->filled_count]] = (gb_cpu_span){0};
  while (core->held_count) gb_cpu_release(core->held[--core->held_count]);
}

void gb_cpu_record_failure(gb_cpu_launch *launch, gb_status status, const char *message) {
  if (atomic_exchange(&launch->failed, true)) return;
  launch->status = gb_error_set(launch->error, status, "%s", message);
}

_Noreturn void gb_cpu_switch_to_host(gb_cpu_core *core) {
  gb_cpu_fiber_switch(&core->running->fiber, &core->host, true);
  abort();
}

_Noreturn void gb_cpu_abandon(gb_cpu_core *core) {
  core->failed = true;
  gb_cpu_switch_to_host(core);
}

void gb_cpu_fail(const gb_cpu_thread *thread, const char *format, ...) {
  char what[sizeof(gb_error)];
  GB_FORMAT(what, format);
  gb_cpu_core *core = thread->core;
  const uint32_t *block = thread->block->registers.ctaid;
  const uint16_t *tid = core->tids[thread->context.index].axes;
  gb_error error;
  gb_error_set(&error, GB_DEVICE_ERROR, "kernel %.400s, block [%u,%u,%u], thread [%u,%u,%u]: %s",
               core->grid->name, block[0], block[1], block[2], tid[0], tid[1], tid[2], what);
  gb_cpu_record_failure(core->launch, GB_DEVICE_ERROR, error.message);
  gb_cpu_abandon(core);
}

void gb_cpu_trap(void) { gb_cpu_fail(gb_cpu_running(), "executed a trap"); }
