/* Branches, calls, and the end of a thread. */
#include "../core/access.h"
#include "../core/paths.h"
#include "../sanitizer/clocks.h"
#include "barriers.h"
#include "instructions.h"

/* Some running lanes go to an instruction later. gb_cpu_leave_path must follow. */
static void send(gb_cpu_warp *warp, const gb_cpu_instruction *target, uint32_t lanes) {
  bool yields = target <= warp->at && warp->patience < 0;
  if (yields) {
    warp->patience = GB_CPU_PATIENCE;
    warp->core->progress += !warp->stalled_at;
  }
  gb_cpu_add_path(warp, target, lanes, yields ? GB_CPU_YIELDED : GB_CPU_READY, 0);
  warp->active &= ~lanes;
}

static void jump(gb_cpu_warp *warp, const void *index, uint32_t lanes) {
  const gb_cpu_instruction *target = warp->core->kernel->code + *(const uint32_t *)index;
  bool is_patient = target > warp->at || --warp->patience >= 0;
  if (is_patient && lanes == warp->active && !warp->path_count) {
    warp->next = target;
    return;
  }
  send(warp, target, lanes);
  gb_cpu_leave_path(warp);
}

/* For brx.idx, an indirect call, and the return from a call. */
static void jump_by_key(gb_cpu_warp *warp, const void *operands, uint32_t lanes) {
  const struct {
    gb_cpu_register key;
    uint32_t count;
    struct {
      uint32_t key, target;
    } cases[];
  } *op = operands;
  const gb_u32 *keys = gb_cpu_words(warp, op->key);
  warp->patience--;
  while (lanes) {
    uint32_t first = gb_cpu_first(lanes), same = 0, at = 0;
    GB_CPU_EACH_LANE(lane, lanes) same |= (uint32_t)(keys[lane] == keys[first]) << lane;
    while (at < op->count && op->cases[at].key != keys[first]) at++;
    if (at == op->count)
      gb_cpu_fail(warp, first, "branched or called through a value that leads nowhere");
    send(warp, warp->core->kernel->code + op->cases[at].target, same);
    lanes &= ~same;
  }
  gb_cpu_leave_path(warp);
}

/* Hardware waits for no thread that has ended. Here a barrier may, to find one that only some
 * reach. */
typedef enum ending { EXITS, IS_AWAITED, IS_AWAITED_IF_IT_WROTE } ending;

static void end(gb_cpu_warp *warp, const void *operands, uint32_t lanes) {
  ending how = *(const ending *)operands;
  gb_cpu_core *core = warp->core;
  warp->live &= ~lanes;
  warp->active &= ~lanes;
  core->live_warps -= !warp->live;
  core->progress++;
  if (!warp->active) warp->next = NULL;
  if (how == IS_AWAITED) {
    warp->returned |= lanes;
    return;
  }
  if (how == IS_AWAITED_IF_IT_WROTE && core->checks & GB_CPU_RACES)
    warp->returned |= lanes & warp->shadow->accessed;
  gb_cpu_order_exit(warp);
  gb_cpu_retry(warp, GB_CPU_AT_WARP_OP);
  gb_cpu_leave_barriers(warp);
  gb_cpu_leave_cluster(warp, lanes);
}

static void end_prologue(gb_cpu_warp *warp, const void *none, uint32_t lanes) {
  (void)none, (void)lanes;
  warp->next = NULL;
}

static void trap(gb_cpu_warp *warp, const void *none, uint32_t lanes) {
  (void)none;
  gb_cpu_fail(warp, gb_cpu_first(lanes), "executed a trap");
}

static void nap(gb_cpu_warp *warp, const void *none, uint32_t lanes) {
  (void)none, (void)lanes;
  warp->patience = 0;
}

static void check_stack(gb_cpu_warp *warp, const void *top, uint32_t lanes) {
  const gb_u64 *tops = gb_cpu_longs(warp, *(const gb_cpu_register *)top);
  uint32_t size = warp->core->local_stride;
  GB_CPU_EACH_LANE(lane, lanes) {
    if (tops[lane] - GB_CPU_FIRST_OFFSET > size)
      gb_cpu_fail(warp, lane, "overflowed its stack: a thread has %u bytes", size);
  }
}

const gb_cpu_operation gb_cpu_control_actions[] = {
    GB_CPU_ACTS(jump),        GB_CPU_ACTS(jump_by_key),
    GB_CPU_ACTS(end),         GB_CPU_ACTS(end_prologue),
    GB_CPU_ACTS(trap),        GB_CPU_ACTS(nap),
    GB_CPU_ACTS(check_stack), {0},
};
