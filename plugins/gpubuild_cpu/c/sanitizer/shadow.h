/* Shadow memory: the cells and the states of some bytes. What returns a bool fails only if the
 * host's memory runs out. */
#pragma once

#include <sched.h>

#include "records.h"

/* All of it unwritten; or NULL. */
gb_cpu_shadow *gb_cpu_shadow_new(size_t bytes, bool is_global);
void gb_cpu_shadow_clear(gb_cpu_shadow *shadow);
void gb_cpu_shadow_free(gb_cpu_shadow *shadow);

/* That of a region of this library, which it keeps from the first call on; or NULL. */
gb_cpu_shadow *gb_cpu_shadow_of(gb_cpu_region *region);

static inline void gb_cpu_lock_page(const gb_cpu_shadow *shadow, gb_cpu_page *page) {
  for (int tries = 0;
       shadow->is_global && atomic_exchange_explicit(&page->is_locked, true, memory_order_acquire);)
    if (++tries > 200) sched_yield();
}

static inline void gb_cpu_unlock_page(gb_cpu_page *page) {
  atomic_store_explicit(&page->is_locked, false, memory_order_release);
}

/* How many of these bytes are in the page of the first. */
static inline size_t gb_cpu_in_page(size_t offset, size_t bytes) {
  size_t left = GB_CPU_PAGE - offset % GB_CPU_PAGE;
  return bytes < left ? bytes : left;
}

/* Of a locked page: gives it one of its planes of cells, and makes its cells stand for less. */
bool gb_cpu_add_cells(const gb_cpu_shadow *shadow, gb_cpu_page *page, int plane);
bool gb_cpu_split_cells(const gb_cpu_shadow *shadow, gb_cpu_page *page, uint8_t shift);

/* Whether any of them is undefined. Only then are `states` filled in. */
bool gb_cpu_read_states(gb_cpu_shadow *shadow, size_t offset, size_t bytes, uint8_t *states);

/* With no `states`, all become defined. */
bool gb_cpu_write_states(gb_cpu_shadow *shadow, size_t offset, size_t bytes, const uint8_t *states);
