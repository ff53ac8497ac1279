/* Runs a warp's instructions. Arithmetic runs in chains, with no return here in between. */
#include "../core/paths.h"
#include "../sanitizer/nans.h"
#include "../sanitizer/taint.h"
#include "scheduler.h"

/* For one instruction, and only the running lanes. */
static void compute_masked(gb_cpu_warp *warp, const gb_cpu_instruction *at) {
  gb_cpu_instruction aside = *at;
  aside.d = 0;
  aside.compute(warp->registers, &aside, &aside + 1);
  if (gb_cpu_is_tainted(warp)) gb_cpu_follow_arithmetic(warp, at);
  if (warp->core->checks & GB_CPU_NANS) gb_cpu_look_for_nan(warp, at);
  uint32_t size = gb_cpu_site_of(warp, at)->operation->sizes[0];
  gb_cpu_blend(warp->registers + at->d, warp->registers, warp->active, size);
}

void gb_cpu_run_path(gb_cpu_warp *warp, const gb_cpu_instruction *at) {
  char *registers = warp->registers;
  bool seeks_nans = warp->core->checks & GB_CPU_NANS;
  while (at) {
    uint32_t lanes = warp->active;
    bool is_tainted = gb_cpu_is_tainted(warp);
    if (at->run) {
      uint32_t count = is_tainted || seeks_nans ? 0
                       : lanes == warp->live    ? at->run
                                                : at->temporary_run;
      if (count) at->compute(registers, at, at + count);
      else compute_masked(warp, at);
      at += count ? count : 1;
      if (at->run || is_tainted) continue;
    }
    warp->at = at;
    warp->next = at + 1;
    if (is_tainted) gb_cpu_follow_action(warp);
    if (at->guard) lanes &= gb_cpu_ballot((const gb_u32 *)(registers + at->guard)) ^ at->negation;
    if (lanes) at->act(warp, at->operands, lanes);
    at = warp->next;
  }
}

void gb_cpu_run_warp(gb_cpu_warp *warp) {
  warp->stalled_at = NULL;
  for (const gb_cpu_instruction *at; (at = warp->resume ? warp->resume : gb_cpu_next_path(warp));) {
    warp->resume = NULL;
    gb_cpu_run_path(warp, at);
    if (warp->resume) return;
  }
  warp->can_run = false;
  gb_cpu_retry(warp, GB_CPU_YIELDED);
}
