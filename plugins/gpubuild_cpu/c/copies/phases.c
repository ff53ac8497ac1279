#include "phases.h"

#include "../instructions/memory.h"
#include "../sanitizer/clocks.h"
#include "../sanitizer/watch.h"

_Static_assert(sizeof(gb_cpu_mbarrier) == 8, "an mbarrier is a .b64");

static char *memory_of(const gb_cpu_warp *warp, uint32_t address) {
  uint32_t offset = address % (1 << GB_CPU_RANK_SHIFT) - GB_CPU_FIRST_OFFSET;
  return warp->core->blocks[address >> GB_CPU_RANK_SHIFT].shared + offset;
}

void gb_cpu_touch_mbarriers(gb_cpu_warp *warp, const gb_cpu_address *operand, uint32_t lanes,
                            uint32_t kind, uint32_t addresses[GB_CPU_LANES]) {
  gb_cpu_access access;
  gb_cpu_begin_access(&access, warp, operand, lanes, sizeof(gb_cpu_mbarrier), kind);
  for (uint32_t rest = lanes, group; rest; rest &= ~group) {
    gb_cpu_extent extent;
    group = gb_cpu_next_group(&access, rest, &extent);
    if (extent.space != GB_CPU_SHARED)
      gb_cpu_fail(warp, gb_cpu_first(group), "used an mbarrier that is not in shared memory");
    if (warp->shadow && kind & GB_CPU_STRONG) gb_cpu_watch(&access, &extent, group, NULL);
  }
  GB_CPU_EVERY_LANE(lane) addresses[lane] = (uint32_t)access.addresses[lane];
}

gb_cpu_mbarrier gb_cpu_read_mbarrier(const gb_cpu_warp *warp, uint32_t lane, uint32_t address) {
  gb_cpu_mbarrier state;
  memcpy(&state, memory_of(warp, address), sizeof state);
  if (state.tag == GB_CPU_MBARRIER_TAG) return state;
  gb_cpu_fail(
      warp, lane,
      "used an uninitialized mbarrier: mbarrier.init must come first, and then a barrier, or "
      "the two race");
}

void gb_cpu_write_mbarrier(const gb_cpu_warp *warp, uint32_t address, gb_cpu_mbarrier state) {
  memcpy(memory_of(warp, address), &state, sizeof state);
}

bool gb_cpu_advance_mbarrier(gb_cpu_warp *warp, uint32_t lane, uint32_t address, int64_t bytes,
                             int64_t arrivals) {
  gb_cpu_mbarrier state = gb_cpu_read_mbarrier(warp, lane, address);
  int64_t pending = (int64_t)state.pending - arrivals;
  bytes += state.bytes;
  if (bytes > GB_CPU_MOST_ARRIVALS || bytes < -GB_CPU_MOST_ARRIVALS)
    gb_cpu_fail(warp, lane, "gave an mbarrier a count of %lld bytes, which is past 2^20",
                (long long)bytes);
  if (pending < 0 || pending > GB_CPU_MOST_ARRIVALS) {
    gb_cpu_fail(
        warp, lane,
        "arrived too often at an mbarrier: %lld more, where its phase lacks %u of %u arrivals "
        "and %lld bytes",
        (long long)arrivals, (unsigned)state.pending, (unsigned)state.expected, (long long)bytes);
  }
  bool completes = !pending && !bytes;
  state.phase ^= completes;
  state.pending = completes ? state.expected : (uint64_t)pending;
  state.bytes = bytes;
  gb_cpu_write_mbarrier(warp, address, state);
  warp->core->progress++;
  if (completes) gb_cpu_order_mbarrier_phase(warp, address);
  return completes;
}
