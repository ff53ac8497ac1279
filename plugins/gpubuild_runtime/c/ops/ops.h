/* What the ops offer beyond gpubuild/calls.h. Each file uses only those before it. */
#pragma once

#include "../memory/residency.h"

/* root_buffers.c */

/* Makes a use cover the whole allocation, stack buffer, global or caller's array that its memref
 * lies in. The call's lock must be held. */
void gb_widen_to_root(gb_use *use);

/* Ends what gb_note_stack_buffer began. */
void gb_drop_root_buffer(gb_span span);

/* host_access.c */

/* As gb_touch. Here and in copy.c, the call's lock must be held. */
bool gb_touch_span(unsigned access, gb_span span);

/* Host memory is about to go: waits for its users, and drops its mirrors and registrations. */
void gb_forget_span(gb_span span);

/* alloc.c */

/* gb_block_free, which first ends all other use of host memory. The call's lock must be held. */
void gb_deallocate(gb_queue queue, gb_block *block);

/* Frees the kept block at `data`, on its own device. */
void gb_free_kept(void *data);

/* copy.c */

/* gb_copy, or with `stay` gb_assign. `op` names it in messages. */
void gb_copy_view(const char *op, gb_queue queue, const gb_view *to, const gb_view *from,
                  bool stay);

/* A new block that holds the view's elements in row-major order. */
gb_block *gb_clone_view(const char *op, gb_queue queue, const gb_view *view, bool on_device);

/* Copies such a block to a view of the same sizes, and frees it. */
void gb_restore_view(const char *op, gb_queue queue, const gb_view *to, gb_block *clone, bool stay);

/* state.c */

/* Lets the next call have the models' state, after the work that this one leaves. It never unwinds.
 */
void gb_state_release(void);

/* Gives back what orders that work on the entered `device`. */
void gb_state_unload(gb_device *device);
