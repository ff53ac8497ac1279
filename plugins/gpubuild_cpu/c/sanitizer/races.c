/* Finds two accesses to one byte of shared memory, not both reads or both atomic, that nothing
 * orders. It does not depend on the order in which the threads happened to run.
 *
 * Accesses are ordered by block and cluster barriers, nvvm.bar.warp.sync, a warp's matrix loads and
 * stores, and atomics that release and acquire. Shuffles order nothing, as in CUDA. An async copy
 * writes until its own thread has waited for it. Two plain writes race even with equal values. */
#include <stdio.h>
#include <stdlib.h>

#include "sanitizer.h"

#define IN_FLIGHT UINT64_MAX

static const char *verb(uint32_t access) {
  switch (access) {
  case GB_CPU_WRITE: return "wrote";
  case GB_CPU_ASYNC_WRITE: return "copied to";
  case GB_CPU_ATOMIC_WRITE: return "atomically wrote";
  case GB_CPU_ATOMIC_READ: return "atomically read";
  default: return "read";
  }
}

static bool is_atomic(uint32_t access) {
  return access == GB_CPU_ATOMIC_READ || access == GB_CPU_ATOMIC_WRITE;
}

static _Noreturn void fail(const gb_cpu_thread *thread, gb_cpu_epoch now, gb_cpu_epoch earlier) {
  const gb_cpu_core *core = thread->core;
  const char *const *places = core->grid->function->module->places;
  uint32_t per_block = core->shadow->warps_per_block * GB_CPU_LANES;
  const gb_cpu_block *block = &core->blocks[earlier.thread / per_block];
  const uint16_t *tid = core->tids[earlier.thread % per_block].axes;
  const uint32_t *ctaid = block->registers.ctaid;
  char of_block[64] = "";
  if (block != thread->block)
    snprintf(of_block, sizeof of_block, " of block [%u,%u,%u]", ctaid[0], ctaid[1], ctaid[2]);
  gb_cpu_fail(thread, "race on shared memory: it %s at %s what thread [%u,%u,%u]%s %s at %s, %s",
              verb(now.access), places[now.place], tid[0], tid[1], tid[2], of_block,
              verb(earlier.access), places[earlier.place],
              earlier.time == IN_FLIGHT ? "before that copy was waited for"
                                        : "with no barrier between");
}

static void check(const gb_cpu_thread *thread, gb_cpu_epoch now, gb_cpu_epoch earlier) {
  if (is_atomic(now.access) && is_atomic(earlier.access)) return;
  if (earlier.time == IN_FLIGHT ||
      !gb_cpu_happens_before(thread->core->shadow, earlier, now.thread))
    fail(thread, now, earlier);
}

/* Keeps the latest, and the one that the fewest ways of synchronising would order with it. */
static void remember(const gb_cpu_shadow *shadow, gb_cpu_epoch pair[2], gb_cpu_epoch now) {
  bool other_warp = pair[0].thread / GB_CPU_LANES != now.thread / GB_CPU_LANES;
  if (!gb_cpu_happens_before(shadow, pair[0], now.thread) &&
      (other_warp || gb_cpu_happens_before(shadow, pair[1], now.thread))) {
    pair[1] = pair[0];
  }
  pair[0] = now;
}

static void visit(const gb_cpu_thread *thread, gb_cpu_cell *cell, gb_cpu_epoch now) {
  check(thread, now, cell->write);
  for (int at = 0; at < 2; at++) {
    check(thread, now, cell->updates[at]);
    if (now.access >= GB_CPU_WRITE) check(thread, now, cell->reads[at]);
  }
  if (now.access == GB_CPU_WRITE || now.access == GB_CPU_ASYNC_WRITE) {
    cell->write = now;
  } else {
    remember(thread->core->shadow, now.access >= GB_CPU_WRITE ? cell->updates : cell->reads, now);
  }
}

/* The cell at `*offset`, which moves past the bytes that the cell stands for. */
static gb_cpu_cell *next_cell(gb_cpu_shadow *shadow, size_t *offset, size_t end) {
  gb_cpu_cell *word = &shadow->cells[*offset / 4];
  if (!word->is_split && *offset % 4 == 0 && end - *offset >= 4) {
    *offset += 4;
    return word;
  }
  for (size_t byte = 1; !word->is_split && byte < 4; byte++) word[byte * shadow->words] = *word;
  word->is_split = true;
  return &word[(*offset)++ % 4 * shadow->words];
}

static void keep_copy(gb_cpu_shadow_thread *issuer, size_t offset, size_t bytes) {
  if (issuer->copy_count == issuer->copy_capacity) {
    uint32_t capacity = issuer->copy_capacity * 2 + 16;
    issuer->copies =
        gb_cpu_check_allocation(realloc(issuer->copies, capacity * sizeof *issuer->copies));
    issuer->copy_capacity = capacity;
  }
  issuer->copies[issuer->copy_count++] =
      (gb_cpu_copy_in_flight){(uint32_t)offset, (uint32_t)bytes, issuer->groups};
}

void gb_cpu_check_race(gb_cpu_thread *thread, size_t offset, size_t bytes, gb_cpu_access access,
                       uint32_t place) {
  gb_cpu_shadow *shadow = thread->core->shadow;
  gb_cpu_epoch now = {++shadow->now, place, (uint16_t)gb_cpu_number(thread), (uint16_t)access};
  if (access == GB_CPU_ASYNC_WRITE) {
    now.time = IN_FLIGHT;
    keep_copy(&shadow->threads[now.thread], offset, bytes);
  }
  for (size_t end = offset + bytes; offset < end;) {
    visit(thread, next_cell(shadow, &offset, end), now);
  }
}

/* The thread's copies in its first `groups` groups count as its own writes, made at `time`. */
void gb_cpu_complete_copies(gb_cpu_shadow *shadow, uint32_t thread, uint32_t groups,
                            uint64_t time) {
  gb_cpu_shadow_thread *issuer = &shadow->threads[thread];
  uint32_t left = 0;
  for (uint32_t at = 0; at < issuer->copy_count; at++) {
    gb_cpu_copy_in_flight copy = issuer->copies[at];
    if (copy.group >= groups) {
      issuer->copies[left++] = copy;
      continue;
    }
    for (size_t offset = copy.offset, end = offset + copy.bytes; offset < end;) {
      next_cell(shadow, &offset, end)->write.time = time;
    }
  }
  issuer->copy_count = left;
}
