/* Loading kernels on a device, which must be entered. */
#pragma once

#include "failure.h"

const gb_loaded_kernel *gb_load_kernel(gb_device *device, const gb_kernel *kernel);

/* Also sets aside their stacks. */
void gb_load_all_kernels(gb_device *device);

void gb_unload_kernels(gb_device *device);
