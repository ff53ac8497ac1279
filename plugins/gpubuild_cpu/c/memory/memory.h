/* The memory that kernels can reach, as a table of regions.
 *
 * A device address is the address of its data with a tag in bits 48 to 55, where no mapping can be,
 * so the host faults on it. Successive allocations get different tags, so an address that strays
 * into a neighbour, or outlives its allocation, matches no region. The table belongs to no open
 * device, since callers may keep memory past `close`. */
#pragma once

#include <stdatomic.h>

#include "gpubuild/driver.h"

/* Memory that nothing has written holds a NaN of every float type: bytes of 0xFF, or if its use is
 * checked, a word that data is unlikely to hold. */
#define GB_CPU_UNWRITTEN_WORD 0xFFFDFFF9u
void gb_cpu_poison(void *data, size_t bytes);

typedef enum gb_cpu_origin {
  GB_CPU_ALLOCATED,
  GB_CPU_REGISTERED,
  GB_CPU_HEAP, /* from malloc in a kernel */
  GB_CPU_VARIABLE,
  GB_CPU_CONSTANT,
} gb_cpu_origin;

/* What the sanitizer keeps for a region starts with this. */
typedef struct gb_cpu_attachment {
  void (*destroy)(struct gb_cpu_attachment *attachment);
} gb_cpu_attachment;

typedef struct gb_cpu_region {
  uintptr_t address;
  size_t bytes; /* with the padding that a GPU forgives accesses to */
  char *data;
  gb_memory kind;
  gb_cpu_origin origin;
  bool claimed;
  atomic_uint references; /* the table is one */

  /* Other libraries, which may be of an older release, share only the members above. */
  size_t first, end; /* the bytes that were asked for */
  atomic_bool is_lent;
  gb_cpu_attachment *_Atomic attachment;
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
gb_status gb_cpu_pin(void *data, size_t bytes, gb_error *error);

/* Giving memory back takes two steps, as a stream may come between them. Only the first claim of
 * the address at which a region starts finds it. */
gb_cpu_region *gb_cpu_claim(const void *address, gb_cpu_origin origin);
void gb_cpu_remove(gb_cpu_region *region);
void gb_cpu_empty_heap(void);

/* Under checks it takes host memory from malloc, so that a kernel's use of it is one after free. */
bool gb_cpu_quarantine(void *data, size_t bytes);

/* The region around `address`, or NULL. Its data stays until it is released, even if removed.
 * gb_cpu_retain also finds the device memory of other libraries in the process. */
gb_cpu_region *gb_cpu_retain(uintptr_t address, bool *is_own);
gb_cpu_region *gb_cpu_retain_own(uintptr_t address);
void gb_cpu_release(gb_cpu_region *region);

gb_memory gb_cpu_locate(uintptr_t address);

/* Says what is wrong with an access that starts at `address` and lies in no region. */
void gb_cpu_explain(uintptr_t address, char *text, size_t size);

/* Poisoned storage that is aligned to 256 bytes. */
char *gb_cpu_storage_take(size_t bytes);
void gb_cpu_storage_give(char *data, size_t bytes);
