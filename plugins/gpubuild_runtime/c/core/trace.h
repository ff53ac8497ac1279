/* The GPUBUILD_TRACE file. A failure to write is reported; none of these unwinds. */
#pragma once

#include "device.h"

typedef enum gb_direction { GB_TO_DEVICE, GB_TO_HOST, GB_ON_DEVICE } gb_direction;

void gb_trace_launch(const gb_device *device, const gb_dispatch *dispatch);
void gb_trace_library(const gb_device *device, const char *name);
void gb_trace_copy(const gb_device *device, size_t bytes, gb_direction direction);

/* `op` is "alloc" or "free". */
void gb_trace_memory(const gb_device *device, const char *op, size_t bytes);

/* Closes the file, so that the next event reads GPUBUILD_TRACE again. No call may be running. */
void gb_trace_close(void);
