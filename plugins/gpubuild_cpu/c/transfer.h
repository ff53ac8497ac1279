/* What a stream does to memory besides launches, done at once. With an `order`, it is checked for
 * races. */
#pragma once

#include "core/grid.h"
#include "memory/memory.h"

gb_status gb_cpu_copy(const gb_transfer *transfer, const gb_cpu_order *order, gb_error *error);
gb_status gb_cpu_fill(const gb_transfer *transfer, uint32_t word, const gb_cpu_order *order,
                      gb_error *error);
gb_status gb_cpu_free(gb_cpu_region *region, const gb_cpu_order *order, gb_error *error);

/* Memory that a library's routine uses. It is retained, if that gives GB_OK. */
typedef struct gb_cpu_buffer {
  char *data;
  gb_cpu_region *region;
} gb_cpu_buffer;

gb_status gb_cpu_borrow(const void *address, size_t bytes, bool writes, const gb_cpu_order *order,
                        gb_cpu_buffer *buffer, gb_error *error);
