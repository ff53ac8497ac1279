/* The host's own use of memory. The call's lock must be held. */
#pragma once

#include "../memory/residency.h"

/* As gb_touch. */
bool gb_touch_span(unsigned access, gb_span span);

/* Host memory is about to go: waits for its users, and drops its mirrors and registrations. */
void gb_forget_span(gb_span span);
