/* The table of regions. */
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>

#include "../host/checks.h"
#include "memory.h"

enum { PADDING = 256, HEAP_PADDING = 16, REMEMBERED = 64, NEAR = 1 << 24 };
enum { MAX_QUARANTINED = 16 << 20, MAX_QUARANTINED_FROM_HOST = 1 << 20 };

/* As on an H100, with CUDA's default limit for malloc in kernels. */
static const size_t CAPACITY = (size_t)80 << 30, HEAP_CAPACITY = 8 << 20;

static struct {
  pthread_mutex_t lock;
  void *tree;
  size_t used, heap_used;
  unsigned allocations, removals;
  gb_cpu_region removed[REMEMBERED]; /* the latest, to name a use after free as one */
  /* An address that the host shares has no tag, so checks keep it from being used again at once. */
  gb_cpu_region *quarantined[REMEMBERED];
} table = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Regions that overlap are equal. */
static int compare(const void *left, const void *right) {
  const gb_cpu_region *a = left, *b = right;
  if (a->address < b->address) return b->address - a->address >= a->bytes ? -1 : 0;
  return a->address - b->address >= b->bytes;
}

static gb_cpu_region *overlapping(uintptr_t address, size_t bytes) {
  gb_cpu_region key = {.address = address, .bytes = bytes};
  gb_cpu_region **found = tfind(&key, &table.tree, compare);
  return found ? *found : NULL;
}

static size_t *usage_of(gb_cpu_origin origin) {
  return origin == GB_CPU_HEAP ? &table.heap_used : &table.used;
}

/* Fails if the region overlaps another. */
static bool insert(gb_cpu_region *region) {
  gb_cpu_region **found = tsearch(region, &table.tree, compare);
  if (!found || *found != region) return false;
  if (region->origin != GB_CPU_REGISTERED) *usage_of(region->origin) += region->bytes;
  return true;
}

void *gb_cpu_allocate(gb_memory kind, gb_cpu_origin origin, size_t bytes) {
  size_t capacity = origin == GB_CPU_HEAP ? HEAP_CAPACITY : CAPACITY;
  size_t padding = origin == GB_CPU_HEAP ? HEAP_PADDING : PADDING;
  if (bytes > capacity) return NULL;
  size_t asked = bytes;
  bytes = bytes ? (bytes + padding - 1) / padding * padding : padding;
  gb_cpu_region *region = malloc(sizeof *region);
  char *data = region ? gb_cpu_storage_take(bytes) : NULL;
  if (!data) {
    free(region);
    return NULL;
  }
  uintptr_t address = (uintptr_t)data;
  pthread_mutex_lock(&table.lock);
  if (kind == GB_MEMORY_DEVICE) address |= (uintptr_t)(0x81 + table.allocations++ % 126) << 48;
  *region = (gb_cpu_region){address, bytes, data, kind, origin, .references = 1, .end = asked};
  bool inserted = *usage_of(origin) + bytes <= capacity && insert(region);
  pthread_mutex_unlock(&table.lock);
  if (inserted) return (void *)address;
  gb_cpu_release(region);
  return NULL;
}

gb_status gb_cpu_pin(void *data, size_t bytes, gb_error *error) {
  uintptr_t address = (uintptr_t)data;
  if (!data || !bytes || gb_cpu_is_device_address(address)) {
    return gb_error_set(error, GB_DEVICE_ERROR,
                        "cannot register %zu bytes at %p: they are not host memory", bytes, data);
  }
  gb_cpu_region *region = malloc(sizeof *region);
  if (!region) return gb_cpu_no_memory(error);
  *region = (gb_cpu_region){address,           bytes,           data,        GB_MEMORY_PINNED,
                            GB_CPU_REGISTERED, .references = 1, .end = bytes};
  pthread_mutex_lock(&table.lock);
  bool inserted = insert(region);
  pthread_mutex_unlock(&table.lock);
  if (inserted) return GB_OK;
  free(region);
  return gb_error_set(error, GB_DEVICE_ERROR,
                      "cannot register %zu bytes at %p: kernels can already reach some of them",
                      bytes, data);
}

gb_cpu_region *gb_cpu_claim(const void *address, gb_cpu_origin origin) {
  pthread_mutex_lock(&table.lock);
  gb_cpu_region *region = overlapping((uintptr_t)address, 1);
  bool found = region && region->address == (uintptr_t)address && region->origin == origin &&
               !region->claimed;
  if (found) region->claimed = true;
  pthread_mutex_unlock(&table.lock);
  return found ? region : NULL;
}

static void remember(gb_cpu_region *region) {
  unsigned slot = table.removals++ % REMEMBERED;
  table.removed[slot] = (gb_cpu_region){.address = region->address, .bytes = region->bytes};
  if (table.quarantined[slot]) gb_cpu_release(table.quarantined[slot]);
  bool is_kept = gb_cpu_checks() & GB_CPU_BOUNDS && region->kind != GB_MEMORY_DEVICE &&
                 region->bytes <= MAX_QUARANTINED;
  table.quarantined[slot] = is_kept ? region : NULL;
  region->references += is_kept;
}

static void erase(gb_cpu_region *region) {
  tdelete(region, &table.tree, compare);
  if (region->origin == GB_CPU_REGISTERED) return;
  *usage_of(region->origin) -= region->bytes;
  remember(region);
}

bool gb_cpu_quarantine(void *data, size_t bytes) {
  bool is_wanted = gb_cpu_checks() & GB_CPU_BOUNDS && bytes && bytes <= MAX_QUARANTINED_FROM_HOST;
  gb_cpu_region *region = is_wanted ? malloc(sizeof *region) : NULL;
  if (!region) return false;
  *region = (gb_cpu_region){(uintptr_t)data, bytes, data, GB_MEMORY_SHARED, .references = 0};
  pthread_mutex_lock(&table.lock);
  remember(region);
  pthread_mutex_unlock(&table.lock);
  return true;
}

void gb_cpu_remove(gb_cpu_region *region) {
  pthread_mutex_lock(&table.lock);
  erase(region);
  pthread_mutex_unlock(&table.lock);
  gb_cpu_release(region);
}

/* Erases the heap's regions among the `bytes` at `address`, which no region straddles. */
static void empty_heap_in(uintptr_t address, size_t bytes) {
  gb_cpu_region *region = bytes && table.heap_used ? overlapping(address, bytes) : NULL;
  if (!region) return;
  uintptr_t start = region->address, end = start + region->bytes;
  if (region->origin == GB_CPU_HEAP) {
    erase(region);
    gb_cpu_release(region);
  }
  empty_heap_in(address, start - address);
  empty_heap_in(end, address + bytes - end);
}

void gb_cpu_empty_heap(void) {
  pthread_mutex_lock(&table.lock);
  empty_heap_in(0, SIZE_MAX);
  pthread_mutex_unlock(&table.lock);
}

gb_cpu_region *gb_cpu_retain_own(uintptr_t address) {
  pthread_mutex_lock(&table.lock);
  gb_cpu_region *region = overlapping(address, 1);
  if (region) region->references++;
  pthread_mutex_unlock(&table.lock);
  return region;
}

void gb_cpu_release(gb_cpu_region *region) {
  if (--region->references) return;
  if (region->attachment) region->attachment->destroy(region->attachment);
  if (region->origin != GB_CPU_REGISTERED) gb_cpu_storage_give(region->data, region->bytes);
  free(region);
}

static bool was_removed(uintptr_t address) {
  for (const gb_cpu_region *old = table.removed; old < table.removed + REMEMBERED; old++) {
    if (address - old->address < old->bytes) return true;
  }
  return false;
}

static const gb_cpu_region *near(uintptr_t address) {
  size_t reach = gb_cpu_is_device_address(address) ? NEAR : PADDING;
  const gb_cpu_region *region = overlapping(address - reach, reach + 1);
  return region ? region : overlapping(address, reach);
}

/* A device address that is no longer good is reported, with the reason, by whatever uses it. */
gb_memory gb_cpu_locate(uintptr_t address) {
  if (gb_cpu_is_device_address(address)) return GB_MEMORY_DEVICE;
  pthread_mutex_lock(&table.lock);
  const gb_cpu_region *region = overlapping(address, 1);
  for (gb_cpu_region **old = table.quarantined; !region && old < table.quarantined + REMEMBERED;
       old++)
    if (*old && address - (*old)->address < (*old)->bytes) region = *old;
  gb_memory kind = region ? region->kind : GB_MEMORY_HOST;
  pthread_mutex_unlock(&table.lock);
  return kind;
}

void gb_cpu_explain(uintptr_t address, char *text, size_t size) {
  bool on_device = gb_cpu_is_device_address(address);
  pthread_mutex_lock(&table.lock);
  const gb_cpu_region *region = overlapping(address, 1);
  if (!region && address >= PADDING) region = near(address);
  if (was_removed(address) && !overlapping(address, 1)) {
    snprintf(text, size, "that memory has been freed");
  } else if (region) {
    snprintf(text, size, "out of bounds, at offset %lld of %s %zu bytes",
             (long long)(address - region->address - region->first),
             region->origin == GB_CPU_REGISTERED ? "a registered range of"
             : region->origin >= GB_CPU_VARIABLE ? "a variable of"
                                                 : "an allocation of",
             region->end - region->first);
  } else if (on_device) {
    snprintf(text, size, "no allocation is there; the address is out of bounds or was freed");
  } else if (address < 65536) {
    snprintf(text, size, "a null pointer");
  } else {
    snprintf(text, size, "the address is out of bounds, or in host memory that is not registered");
  }
  pthread_mutex_unlock(&table.lock);
}
