/* Explains a cluster that cannot go on: who waits, and where a thread that it waits for is. */
#include <stdio.h>
#include <stdlib.h>

#include "../copies/phases.h"
#include "../core/paths.h"
#include "scheduler.h"

static const char *name_wait(const gb_cpu_path *path) {
  if (path->wait == GB_CPU_AT_WARP_OP) return "warp operation";
  if (path->wait == GB_CPU_AT_CLUSTER) return "cluster barrier";
  return path->key < GB_CPU_BARRIERS ? "barrier" : "wgmma.wait_group";
}

static bool is_same_wait(const gb_cpu_path *one, const gb_cpu_path *other) {
  bool at_barriers = one->wait >= GB_CPU_ARRIVING && one->wait <= GB_CPU_AT_BARRIER &&
                     other->wait >= GB_CPU_ARRIVING && other->wait <= GB_CPU_AT_BARRIER;
  if (one->wait == GB_CPU_AT_WARP_OP && one->at != other->at) return false;
  return (at_barriers || one->wait == other->wait) && one->key == other->key;
}

/* The lanes of `other` that a path needs. */
static uint32_t needed_lanes(const gb_cpu_warp *warp, const gb_cpu_path *path,
                             const gb_cpu_warp *other) {
  uint32_t lanes = other->live | other->returned;
  if (path->wait == GB_CPU_AT_CLUSTER) return lanes & ~other->cluster_arrived;
  if (path->wait == GB_CPU_AT_WARP_OP) return other == warp ? lanes & path->key : 0;
  if (path->wait == GB_CPU_ARRIVING) return other == warp ? lanes : 0;
  bool is_near = path->key < GB_CPU_BARRIERS ||
                 other->index / GB_CPU_WARPGROUP == warp->index / GB_CPU_WARPGROUP;
  return other->block == warp->block && is_near ? lanes : 0;
}

static _Noreturn void blame(const gb_cpu_warp *warp, const gb_cpu_path *path, gb_cpu_warp *other,
                            uint32_t lane) {
  const uint32_t *block = other->block->id, *sizes = warp->core->grid->threads;
  char of_block[64] = "", where[600] = "returned without reaching it";
  if (other->block != warp->block)
    snprintf(of_block, sizeof of_block, " of block [%u,%u,%u]", block[0], block[1], block[2]);
  GB_CPU_EACH_PATH(own, other) {
    if (!(own->lanes >> lane & 1)) continue;
    snprintf(where, sizeof where, "waits at a different %s%s", name_wait(own),
             gb_cpu_name_place(gb_cpu_site_of(other, own->at)).text);
  }
  gb_cpu_fail(warp, gb_cpu_first(path->lanes), "waits at a %s that cannot complete: %s%s %s",
              name_wait(path),
              gb_cpu_name_thread(other->index * GB_CPU_LANES + lane, sizes[0], sizes[1]).text,
              of_block, where);
}

static _Noreturn void fail_at_mbarrier(gb_cpu_warp *warp) {
  warp->at = warp->stalled_at;
  gb_cpu_mbarrier state = gb_cpu_read_mbarrier(warp, warp->stalled_lane, warp->stalled_address);
  long long bytes = state.bytes;
  gb_cpu_fail(warp, warp->stalled_lane,
              "waits at an mbarrier whose phase cannot complete, a deadlock: it lacks %u of %u "
              "arrivals, and has had %lld bytes %s than it expects",
              (unsigned)state.pending, (unsigned)state.expected, llabs(bytes),
              bytes < 0 ? "more" : "fewer");
}

void gb_cpu_fail_deadlock(gb_cpu_core *core) {
  gb_cpu_warp *warps = gb_cpu_warps(core), *end = warps + core->warp_count, *warp;
  for (warp = warps; warp < end; warp++)
    if (warp->can_run && warp->stalled_at) fail_at_mbarrier(warp);
  for (warp = warps; !warp->path_count;) warp++;
  const gb_cpu_path *path = warp->paths;
  GB_CPU_EACH_PATH(own, warp)
    path = gb_cpu_first(own->lanes) < gb_cpu_first(path->lanes) ? own : path;
  warp->at = path->at;
  for (gb_cpu_warp *other = warps; other < end; other++) {
    uint32_t missing = needed_lanes(warp, path, other);
    GB_CPU_EACH_PATH(own, other)
      missing &= is_same_wait(path, own) ? ~own->lanes : GB_CPU_ALL_LANES;
    if (missing) blame(warp, path, other, gb_cpu_first(missing));
  }
  gb_cpu_fail(warp, gb_cpu_first(path->lanes),
              "waits at a %s that cannot complete: it expects more threads than there are",
              name_wait(path));
}
