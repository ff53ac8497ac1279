#include "transfer.h"

#include "sanitizer/origins.h"
#include "sanitizer/races.h"
#include "sanitizer/watch.h"

/* Random data of up to this size is unlikely to hold the word of unwritten memory. */
enum { SMALL = 64 * 1024 };

static const gb_cpu_site COPY = {.opcode = "a copy", .place = ""},
                         FILL = {.opcode = "a fill", .place = ""},
                         FREE = {.opcode = "a dealloc", .place = ""},
                         CALL = {.opcode = "a sparse product", .place = ""};

/* One side of a transfer. The extent starts at its first row, and has no region for plain host
 * memory. */
typedef struct side {
  gb_cpu_extent extent;
  size_t pitch;
} side;

static gb_status open_side(const char *what, const void *pointer, size_t pitch,
                           const gb_transfer *transfer, bool host_allowed, side *opened,
                           gb_error *error) {
  uintptr_t address = (uintptr_t)pointer;
  size_t bytes = (transfer->rows - 1) * pitch + transfer->width;
  bool is_own;
  gb_cpu_region *region = gb_cpu_retain(address, &is_own);
  size_t offset = region ? address - region->address : 0;
  char *data = region ? region->data + offset : (char *)address;
  *opened = (side){{address, bytes, data, .shadow_offset = offset, .region = region}, pitch};
  bool is_exact = is_own && gb_cpu_checks() & GB_CPU_BOUNDS;
  size_t first = is_exact ? region->first : 0, end = is_exact ? region->end
                                                     : region ? region->bytes
                                                              : 0;
  if (region && gb_cpu_lies_in(offset, bytes, first, end - first)) {
    opened->extent.is_shared_with_host = region->kind != GB_MEMORY_DEVICE;
    if (!is_own || !(gb_cpu_checks() & (GB_CPU_RACES | GB_CPU_UNINITIALIZED))) return GB_OK;
    return (opened->extent.shadow = gb_cpu_shadow_of(region)) ? GB_OK : gb_cpu_no_memory(error);
  }
  bool on_host = region ? region->origin == GB_CPU_REGISTERED : !gb_cpu_is_device_address(address);
  opened->extent.is_shared_with_host = true;
  if (host_allowed && on_host && pointer) return GB_OK;
  char reason[256];
  gb_cpu_explain(address, reason, sizeof reason);
  return gb_error_set(error, GB_DEVICE_ERROR, "cannot %s %zu bytes at %p: %s", what, bytes, pointer,
                      reason);
}

static void close_side(const side *opened) {
  if (opened->extent.region) gb_cpu_release(opened->extent.region);
}

static gb_status find_races(const side *used, const gb_transfer *shape, const gb_cpu_site *site,
                            uint32_t kind, const gb_cpu_order *order, gb_error *error) {
  if (!order || !used->extent.shadow || !(gb_cpu_checks() & GB_CPU_RACES)) return GB_OK;
  gb_cpu_visit visit = {used->extent.shadow, order, .number = gb_cpu_record_new(site, order, kind)};
  if (!visit.number) return gb_cpu_no_memory(error);
  gb_cpu_visit_begin(&visit);
  for (size_t row = 0, offset = used->extent.shadow_offset; row < shape->rows;
       row++, offset += used->pitch)
    if (!gb_cpu_visit_range(&visit, offset, shape->width, 0, NULL, NULL)) break;
  gb_status status = gb_cpu_visit_end(&visit, error);
  gb_cpu_record_drop(visit.number, 1);
  return status;
}

static bool has_states(const side *used) {
  return used->extent.shadow && gb_cpu_checks() & GB_CPU_UNINITIALIZED &&
         !used->extent.region->is_lent;
}

static gb_status define(const side *written, const gb_transfer *shape, gb_error *error) {
  for (size_t row = 0; has_states(written) && row < shape->rows; row++) {
    size_t offset = written->extent.shadow_offset + row * written->pitch;
    if (!gb_cpu_write_states(written->extent.shadow, offset, shape->width, NULL))
      return gb_cpu_no_memory(error);
  }
  return GB_OK;
}

/* The states of host memory are what its values show. False if all are defined. */
static bool find_unwritten(const char *data, size_t bytes, bool needs_two, uint8_t *states) {
  bool found = false;
  for (size_t at = -(uintptr_t)data % 4; at + 4 <= bytes; at += 4) {
    size_t end = at;
    while (end + 4 <= bytes && *(const gb_u32 *)(data + end) == GB_CPU_UNWRITTEN_WORD) end += 4;
    if (end - at < (needs_two ? 8 : 4)) continue;
    if (!found) memset(states, GB_CPU_DEFINED, bytes);
    found = true;
    memset(states + at, GB_CPU_UNWRITTEN, end - at);
    at = end;
  }
  return found;
}

/* For no more than a page. */
static gb_status copy_states(const side *to, size_t at, const side *from, size_t offset,
                             size_t bytes, gb_error *error) {
  uint8_t states[GB_CPU_PAGE];
  const gb_cpu_extent *source = &from->extent;
  bool found =
      source->is_shared_with_host
          ? has_states(to) &&
                find_unwritten(source->data + offset, bytes, source->bytes > SMALL, states)
          : has_states(from) &&
                gb_cpu_read_states(source->shadow, source->shadow_offset + offset, bytes, states);
  for (size_t byte = 0; found && to->extent.is_shared_with_host && byte < bytes; byte++) {
    if (states[byte] > GB_CPU_UNWRITTEN && states[byte] & GB_CPU_COMPUTED) {
      return gb_error_set(error, GB_DEVICE_ERROR,
                          "the host got a result that was computed from a value that is %s",
                          gb_cpu_name_origin(states[byte]).text);
    }
  }
  if (!has_states(to) || gb_cpu_write_states(to->extent.shadow, to->extent.shadow_offset + at,
                                             bytes, found ? states : NULL))
    return GB_OK;
  return gb_cpu_no_memory(error);
}

gb_status gb_cpu_copy(const gb_transfer *t, const gb_cpu_order *order, gb_error *error) {
  if (!t->rows || !t->width) return GB_OK;
  side to, from = {0};
  gb_status status = open_side("copy to", t->to, t->to_pitch, t, true, &to, error);
  if (!status) status = open_side("copy from", t->from, t->from_pitch, t, true, &from, error);
  if (!status) status = find_races(&from, t, &COPY, 0, order, error);
  if (!status) status = find_races(&to, t, &COPY, GB_CPU_WRITES, order, error);
  for (size_t row = 0; !status && row < t->rows; row++) {
    size_t at = row * t->to_pitch, offset = row * t->from_pitch;
    for (size_t done = 0, part;
         !status && (has_states(&to) || has_states(&from)) && done < t->width; done += part) {
      part = gb_cpu_in_page(to.extent.shadow_offset + at + done, t->width - done);
      status = copy_states(&to, at + done, &from, offset + done, part, error);
    }
    memmove(to.extent.data + at, from.extent.data + offset, t->width);
  }
  close_side(&to);
  close_side(&from);
  return status;
}

static void fill_row(char *data, size_t bytes, uint32_t word) {
  if (word == (word & 0xFF) * 0x01010101u) {
    memset(data, (int)(word & 0xFF), bytes);
    return;
  }
  const uint32_t words[8] = {word, word, word, word, word, word, word, word};
  for (; bytes >= sizeof words; bytes -= sizeof words, data += sizeof words) {
    memcpy(data, words, sizeof words);
  }
  memcpy(data, words, bytes);
}

gb_status gb_cpu_fill(const gb_transfer *t, uint32_t word, const gb_cpu_order *order,
                      gb_error *error) {
  if (!t->rows || !t->width) return GB_OK;
  side to;
  gb_status status = open_side("fill", t->to, t->to_pitch, t, false, &to, error);
  if (!status) status = find_races(&to, t, &FILL, GB_CPU_WRITES, order, error);
  if (!status) status = define(&to, t, error);
  for (size_t row = 0; !status && row < t->rows; row++)
    fill_row(to.extent.data + row * t->to_pitch, t->width, word);
  close_side(&to);
  return status;
}

/* Only the pages that anything has used can be in a race. */
gb_status gb_cpu_free(gb_cpu_region *region, const gb_cpu_order *order, gb_error *error) {
  side freed = {.extent.shadow = (gb_cpu_shadow *)region->attachment};
  gb_status status = GB_OK;
  for (size_t *at = &freed.extent.shadow_offset;
       freed.extent.shadow && !status && *at < region->bytes; *at += GB_CPU_PAGE) {
    gb_cpu_page *page = &freed.extent.shadow->pages[*at / GB_CPU_PAGE];
    gb_transfer shape = {.width = gb_cpu_in_page(*at, region->bytes - *at), .rows = 1};
    if (__atomic_load_n(&page->cells[0], __ATOMIC_RELAXED))
      status = find_races(&freed, &shape, &FREE, GB_CPU_WRITES, order, error);
  }
  gb_cpu_remove(region);
  return status;
}

gb_status gb_cpu_borrow(const void *address, size_t bytes, bool writes, const gb_cpu_order *order,
                        gb_cpu_buffer *buffer, gb_error *error) {
  side used;
  gb_transfer shape = {.width = bytes, .rows = 1};
  gb_status status = open_side("reach", address, 0, &shape, false, &used, error);
  if (!status) status = find_races(&used, &shape, &CALL, writes, order, error);
  if (!status && writes) status = define(&used, &shape, error);
  if (status) close_side(&used);
  *buffer = (gb_cpu_buffer){used.extent.data, used.extent.region};
  return status;
}
