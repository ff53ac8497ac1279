/* The instructions of mbarriers. A wait is what completes the copies that an mbarrier counts. */
#include "../core/paths.h"
#include "../instructions/instructions.h"
#include "../instructions/memory.h"
#include "../sanitizer/clocks.h"
#include "async_copies.h"
#include "bulk_copies.h"
#include "phases.h"

static void deliver(gb_cpu_warp *warp, uint32_t lane, uint32_t address) {
  gb_cpu_deliver_arrivals(warp, lane, address);
  if (!gb_cpu_read_mbarrier(warp, lane, address).pending)
    gb_cpu_deliver_bulk_copies(warp, lane, address);
}

/* With no count it is mbarrier.inval. */
static void init_mbarrier(gb_cpu_warp *warp, const void *operands, uint32_t lanes) {
  const struct {
    gb_cpu_address address;
    gb_cpu_register count;
  } *op = operands;
  uint32_t addresses[GB_CPU_LANES];
  gb_cpu_touch_mbarriers(warp, &op->address, lanes, GB_CPU_WRITES, addresses);
  gb_cpu_data data = {.has_states = false};
  GB_CPU_EACH_LANE(lane, op->count ? lanes : 0) {
    uint32_t count = gb_cpu_words(warp, op->count)[lane];
    if (count - 1 >= GB_CPU_MOST_ARRIVALS)
      gb_cpu_fail(warp, lane, "gave an mbarrier the count %u; it must be from 1 to 2^20 - 1",
                  count);
    gb_cpu_mbarrier state = {.pending = count, .expected = count, .tag = GB_CPU_MBARRIER_TAG};
    memcpy(data.bytes + lane * sizeof state, &state, sizeof state);
  }
  gb_cpu_access access;
  gb_cpu_begin_access(&access, warp, &op->address, lanes, sizeof(gb_cpu_mbarrier), GB_CPU_WRITES);
  gb_cpu_move(&access, &data);
  /* On a GPU all warps that initialize one do so long before a copy could complete. */
  gb_cpu_pause(warp, warp->at + 1);
}

enum { DROPS = 1, MUST_NOT_COMPLETE = 2 };

/* Any arrival, expect_tx or complete_tx. The state that it gives has the parity in bit 0, and the
 * arrivals that were pending above that. */
static void arrive_mbarrier(gb_cpu_warp *warp, const void *operands, uint32_t lanes) {
  const struct {
    gb_cpu_address address;
    uint32_t flags;
    gb_cpu_register count, bytes, state;
  } *op = operands;
  uint32_t addresses[GB_CPU_LANES], released = 0;
  gb_cpu_touch_mbarriers(warp, &op->address, lanes, GB_CPU_STRONG | GB_CPU_WRITES, addresses);
  GB_CPU_EACH_LANE(lane, lanes) {
    uint32_t address = addresses[lane], count = op->count ? gb_cpu_words(warp, op->count)[lane] : 0;
    if (count > gb_cpu_read_mbarrier(warp, lane, address).pending) deliver(warp, lane, address);
    gb_cpu_mbarrier before = gb_cpu_read_mbarrier(warp, lane, address);
    if (address != released) gb_cpu_order_mbarrier_arrival(warp, released = address);
    if (op->flags & DROPS) {
      before.expected -= count < before.expected ? count : before.expected;
      gb_cpu_write_mbarrier(warp, address, before);
    }
    int32_t bytes = op->bytes ? (int32_t)gb_cpu_words(warp, op->bytes)[lane] : 0;
    if (gb_cpu_advance_mbarrier(warp, lane, address, bytes, count) && op->flags & MUST_NOT_COMPLETE)
      gb_cpu_fail(warp, lane, "completed the phase of an mbarrier with .noComplete");
    if (op->state)
      gb_cpu_longs(warp, op->state)[lane] = before.phase | (uint64_t)before.pending << 1;
  }
}

static void test_mbarrier(gb_cpu_warp *warp, const void *operands, uint32_t lanes) {
  const struct {
    gb_cpu_address address;
    gb_cpu_register parity, result;
  } *op = operands;
  uint32_t addresses[GB_CPU_LANES], address = 0, parity = 0;
  bool is_complete = false;
  gb_cpu_touch_mbarriers(warp, &op->address, lanes, GB_CPU_STRONG, addresses);
  GB_CPU_EACH_LANE(lane, lanes) {
    uint32_t own = gb_cpu_words(warp, op->parity)[lane] & 1;
    if (addresses[lane] != address || own != parity) {
      address = addresses[lane], parity = own;
      if (gb_cpu_read_mbarrier(warp, lane, address).phase == parity) deliver(warp, lane, address);
      is_complete = gb_cpu_read_mbarrier(warp, lane, address).phase != parity;
      if (is_complete) {
        gb_cpu_order_mbarrier_departure(warp, address);
      } else {
        warp->patience = 0;
        warp->stalled_at = warp->at, warp->stalled_lane = lane, warp->stalled_address = address;
      }
    }
    gb_cpu_words(warp, op->result)[lane] = -(uint32_t)is_complete;
  }
}

const gb_cpu_operation gb_cpu_mbarrier_actions[] = {
    GB_CPU_ACTS(init_mbarrier), GB_CPU_ACTS(arrive_mbarrier), GB_CPU_ACTS(test_mbarrier), {0}};
