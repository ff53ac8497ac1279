#include "reorder.h"

/* Below this size, a call for each index is as cheap. */
enum { LONG = 64 };

/* The longest dimension along which the source repeats, or else runs backwards; -1 if none. */
static int longest(const gb_layout *layout, bool repeating) {
  int best = -1;
  for (int axis = 0; axis < layout->rank; axis++) {
    gb_dimension along = layout->dimensions[axis];
    if (along.size < LONG || (repeating ? along.from != 0 : along.from >= 0)) continue;
    if (best < 0 || along.size > layout->dimensions[best].size) best = axis;
  }
  return best;
}

/* `layout` with `count` other dimensions in place of `axis`. */
static void replace(gb_layout *result, const gb_layout *layout, int axis, int count,
                    const gb_dimension *others) {
  result->to = layout->to;
  result->from = layout->from;
  result->width = layout->width;
  result->rank = 0;
  for (int each = 0; each < layout->rank; each++)
    if (each != axis) gb_layout_add(result, layout->dimensions[each]);
  for (int each = 0; each < count; each++) gb_layout_add(result, others[each]);
  gb_layout_merge(result);
}

/* Copies one slice, and then doubles what has arrived until it is all there. */
static void repeat(gb_stream *stream, const gb_layout *layout, int axis, uintptr_t scratch) {
  gb_layout part, within = *layout;
  replace(&part, layout, axis, 0, NULL);
  gb_layout_reorder(stream, &part, scratch);

  within.from = within.to;
  for (int each = 0; each < within.rank; each++)
    within.dimensions[each].from = within.dimensions[each].to;
  gb_dimension along = within.dimensions[axis];
  for (int64_t done = 1, more; done < along.size; done += more) {
    more = done < along.size - done ? done : along.size - done;
    replace(&part, &within, axis, 1, &(gb_dimension){more, along.to, along.to});
    part.to += (uintptr_t)(done * along.to);
    gb_layout_copy(stream, &part);
  }
}

static int64_t group_size(int64_t size) {
  int64_t group = 1;
  while (group * group * 4 <= size) group *= 2;
  return group;
}

/* The dimension to reverse in two passes; -1 if none, or if another makes long enough rows. */
static int reversed(const gb_layout *layout) {
  int axis = longest(layout, false);
  for (int each = 0; each < layout->rank && axis >= 0; each++) {
    gb_dimension along = layout->dimensions[each];
    if (along.from > 0 && 4 * along.size > group_size(layout->dimensions[axis].size)) axis = -1;
  }
  return axis;
}

/* Splits the dimension into about as many groups as each has items. One pass reverses the order of
 * the groups, into `scratch`, and another reverses each of them. */
static void reverse(gb_stream *stream, const gb_layout *layout, int axis, uintptr_t scratch) {
  gb_dimension along = layout->dimensions[axis];
  int64_t group = group_size(along.size), groups = along.size / group, width = layout->width;
  gb_layout in = *layout, out = *layout, part;
  int64_t stride = width * along.size;
  for (int each = 0; each < layout->rank; each++) {
    if (each == axis) continue;
    in.dimensions[each].to = out.dimensions[each].from = stride;
    stride *= layout->dimensions[each].size;
  }
  in.to = out.from = scratch + (uintptr_t)((group - 1) * width);
  gb_dimension inward[] = {{groups, group * width, group * along.from},
                           {group, -width, along.from}};
  gb_dimension outward[] = {{groups, group * along.to, group * width}, {group, along.to, -width}};
  replace(&part, &in, axis, 2, inward);
  gb_layout_copy(stream, &part);
  replace(&part, &out, axis, 2, outward);
  gb_layout_copy(stream, &part);

  int64_t done = groups * group;
  if (done == along.size) return;
  replace(&part, layout, axis, 1, &(gb_dimension){along.size - done, along.to, along.from});
  part.to += (uintptr_t)(done * along.to);
  part.from += (uintptr_t)(done * along.from);
  gb_layout_copy(stream, &part);
}

size_t gb_layout_scratch(const gb_layout *layout) {
  return reversed(layout) < 0 ? 0 : gb_layout_bytes(layout);
}

void gb_layout_reorder(gb_stream *stream, const gb_layout *layout, uintptr_t scratch) {
  int axis;
  if ((axis = longest(layout, true)) >= 0) repeat(stream, layout, axis, scratch);
  else if (scratch && (axis = reversed(layout)) >= 0) reverse(stream, layout, axis, scratch);
  else gb_layout_copy(stream, layout);
}
