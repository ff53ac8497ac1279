/* Copies and fills that the program asks for. The call's lock must be held. */
#pragma once

#include "../memory/use.h"

/* gb_copy, or with `stay` gb_assign. `op` names it in messages. */
void gb_copy_view(const char *op, gb_queue queue, const gb_view *to, const gb_view *from,
                  bool stay);

/* A new block that holds the view's elements in row-major order. */
gb_block *gb_clone_view(const char *op, gb_queue queue, const gb_view *view, bool on_device);

/* Copies such a block to a view of the same sizes, and frees it. */
void gb_restore_view(const char *op, gb_queue queue, const gb_view *to, gb_block *clone, bool stay);
