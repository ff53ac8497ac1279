/* Where undefined values come from, and the report of one's use. */
#pragma once

#include "state.h"

/* The state of a value that the running instruction has got from `source`. */
uint8_t gb_cpu_origin_here(const gb_cpu_warp *warp, const char *source);

/* "uninitialized: kernel k read it at file:line from…" */
gb_cpu_text gb_cpu_name_origin(uint8_t state);

/* The launch will fail because a lane `did` something with such a value, unless it has a race. */
void gb_cpu_suspect(const gb_cpu_warp *warp, uint32_t lane, const char *did, uint8_t state);

/* One that arithmetic has used, if there is one; 0 if all are defined. */
static inline uint8_t gb_cpu_worst_state(uint8_t state, uint8_t other) {
  return !state || (other > GB_CPU_UNWRITTEN && other & ~state & GB_CPU_COMPUTED) ? other : state;
}
