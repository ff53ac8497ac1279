/* Assertions that fail in kernels. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../streams/caller_stream.h"

gb_faults *gb_faults_of(gb_device *device) {
  gb_refuse_in_capture("check a kernel's assertions");
  gb_lane *lane = gb_first_lane(device);
  if (!lane->faults) {
    void *data;
    gb_check(GB_DRIVE(device, allocate, lane->stream, GB_MEMORY_PINNED, sizeof(gb_faults), &data));
    lane->faults = memset(data, 0, sizeof(gb_faults));
  }
  return lane->faults;
}

static const gb_faults *find_faults(void) {
  gb_invocation *call = gb_current->call;
  for (size_t index = 0; call->asserting && index < call->lane_count; index++) {
    gb_faults *faults = call->lanes[index]->faults;
    if (faults && __atomic_load_n(&faults->failed, __ATOMIC_RELAXED)) return faults;
  }
  return NULL;
}

void gb_check_faults(void) {
  if (find_faults()) gb_await_all();
}

static int compare(uint32_t a, uint32_t b) { return (a > b) - (a < b); }

static int compare_threads(const void *left, const void *right) {
  const gb_fault *a = left, *b = right;
  int order = 0;
  for (int axis = 2; axis >= 0 && !order; axis--) order = compare(a->block[axis], b->block[axis]);
  for (int axis = 2; axis >= 0 && !order; axis--) order = compare(a->thread[axis], b->thread[axis]);
  return order;
}

/* Keeps each kernel's faults together, in the order in which the kernels first failed. */
static void sort(gb_fault *faults, uint32_t count) {
  for (uint32_t start = 0, end; start < count; start = end) {
    end = start + 1;
    for (uint32_t index = end; index < count; index++) {
      if (faults[index].kernel != faults[start].kernel) continue;
      gb_fault moved = faults[index];
      memmove(faults + end + 1, faults + end, (index - end) * sizeof moved);
      faults[end++] = moved;
    }
    qsort(faults + start, end - start, sizeof *faults, compare_threads);
  }
}

static void describe(FILE *text, const gb_faults *record) {
  gb_fault faults[GB_FAULT_CAPACITY];
  uint32_t count = 0;
  /* A device that has faulted may have left an entry half written. */
  for (uint32_t index = 0; index < record->count && index < GB_FAULT_CAPACITY; index++) {
    gb_fault fault = record->entries[index];
    if (fault.kernel && fault.assertion < fault.kernel->assertion_count) faults[count++] = fault;
  }
  sort(faults, count);
  if (!count) fprintf(text, "an assertion failed in a kernel");
  for (uint32_t index = 0; index < count; index++) {
    const gb_fault *fault = &faults[index];
    const gb_assertion *assertion = &fault->kernel->assertions[fault->assertion];
    if (!index || fault->kernel != faults[index - 1].kernel)
      fprintf(text, "%san assertion failed in kernel %.200s", index ? "\n" : "",
              fault->kernel->name);
    fprintf(text, "\n%.400s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%.400s` failed.",
            assertion->place, fault->block[0], fault->block[1], fault->block[2], fault->thread[0],
            fault->thread[1], fault->thread[2], assertion->message);
  }
  uint32_t more = record->count - count;
  if (count && more) fprintf(text, "\n%u more thread%s failed", more, more == 1 ? "" : "s");
}

void gb_report_faults(void) {
  const gb_faults *record = find_faults();
  gb_invocation *call = gb_current->call;
  if (!record || call->status != GB_OK) return;
  char *message = NULL;
  size_t length;
  FILE *text = open_memstream(&message, &length);
  if (text) {
    describe(text, record);
    fclose(text);
  }
  gb_report(GB_ASSERTION_FAILED, "%s", message ? message : "an assertion failed in a kernel");
  free(message);
}
