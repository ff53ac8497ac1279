/* The operations of a gb_spans. Those that change it fail the call if memory runs out. */
#pragma once

#include "../base/ranges.h"

void gb_spans_add(gb_spans *set, gb_span span);
void gb_spans_remove(gb_spans *set, gb_span span);

/* The lowest of the set's spans that overlaps `span`, whole; NULL if there is none. */
const gb_span *gb_spans_first(const gb_spans *set, gb_span span);
bool gb_spans_cover(const gb_spans *set, gb_span span);
