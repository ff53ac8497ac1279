#include "layout.h"

#include <string.h>

#include "pin.h"

void gb_layout_merge(gb_layout *layout) {
  int rank = 0;
  for (int axis = 0; axis < layout->rank; axis++) {
    gb_dimension next = layout->dimensions[axis];
    gb_dimension *last = rank ? &layout->dimensions[rank - 1] : NULL;
    if (!last && next.to == layout->width && next.from == layout->width)
      layout->width *= next.size;
    else if (last && next.to == last->to * last->size && next.from == last->from * last->size)
      last->size *= next.size;
    else
      layout->dimensions[rank++] = next;
  }
  layout->rank = rank;
}

void gb_layout_add(gb_layout *layout, gb_dimension added) {
  if (added.size == 1) return;
  if (added.to <= 0) {
    layout->to += (uintptr_t)((added.size - 1) * added.to);
    layout->from += (uintptr_t)((added.size - 1) * added.from);
    /* Of many writes to one place, only the last is left. */
    if (added.to == 0) return;
    added.to = -added.to;
    added.from = -added.from;
  }
  int at = layout->rank++;
  for (; at && layout->dimensions[at - 1].to > added.to; at--)
    layout->dimensions[at] = layout->dimensions[at - 1];
  layout->dimensions[at] = added;
}

void gb_layout_of(gb_layout *layout, const gb_view *to, const gb_view *from, int64_t width) {
  gb_byte_count("a memref", to->size, to->rank, to->sizes);
  layout->to = to->first;
  layout->from = from->first;
  layout->width = width;
  layout->rank = 0;
  for (int64_t axis = 0; axis < to->rank; axis++)
    if (to->sizes[axis] > 1)
      gb_layout_add(layout, (gb_dimension){to->sizes[axis], to->strides[axis] * to->size,
                                           from->strides[axis] * from->size});
  gb_layout_merge(layout);
}

size_t gb_layout_bytes(const gb_layout *layout) {
  size_t bytes = (size_t)layout->width;
  for (int axis = 0; axis < layout->rank; axis++) bytes *= (size_t)layout->dimensions[axis].size;
  return bytes;
}

/* Iterates over every dimension but `rows`, which `visit` takes whole. */
typedef struct traversal {
  const gb_layout *layout;
  int rows; /* -1 for none */
  void (*visit)(const struct traversal *traversal, uintptr_t to, uintptr_t from);
  gb_stream *stream;
  const void *value;
  size_t size;
} traversal;

static void descend(const traversal *traversal, int axis, uintptr_t to, uintptr_t from) {
  if (axis >= 0 && axis == traversal->rows) axis--;
  if (axis < 0) {
    traversal->visit(traversal, to, from);
    return;
  }
  gb_dimension along = traversal->layout->dimensions[axis];
  for (int64_t index = 0; index < along.size; index++)
    descend(traversal, axis - 1, to + (uintptr_t)(index * along.to),
            from + (uintptr_t)(index * along.from));
}

static void run(traversal traversal) {
  descend(&traversal, traversal.layout->rank - 1, traversal.layout->to, traversal.layout->from);
}

static gb_dimension rows_of(const traversal *traversal) {
  int64_t width = traversal->layout->width;
  return traversal->rows < 0 ? (gb_dimension){1, width, width}
                             : traversal->layout->dimensions[traversal->rows];
}

static inline void move_rows(uintptr_t to, uintptr_t from, gb_dimension rows, size_t width) {
  for (int64_t row = 0; row < rows.size; row++)
    memmove((void *)(to + (uintptr_t)(row * rows.to)),
            (const void *)(from + (uintptr_t)(row * rows.from)), width);
}

static void visit_host(const traversal *traversal, uintptr_t to, uintptr_t from) {
  /* A constant width makes each move one load and one store. */
  size_t width = (size_t)traversal->layout->width;
  if (width == 4) move_rows(to, from, rows_of(traversal), 4);
  else if (width == 8) move_rows(to, from, rows_of(traversal), 8);
  else move_rows(to, from, rows_of(traversal), width);
}

void gb_layout_copy_on_host(const gb_layout *layout) {
  run((traversal){.layout = layout, .rows = layout->rank ? 0 : -1, .visit = visit_host});
}

/* The longest dimension that a driver can take as the rows of one transfer; -1 if none. */
static int best_rows(const gb_layout *layout) {
  int best = -1;
  for (int axis = 0; axis < layout->rank; axis++) {
    gb_dimension along = layout->dimensions[axis];
    if (along.to < layout->width || along.from < layout->width) continue;
    if (best < 0 || along.size > layout->dimensions[best].size) best = axis;
  }
  return best;
}

/* How many of a side's bytes lie before the first edge of a pin; SIZE_MAX if all do. */
static size_t before_edge(const void *data, size_t pitch, const gb_transfer *transfer) {
  return gb_bytes_before_pin_edge(gb_span_at(data, (transfer->rows - 1) * pitch + transfer->width));
}

static size_t min(size_t a, size_t b) { return a < b ? a : b; }

/* CUDA refuses a transfer whose host side is only partly pinned, so one is cut at each edge. */
static void send(gb_stream *stream, gb_transfer rest) {
  while (rest.rows) {
    size_t to = before_edge(rest.to, rest.to_pitch, &rest);
    size_t from = before_edge(rest.from, rest.from_pitch, &rest), width = min(to, from);
    gb_transfer part = rest;
    if (width < rest.width) {
      part.rows = 1;
      part.width = width;
      gb_check(GB_DRIVER(stream->device, copy, stream->handle, &part));
      gb_copy_bytes(stream, (uintptr_t)rest.to + width, (uintptr_t)rest.from + width,
                    rest.width - width);
    } else {
      part.rows = min(rest.rows, 1 + min((to - rest.width) / rest.to_pitch,
                                         (from - rest.width) / rest.from_pitch));
      gb_check(GB_DRIVER(stream->device, copy, stream->handle, &part));
    }
    rest.to = (void *)((uintptr_t)rest.to + part.rows * rest.to_pitch);
    rest.from = (const void *)((uintptr_t)rest.from + part.rows * rest.from_pitch);
    rest.rows -= part.rows;
  }
}

static void visit_device(const traversal *traversal, uintptr_t to, uintptr_t from) {
  gb_dimension rows = rows_of(traversal);
  gb_transfer transfer = {
      .to = (void *)to,
      .from = traversal->value ? traversal->value : (const void *)from,
      .to_pitch = (size_t)rows.to,
      .from_pitch = (size_t)rows.from,
      .width = (size_t)traversal->layout->width,
      .rows = (size_t)rows.size,
  };
  gb_stream *stream = traversal->stream;
  if (traversal->value)
    gb_check(GB_DRIVER(stream->device, fill, stream->handle, &transfer, traversal->size));
  else send(stream, transfer);
}

void gb_layout_copy(gb_stream *stream, const gb_layout *layout) {
  run((traversal){layout, best_rows(layout), visit_device, stream, NULL, 0});
}

void gb_layout_fill(gb_stream *stream, const gb_layout *layout, const void *value, size_t size) {
  run((traversal){layout, best_rows(layout), visit_device, stream, value, size});
}

void gb_copy_bytes(gb_stream *stream, uintptr_t to, uintptr_t from, size_t bytes) {
  send(stream, (gb_transfer){(void *)to, (const void *)from, bytes, bytes, bytes, 1});
}
