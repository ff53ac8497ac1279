#include "atomics.h"

#include <math.h>

#include "../host/floats.h"
#include "../sanitizer/clocks.h"
#include "../sanitizer/taint.h"
#include "../sanitizer/watch.h"
#include "instructions.h"
#include "memory.h"

static uint64_t combine_floats(gb_cpu_update update, gb_cpu_number type, uint32_t size,
                               bool flushes, uint64_t old, uint64_t value) {
  if (size == 8) {
    double a, b;
    memcpy(&a, &old, size), memcpy(&b, &value, size);
    a += b;
    return memcpy(&old, &a, size), old;
  }
  float pair[2];
  for (int at = 0; at < 2; at++) {
    uint32_t bits = (uint32_t)(at ? value : old);
    pair[at] = size == 4             ? gb_cpu_float(flushes ? gb_cpu_flush(bits) : bits)
               : type == GB_CPU_IEEE ? gb_cpu_from_f16(bits)
                                     : gb_cpu_float(bits << 16);
  }
  float result = update == GB_CPU_ADD   ? pair[0] + pair[1]
                 : update == GB_CPU_MIN ? fminf(pair[0], pair[1])
                                        : fmaxf(pair[0], pair[1]);
  if (size == 4) return flushes ? gb_cpu_flush(gb_cpu_bits(result)) : gb_cpu_bits(result);
  return type == GB_CPU_IEEE ? gb_cpu_to_f16(result) : gb_cpu_to_bf16(result);
}

static uint64_t combine(gb_cpu_update update, gb_cpu_number type, uint32_t size, uint64_t old,
                        uint64_t value, uint64_t expected) {
  uint64_t sign = (uint64_t)(type == GB_CPU_SIGNED) << (8 * size - 1);
  switch (update) {
  case GB_CPU_CAS: return old == expected ? value : old;
  case GB_CPU_ADD: return old + value;
  case GB_CPU_MIN: return (old ^ sign) < (value ^ sign) ? old : value;
  case GB_CPU_MAX: return (old ^ sign) > (value ^ sign) ? old : value;
  case GB_CPU_AND: return old & value;
  case GB_CPU_OR: return old | value;
  case GB_CPU_XOR: return old ^ value;
  case GB_CPU_INC: return old >= value ? 0 : old + 1;
  case GB_CPU_DEC: return old == 0 || old > value ? value : old - 1;
  default: return value;
  }
}

void gb_cpu_update_lanes(const gb_cpu_access *access, gb_cpu_update update, gb_cpu_number type,
                         uint64_t *values, const uint64_t *expected, gb_cpu_data *old) {
  uint32_t size = access->bytes;
  old->has_states = false;
  for (uint32_t rest = access->lanes, group; rest; rest &= ~group) {
    gb_cpu_extent extent;
    group = gb_cpu_next_group(access, rest, &extent);
    if (access->warp->shadow)
      gb_cpu_watch_update(access, &extent, group, old, update == GB_CPU_EXCH);
    bool flushes = extent.space == GB_CPU_GLOBAL; /* an f32's subnormals, as a GPU's cache does */
    GB_CPU_EACH_LANE(lane, group) {
      void *memory = extent.data + gb_cpu_offset(access, &extent, lane);
#define UPDATE(word)                                                                               \
  do {                                                                                             \
    word seen = __atomic_load_n((word *)memory, __ATOMIC_SEQ_CST), new;                            \
    do {                                                                                           \
      new = (word)(type >= GB_CPU_IEEE                                                             \
                       ? combine_floats(update, type, size, flushes, seen, values[lane])           \
                       : combine(update, type, size, seen, values[lane], expected[lane]));         \
    } while (new != seen && !__atomic_compare_exchange_n((word *)memory, &seen, new, true,         \
                                                         __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));     \
    values[lane] = seen;                                                                           \
  } while (0)
      if (size == 2) UPDATE(gb_u16);
      else if (size == 4) UPDATE(gb_u32);
      else UPDATE(gb_u64);
    }
  }
}

static void atomic(gb_cpu_warp *warp, const void *operands, uint32_t lanes) {
  const struct {
    gb_cpu_address address;
    uint32_t kind, size;
    gb_cpu_update update;
    gb_cpu_number type;
    gb_cpu_register value, expected, result;
  } *op = operands;
  gb_cpu_access access;
  gb_cpu_data old;
  uint64_t values[GB_CPU_LANES], expected[GB_CPU_LANES];
  gb_cpu_begin_access(&access, warp, &op->address, lanes, op->size, op->kind);
  bool is_wide = op->size == 8;
  GB_CPU_EACH_LANE(lane, lanes) {
    values[lane] =
        is_wide ? gb_cpu_longs(warp, op->value)[lane] : gb_cpu_words(warp, op->value)[lane];
    expected[lane] =
        is_wide ? gb_cpu_longs(warp, op->expected)[lane] : gb_cpu_words(warp, op->expected)[lane];
  }
  gb_cpu_begin_strong(&access);
  gb_cpu_update_lanes(&access, op->update, op->type, values, expected, &old);
  gb_cpu_end_strong(&access, op->result);
  GB_CPU_EACH_LANE(lane, op->result ? lanes : 0) {
    if (is_wide) gb_cpu_longs(warp, op->result)[lane] = values[lane];
    else gb_cpu_words(warp, op->result)[lane] = (uint32_t)values[lane];
  }
  if (op->result && old.has_states)
    gb_cpu_taint(warp, op->result, lanes, op->size, old.states, op->size);
}

static void fence(gb_cpu_warp *warp, const void *is_near, uint32_t lanes) {
  static atomic_uint order; /* ThreadSanitizer knows no bare fence */
  (void)lanes;
  order++;
  gb_cpu_order_fence(warp, *(const uint32_t *)is_near);
}

static void proxy_fence(gb_cpu_warp *warp, const void *none, uint32_t lanes) {
  (void)none, (void)lanes;
  gb_cpu_order_proxy_fence(warp);
}

const gb_cpu_operation gb_cpu_atomic_actions[] = {
    GB_CPU_ACTS(atomic), GB_CPU_ACTS(fence), GB_CPU_ACTS(proxy_fence), {0}};
