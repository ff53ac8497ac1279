/* Where memory lies, and how enqueued work gets at it. All of it needs the call's lock held. */
#pragma once

#include "use.h"

/* Opens no device: without one, what the call does not know is taken to be host memory. Pinned
 * memory that has a mirror counts as GB_MEMORY_HOST. */
gb_location gb_locate(gb_span span);

/* Adds an array from outside to `caller_arrays`, which has space for it. Opens the device only
 * if the array is no plain host memory, and returns false if neither of the two can read it. */
bool gb_add_caller_array(gb_span span);

/* The same for a pointer, which need not be an address at all. */
void gb_add_caller_pointer(const void *data);

/* Makes views accessible to the device for the next op on `stream`, which the caller must enqueue
 * and count with gb_issue before it releases the lock. Empty views are left alone. */
void gb_make_resident(gb_stream *stream, gb_use *uses, size_t count);

/* The address at which kernels on `stream` reach a bare pointer; NULL if they cannot. */
void *gb_device_pointer(gb_stream *stream, void *data);
