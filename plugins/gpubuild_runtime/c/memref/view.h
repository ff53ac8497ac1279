/* Memrefs as the runtime reads them. */
#pragma once

#include "gpubuild/program.h"
#include "../base/ranges.h"

typedef struct gb_view {
  void *allocated;
  uintptr_t first; /* the element whose indices are all 0 */
  int64_t size;    /* bytes of an element */
  int64_t rank;
  const int64_t *sizes, *strides;
  gb_span span; /* the least that holds every element; {0, 0} if there is none */
} gb_view;

static inline bool gb_view_is_empty(const gb_view *view) { return view->span.high == 0; }
static inline size_t gb_padded(size_t bytes) { return (bytes + 7) & ~(size_t)7; }

/* The bytes that a memref of `rank`, which may be GB_UNRANKED, takes in a pack. */
static inline size_t gb_packed_bytes(int64_t rank) {
  return rank == GB_UNRANKED ? sizeof(gb_unranked) : sizeof(gb_memref) + 16 * (size_t)rank;
}

/* Reads the memref at the start of `pack`. The view points into the descriptor. Where
 * gb_view_measure is false, the first fails and the second is false. */
gb_view gb_view_of(int64_t size, int64_t rank, const void *pack);
bool gb_view_read(gb_view *view, int64_t size, int64_t rank, const void *pack);

/* Sets `span` from the other members. False if a size is negative or the span overflows. */
bool gb_view_measure(gb_view *view);

/* A view of `*bytes` bytes in a row. */
gb_view gb_view_of_bytes(const void *data, const int64_t *bytes);

bool gb_view_is_row_major(const gb_view *view);
void gb_row_major_strides(int64_t rank, const int64_t *sizes, int64_t *strides);

/* `size` times every one of `sizes`. Fails, naming `op`, if one is negative or that overflows. */
size_t gb_byte_count(const char *op, int64_t size, int64_t rank, const int64_t *sizes);

/* Formats sizes or strides for a message: "[4, ?]". */
typedef struct gb_list_text {
  char text[200];
} gb_list_text;
gb_list_text gb_format_list(int64_t count, const int64_t *numbers);
