/* Two views of one shape, reduced to the fewest dimensions, and how to move bytes between them. */
#pragma once

#include "../streams/token.h"
#include "../memref/view.h"

/* Each dimension has two items or more, and their product fits 63 bits. */
enum { GB_MAX_DIMENSIONS = 64 };

typedef struct gb_dimension {
  int64_t size;
  int64_t to, from; /* strides in bytes; `to` is positive, and rises with the dimension */
} gb_dimension;

/* Runs of `width` bytes, one at each index. */
typedef struct gb_layout {
  uintptr_t to, from;
  int64_t width;
  int rank;
  gb_dimension dimensions[GB_MAX_DIMENSIONS];
} gb_layout;

/* Of the first `width` bytes of each element. The views are not empty. */
void gb_layout_of(gb_layout *layout, const gb_view *to, const gb_view *from, int64_t width);

/* Adds a dimension with strides of any sign; then merges what has become contiguous. */
void gb_layout_add(gb_layout *layout, gb_dimension added);
void gb_layout_merge(gb_layout *layout);

size_t gb_layout_bytes(const gb_layout *layout);
void gb_layout_copy_on_host(const gb_layout *layout);

/* These enqueue on `stream`, whose device is entered, and count no op. */
void gb_layout_copy(gb_stream *stream, const gb_layout *layout);
void gb_layout_fill(gb_stream *stream, const gb_layout *layout, const void *value, size_t size);
void gb_copy_bytes(gb_stream *stream, uintptr_t to, uintptr_t from, size_t bytes);
