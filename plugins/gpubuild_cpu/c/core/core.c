#include "core.h"

#include <stdlib.h>
#include <time.h>

#include "gpubuild/support.h"

enum { LIST_ALIGNMENT = 1024 };

uint64_t gb_cpu_clock(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void *gb_cpu_reserve(gb_cpu_core *core, gb_cpu_list *list, size_t count, size_t size) {
  if (count <= list->capacity) return list->items;
  size_t capacity = count > 2 * list->capacity ? count : 2 * list->capacity;
  void *larger;
  if (posix_memalign(&larger, LIST_ALIGNMENT, capacity * size)) gb_cpu_fail_for_memory(core);
  if (list->count) memcpy(larger, list->items, list->count * size);
  free(list->items);
  list->capacity = capacity;
  return list->items = larger;
}

gb_cpu_text gb_cpu_name_thread(uint32_t index, uint32_t width, uint32_t height) {
  gb_cpu_text name;
  snprintf(name.text, sizeof name.text, "thread [%u,%u,%u]", index % width, index / width % height,
           index / width / height);
  return name;
}

gb_cpu_text gb_cpu_name_place(const gb_cpu_site *site) {
  gb_cpu_text name;
  snprintf(name.text, sizeof name.text, "%s%.300s", *site->place ? " at " : "", site->place);
  return name;
}

void gb_cpu_describe(gb_error *error, const gb_cpu_warp *warp, uint32_t lane, const char *what) {
  const uint32_t *block = warp->block->id, *sizes = warp->core->grid->threads;
  const gb_cpu_site *site = gb_cpu_site_of(warp, warp->at);
  gb_error_set(error, GB_DEVICE_ERROR, "%.300s%skernel %.200s, block [%u,%u,%u], %s: %s",
               site->place, *site->place ? ": " : "", site->kernel, block[0], block[1], block[2],
               gb_cpu_name_thread(warp->index * GB_CPU_LANES + lane, sizes[0], sizes[1]).text,
               what);
}

void gb_cpu_record_failure(gb_cpu_launch *launch, gb_status status, const gb_error *error) {
  if (atomic_exchange(&launch->failed, true)) return;
  launch->status = status;
  *launch->error = *error;
}

void gb_cpu_fail_with(gb_cpu_core *core, gb_status status, const gb_error *error) {
  gb_cpu_record_failure(core->launch, status, error);
  longjmp(core->escape, 1);
}

void gb_cpu_fail_for_memory(gb_cpu_core *core) {
  gb_error error;
  gb_cpu_fail_with(core, gb_cpu_no_memory(&error), &error);
}

void gb_cpu_fail(const gb_cpu_warp *warp, uint32_t lane, const char *format, ...) {
  char what[sizeof(gb_error)];
  GB_FORMAT(what, format);
  gb_error error;
  gb_cpu_describe(&error, warp, lane, what);
  const gb_cpu_launch *launch = warp->core->launch;
  gb_cpu_fail_with(warp->core, GB_DEVICE_ERROR, launch->suspected_at ? &launch->suspicion : &error);
}
