#include "bulk_copies.h"

#include "../instructions/atomics.h"
#include "../instructions/instructions.h"
#include "../instructions/memory.h"
#include "../sanitizer/clocks.h"
#include "async_copies.h"
#include "phases.h"
#include "tensor_maps.h"

enum { CHUNK = 16, BOX_ALIGNMENT = 128, NAN_FILL = 0x7ff7, TO = 0, FROM = 1 };

typedef struct operands {
  /* With a rank, the side that is not in shared memory is the address of the tensor map. */
  gb_cpu_address sides[2], mbarrier;
  uint32_t rank;
  gb_cpu_update update;
  gb_cpu_number type;
  uint32_t size; /* of an element that it updates */
  gb_cpu_register bytes, multicast, coordinates[GB_MOST_MAP_RANK];
} operands;

/* Under checks a copy is made at once, since any use that comes too early is a race. */
typedef struct pending {
  gb_cpu_warp *warp;
  const gb_cpu_instruction *at;
  uint32_t lane, bytes, mbarrier, group;
  uint32_t records[2];
  bool is_made;
  uint64_t sides[2];
  int32_t coordinates[GB_MOST_MAP_RANK];
  gb_cpu_tensor_map map;
} pending;

/* Up to 32 chunks. Of each, the bytes from `low` up to `high` lie in the tensor. */
typedef struct batch {
  gb_cpu_access sides[2];
  uint8_t low[GB_CPU_LANES], high[GB_CPU_LANES];
  uint32_t lanes, whole;
} batch;

static const operands *operands_of(const pending *copy) { return copy->at->operands; }

static int tensor_side(const operands *op) {
  return op->sides[FROM].space == GB_CPU_SHARED ? TO : FROM;
}

static uint32_t kind_of(const operands *op, int side) {
  uint32_t kind = GB_CPU_ASYNC | GB_CPU_PROXY;
  return side == FROM ? kind : kind | GB_CPU_WRITES | (op->update ? GB_CPU_STRONG : 0);
}

static int64_t clamp(int64_t byte) { return byte < 0 ? 0 : byte > CHUNK ? CHUNK : byte; }

static void place_chunk(const pending *copy, uint32_t offset, batch *chunks, uint32_t lane) {
  const operands *op = operands_of(copy);
  const gb_cpu_tensor_map *map = &copy->map;
  int64_t low = 0, high = CHUNK;
  for (int side = TO; side <= FROM; side++)
    chunks->sides[side].addresses[lane] = copy->sides[side] + offset;
  if (op->rank) {
    uint32_t size = gb_cpu_element_size(map), row = offset / (map->box[0] * size);
    int64_t column = (int64_t)copy->coordinates[0] * size + offset % (map->box[0] * size);
    uint64_t address = map->address + (uint64_t)column;
    low = clamp(-column), high = clamp((int64_t)map->sizes[0] * size - column);
    for (uint32_t axis = 1; axis < op->rank; row /= gb_cpu_box_size(map, axis++)) {
      int64_t index =
          copy->coordinates[axis] + (int64_t)(row % gb_cpu_box_size(map, axis) * map->steps[axis]);
      if (index < 0 || index >= map->sizes[axis]) high = 0;
      address += (uint64_t)index * map->strides[axis - 1];
    }
    uint64_t *shared = &chunks->sides[!tensor_side(op)].addresses[lane];
    *shared = gb_cpu_swizzle(*shared, map->swizzle, 0);
    chunks->sides[tensor_side(op)].addresses[lane] = address;
  }
  chunks->low[lane] = (uint8_t)low, chunks->high[lane] = (uint8_t)high;
  chunks->lanes |= 1u << lane;
  chunks->whole |= (uint32_t)(high - low == CHUNK) << lane;
}

/* For the side that a tensor's edge may cut. */
static void move_clipped(batch *chunks, int side, gb_cpu_data *data) {
  gb_cpu_access *access = &chunks->sides[side];
  access->lanes = chunks->whole;
  gb_cpu_move(access, data);
  GB_CPU_EACH_LANE(lane, chunks->lanes & ~chunks->whole) {
    uint32_t low = chunks->low[lane], high = chunks->high[lane];
    if (low >= high) continue;
    gb_cpu_access part = *access;
    part.lanes = 1, part.bytes = high - low, part.addresses[0] = access->addresses[lane] + low;
    gb_cpu_move_part(&part, data, lane * CHUNK + low, GB_CPU_LANES * CHUNK);
  }
}

static void update_chunks(const pending *copy, batch *chunks, const gb_cpu_data *data) {
  static const gb_cpu_number types[] = {[3] = GB_CPU_SIGNED, [5] = GB_CPU_SIGNED,
                                        [6] = GB_CPU_IEEE,   [7] = GB_CPU_IEEE,
                                        [9] = GB_CPU_IEEE,   [10] = GB_CPU_BRAIN};
  const operands *op = operands_of(copy);
  gb_cpu_access access = chunks->sides[TO];
  uint32_t size = access.bytes = access.alignment =
      op->rank ? gb_cpu_element_size(&copy->map) : op->size;
  gb_cpu_number type = op->rank ? types[copy->map.element] : op->type;
  if (size < 2 ||
      (type >= GB_CPU_IEEE && op->update != GB_CPU_ADD && (size > 2 || op->update > GB_CPU_MAX)))
    gb_cpu_fail(copy->warp, copy->lane,
                "cannot reduce its tensor map's type of element in this way");
  for (uint32_t byte = 0; byte < CHUNK; byte += size) {
    uint64_t values[GB_CPU_LANES] = {0};
    gb_cpu_data old;
    access.lanes = 0;
    GB_CPU_EACH_LANE(lane, chunks->lanes) {
      access.lanes |= (uint32_t)(byte >= chunks->low[lane] && byte < chunks->high[lane]) << lane;
      access.addresses[lane] = chunks->sides[TO].addresses[lane] + byte;
      memcpy(&values[lane], data->bytes + lane * CHUNK + byte, size);
    }
    gb_cpu_update_lanes(&access, op->update, type, values, values, &old);
  }
}

/* Or only spoils the destination, which also checks its bounds. */
static void make(pending *copy, bool spoils) {
  static const gb_cpu_address global = {.space = GB_CPU_GLOBAL};
  const operands *op = operands_of(copy);
  const gb_cpu_instruction *running = copy->warp->at;
  copy->warp->at = copy->at;
  for (uint32_t offset = 0; offset < copy->bytes;) {
    batch chunks;
    gb_cpu_data data;
    chunks.lanes = chunks.whole = 0;
    for (uint32_t lane = 0; lane < GB_CPU_LANES && offset < copy->bytes; lane++, offset += CHUNK)
      place_chunk(copy, offset, &chunks, lane);
    for (int side = TO; side <= FROM; side++) {
      gb_cpu_access *access = &chunks.sides[side];
      bool is_tensor = op->rank && side == tensor_side(op);
      access->warp = copy->warp, access->operand = is_tensor ? &global : &op->sides[side];
      access->lanes = chunks.lanes, access->bytes = CHUNK,
      access->alignment = is_tensor ? 1 : CHUNK;
      access->kind = kind_of(op, side), access->owner = (int32_t)copy->lane;
      access->record = copy->records[side];
    }
    data.has_states = false;
    uint16_t fill = spoils ? 0xFFFF : copy->map.fill ? NAN_FILL : 0;
    for (int at = 0; at < GB_CPU_LANES * CHUNK / 2; at++) ((gb_u16 *)data.bytes)[at] = fill;
    bool is_store = op->rank && tensor_side(op) == TO;
    if (is_store) gb_cpu_move(&chunks.sides[FROM], &data);
    else if (!spoils) move_clipped(&chunks, FROM, &data);
    if (op->update) update_chunks(copy, &chunks, &data);
    else if (is_store) move_clipped(&chunks, TO, &data);
    else gb_cpu_move(&chunks.sides[TO], &data);
  }
  copy->warp->at = running;
  copy->is_made = !spoils;
}

static uint64_t in_block(uint64_t address, uint32_t rank) {
  return (address & ~((uint64_t)0xFF << GB_CPU_RANK_SHIFT)) | (uint64_t)rank << GB_CPU_RANK_SHIFT;
}

static void begin(pending copy) {
  gb_cpu_warp *warp = copy.warp;
  const operands *op = operands_of(&copy);
  if (copy.mbarrier) gb_cpu_read_mbarrier(warp, copy.lane, copy.mbarrier);
  for (int side = TO; side <= FROM; side++)
    copy.records[side] = gb_cpu_record_begin(warp, kind_of(op, side), copy.mbarrier);
  if (warp->shadow) make(&copy, false);
  else if (copy.mbarrier && !op->update) make(&copy, true);
  *GB_CPU_APPEND(warp->core, &warp->core->bulk_copies, pending) = copy;
  warp->core->progress++;
}

static pending describe(gb_cpu_warp *warp, const operands *op, uint32_t lane) {
  pending copy = {warp, warp->at, lane, .group = gb_cpu_groups(warp, true)[lane]};
  for (int side = TO; side <= FROM; side++)
    copy.sides[side] = gb_cpu_lane_address(warp, &op->sides[side], lane);
  if (!op->rank) {
    copy.bytes = gb_cpu_words(warp, op->bytes)[lane];
    if (copy.bytes % CHUNK)
      gb_cpu_fail(warp, lane, "copied %u bytes; that must be a multiple of 16", copy.bytes);
    return copy;
  }
  copy.map = gb_cpu_read_map(warp, lane, copy.sides[tensor_side(op)], op->rank);
  copy.bytes = gb_cpu_element_size(&copy.map);
  for (uint32_t axis = 0; axis < op->rank; axis++) {
    copy.coordinates[axis] = (int32_t)gb_cpu_words(warp, op->coordinates[axis])[lane];
    copy.bytes *= gb_cpu_box_size(&copy.map, axis);
    if (copy.coordinates[axis] < 0 && tensor_side(op) == TO)
      gb_cpu_fail(warp, lane,
                  "stored a box at the coordinate %d; only a load may start out of bounds",
                  copy.coordinates[axis]);
  }
  if (copy.sides[!tensor_side(op)] % BOX_ALIGNMENT)
    gb_cpu_fail(warp, lane,
                "gave TMA a misaligned address in shared memory; it must be a multiple of 128");
  return copy;
}

static void copy_bulk(gb_cpu_warp *warp, const void *given, uint32_t lanes) {
  const operands *op = given;
  uint32_t mbarriers[GB_CPU_LANES] = {0};
  if (op->mbarrier.base)
    gb_cpu_touch_mbarriers(warp, &op->mbarrier, lanes, GB_CPU_STRONG, mbarriers);
  GB_CPU_EACH_LANE(lane, lanes) {
    pending copy = describe(warp, op, lane);
    copy.mbarrier = mbarriers[lane];
    uint32_t ranks = op->multicast ? gb_cpu_words(warp, op->multicast)[lane] : 0;
    if (ranks >> warp->core->block_count)
      gb_cpu_fail(warp, lane, "multicast to the blocks 0x%x of a cluster of %u", ranks,
                  warp->core->block_count);
    if (!op->multicast) begin(copy);
    GB_CPU_EACH_LANE(rank, ranks) {
      copy.sides[TO] = in_block(copy.sides[TO], rank);
      copy.mbarrier = (uint32_t)in_block(copy.mbarrier, rank);
      begin(copy);
    }
  }
}

static void complete(pending *copy, int first_side) {
  if (!copy->is_made) make(copy, false);
  for (int side = first_side; side <= FROM; side++) {
    gb_cpu_record_complete(copy->warp, copy->records[side], copy->mbarrier);
    copy->records[side] = 0;
  }
}

void gb_cpu_deliver_bulk_copies(gb_cpu_warp *waiter, uint32_t lane, uint32_t mbarrier) {
  gb_cpu_list *list = &waiter->core->bulk_copies;
  pending *copies = list->items;
  size_t kept = 0;
  for (size_t at = 0; at < list->count; at++) {
    if (copies[at].mbarrier != mbarrier) {
      if (kept++ != at) copies[kept - 1] = copies[at];
      continue;
    }
    complete(&copies[at], TO);
    /* A GPU counts bytes as they come, so a phase that expects too few ends before the copy does.
     */
    gb_cpu_mbarrier state = gb_cpu_read_mbarrier(waiter, lane, mbarrier);
    int64_t bytes = copies[at].bytes, early = !state.pending && state.bytes > 0 ? state.bytes : 0;
    if (early && early < bytes && waiter->core->checks & GB_CPU_RACES) {
      gb_cpu_fail(waiter, lane,
                  "waits at an mbarrier that expects %lld bytes too few, so its phase ends in a "
                  "race with the copy",
                  (long long)(bytes - early));
    }
    if (early && early < bytes)
      gb_cpu_advance_mbarrier(waiter, lane, mbarrier, -early, 0), bytes -= early;
    gb_cpu_advance_mbarrier(waiter, lane, mbarrier, -bytes, 0);
  }
  list->count = kept;
}

static void await_bulk_copies(gb_cpu_warp *warp, const void *given, uint32_t lanes) {
  const struct {
    uint32_t left, only_reads;
  } *op = given;
  gb_cpu_list *list = &warp->core->bulk_copies;
  const uint32_t *groups = gb_cpu_groups(warp, true);
  size_t kept = 0;
  for (size_t at = 0; at < list->count; at++) {
    pending *copy = (pending *)list->items + at;
    bool is_due = copy->warp == warp && !copy->mbarrier && lanes >> copy->lane & 1 &&
                  groups[copy->lane] - copy->group > op->left;
    if (is_due) complete(copy, op->only_reads ? FROM : TO);
    if (!is_due || copy->records[TO]) ((pending *)list->items)[kept++] = *copy;
  }
  list->count = kept;
}

void gb_cpu_finish_bulk_copies(gb_cpu_core *core) {
  pending *copies = core->bulk_copies.items;
  for (size_t at = 0; at < core->bulk_copies.count; at++) complete(&copies[at], TO);
  core->bulk_copies.count = 0;
}

const gb_cpu_operation gb_cpu_bulk_copy_actions[] = {
    GB_CPU_ACTS(copy_bulk), GB_CPU_ACTS(await_bulk_copies), {0}};
