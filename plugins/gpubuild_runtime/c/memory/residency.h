/* Where memory lies, and how enqueued work gets at it. All of it needs the call's lock held. */
#ifndef GPUBUILD_MEMORY_H
#define GPUBUILD_MEMORY_H

#include "../streams/queue.h"
#include "../memref/view.h"

/* More bits for an access. */
enum {
  GB_OVERWRITES = 16, /* every element is written, and none is read */
  GB_IN_PLACE = 32,   /* host memory is used where it is; no mirror of it may be newer */
};

typedef struct gb_place {
  gb_memory memory;       /* as this context's device sees it */
  uintptr_t shift;        /* for GB_MEMORY_PINNED, what the device adds to an address */
  gb_span whole;          /* the buffer around the span if that is known, else the span */
  struct gb_block *block; /* if this call allocated it */
} gb_place;

/* Opens no device: without one, what the call does not know is taken to be host memory. Pinned
 * memory that has a mirror counts as GB_MEMORY_HOST. */
gb_place gb_locate(gb_span span);

/* Adds an array from outside to the call's `given`, which has room for it. Opens the device only
 * if the array is no plain host memory, and returns false if neither of the two can read it. */
bool gb_admit(gb_span span);

static inline bool gb_is_on_host(gb_memory memory) {
  return memory == GB_MEMORY_HOST || memory == GB_MEMORY_PINNED;
}

/* One view of an op. gb_reach fills in the members after `base`. */
typedef struct gb_use {
  gb_view view;
  unsigned access;
  uintptr_t base; /* an address that a device copy must align for the widest access; or 0 */
  gb_place place;
  uintptr_t shift; /* what the device adds to the view's addresses */
  struct gb_mirror *mirror;
  int64_t whole_bytes; /* the size in a view that gb_widen has made */
} gb_use;

/* Readies views for the next op on `lane`, which the caller must enqueue and count with gb_issue
 * before it lets go of the lock. Empty views are left alone. */
void gb_reach(gb_lane *lane, gb_use *uses, size_t count);

/* The address at which kernels on `lane` reach a bare pointer; NULL if they cannot. */
void *gb_reach_pointer(gb_lane *lane, void *data);

/* gb_touch. */
bool gb_touch_span(unsigned access, gb_span span);

/* Host memory is about to go: waits for its users, and drops its mirrors and registrations. */
void gb_forget_span(gb_span span);

/* gb_copy, or with `stay` gb_assign. `op` names it in messages. */
void gb_copy_view(const char *op, gb_queue queue, const gb_view *to, const gb_view *from,
                  bool stay);

/* A new block that holds the view's elements in row-major order. */
struct gb_block *gb_clone_view(const char *op, gb_queue queue, const gb_view *view, bool on_device);

/* Copies such a block to a view of the same sizes, and frees it. */
void gb_restore_view(const char *op, gb_queue queue, const gb_view *to, struct gb_block *clone,
                     bool stay);

#endif
