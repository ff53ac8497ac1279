/* What gives a register a value from outside the register file. */
#include <fenv.h>

#include "../core/core.h"
#include "instructions.h"

typedef struct result {
  gb_cpu_register at;
  uint32_t bits;
} result;

static void broadcast(gb_cpu_warp *warp, result to, uint64_t value, uint32_t lanes) {
  _Alignas(32) char room[GB_CPU_LANES * 8];
  char *values = lanes == warp->live ? warp->registers + to.at : room;
  if (to.bits == 64) { GB_CPU_EVERY_LANE(lane) ((gb_u64 *)values)[lane] = value; }
  else { GB_CPU_EVERY_LANE(lane) ((gb_u32 *)values)[lane] = (uint32_t)value; }
  if (values == room) gb_cpu_blend(warp->registers + to.at, room, lanes, to.bits / 8);
}

typedef struct operands {
  result result;
  uint32_t first, second;
} operands;

static void constant(gb_cpu_warp *warp, const void *given, uint32_t lanes) {
  const operands *op = given;
  broadcast(warp, op->result, op->first | (uint64_t)op->second << 32, lanes);
}

/* By its offset and its size. */
static void parameter(gb_cpu_warp *warp, const void *given, uint32_t lanes) {
  const operands *op = given;
  uint64_t value = 0;
  const char *from = (const char *)warp->core->grid->parameters + op->first;
  if (op->second == 8) memcpy(&value, from, 8);
  else memcpy(&value, from, op->second);
  broadcast(warp, op->result, value, lanes);
}

static void address_of(gb_cpu_warp *warp, const void *given, uint32_t lanes) {
  const operands *op = given;
  broadcast(warp, op->result, (uintptr_t)warp->core->kernel->module->variables[op->first], lanes);
}

typedef enum special_register {
  TID, NTID, CTAID, NCTAID, CLUSTERID, CLUSTER_CTAID, CLUSTER_NCTAID,
  LANEID, WARPID, CLUSTER_CTARANK, DYNAMIC_SMEM_SIZE, TOTAL_SMEM_SIZE, GRIDID, CLOCK,
} special_register;

static uint64_t value_of(const gb_cpu_warp *warp, special_register which, uint32_t axis) {
  const gb_cpu_grid *grid = warp->core->grid;
  switch (which) {
  case NTID: return grid->threads[axis];
  case CTAID: return warp->block->id[axis];
  case NCTAID: return grid->blocks[axis];
  case CLUSTERID: return warp->block->cluster_id[axis];
  case CLUSTER_CTAID: return warp->block->id_in_cluster[axis];
  case CLUSTER_NCTAID: return grid->cluster[axis];
  case WARPID: return warp->index;
  case CLUSTER_CTARANK: return warp->block->rank;
  case DYNAMIC_SMEM_SIZE: return grid->dynamic_shared;
  case TOTAL_SMEM_SIZE: return warp->core->shared_bytes;
  case GRIDID: return grid->id;
  default: return gb_cpu_clock();
  }
}

/* By its number and its axis. */
static void special(gb_cpu_warp *warp, const void *given, uint32_t lanes) {
  const operands *op = given;
  uint32_t axis = op->second;
  if (op->first != TID && op->first != LANEID) {
    broadcast(warp, op->result, value_of(warp, op->first, axis), lanes);
    return;
  }
  const uint32_t *sizes = warp->core->grid->threads, first = warp->index * GB_CPU_LANES;
  uint32_t id[] = {first % sizes[0], first / sizes[0] % sizes[1], first / sizes[0] / sizes[1]};
  for (uint32_t lane = 0; lane < GB_CPU_LANES; lane++) {
    if (lanes >> lane & 1)
      gb_cpu_words(warp, op->result.at)[lane] = op->first == TID ? id[axis] : lane;
    for (int carry = 0; carry < 3 && ++id[carry] == sizes[carry]; carry++) id[carry] = 0;
  }
}

static void round_towards(gb_cpu_warp *warp, const void *mode, uint32_t lanes) {
  static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  (void)warp, (void)lanes;
  fesetround(modes[*(const uint32_t *)mode]);
}

const gb_cpu_operation gb_cpu_register_actions[] = {
    GB_CPU_ACTS(constant), GB_CPU_ACTS(parameter),     GB_CPU_ACTS(address_of),
    GB_CPU_ACTS(special),  GB_CPU_ACTS(round_towards), {0},
};
