/* Reads a blob, as encoding.py writes it, and gives its variables their memory. */
#pragma once

#include "core/program.h"
#include "gpubuild/driver.h"

gb_status gb_cpu_load(void *device, const gb_blob *blob, void **module, gb_error *error);
void gb_cpu_unload(void *device, void *module);
