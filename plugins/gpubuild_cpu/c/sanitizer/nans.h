/* Tells, once in a process, of an instruction that made a NaN from operands that had none. */
#pragma once

#include "state.h"

/* For arithmetic, once its result is in the scratch. */
void gb_cpu_look_for_nan(gb_cpu_warp *warp, const gb_cpu_instruction *at);

/* For the running action. */
void gb_cpu_note_nan(const gb_cpu_warp *warp, uint32_t lane);
