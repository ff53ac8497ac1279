/* Warp operations. Each lane leaves its operands in its gb_cpu_thread, and the last to come works
 * out every lane's result. */
#include "warp.h"

#include "../scheduler/scheduler.h"

typedef gb_cpu_thread *const *warp_threads; /* by lane */

static bool is_shuffle(gb_cpu_warp_op op) {
  return op >= GB_CPU_SHUFFLE_BFLY && op <= GB_CPU_SHUFFLE_IDX;
}

/* shfl.sync, by the rules of the PTX manual. */
static uint64_t shuffle(gb_cpu_warp_op op, warp_threads threads, uint32_t members, int lane) {
  int offset = threads[lane]->offset & 31, clamp = threads[lane]->clamp & 31;
  int segment = threads[lane]->clamp >> 8 & 31;
  int bound = (lane & segment) | (clamp & ~segment);
  int source = op == GB_CPU_SHUFFLE_BFLY   ? lane ^ offset
               : op == GB_CPU_SHUFFLE_UP   ? lane - offset
               : op == GB_CPU_SHUFFLE_DOWN ? lane + offset
                                           : (lane & segment) | (offset & ~segment);
  bool in_range = op == GB_CPU_SHUFFLE_UP ? source >= bound : source <= bound;
  if (!in_range) source = lane;
  /* What a lane that takes no part gives is undefined. */
  uint32_t value = members >> source & 1 ? (uint32_t)threads[source]->value : UINT32_MAX;
  return (uint64_t)in_range << 32 | value;
}

static uint32_t lanes_with(uint64_t value, warp_threads threads, uint32_t members) {
  uint32_t lanes = 0;
  while (members) {
    uint32_t lane = gb_cpu_pop_bit(&members);
    lanes |= (uint32_t)(threads[lane]->value == value) << lane;
  }
  return lanes;
}

static uint32_t combine(gb_cpu_warp_op op, uint32_t a, uint32_t b) {
  switch (op) {
  case GB_CPU_REDUX_AND: return a & b;
  case GB_CPU_REDUX_OR: return a | b;
  case GB_CPU_REDUX_XOR: return a ^ b;
  case GB_CPU_REDUX_MIN: return (int32_t)a < (int32_t)b ? a : b;
  case GB_CPU_REDUX_MAX: return (int32_t)a > (int32_t)b ? a : b;
  case GB_CPU_REDUX_UMIN: return a < b ? a : b;
  case GB_CPU_REDUX_UMAX: return a > b ? a : b;
  default: return a + b;
  }
}

static uint32_t reduce(gb_cpu_warp_op op, warp_threads threads, uint32_t members) {
  uint32_t result = (uint32_t)threads[gb_cpu_pop_bit(&members)]->value;
  while (members) result = combine(op, result, (uint32_t)threads[gb_cpu_pop_bit(&members)]->value);
  return result;
}

/* The result of an operation that gives all lanes the same. */
static uint32_t common_result(gb_cpu_warp_op op, warp_threads threads, uint32_t members) {
  if (op >= GB_CPU_REDUX_ADD) return reduce(op, threads, members);
  uint64_t first = threads[__builtin_ctz(members)]->value;
  switch (op) {
  case GB_CPU_VOTE_ANY: return lanes_with(1, threads, members) != 0;
  case GB_CPU_VOTE_ALL: return lanes_with(1, threads, members) == members;
  case GB_CPU_VOTE_UNI: return lanes_with(first, threads, members) == members;
  case GB_CPU_VOTE_BALLOT: return lanes_with(1, threads, members);
  case GB_CPU_MATCH_ALL: return lanes_with(first, threads, members) == members ? members : 0;
  default: return 0;
  }
}

static void perform(gb_cpu_warp_op op, warp_threads threads, uint32_t members) {
  uint32_t common = common_result(op, threads, members);
  for (uint32_t rest = members; rest;) {
    int lane = (int)gb_cpu_pop_bit(&rest);
    gb_cpu_thread *thread = threads[lane];
    if (is_shuffle(op)) {
      thread->result = shuffle(op, threads, members, lane);
    } else if (op == GB_CPU_MATCH_ANY) {
      thread->result = lanes_with(thread->value, threads, members);
    } else {
      thread->result = op == GB_CPU_ELECT ? lane == __builtin_ctz(members) : common;
    }
  }
}

typedef struct rendezvous {
  const char *name;
  uint32_t site;
  gb_cpu_warp_task *perform;
  void *operands;
} rendezvous;

static const rendezvous *rendezvous_of(const gb_cpu_thread *lane) {
  return (const rendezvous *)(uintptr_t)lane->value;
}

void *gb_cpu_operands(const gb_cpu_thread *lane) { return rendezvous_of(lane)->operands; }

void gb_cpu_rendezvous(const char *name, uint32_t site, gb_cpu_warp_task *perform, void *operands) {
  rendezvous own = {name, site, perform, operands};
  gb_cpu_warp(GB_CPU_MATRIX, UINT32_MAX, (uintptr_t)&own, 0, 0);
}

/* `members` are the lanes of a warp that have come to a GB_CPU_MATRIX. */
static void perform_matrix_op(gb_cpu_thread *const *lanes, uint32_t members) {
  const gb_cpu_thread *first = lanes[__builtin_ctz(members)];
  const rendezvous *op = rendezvous_of(first);
  if (members != UINT32_MAX) {
    gb_cpu_fail(first, "ran %s with %d lanes; it needs all 32 of the warp", op->name,
                __builtin_popcount(members));
  }
  for (uint32_t lane = 1; lane < GB_CPU_LANES; lane++) {
    if (rendezvous_of(lanes[lane])->site == op->site) continue;
    gb_cpu_fail(first, "ran %s while lane %u ran another %s; the whole warp must run the same one",
                op->name, lane, rendezvous_of(lanes[lane])->name);
  }
  op->perform(lanes);
}

/* Completes the operation that `thread` waits at, if all of its lanes are there. */
static void try_complete(const gb_cpu_thread *thread) {
  gb_cpu_block *block = thread->block;
  uint32_t warp = thread->context.index / GB_CPU_LANES, members = thread->mask & block->live[warp];
  if (members & ~block->at_warp_op[warp]) return;
  warp_threads threads = &block->waiting[warp * GB_CPU_LANES];
  for (uint32_t rest = members; rest;) {
    const gb_cpu_thread *other = threads[gb_cpu_pop_bit(&rest)];
    if (other->op != thread->op || other->mask != thread->mask) return;
  }
  if (thread->op == GB_CPU_MATRIX) {
    perform_matrix_op(threads, members);
  } else {
    perform((gb_cpu_warp_op)thread->op, threads, members);
  }
  if (thread->core->shadow && thread->op == GB_CPU_SYNC) gb_cpu_order_lanes(thread, members);
  block->at_warp_op[warp] &= ~members;
  gb_cpu_wake(block, warp, members);
}

uint64_t gb_cpu_warp(gb_cpu_warp_op op, uint32_t mask, uint64_t value, uint32_t offset,
                     uint32_t clamp) {
  gb_cpu_thread *thread = gb_cpu_running();
  uint32_t lane = thread->context.index % GB_CPU_LANES;
  if (!(mask >> lane & 1)) {
    /* gpu.shuffle allows lanes past its width, and gives them an unspecified value and false. */
    if (is_shuffle(op)) return UINT32_MAX;
    gb_cpu_fail(thread, "lane %u ran a warp operation whose mask, 0x%08x, leaves it out", lane,
                mask);
  }
  thread->op = op;
  thread->mask = mask;
  thread->value = value;
  thread->offset = offset;
  thread->clamp = clamp;
  thread->block->at_warp_op[thread->context.index / GB_CPU_LANES] |= 1u << lane;
  gb_cpu_park(thread, GB_CPU_AT_WARP_OP);
  try_complete(thread);
  gb_cpu_pause(thread);
  return thread->result;
}

void gb_cpu_leave_warp(gb_cpu_thread *thread) {
  gb_cpu_block *block = thread->block;
  uint32_t warp = thread->context.index / GB_CPU_LANES;
  for (uint32_t rest = block->at_warp_op[warp]; rest; rest &= block->at_warp_op[warp]) {
    try_complete(block->waiting[warp * GB_CPU_LANES + gb_cpu_pop_bit(&rest)]);
  }
}
