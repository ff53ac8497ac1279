#include "peers.h"

#include "clocks.h"

void gb_cpu_note_peer(const gb_cpu_access *access, const gb_cpu_extent *extent, uint32_t lanes) {
  gb_cpu_warp *warp = access->warp;
  size_t rank = extent->shadow_offset / warp->core->shared_stride;
  /* A copy only names the mbarrier that it will complete at, which its block then waits for. */
  if (rank == warp->block->rank || access->kind & GB_CPU_ASYNC || access->kind == GB_CPU_STRONG)
    return;
  uint32_t number = gb_cpu_record_of(warp, access->kind), *latest = &warp->shadow->peers[rank];
  gb_cpu_record_at(number)->references++;
  gb_cpu_record_drop(*latest >> GB_CPU_RECORD_SHIFT, 1);
  *latest = number << GB_CPU_RECORD_SHIFT | gb_cpu_owner(access, gb_cpu_first(lanes));
}

static bool precedes_end(const gb_cpu_record *record, const gb_cpu_core *core, uint32_t rank) {
  const gb_cpu_warp *warps = core->blocks[rank].warps;
  for (const gb_cpu_warp *warp = warps; warp < warps + core->warps_per_block; warp++) {
    const uint32_t *clock = warp->shadow->clock;
    if (record->time <= clock[record->agent]) return true;
    if (record->near && record->near <= clock[GB_CPU_HORIZON]) return true;
  }
  return false;
}

void gb_cpu_check_peers(gb_cpu_core *core) {
  for (gb_cpu_warp *warp = gb_cpu_warps(core); warp < gb_cpu_warps(core) + core->warp_count;
       warp++) {
    for (uint32_t rank = 0; rank < core->block_count; rank++) {
      uint32_t cell = warp->shadow->peers[rank], *id = core->blocks[rank].id;
      const gb_cpu_record *record = cell ? gb_cpu_record_at(cell >> GB_CPU_RECORD_SHIFT) : NULL;
      if (!record || precedes_end(record, core, rank)) continue;
      warp->at = core->kernel->code + (record->site - core->kernel->sites);
      gb_cpu_fail(
          warp, cell % GB_CPU_LANES,
          "race on shared memory: it used that of block [%u,%u,%u], which may have ended by "
          "then, with no cluster barrier between",
          id[0], id[1], id[2]);
    }
  }
}
