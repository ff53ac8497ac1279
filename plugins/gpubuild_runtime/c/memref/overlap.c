/* Each question is whether some sum of multiples of strides falls in an interval. */
#include "overlap.h"

enum { MAX_STEPS = 1 << 20 };

/* Adds `stride` from 0 to `max` times. */
typedef struct term {
  int64_t stride, max;
} term;

typedef struct search {
  term *terms; /* by falling stride */
  int64_t count, steps;
} search;

static void add(search *sum, int64_t stride, int64_t max) {
  int64_t at = sum->count++;
  for (; at && sum->terms[at - 1].stride < stride; at--) sum->terms[at] = sum->terms[at - 1];
  sum->terms[at] = (term){stride, max};
}

static void add_axes(search *sum, const gb_view *view) {
  for (int64_t axis = 0; axis < view->rank; axis++) {
    int64_t stride = view->sizes[axis] > 1 ? view->strides[axis] * view->size : 0;
    if (stride) add(sum, stride < 0 ? -stride : stride, view->sizes[axis] - 1);
  }
}

static int64_t gcd(int64_t a, int64_t b) { return b ? gcd(b, a % b) : a; }

/* Whether the terms from `first` on can add up to a number from `low` to `high`. */
static bool reaches(search *sum, int64_t first, int64_t low, int64_t high) {
  if (high < 0) return false;
  if (low <= 0 || ++sum->steps > MAX_STEPS) return true;
  if (first == sum->count) return false;
  term largest = sum->terms[first++];
  while (first < sum->count && sum->terms[first].stride == largest.stride)
    largest.max += sum->terms[first++].max;
  int64_t rest = 0, divisor = largest.stride;
  for (const term *each = sum->terms + first; each < sum->terms + sum->count; each++) {
    rest += each->stride * each->max;
    divisor = gcd(divisor, each->stride);
  }
  if (high - high % divisor < low) return false;
  int64_t times = high / largest.stride < largest.max ? high / largest.stride : largest.max;
  for (; times >= 0 && times * largest.stride + rest >= low; times--)
    if (reaches(sum, first, low - times * largest.stride, high - times * largest.stride))
      return true;
  return false;
}

/* No memory is so large, and below it no sum overflows. */
static bool is_huge(const gb_view *view) { return gb_span_bytes(view->span) >> 60; }

bool gb_views_overlap(const gb_view *one, const gb_view *other) {
  if (!gb_overlaps(one->span, other->span)) return false;
  if (is_huge(one) || is_huge(other)) return true;
  term terms[one->rank + other->rank + 1];
  search sum = {terms, 0, 0};
  add_axes(&sum, one);
  add_axes(&sum, other);
  /* One's bytes are counted up from its lowest, and the other's down from its highest. */
  int64_t apart = (int64_t)(other->span.high - 1 - one->span.low);
  return reaches(&sum, 0, apart - (one->size - 1) - (other->size - 1), apart);
}

bool gb_view_overlaps_itself(const gb_view *view) {
  if (gb_view_is_empty(view) || gb_view_is_row_major(view)) return false;
  for (int64_t axis = 0; axis < view->rank; axis++)
    if (view->sizes[axis] > 1 && !view->strides[axis]) return true;
  if (is_huge(view)) return true;
  term terms[view->rank];
  search sum = {terms, 0, 0};
  add_axes(&sum, view);
  /* Two elements first differ along some axis, and along each later one by any amount. */
  int64_t inner = 0;
  for (int64_t axis = sum.count; axis--;) {
    term along = terms[axis];
    terms[axis].max--;
    if (reaches(&sum, axis, inner - along.stride, inner - along.stride)) return true;
    terms[axis].max = 2 * along.max;
    inner += along.stride * along.max;
  }
  return false;
}

bool gb_views_coincide(const gb_view *one, const gb_view *other) {
  for (int64_t axis = 0; axis < one->rank; axis++)
    if (one->sizes[axis] > 1 && one->strides[axis] != other->strides[axis]) return false;
  return one->first == other->first;
}
