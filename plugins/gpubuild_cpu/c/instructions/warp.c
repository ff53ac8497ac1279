/* Warp operations. The lanes of a mask may come to one from different instructions. */
#include "../core/paths.h"
#include "../sanitizer/clocks.h"
#include "../sanitizer/taint.h"
#include "instructions.h"

typedef enum kind {
  SYNC, ELECT,
  BFLY, UP, DOWN, IDX,
  BALLOT, MATCH,
  ADD, AND, OR, XOR, MIN, MAX, UMIN, UMAX,
} kind;

/* A shuffle's `flag` is whether its lane was in range. `members` are the lanes that took part. */
typedef struct operands {
  kind kind;
  uint32_t awaits_returned;
  gb_cpu_register mask, value, offset, clamp, result, flag, members;
} operands;

/* The operands and results of all lanes that meet. */
typedef struct meeting {
  _Alignas(32) uint32_t values[GB_CPU_LANES], offsets[GB_CPU_LANES], clamps[GB_CPU_LANES];
  uint32_t results[GB_CPU_LANES], flags[GB_CPU_LANES], sources[GB_CPU_LANES];
  uint8_t states[GB_CPU_LANES][4], result_states[GB_CPU_LANES][4];
  bool has_states;
} meeting;

static bool is_shuffle(kind op) { return op >= BFLY && op <= IDX; }

static void shuffle(kind op, meeting *all) {
  GB_CPU_EVERY_LANE(lane) {
    int32_t own = (int32_t)lane, offset = all->offsets[lane] & 31, clamp = all->clamps[lane] & 31;
    int32_t segment = all->clamps[lane] >> 8 & 31, bound = (own & segment) | (clamp & ~segment);
    int32_t source = op == BFLY   ? own ^ offset
                     : op == UP   ? own - offset
                     : op == DOWN ? own + offset
                                  : (own & segment) | (offset & ~segment);
    int32_t in_range = -((op == UP ? bound - source : source - bound) <= 0);
    all->flags[lane] = (uint32_t)in_range;
    all->sources[lane] = (uint32_t)((source & in_range) | (own & ~in_range));
  }
  for (int lane = 0; lane < GB_CPU_LANES; lane++)
    all->results[lane] = all->values[all->sources[lane]];
}

static uint32_t combine(kind op, uint32_t a, uint32_t b) {
  switch (op) {
  case AND: return a & b;
  case OR: return a | b;
  case XOR: return a ^ b;
  case MIN: return (int32_t)a < (int32_t)b ? a : b;
  case MAX: return (int32_t)a > (int32_t)b ? a : b;
  case UMIN: return a < b ? a : b;
  case UMAX: return a > b ? a : b;
  default: return a + b;
  }
}

static void reduce(kind op, meeting *all, uint32_t members) {
  uint32_t first = gb_cpu_first(members), result = op == ELECT ? first : all->values[first];
  if (op == BALLOT) result = gb_cpu_ballot(all->values) & members;
  GB_CPU_EACH_LANE(lane, op >= ADD ? members & (members - 1) : 0)
    result = combine(op, result, all->values[lane]);
  GB_CPU_EVERY_LANE(lane)
    all->results[lane] = result, all->flags[lane] = -(uint32_t)(lane == first);
  GB_CPU_EACH_LANE(lane, op == MATCH ? members : 0) {
    all->results[lane] = 0;
    GB_CPU_EACH_LANE(other, members)
      all->results[lane] |= (uint32_t)(all->values[other] == all->values[lane]) << other;
  }
}

static void follow_states(gb_cpu_warp *warp, kind op, meeting *all, uint32_t members) {
  uint8_t worst = 0;
  GB_CPU_EACH_LANE(lane, members) {
    for (int byte = 0; byte < 4; byte++) worst = gb_cpu_worst_state(worst, all->states[lane][byte]);
  }
  GB_CPU_EACH_LANE(lane, members) {
    uint8_t *states = all->result_states[lane];
    if (!is_shuffle(op)) memset(states, worst ? worst | GB_CPU_COMPUTED : 0, 4);
    else if (members >> all->sources[lane] & 1) memcpy(states, all->states[all->sources[lane]], 4);
    else memset(states, gb_cpu_origin_here(warp, "a lane that took no part in the shuffle"), 4);
  }
}

static void take(gb_cpu_warp *warp, const operands *op, uint32_t lanes, meeting *all) {
  gb_cpu_blend(all->values, gb_cpu_words(warp, op->value), lanes, 4);
  if (is_shuffle(op->kind)) {
    gb_cpu_blend(all->offsets, gb_cpu_words(warp, op->offset), lanes, 4);
    gb_cpu_blend(all->clamps, gb_cpu_words(warp, op->clamp), lanes, 4);
  }
  if (all->has_states) gb_cpu_register_states(warp, op->value, lanes, 4, *all->states, 4);
}

static void give(gb_cpu_warp *warp, const operands *op, uint32_t lanes, const meeting *all,
                 uint32_t members) {
  if (op->result) gb_cpu_blend(gb_cpu_words(warp, op->result), all->results, lanes, 4);
  if (op->flag) gb_cpu_blend(gb_cpu_words(warp, op->flag), all->flags, lanes, 4);
  GB_CPU_EACH_LANE(lane, op->members ? lanes : 0) gb_cpu_words(warp, op->members)[lane] = members;
  if (op->result && all->has_states)
    gb_cpu_taint(warp, op->result, lanes, 4, *all->result_states, 4);
}

static gb_cpu_action warp_operation;

static bool waits_for(const gb_cpu_path *path, kind op, uint32_t mask) {
  return path->wait == GB_CPU_AT_WARP_OP && path->key == mask && path->at->act == warp_operation &&
         ((const operands *)path->at->operands)->kind == op;
}

/* The running `lanes` complete it, for those that wait too. */
static void perform(gb_cpu_warp *warp, const operands *op, uint32_t mask, uint32_t lanes,
                    uint32_t members) {
  meeting all;
  bool is_whole = members == GB_CPU_ALL_LANES;
  all.has_states =
      gb_cpu_is_tainted(warp) || (!is_whole && warp->core->checks & GB_CPU_UNINITIALIZED);
  if (all.has_states) memset(all.states, GB_CPU_DEFINED, sizeof all.states);
  if (!is_whole) {
    GB_CPU_EVERY_LANE(lane) all.values[lane] = all.offsets[lane] = all.clamps[lane] = UINT32_MAX;
  }
  if (op->kind == SYNC) {
    gb_cpu_order_lanes(warp, members);
  } else {
    take(warp, op, lanes, &all);
    GB_CPU_EACH_PATH(path, warp) {
      if (waits_for(path, op->kind, mask)) take(warp, path->at->operands, path->lanes, &all);
    }
    if (is_shuffle(op->kind)) shuffle(op->kind, &all);
    else reduce(op->kind, &all, members);
    if (all.has_states) follow_states(warp, op->kind, &all, members);
    give(warp, op, lanes, &all, members);
  }
  GB_CPU_EACH_PATH(path, warp) {
    if (!waits_for(path, op->kind, mask)) continue;
    give(warp, path->at++->operands, path->lanes, &all, members);
    path->wait = GB_CPU_READY;
  }
}

/* gpu.shuffle allows lanes past its width, and gives them an unspecified value and false. */
static void leave_out(gb_cpu_warp *warp, const operands *op, uint32_t mask, uint32_t lanes) {
  GB_CPU_EACH_LANE(lane, lanes) {
    if (!is_shuffle(op->kind))
      gb_cpu_fail(warp, lane, "lane %u ran a warp operation whose mask, 0x%08x, leaves it out",
                  lane, mask);
    gb_cpu_words(warp, op->result)[lane] = gb_cpu_words(warp, op->value)[lane];
    gb_cpu_words(warp, op->flag)[lane] = 0;
  }
  if (lanes && warp->core->checks & GB_CPU_UNINITIALIZED)
    gb_cpu_taint_lanes(warp, op->result, 4, lanes, lanes,
                       gb_cpu_origin_here(warp, "a shuffle whose mask leaves it out"));
}

static void warp_operation(gb_cpu_warp *warp, const void *given, uint32_t lanes) {
  const operands *op = given;
  const gb_u32 *masks = gb_cpu_words(warp, op->mask);
  bool leaves = false;
  while (lanes) {
    uint32_t mask = masks[gb_cpu_first(lanes)];
    _Alignas(32) uint32_t is_same[GB_CPU_LANES];
    GB_CPU_EVERY_LANE(lane) is_same[lane] = -(uint32_t)(masks[lane] == mask);
    uint32_t group = gb_cpu_ballot(is_same) & lanes;
    lanes &= ~group;
    leave_out(warp, op, mask, group & ~mask);
    uint32_t members = mask & (warp->live | (op->awaits_returned ? warp->returned : 0));
    uint32_t present = group &= mask;
    GB_CPU_EACH_PATH(path, warp) present |= waits_for(path, op->kind, mask) ? path->lanes : 0;
    if (!group) continue;
    if (present == members) perform(warp, op, mask, group, members);
    else gb_cpu_park(warp, group, GB_CPU_AT_WARP_OP, mask);
    leaves |= group != members;
  }
  if (leaves) gb_cpu_leave_path(warp);
}

static void active_mask(gb_cpu_warp *warp, const void *result, uint32_t lanes) {
  GB_CPU_EACH_LANE(lane, lanes) gb_cpu_words(warp, *(const gb_cpu_register *)result)[lane] = lanes;
}

const gb_cpu_operation gb_cpu_warp_actions[] = {
    GB_CPU_ACTS(warp_operation), GB_CPU_ACTS(active_mask), {0}};
