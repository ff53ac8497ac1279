/* Copies along a dimension that runs backwards or stands still. A driver cannot take either as the
 * rows of a transfer, so gb_layout_copy would cost a call for each element. */
#pragma once

#include "layout.h"

/* gb_layout_copy in far fewer transfers where the source repeats or runs backwards. `scratch` is
 * device memory of the size that gb_layout_scratch gives, or 0 if that is 0. */
size_t gb_layout_scratch(const gb_layout *layout);
void gb_layout_reorder(gb_stream *stream, const gb_layout *layout, uintptr_t scratch);
