/* The buffers that views of host memory lie in, for kernels that reach past a view. */
#pragma once

#include "../memory/use.h"

/* Makes a use cover the whole allocation, stack buffer, global or caller's array that its memref
 * lies in. The call's lock must be held. */
void gb_widen_to_root(gb_use *use);

/* Ends what gb_note_stack_buffer began. */
void gb_drop_root_buffer(gb_span span);
