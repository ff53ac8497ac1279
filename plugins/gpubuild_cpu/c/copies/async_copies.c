#include "async_copies.h"

#include <stddef.h>

#include "../instructions/instructions.h"
#include "../instructions/memory.h"
#include "../sanitizer/clocks.h"
#include "phases.h"

enum { WIDEST = 16 };

/* One instruction's copies, or with an `mbarrier` its arrivals. Under checks the data is stored at
 * once, since any use that comes too early is a race. */
typedef struct pending {
  uint32_t lanes, bytes, mbarrier;
  uint32_t records[2];
  uint32_t groups[GB_CPU_LANES];
  char *to[GB_CPU_LANES];
  uint8_t data[GB_CPU_LANES * WIDEST];
} pending;

static pending *add_pending(gb_cpu_warp *warp, uint32_t lanes, uint32_t bytes, uint32_t mbarrier) {
  pending *added = GB_CPU_APPEND(warp->core, &warp->copies, pending);
  added->lanes = lanes, added->bytes = bytes, added->mbarrier = mbarrier;
  added->records[0] = added->records[1] = 0;
  memcpy(added->groups, gb_cpu_groups(warp, false), sizeof added->groups);
  return added;
}

/* Each lane reads the bytes that it is `given`, and the rest are zeros. */
static void read_source(gb_cpu_access *access, const gb_u32 *given, gb_cpu_data *data) {
  uint32_t bytes = access->bytes, lanes = access->lanes;
  _Alignas(32) uint32_t is_whole[GB_CPU_LANES];
  GB_CPU_EVERY_LANE(lane) is_whole[lane] = -(uint32_t)(given[lane] == bytes);
  access->lanes &= gb_cpu_ballot(is_whole);
  if (access->lanes != lanes) memset(data->bytes, 0, GB_CPU_LANES * bytes);
  gb_cpu_move(access, data);
  GB_CPU_EACH_LANE(lane, lanes & ~access->lanes) {
    if (given[lane] > bytes)
      gb_cpu_fail(access->warp, lane, "gave cp.async %d bytes of source for a copy of %u",
                  (int)given[lane], bytes);
    if (!given[lane]) continue;
    gb_cpu_access part = *access;
    part.lanes = 1, part.bytes = given[lane], part.owner = (int32_t)lane;
    part.addresses[0] = access->addresses[lane];
    gb_cpu_move_part(&part, data, lane * bytes, GB_CPU_LANES * bytes);
  }
}

static void copy_async(gb_cpu_warp *warp, const void *operands, uint32_t lanes) {
  const struct {
    gb_cpu_address to, from;
    uint32_t bytes;
    gb_cpu_register given;
  } *op = operands;
  gb_cpu_access access;
  gb_cpu_data data;
  pending *copy = add_pending(warp, lanes, op->bytes, 0);
  gb_cpu_begin_access(&access, warp, &op->from, lanes, op->bytes, GB_CPU_ASYNC);
  access.record = copy->records[0] = gb_cpu_record_begin(warp, access.kind, 0);
  read_source(&access, gb_cpu_words(warp, op->given), &data);
  gb_cpu_begin_access(&access, warp, &op->to, lanes, op->bytes, GB_CPU_ASYNC | GB_CPU_WRITES);
  if (warp->shadow) {
    access.record = copy->records[1] = gb_cpu_record_begin(warp, access.kind, 0);
    gb_cpu_move(&access, &data);
    return;
  }
  memcpy(copy->data, data.bytes, GB_CPU_LANES * op->bytes);
  for (uint32_t rest = lanes, group; rest; rest &= ~group) {
    gb_cpu_extent extent;
    group = gb_cpu_next_group(&access, rest, &extent);
    GB_CPU_BY_SIZE(size, op->bytes, GB_CPU_EACH_LANE(lane, group) {
      memset(copy->to[lane] = extent.data + gb_cpu_offset(&access, &extent, lane), 0xFF, size);
    })
  }
}

static void complete(gb_cpu_warp *warp, pending *copy, uint32_t lanes) {
  if (copy->mbarrier || !(lanes &= copy->lanes)) return;
  copy->lanes &= ~lanes;
  GB_CPU_BY_SIZE(size, copy->bytes, GB_CPU_EACH_LANE(lane, warp->shadow ? 0 : lanes) {
    memcpy(copy->to[lane], copy->data + lane * size, size);
  })
  for (int side = 0; side < 2; side++) gb_cpu_record_complete(warp, copy->records[side], 0);
  copy->records[0] = copy->records[1] = 0;
}

static void remove_completed(gb_cpu_warp *warp) {
  pending *copies = warp->copies.items;
  size_t kept = 0;
  for (size_t at = 0; at < warp->copies.count; at++) {
    if (copies[at].lanes && kept++ != at)
      memcpy(&copies[kept - 1], &copies[at],
             offsetof(pending, data) + GB_CPU_LANES * copies[at].bytes);
  }
  warp->copies.count = kept;
}

static void commit_copies(gb_cpu_warp *warp, const void *is_bulk, uint32_t lanes) {
  uint32_t *groups = gb_cpu_groups(warp, *(const uint32_t *)is_bulk);
  GB_CPU_EACH_LANE(lane, lanes) groups[lane]++;
}

static void await_copies(gb_cpu_warp *warp, const void *operands, uint32_t lanes) {
  uint32_t left = *(const uint32_t *)operands, *groups = gb_cpu_groups(warp, false);
  pending *copies = warp->copies.items;
  for (size_t at = 0; at < warp->copies.count; at++) {
    _Alignas(32) uint32_t is_due[GB_CPU_LANES];
    const uint32_t *own = copies[at].groups;
    GB_CPU_EVERY_LANE(lane)
      is_due[lane] = -(uint32_t)((int32_t)(groups[lane] - own[lane]) > (int32_t)left);
    complete(warp, &copies[at], lanes & gb_cpu_ballot(is_due));
  }
  remove_completed(warp);
}

static void arrive_after_copies(gb_cpu_warp *warp, const void *operands, uint32_t lanes) {
  const struct {
    gb_cpu_address mbarrier;
    uint32_t increments;
  } *op = operands;
  uint32_t addresses[GB_CPU_LANES];
  gb_cpu_touch_mbarriers(warp, &op->mbarrier, lanes, GB_CPU_STRONG | GB_CPU_WRITES, addresses);
  pending *arrival = NULL;
  GB_CPU_EACH_LANE(lane, lanes) {
    if (op->increments) gb_cpu_advance_mbarrier(warp, lane, addresses[lane], 0, -1);
    if (!arrival || arrival->mbarrier != addresses[lane])
      arrival = add_pending(warp, 0, 0, addresses[lane]);
    arrival->lanes |= 1u << lane;
  }
  warp->core->progress++;
}

void gb_cpu_deliver_arrivals(gb_cpu_warp *waiter, uint32_t lane, uint32_t mbarrier) {
  gb_cpu_warp *warps = waiter->core->blocks[mbarrier >> GB_CPU_RANK_SHIFT].warps;
  for (gb_cpu_warp *warp = warps; warp < warps + waiter->core->warps_per_block; warp++) {
    pending *copies = warp->copies.items;
    for (size_t at = 0; at < warp->copies.count; at++) {
      if (copies[at].mbarrier != mbarrier) continue;
      uint32_t lanes = copies[at].lanes;
      copies[at].lanes = 0;
      for (size_t earlier = 0; earlier < at; earlier++) complete(warp, &copies[earlier], lanes);
      gb_cpu_order_mbarrier_arrival(warp, mbarrier);
      for (; lanes; lanes &= lanes - 1) gb_cpu_advance_mbarrier(waiter, lane, mbarrier, 0, 1);
    }
    remove_completed(warp);
  }
}

void gb_cpu_forget_copies(gb_cpu_warp *warp) {
  for (const pending *copies = warp->copies.items; warp->copies.count; warp->copies.count--)
    for (int side = 0; side < 2; side++)
      gb_cpu_record_drop(copies[warp->copies.count - 1].records[side], 1);
}

const gb_cpu_operation gb_cpu_async_copy_actions[] = {
    GB_CPU_ACTS(copy_async),
    GB_CPU_ACTS(commit_copies),
    GB_CPU_ACTS(await_copies),
    GB_CPU_ACTS(arrive_after_copies),
    {0},
};
