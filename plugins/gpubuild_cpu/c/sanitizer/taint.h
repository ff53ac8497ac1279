/* Undefined values in registers, and those that a wgmma has yet to deliver. */
#pragma once

#include "origins.h"

/* Whether the warp's instructions must be followed one by one. */
static inline bool gb_cpu_is_tainted(const gb_cpu_warp *warp) {
  const gb_cpu_warp_shadow *shadow = warp->shadow;
  return shadow &&
         (shadow->tainted || shadow->guesses.count || shadow->wgmma_issued > shadow->wgmma_done);
}

/* Before each instruction of a tainted warp: for arithmetic, once its result is in the scratch. */
void gb_cpu_follow_arithmetic(gb_cpu_warp *warp, const gb_cpu_instruction *at);
void gb_cpu_follow_action(gb_cpu_warp *warp);

/* Between a register and the states of `size` bytes for each lane, `stride` apart. The first is
 * false, and writes nothing, if those lanes are defined. For the second, no `states` define them.
 */
bool gb_cpu_register_states(gb_cpu_warp *warp, gb_cpu_register from, uint32_t lanes, uint32_t size,
                            uint8_t *states, uint32_t stride);
void gb_cpu_taint(gb_cpu_warp *warp, gb_cpu_register to, uint32_t lanes, uint32_t size,
                  const uint8_t *states, uint32_t stride);

/* The lanes in which a register of 4 or 8 bytes is undefined. `*state` takes in its own. */
uint32_t gb_cpu_undefined_lanes(const gb_cpu_warp *warp, gb_cpu_register at, uint32_t size,
                                uint8_t *state);

/* Of the `lanes` of a register, some become `undefined` and the others defined. */
void gb_cpu_taint_lanes(gb_cpu_warp *warp, gb_cpu_register to, uint32_t size, uint32_t lanes,
                        uint32_t undefined, uint8_t state);
