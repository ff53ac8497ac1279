#include "span_set.h"

#include <string.h>

#include "failure.h"

/* The index of the first span that ends after `address`. */
static size_t search(const gb_spans *set, uintptr_t address) {
  size_t low = 0, high = set->count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (set->items[middle].high > address) high = middle;
    else low = middle + 1;
  }
  return low;
}

/* Puts `count` spans, at most one more than it takes out, in place of those in [from, to). */
static void splice(gb_spans *set, size_t from, size_t to, const gb_span *spans, size_t count) {
  set->items = gb_grow(set->items, set->count, &set->capacity, sizeof(gb_span));
  memmove(set->items + from + count, set->items + to, (set->count - to) * sizeof(gb_span));
  memcpy(set->items + from, spans, count * sizeof(gb_span));
  set->count += count - (to - from);
}

void gb_spans_add(gb_spans *set, gb_span span) {
  size_t from = span.low ? search(set, span.low - 1) : 0, to = from;
  while (to < set->count && set->items[to].low <= span.high) span = gb_hull(span, set->items[to++]);
  splice(set, from, to, &span, 1);
}

void gb_spans_remove(gb_spans *set, gb_span span) {
  size_t from = search(set, span.low), to = from, count = 0;
  while (to < set->count && set->items[to].low < span.high) to++;
  if (from == to) return;
  gb_span ends[2], all = {set->items[from].low, set->items[to - 1].high};
  if (all.low < span.low) ends[count++] = (gb_span){all.low, span.low};
  if (all.high > span.high) ends[count++] = (gb_span){span.high, all.high};
  splice(set, from, to, ends, count);
}

const gb_span *gb_spans_first(const gb_spans *set, gb_span span) {
  size_t index = search(set, span.low);
  return index < set->count && set->items[index].low < span.high ? &set->items[index] : NULL;
}

bool gb_spans_cover(const gb_spans *set, gb_span span) {
  const gb_span *first = gb_spans_first(set, span);
  return first && gb_contains(*first, span);
}
