#include "memory.h"

#include <stdio.h>

#include "../core/paths.h"
#include "../sanitizer/clocks.h"
#include "../sanitizer/origins.h"
#include "../sanitizer/shadow.h"
#include "../sanitizer/watch.h"

enum { MAX_HELD = 256 };

uint64_t gb_cpu_lane_address(const gb_cpu_warp *warp, const gb_cpu_address *operand,
                             uint32_t lane) {
  uint64_t base = operand->is_wide ? gb_cpu_longs(warp, operand->base)[lane]
                                   : gb_cpu_words(warp, operand->base)[lane];
  uint64_t address = base + (uint64_t)(int64_t)operand->offset;
  return operand->space > GB_CPU_GLOBAL ? (uint32_t)address | GB_CPU_WINDOW(operand->space)
                                        : address;
}

void gb_cpu_forget_memory(gb_cpu_core *core) {
  if (core->held.count) memset(core->extents, 0, sizeof core->extents);
  while (core->held.count)
    gb_cpu_release(((gb_cpu_extent *)core->held.items)[--core->held.count].region);
}

static const gb_cpu_extent *hold(gb_cpu_core *core, uint64_t address) {
  static const gb_cpu_extent nothing;
  const gb_cpu_extent *held = core->held.items;
  for (size_t at = core->held.count; at--;)
    if (address - held[at].region->address < held[at].region->bytes) return &held[at];
  if (core->held.count == MAX_HELD) gb_cpu_forget_memory(core);
  gb_cpu_reserve(core, &core->held, core->held.count + 1, sizeof *held);
  bool is_own;
  gb_cpu_region *region = gb_cpu_retain(address, &is_own);
  if (!region) return &nothing;
  bool is_variable = region->origin >= GB_CPU_VARIABLE;
  bool is_exact = is_own && (core->checks & GB_CPU_BOUNDS || is_variable);
  size_t first = is_exact ? region->first : 0, end = is_exact ? region->end : region->bytes;
  gb_cpu_extent *extent = GB_CPU_APPEND(core, &core->held, gb_cpu_extent);
  *extent = (gb_cpu_extent){region->address + first,
                            end - first,
                            region->data + first,
                            .shadow_offset = first,
                            .space = GB_CPU_GLOBAL,
                            .is_constant = region->origin == GB_CPU_CONSTANT,
                            .is_shared_with_host = region->kind != GB_MEMORY_DEVICE,
                            .region = region};
  if (is_own && core->checks & (GB_CPU_RACES | GB_CPU_UNINITIALIZED) &&
      !(extent->shadow = gb_cpu_shadow_of(region)))
    gb_cpu_fail_for_memory(core);
  return extent;
}

static gb_cpu_space space_of(const gb_cpu_access *access, uint64_t address) {
  gb_cpu_space space = access->operand->space;
  if (space != GB_CPU_GENERIC) return space;
  if (address >> 48 == GB_CPU_WINDOW(GB_CPU_SHARED) >> 48) return GB_CPU_CLUSTER;
  if (address >> 48 == GB_CPU_WINDOW(GB_CPU_LOCAL) >> 48) return GB_CPU_LOCAL;
  return address >> 48 == GB_CPU_WINDOW(GB_CPU_PARAMETERS) >> 48 ? GB_CPU_PARAMETERS
                                                                 : GB_CPU_GLOBAL;
}

static uint32_t rank_of(const gb_cpu_access *access, uint64_t address) {
  uint32_t rank = (uint32_t)address >> GB_CPU_RANK_SHIFT;
  bool is_other =
      space_of(access, address) == GB_CPU_CLUSTER && rank < access->warp->core->block_count;
  return is_other ? rank : access->warp->block->rank;
}

const gb_cpu_extent *gb_cpu_extent_at(const gb_cpu_access *access, uint64_t address,
                                      gb_cpu_extent *room) {
  gb_cpu_core *core = access->warp->core;
  gb_cpu_space space = space_of(access, address);
  if (space == GB_CPU_GLOBAL) {
    gb_cpu_extent *cached = &core->extents[(address >> 48) % GB_CPU_CACHED_EXTENTS];
    if (address - cached->start >= cached->bytes) *cached = *hold(core, address);
    return cached;
  }
  const gb_cpu_address *operand = access->operand;
  uint64_t start = GB_CPU_WINDOW(space) + GB_CPU_FIRST_OFFSET;
  if (space == GB_CPU_PARAMETERS) {
    *room = (gb_cpu_extent){start, core->kernel->description->parameter_bytes,
                            (char *)core->grid->parameters, .space = space, .is_constant = true};
    return room;
  }
  bool is_local = space == GB_CPU_LOCAL;
  uint32_t rank = is_local ? 0 : rank_of(access, address);
  size_t size = is_local ? core->local_stride : core->shared_bytes;
  size_t low = operand->low, high = operand->high && operand->high < size ? operand->high : size;
  size_t offset = low + (is_local ? size * GB_CPU_LANES * access->warp->number
                                  : (size_t)rank * core->shared_stride);
  *room = (gb_cpu_extent){
      start + ((uint64_t)rank << GB_CPU_RANK_SHIFT) + low,
      high - low,
      (char *)(is_local ? core->local : core->shared).items + offset,
      is_local ? size : 0,
      !core->shadow ? NULL : is_local ? core->shadow->local : core->shadow->shared,
      offset,
      .space = is_local ? GB_CPU_LOCAL : GB_CPU_SHARED,
  };
  return room;
}

static _Noreturn void refuse(const gb_cpu_access *access, const gb_cpu_extent *extent,
                             uint32_t lane, bool is_inside) {
  static const char *const spaces[] = {[GB_CPU_SHARED] = "shared memory",
                                       [GB_CPU_LOCAL] = "private memory",
                                       [GB_CPU_PARAMETERS] = "parameters"};
  const gb_cpu_warp *warp = access->warp;
  uint64_t address = access->addresses[lane];
  const char *verb = access->kind & GB_CPU_WRITES ? "wrote" : "read";
  uint32_t owner = gb_cpu_owner(access, lane), bytes = access->bytes;
  char reason[256] = "that memory is constant";
  if (extent->space > GB_CPU_GLOBAL && !is_inside) {
    gb_cpu_fail(warp, owner, "%s %u bytes out of bounds, at offset %d of %s%zu bytes %s %s", verb,
                bytes, (int32_t)(address - extent->start),
                access->operand->high ? "a buffer of " : "", (size_t)extent->bytes,
                access->operand->high ? "in" : "of", spaces[extent->space]);
  }
  if (!is_inside) gb_cpu_explain(address, reason, sizeof reason);
  else if (address % access->alignment)
    snprintf(reason, sizeof reason, "the address is misaligned; it must be a multiple of %u",
             access->alignment);
  if (extent->space > GB_CPU_GLOBAL) {
    gb_cpu_fail(warp, owner, "%s %u bytes at offset %u of %s: %s", verb, bytes,
                (uint32_t)address % (1u << GB_CPU_RANK_SHIFT) - GB_CPU_FIRST_OFFSET,
                spaces[extent->space], reason);
  }
  gb_cpu_fail(warp, owner, "%s %u bytes at 0x%zx: %s", verb, bytes, (size_t)address, reason);
}

/* Memory of our own is padded, so the word around any of its bytes is there. */
static void widen_to_words(gb_cpu_extent *extent) {
  if (extent->region && extent->region->origin == GB_CPU_REGISTERED) return;
  size_t before = extent->start % 4;
  extent->start -= before, extent->data -= before, extent->shadow_offset -= before;
  extent->bytes = (extent->bytes + before + 3) / 4 * 4;
}

uint32_t gb_cpu_next_group(const gb_cpu_access *access, uint32_t lanes, gb_cpu_extent *extent) {
  uint32_t first = gb_cpu_first(lanes), group = 0;
  *extent = *gb_cpu_extent_at(access, access->addresses[first], extent);
  if (access->kind & GB_CPU_WHOLE_WORD && extent->bytes) widen_to_words(extent);
  bool is_allowed = !(access->kind & GB_CPU_WRITES && extent->is_constant);
  uint64_t limit = extent->bytes - access->bytes, low_bits = access->alignment - 1;
  GB_CPU_EACH_LANE(lane, is_allowed && extent->bytes >= access->bytes ? lanes : 0) {
    uint64_t address = access->addresses[lane];
    group |= (uint32_t)(address - extent->start <= limit && !(address & low_bits)) << lane;
  }
  if (!(group >> first & 1)) {
    refuse(access, extent, first,
           gb_cpu_lies_in(access->addresses[first], access->bytes, extent->start, extent->bytes));
  }
  return group;
}

void gb_cpu_begin_strong(const gb_cpu_access *access) {
  if (access->kind & GB_CPU_RELEASING) gb_cpu_order_fence(access->warp, access->kind & GB_CPU_NEAR);
  if (access->kind & GB_CPU_WRITES) gb_cpu_order_publish(access);
}

void gb_cpu_end_strong(const gb_cpu_access *access, bool has_read) {
  if (!has_read) return;
  if (access->warp->patience > 0) access->warp->patience -= GB_CPU_POLL;
  access->warp->core->has_polled = true;
  gb_cpu_order_observe(access);
}

static void move_atomically(char *memory, uint8_t *data, uint32_t bytes, bool writes) {
#define MOVE(type)                                                                                 \
  for (type *at = (type *)memory, *own = (type *)data; (char *)at < memory + bytes; at++, own++) { \
    if (writes) __atomic_store_n(at, *own, __ATOMIC_SEQ_CST);                                      \
    else *own = __atomic_load_n(at, __ATOMIC_SEQ_CST);                                             \
  }
  if (bytes == 1) MOVE(uint8_t)
  else if (bytes == 2) MOVE(gb_u16)
  else if (bytes == 4) MOVE(gb_u32)
  else MOVE(gb_u64)
}

void gb_cpu_move_by_lane(const gb_cpu_access *access, gb_cpu_data *data) {
  bool writes = access->kind & GB_CPU_WRITES, is_strong = access->kind & GB_CPU_STRONG;
  if (is_strong) gb_cpu_begin_strong(access);
  for (uint32_t rest = access->lanes, group; rest; rest &= ~group) {
    gb_cpu_extent extent;
    group = gb_cpu_next_group(access, rest, &extent);
    if (access->warp->shadow && gb_cpu_watch(access, &extent, group, data)) continue;
    GB_CPU_BY_SIZE(size, access->bytes, GB_CPU_EACH_LANE(lane, group) {
      char *memory = extent.data + gb_cpu_offset(access, &extent, lane);
      if (is_strong) move_atomically(memory, data->bytes + lane * size, size, writes);
      else if (writes) memcpy(memory, data->bytes + lane * size, size);
      else memcpy(data->bytes + lane * size, memory, size);
    })
  }
  if (is_strong) gb_cpu_end_strong(access, !writes);
}

void gb_cpu_move(const gb_cpu_access *access, gb_cpu_data *data) {
  const uint8_t *read = gb_cpu_move_inline(access, data);
  if (read != data->bytes) memcpy(data->bytes, read, GB_CPU_LANES * access->bytes);
}

void gb_cpu_move_part(const gb_cpu_access *access, gb_cpu_data *data, size_t offset, size_t size) {
  gb_cpu_data part;
  bool writes = access->kind & GB_CPU_WRITES;
  const gb_cpu_data *from = writes ? data : &part;
  gb_cpu_data *to = writes ? &part : data;
  size_t from_offset = writes ? offset : 0, to_offset = writes ? 0 : offset;
  part.has_states = false;
  if (!writes) gb_cpu_move(access, &part);
  memcpy(to->bytes + to_offset, from->bytes + from_offset, access->bytes);
  if (from->has_states) {
    if (!to->has_states) memset(to->states, GB_CPU_DEFINED, size);
    to->has_states = true;
    memcpy(to->states + to_offset, from->states + from_offset, access->bytes);
  }
  if (writes) gb_cpu_move(access, &part);
}

void gb_cpu_fetch(gb_cpu_warp *warp, uint32_t lane, uint64_t address, void *to, uint32_t bytes) {
  static const gb_cpu_address generic = {.space = GB_CPU_GENERIC};
  gb_cpu_access access = {
      warp, &generic, 1, bytes, 1, .owner = (int32_t)lane, .addresses = {address}};
  gb_cpu_data data;
  gb_cpu_move(&access, &data);
  memcpy(to, data.bytes, bytes);
  for (uint32_t byte = 0; data.has_states && byte < bytes; byte++) {
    if (data.states[byte]) gb_cpu_suspect(warp, lane, "read and used", data.states[byte]);
  }
}
