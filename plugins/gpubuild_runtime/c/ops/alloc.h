/* gpu.alloc, memref.alloc and their deallocs. */
#pragma once

#include "../memory/block.h"

/* gb_block_free, which first ends all other use of host memory. The call's lock must be held. */
void gb_deallocate(gb_queue queue, gb_block *block);

/* Frees the kept block at `data`, on its own device. */
void gb_free_kept(void *data);
