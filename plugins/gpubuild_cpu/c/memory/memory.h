/* The memory that kernels can reach, as a table of regions.
 *
 * A device address is the address of its data with a tag in bits 48 to 55, where no mapping can be,
 * so the host faults on it. Successive allocations get different tags, so an address that strays
 * into a neighbour, or outlives its allocation, matches no region. The table belongs to no open
 * device, since callers may keep memory past `close`. */
#pragma once

#include <stdatomic.h>

#include "gpubuild/driver.h"

/* Each byte of memory that nothing has written: a NaN in every float type, and -1 as an integer. */
enum { GB_CPU_POISON = 0xFF };

typedef enum gb_cpu_origin {
  GB_CPU_ALLOCATED,
  GB_CPU_REGISTERED,
  GB_CPU_HEAP, /* from malloc in a kernel */
} gb_cpu_origin;

typedef struct gb_cpu_region {
  uintptr_t address;
  size_t bytes;
  char *data;
  gb_memory kind;
  gb_cpu_origin origin;
  bool claimed;
  atomic_uint references; /* the table is one */
} gb_cpu_region;

static inline bool gb_cpu_is_device_address(uintptr_t address) { return address >> 55 == 1; }

static inline bool gb_cpu_lies_in(uintptr_t address, size_t bytes, uintptr_t start, size_t size) {
  return address - start <= size && bytes <= size - (address - start);
}

static inline gb_status gb_cpu_no_memory(gb_error *error) {
  return gb_error_set(error, GB_OUT_OF_MEMORY, "the cpu device is out of host memory");
}

/* NULL if memory runs out. */
void *gb_cpu_allocate(gb_memory kind, gb_cpu_origin origin, size_t bytes);
gb_status gb_cpu_register(void *data, size_t bytes, gb_error *error);

/* Giving memory back takes two steps, as a stream may come between them. Only the first claim of
 * the address at which a region starts finds it. */
gb_cpu_region *gb_cpu_claim(const void *address, gb_cpu_origin origin);
void gb_cpu_remove(gb_cpu_region *region);
void gb_cpu_empty_heap(void);

/* The region around `address`, or NULL. Its data stays until it is released, even if removed.
 * gb_cpu_retain also finds the device memory of other libraries in the process. */
gb_cpu_region *gb_cpu_retain(uintptr_t address);
gb_cpu_region *gb_cpu_retain_own(uintptr_t address);
void gb_cpu_release(gb_cpu_region *region);

gb_memory gb_cpu_locate(uintptr_t address);

/* Says what is wrong with an access that starts at `address` and lies in no region. */
void gb_cpu_explain(uintptr_t address, char *text, size_t size);

/* Storage that is aligned to 256 bytes and full of GB_CPU_POISON. */
char *gb_cpu_storage_take(size_t bytes);
void gb_cpu_storage_give(char *data, size_t bytes);

/* transfer.c: copies and fills, done at once. */
gb_status gb_cpu_copy(const gb_transfer *transfer, gb_error *error);
gb_status gb_cpu_fill(const gb_transfer *transfer, uint32_t word, gb_error *error);
