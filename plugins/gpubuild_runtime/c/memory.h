/* Where memory lies, and how enqueued work gets at it. All of it needs the call's lock held. */
#ifndef GPUBUILD_MEMORY_H
#define GPUBUILD_MEMORY_H

#include "queue.h"
#include "view.h"

/* With GB_WRITES: every element is written, and none is read. */
enum { GB_OVERWRITES = 16 };

typedef struct gb_place {
  gb_memory memory;       /* as this context's device sees it */
  uintptr_t shift;        /* for GB_MEMORY_PINNED, what the device adds to an address */
  gb_span whole;          /* the buffer around the span if that is known, else the span */
  struct gb_block *block; /* if this call allocated it */
} gb_place;

/* Opens no device: without one, what the call does not know is taken to be host memory. Pinned
 * memory that has a mirror counts as GB_MEMORY_HOST. */
gb_place gb_locate(gb_span span);

/* Locates an array from outside, and opens the device only if the host cannot read it. */
gb_given gb_locate_given(gb_span span);

/* Readies a view that is not empty for the next op on `lane`, which the caller must enqueue and
 * count with gb_issue. Returns what to add to the view's addresses. An op with several views must
 * reach them all again until the call's `moves` stays the same. */
uintptr_t gb_reach(gb_lane *lane, const gb_view *view, unsigned access);

/* The address at which kernels on `lane` reach a bare pointer; NULL if they cannot. */
void *gb_reach_pointer(gb_lane *lane, void *data);

/* gb_touch. */
void gb_touch_span(unsigned access, gb_span span);

/* Host memory is about to go: waits for its users, and drops its mirrors and registrations. */
void gb_forget_span(gb_span span);

/* gb_copy, or with `stay` gb_assign. `op` names it in messages. */
void gb_copy_view(const char *op, gb_queue queue, const gb_view *to, const gb_view *from, bool stay);

#endif
