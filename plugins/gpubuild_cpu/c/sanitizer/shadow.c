#include "shadow.h"

#include <stdlib.h>

static size_t page_count(size_t bytes) { return (bytes + GB_CPU_PAGE - 1) / GB_CPU_PAGE; }

static size_t bytes_of(const gb_cpu_shadow *shadow, const gb_cpu_page *page) {
  size_t offset = (size_t)(page - shadow->pages) * GB_CPU_PAGE;
  return gb_cpu_in_page(offset, shadow->bytes - offset);
}

static size_t cell_count(const gb_cpu_shadow *shadow, const gb_cpu_page *page, uint8_t shift) {
  return ((bytes_of(shadow, page) - 1) >> shift) + 1;
}

static void destroy(gb_cpu_attachment *shadow) { gb_cpu_shadow_free((gb_cpu_shadow *)shadow); }

gb_cpu_shadow *gb_cpu_shadow_new(size_t bytes, bool is_global) {
  gb_cpu_shadow *shadow = calloc(1, sizeof *shadow + page_count(bytes) * sizeof(gb_cpu_page));
  if (!shadow) return NULL;
  shadow->attachment.destroy = destroy;
  shadow->bytes = bytes;
  shadow->is_global = is_global;
  return shadow;
}

static void drop_cells(const uint32_t *cells, size_t count) {
  for (size_t at = 0, end; at < count; at = end) {
    uint32_t record = cells[at] >> GB_CPU_RECORD_SHIFT;
    for (end = at + 1; end < count && cells[end] >> GB_CPU_RECORD_SHIFT == record;) end++;
    gb_cpu_record_drop(record, (uint32_t)(end - at));
  }
}

void gb_cpu_shadow_clear(gb_cpu_shadow *shadow) {
  for (gb_cpu_page *page = shadow->pages; page < shadow->pages + page_count(shadow->bytes);
       page++) {
    if (!page->is_defined && !page->states && !page->cells[0]) continue; /* nor touch its memory */
    for (int plane = 0; plane < GB_CPU_CELLS && page->cells[plane]; plane++) {
      drop_cells(page->cells[plane], cell_count(shadow, page, page->shift));
      free(page->cells[plane]);
    }
    free(page->states);
    *page = (gb_cpu_page){0};
  }
}

void gb_cpu_shadow_free(gb_cpu_shadow *shadow) {
  if (shadow) gb_cpu_shadow_clear(shadow);
  free(shadow);
}

gb_cpu_shadow *gb_cpu_shadow_of(gb_cpu_region *region) {
  gb_cpu_attachment *found = region->attachment;
  if (found) return (gb_cpu_shadow *)found;
  gb_cpu_shadow *shadow = gb_cpu_shadow_new(region->bytes, true);
  if (!shadow || atomic_compare_exchange_strong(&region->attachment, &found, &shadow->attachment))
    return shadow;
  free(shadow);
  return (gb_cpu_shadow *)found;
}

bool gb_cpu_add_cells(const gb_cpu_shadow *shadow, gb_cpu_page *page, int plane) {
  page->cells[plane] = calloc(cell_count(shadow, page, page->shift), sizeof(uint32_t));
  return page->cells[plane] != NULL;
}

bool gb_cpu_split_cells(const gb_cpu_shadow *shadow, gb_cpu_page *page, uint8_t shift) {
  size_t count = cell_count(shadow, page, shift), parts = (size_t)1 << (page->shift - shift);
  for (int plane = 0; plane < GB_CPU_CELLS && page->cells[plane]; plane++) {
    uint32_t *larger = realloc(page->cells[plane], count * sizeof *larger);
    if (!larger) return false;
    page->cells[plane] = larger;
  }
  for (int plane = 0; plane < GB_CPU_CELLS && page->cells[plane]; plane++) {
    uint32_t *cells = page->cells[plane];
    for (size_t end = count, start; end; end = start) {
      start = (end - 1) / parts * parts;
      uint32_t cell = cells[start / parts], added = (uint32_t)(end - start - 1);
      if (cell) gb_cpu_record_at(cell >> GB_CPU_RECORD_SHIFT)->references += added;
      for (size_t at = start; at < end; at++) cells[at] = cell;
    }
  }
  page->shift = shift;
  return true;
}

static size_t count_undefined(const uint8_t *states, size_t bytes) {
  size_t count = 0, at = 0;
  for (uint64_t eight; at + 8 <= bytes; at += 8) {
    memcpy(&eight, states + at, 8);
    const uint64_t low = 0x7f7f7f7f7f7f7f7f;
    count += (((((eight & low) + low) | eight) & ~low) >> 7) * 0x0101010101010101 >> 56;
  }
  while (at < bytes) count += states[at++] != GB_CPU_DEFINED;
  return count;
}

bool gb_cpu_read_states(gb_cpu_shadow *shadow, size_t offset, size_t bytes, uint8_t *states) {
  bool found = false;
  for (size_t done = 0, part; done < bytes; done += part, offset += part) {
    gb_cpu_page *page = &shadow->pages[offset / GB_CPU_PAGE];
    part = gb_cpu_in_page(offset, bytes - done);
    if (atomic_load_explicit(&page->is_defined, memory_order_relaxed)) continue;
    gb_cpu_lock_page(shadow, page);
    const uint8_t *own = page->states ? page->states + offset % GB_CPU_PAGE : NULL;
    if (own ? count_undefined(own, part) : !page->is_defined) {
      if (!found) memset(states, GB_CPU_DEFINED, bytes);
      found = true;
      if (own) memcpy(states + done, own, part);
      else memset(states + done, GB_CPU_UNWRITTEN, part);
    }
    gb_cpu_unlock_page(page);
  }
  return found;
}

static bool write_page(gb_cpu_page *page, size_t size, size_t offset, size_t bytes,
                       const uint8_t *states) {
  if (bytes == size && !states) {
    page->undefined = 0;
  } else {
    if (!page->states) {
      if (!(page->states = malloc(size))) return false;
      memset(page->states, page->is_defined ? GB_CPU_DEFINED : GB_CPU_UNWRITTEN, size);
      page->undefined = page->is_defined ? 0 : (uint16_t)size;
    }
    uint8_t *own = page->states + offset;
    page->undefined -= (uint16_t)count_undefined(own, bytes);
    if (states) page->undefined += (uint16_t)count_undefined(memcpy(own, states, bytes), bytes);
    else memset(own, GB_CPU_DEFINED, bytes);
  }
  atomic_store_explicit(&page->is_defined, !page->undefined, memory_order_relaxed);
  if (page->undefined) return true;
  free(page->states);
  page->states = NULL;
  return true;
}

bool gb_cpu_write_states(gb_cpu_shadow *shadow, size_t offset, size_t bytes,
                         const uint8_t *states) {
  bool written = true;
  for (size_t done = 0, part; done < bytes; done += part, offset += part) {
    gb_cpu_page *page = &shadow->pages[offset / GB_CPU_PAGE];
    part = gb_cpu_in_page(offset, bytes - done);
    if (!states && atomic_load_explicit(&page->is_defined, memory_order_relaxed)) continue;
    gb_cpu_lock_page(shadow, page);
    written &= write_page(page, bytes_of(shadow, page), offset % GB_CPU_PAGE, part,
                          states ? states + done : NULL);
    gb_cpu_unlock_page(page);
  }
  return written;
}
