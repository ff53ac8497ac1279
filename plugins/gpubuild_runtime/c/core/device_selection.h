/* Which device a call runs on. */
#pragma once

#include "failure.h"

/* This context's device, open and entered. The first use chooses it. */
gb_device *gb_need_device(void);

/* Likewise if that would open nothing and say nothing; else NULL. */
gb_device *gb_device_if_open(void);

/* This thread's choice, else the environment's; NULL until one is made. It needs no context. */
gb_device *gb_chosen_device(void);

/* Makes this thread's choice, by a value of GPUBUILD_DEVICE. NULL drops it, and needs no context.
 */
void gb_choose_device(void *name);

/* Makes the next call read GPUBUILD_DEVICE again. */
void gb_forget_choice(void);

/* The driver's device for a gpu.set_default_device. */
gb_device *gb_find_device(const gb_driver *driver, int32_t ordinal);
