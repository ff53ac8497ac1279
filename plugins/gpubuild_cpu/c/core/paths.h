/* Divergence. Of a warp's paths, the one at the lowest instruction runs, and paths that come to one
 * instruction merge. The translator puts a join after all that leads to it, so lanes reconverge as
 * early as they can. A loop that polls memory yields, so no lane waits for ever on another. */
#pragma once

#include "core.h"

/* A poll costs as much patience as a thousand plain iterations. */
enum { GB_CPU_PATIENCE = 1 << 16, GB_CPU_POLL = 1 << 10 };

static inline void gb_cpu_add_path(gb_cpu_warp *warp, const gb_cpu_instruction *at, uint32_t lanes,
                                   gb_cpu_wait wait, uint32_t key) {
  if (lanes) warp->paths[warp->path_count++] = (gb_cpu_path){at, lanes, wait, key};
}

static inline void gb_cpu_remove_path(gb_cpu_warp *warp, gb_cpu_path *path) {
  *path = warp->paths[--warp->path_count];
}

/* From the last, so that the one at hand can be removed. */
#define GB_CPU_EACH_PATH(path, warp)                                                               \
  for (gb_cpu_path *path = (warp)->paths + (warp)->path_count; path > (warp)->paths && path--;)

/* Ends the running path's turn. Those of its lanes that are in no other path yet go on later. */
static inline void gb_cpu_leave_path(gb_cpu_warp *warp) {
  gb_cpu_add_path(warp, warp->at + 1, warp->active, GB_CPU_READY, 0);
  warp->next = NULL;
}

/* Some running lanes wait at the running action. gb_cpu_leave_path must follow. */
static inline void gb_cpu_park(gb_cpu_warp *warp, uint32_t lanes, gb_cpu_wait wait, uint32_t key) {
  gb_cpu_add_path(warp, warp->at, lanes, wait, key);
  warp->active &= ~lanes;
}

/* Lets the other warps run before this path goes on. */
static inline void gb_cpu_pause(gb_cpu_warp *warp, const gb_cpu_instruction *resume) {
  warp->resume = resume;
  warp->next = NULL;
  warp->core->progress++;
}

/* Paths that wait in this way run their instruction again. */
static inline void gb_cpu_retry(gb_cpu_warp *warp, gb_cpu_wait wait) {
  GB_CPU_EACH_PATH(path, warp) {
    if (path->wait != wait) continue;
    path->wait = GB_CPU_READY;
    warp->can_run = true;
  }
}

/* For an instruction that a whole warp runs together: false if these lanes must wait for others. */
bool gb_cpu_converge(gb_cpu_warp *warp, uint32_t lanes);

/* Makes the next path the running one, and gives its instruction; NULL if none is ready. */
const gb_cpu_instruction *gb_cpu_next_path(gb_cpu_warp *warp);
