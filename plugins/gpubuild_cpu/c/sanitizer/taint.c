#include "taint.h"

#include <stdio.h>

enum { WIDE_SLOT = 2 * GB_CPU_SLOT };

/* A branch on an undefined value that leads only to arithmetic: what that computes is undefined. */
typedef struct guess {
  const gb_cpu_site *branch;
  uint32_t lanes;
  uint8_t state;
} guess;

static uint32_t size_of(gb_cpu_register listed) { return listed & 1 ? 8 : 4; }

static uint32_t nonzero_lanes(const char *bits, uint32_t size) {
  uint32_t lanes = 0;
  for (uint32_t lane = 0; lane < GB_CPU_LANES; lane++) {
    bool is_set = size == 8 ? ((const gb_u64 *)bits)[lane] != 0 : ((const gb_u32 *)bits)[lane] != 0;
    lanes |= (uint32_t)is_set << lane;
  }
  return lanes;
}

uint32_t gb_cpu_undefined_lanes(const gb_cpu_warp *warp, gb_cpu_register at, uint32_t size,
                                uint8_t *state) {
  uint8_t own = warp->shadow->origins[at / GB_CPU_SLOT];
  if (!own) return 0;
  *state = gb_cpu_worst_state(*state, own);
  return nonzero_lanes(warp->shadow->undefined + at, size);
}

/* With no `state`, the lanes become defined. A slot's bits mean nothing unless it has an origin. */
static void set_bits(gb_cpu_warp *warp, gb_cpu_register to, uint32_t size, uint32_t lanes,
                     const char *bits, uint8_t state) {
  static const _Alignas(32) char zeros[WIDE_SLOT];
  gb_cpu_warp_shadow *shadow = warp->shadow;
  uint8_t *origin = &shadow->origins[to / GB_CPU_SLOT];
  shadow->in_flight[to / GB_CPU_SLOT] = 0;
  if (!*origin && !state) return;
  char *own = shadow->undefined + to;
  if (!*origin) memset(own, 0, GB_CPU_LANES * size);
  gb_cpu_blend(own, state ? bits : zeros, lanes, size);
  uint32_t undefined = nonzero_lanes(own, size) & warp->live;
  shadow->tainted += (uint32_t)((undefined != 0) - (*origin != 0));
  *origin = !undefined ? 0 : undefined & lanes ? state : *origin;
}

void gb_cpu_taint_lanes(gb_cpu_warp *warp, gb_cpu_register to, uint32_t size, uint32_t lanes,
                        uint32_t undefined, uint8_t state) {
  _Alignas(32) char bits[WIDE_SLOT];
  for (uint32_t lane = 0; undefined && lane < GB_CPU_LANES; lane++) {
    if (size == 8) ((gb_u64 *)bits)[lane] = -(uint64_t)(undefined >> lane & 1);
    else ((gb_u32 *)bits)[lane] = -(undefined >> lane & 1);
  }
  set_bits(warp, to, size, lanes, bits, undefined ? state : 0);
}

static void require_delivered(gb_cpu_warp *warp, gb_cpu_register at, uint32_t lanes) {
  if (warp->shadow->in_flight[at / GB_CPU_SLOT] > warp->shadow->wgmma_done) {
    gb_cpu_fail(warp, gb_cpu_first(lanes),
                "race on registers: it used the accumulator of a wgmma that was still in flight, "
                "with no wgmma.wait_group between");
  }
}

bool gb_cpu_register_states(gb_cpu_warp *warp, gb_cpu_register from, uint32_t lanes, uint32_t size,
                            uint8_t *states, uint32_t stride) {
  require_delivered(warp, from, lanes);
  uint8_t state = 0;
  uint32_t width = size < 4 ? 4 : size;
  if (!(gb_cpu_undefined_lanes(warp, from, width, &state) & lanes)) return false;
  const char *bits = warp->shadow->undefined + from;
  GB_CPU_EACH_LANE(lane, lanes) {
    for (uint32_t byte = 0; byte < size; byte++)
      states[lane * stride + byte] = bits[lane * width + byte] ? state : GB_CPU_DEFINED;
  }
  return true;
}

void gb_cpu_taint(gb_cpu_warp *warp, gb_cpu_register to, uint32_t lanes, uint32_t size,
                  const uint8_t *states, uint32_t stride) {
  _Alignas(32) char bits[WIDE_SLOT];
  uint32_t width = size < 4 ? 4 : size;
  uint8_t state = 0;
  GB_CPU_EACH_LANE(lane, states ? lanes : 0) {
    for (uint32_t byte = 0; byte < width; byte++) {
      uint8_t own = byte < size ? states[lane * stride + byte] : GB_CPU_DEFINED;
      bits[lane * width + byte] = own ? (char)0xFF : 0;
      state = gb_cpu_worst_state(state, own);
    }
  }
  set_bits(warp, to, width, lanes, bits, state);
}

/* The bits of a result that change if the undefined bits of some of its operands do. */
static void find_changing_bits(const gb_cpu_warp *warp, const gb_cpu_instruction *at,
                               const uint8_t *sizes, char *changing) {
  const gb_cpu_register inputs[] = {at->a, at->b, at->c};
  _Alignas(32) char file[4 * WIDE_SLOT] = {0};
  gb_cpu_instruction trial = {.d = 0, .a = WIDE_SLOT, .b = 2 * WIDE_SLOT, .c = 3 * WIDE_SLOT};
  uint32_t undefined = 0;
  for (int input = 0; input < 3; input++)
    undefined |= (uint32_t)(warp->shadow->origins[inputs[input] / GB_CPU_SLOT] != 0) << input;
  memset(changing, 0, WIDE_SLOT);
  for (uint32_t flipped = undefined; flipped; flipped = (flipped - 1) & undefined) {
    for (int input = 0; input < 3; input++) {
      gb_u64 *copy = (gb_u64 *)(file + (input + 1) * WIDE_SLOT);
      const gb_u64 *bits = (const gb_u64 *)(warp->shadow->undefined + inputs[input]);
      memcpy(copy, warp->registers + inputs[input], GB_CPU_LANES * (size_t)sizes[input + 1]);
      for (uint32_t word = 0; flipped >> input & 1 && word < 4u * sizes[input + 1]; word++)
        copy[word] ^= bits[word];
    }
    at->compute(file, &trial, &trial + 1);
    for (uint32_t word = 0; word < 4u * sizes[0]; word++)
      ((gb_u64 *)changing)[word] |= ((gb_u64 *)file)[word] ^ gb_cpu_longs(warp, 0)[word];
  }
}

/* Applies the guesses whose paths join here, and gives the lanes that are still within one. */
static uint32_t join_guesses(gb_cpu_warp *warp, const gb_cpu_instruction *at) {
  gb_cpu_list *list = &warp->shadow->guesses;
  uint32_t within = 0;
  for (size_t index = list->count; index--;) {
    guess *guesses = list->items, *one = &guesses[index];
    uint32_t joined =
        at == warp->core->kernel->code + one->branch->join ? one->lanes & warp->active : 0;
    for (uint32_t output = 0; joined && output < one->branch->output_count; output++) {
      gb_cpu_register listed = one->branch->outputs[output];
      gb_cpu_taint_lanes(warp, listed & ~1u, size_of(listed), joined, joined, one->state);
    }
    within |= one->lanes &= ~joined;
    if (!one->lanes) *one = guesses[--list->count];
  }
  return within;
}

static void add_guess(gb_cpu_warp *warp, const gb_cpu_site *branch, uint32_t lanes, uint8_t state) {
  gb_cpu_list *list = &warp->shadow->guesses;
  guess *guesses = list->items;
  for (size_t index = 0; index < list->count; index++) {
    if (guesses[index].branch != branch) continue;
    guesses[index].lanes |= lanes;
    return;
  }
  *GB_CPU_APPEND(warp->core, list, guess) = (guess){branch, lanes, state | GB_CPU_COMPUTED};
}

void gb_cpu_follow_arithmetic(gb_cpu_warp *warp, const gb_cpu_instruction *at) {
  gb_cpu_warp_shadow *shadow = warp->shadow;
  if (shadow->guesses.count) join_guesses(warp, at);
  const gb_cpu_operation *operation = gb_cpu_site_of(warp, at)->operation;
  const gb_cpu_register inputs[] = {at->a, at->b, at->c};
  uint32_t undefined = 0, group = 0;
  uint8_t state = 0;
  for (int input = 0; input < 3; input++) {
    undefined |= gb_cpu_undefined_lanes(warp, inputs[input], operation->sizes[input + 1], &state);
    uint32_t own = shadow->in_flight[inputs[input] / GB_CPU_SLOT];
    group = own > group ? own : group;
  }
  if (undefined & warp->active && operation->category == GB_CPU_BITWISE) {
    _Alignas(32) char changing[WIDE_SLOT];
    find_changing_bits(warp, at, operation->sizes, changing);
    set_bits(warp, at->d, operation->sizes[0], warp->active, changing, state);
  } else {
    gb_cpu_taint_lanes(warp, at->d, operation->sizes[0], warp->active, undefined & warp->active,
                       state | GB_CPU_COMPUTED);
  }
  /* ptxas moves arithmetic behind the wait that it needs, so only an action is too early. */
  shadow->in_flight[at->d / GB_CPU_SLOT] = group;
}

void gb_cpu_follow_action(gb_cpu_warp *warp) {
  const gb_cpu_instruction *at = warp->at;
  const gb_cpu_site *site = gb_cpu_site_of(warp, at);
  uint32_t guessing = join_guesses(warp, at), lanes = warp->active, undefined;
  uint8_t state = 0;
  if (at->guard) {
    undefined = gb_cpu_undefined_lanes(warp, at->guard, 4, &state) & lanes;
    if (undefined && site->join) add_guess(warp, site, undefined, state);
    else if (undefined & ~guessing)
      gb_cpu_suspect(warp, gb_cpu_first(undefined), "branched on", state);
    lanes &= gb_cpu_ballot(gb_cpu_words(warp, at->guard)) ^ at->negation;
  }
  for (uint32_t input = 0; lanes && input < site->input_count; input++) {
    gb_cpu_register listed = site->inputs[input];
    require_delivered(warp, listed & ~1u, lanes);
    state = 0;
    undefined = gb_cpu_undefined_lanes(warp, listed & ~1u, size_of(listed), &state);
    if (!(undefined &= lanes & ~guessing)) continue;
    char did[100];
    snprintf(did, sizeof did, "gave %.60s, as an address or an operand,", site->opcode);
    gb_cpu_suspect(warp, gb_cpu_first(undefined), did, state);
  }
  for (uint32_t output = 0; !site->join && output < site->output_count; output++) {
    gb_cpu_register listed = site->outputs[output];
    set_bits(warp, listed & ~1u, size_of(listed), lanes, NULL, 0);
  }
}
