/* wgmma. Each warp computes its 16 rows at once. To the checks, its reads of shared memory and its
 * accumulator stay in flight until wgmma.wait_group. */
#include "../copies/tensor_maps.h"
#include "../core/paths.h"
#include "../instructions/barriers.h"
#include "../instructions/instructions.h"
#include "../instructions/memory.h"
#include "../sanitizer/clocks.h"
#include "../sanitizer/origins.h"
#include "products.h"

enum { CHUNK = GB_CPU_TILE_ROW, ROWS = 16, DEPTH = 2 * CHUNK };

typedef struct operands {
  gb_cpu_product product;
  gb_cpu_register descriptors[2], accumulates, a[4]; /* A has a descriptor, or registers */
  uint32_t count;
  gb_cpu_register d[];
} operands;

typedef struct descriptor {
  uint32_t start, leading, stride, phase, swizzle;
} descriptor;

static descriptor decode(uint64_t bits) {
  static const uint8_t swizzles[] = {0, 3, 2, 1}; /* as a tensor map numbers them */
  return (descriptor){(bits & 0x3FFF) << 4, (bits >> 16 & 0x3FFF) << 4, (bits >> 32 & 0x3FFF) << 4,
                      bits >> 49 & 7, swizzles[bits >> 62]};
}

/* The manual's canonical layouts. A chunk is half of a row if K is contiguous, and else 8 rows of
 * one k. */
static uint32_t chunk_at(descriptor d, bool is_transposed, uint32_t row, uint32_t index) {
  uint32_t span = CHUNK << d.swizzle, across = 1u << d.swizzle, offset;
  if (!is_transposed)
    offset = row / 8 * d.stride + row % 8 * span + index * (d.swizzle ? CHUNK : d.leading);
  else if (!d.swizzle) offset = row / 8 * d.stride + index % 8 * CHUNK + index / 8 * d.leading;
  else
    offset = row / 8 % across * CHUNK + row / 8 / across * d.leading + index % 8 * span +
             index / 8 * d.stride;
  return (uint32_t)gb_cpu_swizzle(d.start + offset, d.swizzle, d.phase);
}

static void read_operand(gb_cpu_warp *warp, gb_cpu_register from, uint32_t top, uint32_t rows,
                         bool is_transposed, uint32_t record, gb_cpu_operand *operand) {
  static const gb_cpu_address shared = {.space = GB_CPU_SHARED};
  descriptor d = decode(gb_cpu_longs(warp, from)[0]);
  uint64_t window = GB_CPU_WINDOW(GB_CPU_SHARED) | (uint64_t)warp->block->rank << GB_CPU_RANK_SHIFT;
  gb_cpu_access access = {warp, &shared,         0, CHUNK, CHUNK, GB_CPU_ASYNC | GB_CPU_PROXY,
                          0,    .record = record};
  operand->is_transposed = is_transposed;
  operand->has_states = false;
  for (uint32_t first = 0, row = 0, index = 0; first < 2 * rows; first += GB_CPU_LANES) {
    uint32_t count = 2 * rows - first < GB_CPU_LANES ? 2 * rows - first : GB_CPU_LANES;
    uint32_t own_rows[GB_CPU_LANES];
    for (uint32_t lane = 0; lane < count; lane++) {
      access.addresses[lane] =
          window | chunk_at(d, is_transposed, top + (own_rows[lane] = row), index);
      if (!is_transposed) row += index, index ^= 1;
      else if ((row += 8) == rows) row = 0, index++;
    }
    gb_cpu_data data;
    access.lanes = GB_CPU_ALL_LANES >> (GB_CPU_LANES - count);
    gb_cpu_move(&access, &data);
    memcpy(operand->bytes + first * CHUNK, data.bytes, count * CHUNK);
    if (data.has_states && !operand->has_states) memset(operand->states, GB_CPU_DEFINED, rows);
    operand->has_states |= data.has_states;
    for (uint32_t byte = 0; data.has_states && byte < count * CHUNK; byte++) {
      uint8_t *state =
          &operand->states[own_rows[byte / CHUNK] + (is_transposed ? byte % CHUNK / 2 : 0)];
      *state = gb_cpu_worst_state(*state, data.states[byte]);
    }
  }
}

static bool gather_warpgroup(gb_cpu_warp *warp, uint32_t lanes) {
  if ((warp->index / GB_CPU_WARPGROUP + 1) * GB_CPU_WARPGROUP * GB_CPU_LANES >
      warp->core->thread_count)
    gb_cpu_fail(warp, 0, "ran wgmma in a warpgroup of fewer than 128 threads");
  return gb_cpu_converge(warp, lanes);
}

static void wgmma(gb_cpu_warp *warp, const void *given, uint32_t lanes) {
  const operands *op = given;
  const gb_cpu_product *product = &op->product;
  if (!gather_warpgroup(warp, lanes)) return;
  gb_cpu_operand a, b;
  uint32_t record = gb_cpu_record_wgmma(warp), top = warp->index % GB_CPU_WARPGROUP * ROWS;
  if (!op->descriptors[0]) gb_cpu_read_fragment(warp, op->a, ROWS, DEPTH, &a);
  else
    read_operand(warp, op->descriptors[0], top, ROWS, product->flags & GB_CPU_A_BY_COLUMN, record,
                 &a);
  read_operand(warp, op->descriptors[1], 0, product->n, product->flags & GB_CPU_B_BY_ROW, record,
               &b);
  gb_cpu_record_drop(record, 1);
  gb_cpu_multiply(warp, product, &a, NULL, &b, *gb_cpu_words(warp, op->accumulates) ? op->d : NULL,
                  op->d);
  if (!(warp->core->checks & GB_CPU_RACES)) return;
  warp->shadow->wgmma_issued = warp->wgmma_groups + 1;
  for (uint32_t at = 0; at < op->count; at++)
    warp->shadow->in_flight[op->d[at] / GB_CPU_SLOT] = warp->shadow->wgmma_issued;
}

static void commit_wgmma(gb_cpu_warp *warp, const void *none, uint32_t lanes) {
  (void)none;
  if (gather_warpgroup(warp, lanes)) warp->wgmma_groups++;
}

/* A group belongs to the whole warpgroup, so any of its threads may then hand the buffers back. */
static void await_wgmma(gb_cpu_warp *warp, const void *operands, uint32_t lanes) {
  uint32_t left = *(const uint32_t *)operands;
  if (!gather_warpgroup(warp, lanes)) return;
  gb_cpu_warp_shadow *shadow = warp->shadow;
  if (shadow && warp->wgmma_groups > left + shadow->wgmma_done) {
    uint32_t *time = &shadow->clock[gb_cpu_warpgroup_agent(warp)];
    shadow->wgmma_done = warp->wgmma_groups - left;
    if (*time < shadow->wgmma_done) *time = shadow->wgmma_done;
  }
  gb_cpu_await_warpgroup(warp);
}

const gb_cpu_operation gb_cpu_wgmma_actions[] = {
    GB_CPU_ACTS(wgmma), GB_CPU_ACTS(commit_wgmma), GB_CPU_ACTS(await_wgmma), {0}};
