#include "assertions.h"

#include <stdlib.h>
#include <string.h>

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

void gb_describe_faults(FILE *text, const gb_faults *record) {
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
