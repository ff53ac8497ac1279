/* ld and st, of a value or a vector in each lane. */
#include "../core/paths.h"
#include "../sanitizer/taint.h"
#include "gathers.h"
#include "instructions.h"
#include "memory.h"

/* Between the registers and the lanes' bytes. */
GB_CPU_INLINE void interleave(char *file, const gb_cpu_load *op, uint32_t lanes, uint8_t *bytes,
                              bool packs) {
  uint32_t size = op->size, count = op->count;
#define COPY(memory, own, loop, step)                                                              \
  do {                                                                                             \
    memory *packed = (memory *)bytes + element;                                                    \
    own *values = (own *)(file + op->registers[element]);                                          \
    if (packs) { loop packed[lane * (step)] = (memory)values[lane]; }                              \
    else { loop values[lane] = packed[lane * (step)]; }                                            \
  } while (0)
#define COPY_ANY(loop, step)                                                                       \
  if (size == 4) COPY(gb_u32, gb_u32, loop, step);                                                 \
  else if (size == 8) COPY(gb_u64, gb_u64, loop, step);                                            \
  else if (size == 2) COPY(gb_u16, gb_u32, loop, step);                                            \
  else COPY(uint8_t, gb_u32, loop, step)
  for (uint32_t element = 0; element < count; element++) {
    if (lanes != GB_CPU_ALL_LANES) { COPY_ANY(GB_CPU_EACH_LANE(lane, lanes), count); }
    else if (count == 1) { COPY_ANY(GB_CPU_EVERY_LANE(lane), 1); }
    else { COPY_ANY(for (size_t lane = 0; lane < GB_CPU_LANES; lane++), count); }
  }
}

/* Warps of a GPU keep roughly in step, which some programs with no barrier here count on. */
GB_CPU_INLINE bool lets_others_store(gb_cpu_warp *warp, const gb_cpu_load *op) {
  if (!warp->has_stored || op->address.space != GB_CPU_SHARED) return false;
  warp->has_stored = false;
  gb_cpu_pause(warp, warp->at);
  return true;
}

GB_CPU_INLINE void load_any(gb_cpu_warp *warp, const gb_cpu_load *op, uint32_t lanes) {
  gb_cpu_access access;
  gb_cpu_data data;
  gb_cpu_begin_access(&access, warp, &op->address, lanes, op->size * op->count, op->kind);
  interleave(warp->registers, op, lanes, (uint8_t *)gb_cpu_move_inline(&access, &data), false);
  if (!data.has_states && !gb_cpu_is_tainted(warp)) return;
  for (uint32_t element = 0; element < op->count; element++) {
    gb_cpu_taint(warp, op->registers[element], lanes, op->size,
                 data.has_states ? data.states + element * op->size : NULL, access.bytes);
  }
}

GB_CPU_INLINE void store_any(gb_cpu_warp *warp, const gb_cpu_load *op, uint32_t lanes) {
  gb_cpu_access access;
  gb_cpu_data data;
  gb_cpu_begin_access(&access, warp, &op->address, lanes, op->size * op->count, op->kind);
  interleave(warp->registers, op, lanes, data.bytes, true);
  data.has_states = false;
  if (gb_cpu_is_tainted(warp)) {
    memset(data.states, GB_CPU_DEFINED, GB_CPU_LANES * access.bytes);
    for (uint32_t element = 0; element < op->count; element++) {
      data.has_states |= gb_cpu_register_states(warp, op->registers[element], lanes, op->size,
                                                data.states + element * op->size, access.bytes);
    }
  }
  gb_cpu_move_inline(&access, &data);
}

static void load(gb_cpu_warp *warp, const void *op, uint32_t lanes) {
  if (!lets_others_store(warp, op)) load_any(warp, op, lanes);
}

static void store(gb_cpu_warp *warp, const void *op, uint32_t lanes) {
  warp->has_stored |= ((const gb_cpu_load *)op)->address.space == GB_CPU_SHARED;
  store_any(warp, op, lanes);
}

GB_CPU_WIDE static void load_wide(gb_cpu_warp *warp, const void *op, uint32_t lanes) {
  if (!lets_others_store(warp, op) && !gb_cpu_gather(warp, op, lanes)) load_any(warp, op, lanes);
}

GB_CPU_WIDE static void store_wide(gb_cpu_warp *warp, const void *op, uint32_t lanes) {
  warp->has_stored |= ((const gb_cpu_load *)op)->address.space == GB_CPU_SHARED;
  if (!gb_cpu_scatter(warp, op, lanes)) store_any(warp, op, lanes);
}

/* The index that an access has in one dimension of its memref, and how many it covers there. */
static void check_index(gb_cpu_warp *warp, const void *operands, uint32_t lanes) {
  const struct {
    gb_cpu_register index, size;
    uint32_t dimension, length;
  } *op = operands;
  const gb_u64 *indices = gb_cpu_longs(warp, op->index), *sizes = gb_cpu_longs(warp, op->size);
  uint64_t signs = 0;
  GB_CPU_EVERY_LANE(lane) signs |= indices[lane] | (sizes[lane] - indices[lane] - op->length);
  GB_CPU_EACH_LANE(lane, signs >> 63 && warp->core->checks & GB_CPU_BOUNDS ? lanes : 0) {
    if (indices[lane] < sizes[lane] && op->length <= sizes[lane] - indices[lane]) continue;
    uint64_t index = indices[lane] < sizes[lane] ? indices[lane] + op->length - 1 : indices[lane];
    gb_cpu_fail(warp, lane, "index %lld is out of bounds: dimension %u has size %lld",
                (long long)index, op->dimension, (long long)sizes[lane]);
  }
}

const gb_cpu_operation gb_cpu_load_actions[] = {
    {"load", .act = {load, load_wide}},
    {"store", .act = {store, store_wide}},
    GB_CPU_ACTS(check_index),
    {0},
};
