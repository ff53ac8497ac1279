#include "paths.h"

bool gb_cpu_converge(gb_cpu_warp *warp, uint32_t lanes) {
  if (lanes == GB_CPU_ALL_LANES) return true;
  if ((warp->live | warp->returned) != GB_CPU_ALL_LANES) {
    gb_cpu_fail(warp, gb_cpu_first(lanes), "ran %s with %d lanes; it needs all 32 of the warp",
                gb_cpu_site_of(warp, warp->at)->opcode, __builtin_popcount(warp->live));
  }
  uint32_t present = lanes;
  GB_CPU_EACH_PATH(path, warp) {
    if (path->at == warp->at && path->wait == GB_CPU_AT_WARP_OP) present |= path->lanes;
  }
  if (present == GB_CPU_ALL_LANES) {
    warp->path_count = 0;
    warp->active = present;
    return true;
  }
  gb_cpu_park(warp, lanes, GB_CPU_AT_WARP_OP, GB_CPU_ALL_LANES);
  gb_cpu_leave_path(warp);
  return false;
}

const gb_cpu_instruction *gb_cpu_next_path(gb_cpu_warp *warp) {
  const gb_cpu_instruction *lowest = NULL;
  GB_CPU_EACH_PATH(path, warp) {
    if (path->wait == GB_CPU_READY && (!lowest || path->at < lowest)) lowest = path->at;
  }
  warp->active = 0;
  GB_CPU_EACH_PATH(path, warp) {
    if (path->wait != GB_CPU_READY || path->at != lowest) continue;
    warp->active |= path->lanes;
    gb_cpu_remove_path(warp, path);
  }
  return lowest;
}
