/* ld and st, of a value or a vector in each lane. */
#include "../core/paths.h"
#include "../sanitizer/taint.h"
#include "instructions.h"
#include "memory.h"

typedef struct operands {
  gb_cpu_address address;
  uint32_t kind, size, count;
  gb_cpu_register registers[];
} operands;

typedef uint32_t quad __attribute__((vector_size(16), aligned(4), may_alias));

GB_CPU_INLINE void transpose(const quad *a, const quad *b, const quad *c, const quad *d,
                             quad *to[4]) {
  quad ab_low = {(*a)[0], (*b)[0], (*a)[1], (*b)[1]},
       ab_high = {(*a)[2], (*b)[2], (*a)[3], (*b)[3]};
  quad cd_low = {(*c)[0], (*d)[0], (*c)[1], (*d)[1]},
       cd_high = {(*c)[2], (*d)[2], (*c)[3], (*d)[3]};
  *to[0] = (quad){ab_low[0], ab_low[1], cd_low[0], cd_low[1]};
  *to[1] = (quad){ab_low[2], ab_low[3], cd_low[2], cd_low[3]};
  *to[2] = (quad){ab_high[0], ab_high[1], cd_high[0], cd_high[1]};
  *to[3] = (quad){ab_high[2], ab_high[3], cd_high[2], cd_high[3]};
}

/* Between the registers and the lanes' bytes. A whole warp's usual vectors have loops of their own.
 */
GB_CPU_INLINE void interleave(char *file, const operands *op, uint32_t lanes, uint8_t *bytes,
                              bool packs) {
  uint32_t size = op->size, count = op->count;
  if (lanes == GB_CPU_ALL_LANES && size == 4 && count == 4) {
    quad *a = (quad *)(file + op->registers[0]), *b = (quad *)(file + op->registers[1]);
    quad *c = (quad *)(file + op->registers[2]), *d = (quad *)(file + op->registers[3]);
    for (quad *q = (quad *)bytes; q < (quad *)bytes + GB_CPU_LANES; q += 4, a++, b++, c++, d++) {
      if (packs) transpose(a, b, c, d, (quad *[]){q, q + 1, q + 2, q + 3});
      else transpose(q, q + 1, q + 2, q + 3, (quad *[]){a, b, c, d});
    }
    return;
  }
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

GB_CPU_INLINE void load_any(gb_cpu_warp *warp, const operands *op, uint32_t lanes) {
  /* Warps of a GPU keep roughly in step, which some programs with no barrier here count on. */
  if (warp->has_stored && op->address.space == GB_CPU_SHARED) {
    warp->has_stored = false;
    gb_cpu_pause(warp, warp->at);
    return;
  }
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

GB_CPU_INLINE void store_any(gb_cpu_warp *warp, const operands *op, uint32_t lanes) {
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
  warp->has_stored |= op->address.space == GB_CPU_SHARED;
}

static void load(gb_cpu_warp *warp, const void *op, uint32_t lanes) { load_any(warp, op, lanes); }
static void store(gb_cpu_warp *warp, const void *op, uint32_t lanes) { store_any(warp, op, lanes); }

GB_CPU_WIDE static void load_wide(gb_cpu_warp *warp, const void *op, uint32_t lanes) {
  load_any(warp, op, lanes);
}

GB_CPU_WIDE static void store_wide(gb_cpu_warp *warp, const void *op, uint32_t lanes) {
  store_any(warp, op, lanes);
}

/* The index that an access has in one dimension of its memref, and how many it covers there. */
static void check_index(gb_cpu_warp *warp, const void *operands, uint32_t lanes) {
  const struct {
    gb_cpu_register index, size;
    uint32_t dimension, length;
  } *op = operands;
  const gb_u64 *indices = gb_cpu_longs(warp, op->index), *sizes = gb_cpu_longs(warp, op->size);
  GB_CPU_EACH_LANE(lane, warp->core->checks & GB_CPU_BOUNDS ? lanes : 0) {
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
