/* gpu.host_register. A *pin* is a range that a device can reach; calls that register the same
 * memory share it, each through a *registration* that ends with the call at the latest. Where no
 * pin can serve, a mirror does. The call's lock must be held. */
#pragma once

#include "../streams/token.h"

/* Registers `span` with the entered device, unless another pin is in the way or the driver refuses.
 */
void gb_pin(gb_device *device, gb_span span);

/* Count the call's registrations of a span. The first is false if the call has none yet. */
bool gb_pin_retain(gb_span span);
void gb_pin_release(gb_span span);

/* If this call has registered all of `span` for `device`, gives what to add to its addresses. */
bool gb_pin_shift(const gb_device *device, gb_span span, uintptr_t *shift);

/* Asks the entered device where `span` lies. The runtime's pins count as GB_MEMORY_HOST, since
 * their calls may end at any time. */
gb_memory gb_ask_device(gb_device *device, gb_span span);

/* The bytes of `span` before any pin first begins or ends inside it; SIZE_MAX if none does. */
size_t gb_bytes_before_pin_edge(gb_span span);

/* Waits for the call's work if it has registered any of `span`, and unregisters that. */
void gb_pins_drop(gb_span span);

/* Unregisters all, once the call's work has ended. It needs no lock. */
void gb_pins_end(void);
