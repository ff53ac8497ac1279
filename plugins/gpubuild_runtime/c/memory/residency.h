/* Where memory lies, and how enqueued work gets at it. All of it needs the call's lock held. */
#pragma once

#include "use.h"

/* Opens no device: without one, what the call does not know is taken to be host memory. Pinned
 * memory that has a mirror counts as GB_MEMORY_HOST. */
gb_place gb_locate(gb_span span);

/* Adds an array from outside to the call's `given`, which has room for it. Opens the device only
 * if the array is no plain host memory, and returns false if neither of the two can read it. */
bool gb_admit(gb_span span);

/* Readies views for the next op on `lane`, which the caller must enqueue and count with gb_issue
 * before it lets go of the lock. Empty views are left alone. */
void gb_reach(gb_lane *lane, gb_use *uses, size_t count);

/* The address at which kernels on `lane` reach a bare pointer; NULL if they cannot. */
void *gb_reach_pointer(gb_lane *lane, void *data);
