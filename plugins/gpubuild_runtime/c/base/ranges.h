/* Address ranges, and a search tree of them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The addresses from `low` up to but not including `high`. */
typedef struct gb_span {
  uintptr_t low, high;
} gb_span;

#define GB_EVERYWHERE ((gb_span){0, UINTPTR_MAX})

static inline gb_span gb_span_at(const void *data, size_t bytes) {
  return (gb_span){(uintptr_t)data, (uintptr_t)data + bytes};
}
static inline size_t gb_span_bytes(gb_span span) { return span.high - span.low; }
static inline bool gb_overlaps(gb_span a, gb_span b) { return a.low < b.high && b.low < a.high; }
static inline bool gb_contains(gb_span a, gb_span b) { return a.low <= b.low && b.high <= a.high; }
static inline gb_span gb_hull(gb_span a, gb_span b) {
  return (gb_span){a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high};
}

/* A node in a search tree of objects whose spans are disjoint and not empty. It is the first
 * member of each object. An empty tree is NULL. */
typedef struct gb_range {
  gb_span span;
  struct gb_range *left, *right;
} gb_range;

void gb_range_insert(gb_range **tree, gb_range *range);
void gb_range_remove(gb_range **tree, gb_range *range);

/* The lowest object that overlaps `span`, and the one after `range`; NULL if there is none. */
void *gb_range_first(gb_range *tree, gb_span span);
void *gb_range_next(gb_range *tree, const gb_range *range, gb_span span);

/* A set of addresses, as sorted spans that neither overlap nor meet. All zero is the empty set. */
typedef struct gb_spans {
  gb_span *items;
  size_t count, capacity;
} gb_spans;
