/* Copies and fills. */
#include <string.h>

#include "memory.h"

typedef struct side {
  char *data;
  gb_cpu_region *region; /* held; NULL for plain host memory */
} side;

static gb_status open_side(const char *what, const void *pointer, size_t pitch,
                           const gb_transfer *transfer, bool host_allowed, side *opened,
                           gb_error *error) {
  uintptr_t address = (uintptr_t)pointer;
  size_t bytes = (transfer->rows - 1) * pitch + transfer->width;
  gb_cpu_region *region = gb_cpu_retain(address);
  *opened = (side){region ? region->data + (address - region->address) : (char *)address, region};
  if (region && gb_cpu_lies_in(address, bytes, region->address, region->bytes)) return GB_OK;
  bool on_host = region ? region->origin == GB_CPU_REGISTERED : !gb_cpu_is_device_address(address);
  if (host_allowed && on_host && pointer) return GB_OK;
  char reason[256];
  gb_cpu_explain(address, reason, sizeof reason);
  return gb_error_set(error, GB_DEVICE_ERROR, "cannot %s %zu bytes at %p: %s", what, bytes, pointer,
                      reason);
}

static void close_side(const side *opened) {
  if (opened->region) gb_cpu_release(opened->region);
}

gb_status gb_cpu_copy(const gb_transfer *t, gb_error *error) {
  if (!t->rows || !t->width) return GB_OK;
  side to, from = {0};
  gb_status status = open_side("copy to", t->to, t->to_pitch, t, true, &to, error);
  if (!status) status = open_side("copy from", t->from, t->from_pitch, t, true, &from, error);
  for (size_t row = 0; !status && row < t->rows; row++) {
    memmove(to.data + row * t->to_pitch, from.data + row * t->from_pitch, t->width);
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

gb_status gb_cpu_fill(const gb_transfer *t, uint32_t word, gb_error *error) {
  if (!t->rows || !t->width) return GB_OK;
  side to;
  gb_status status = open_side("fill", t->to, t->to_pitch, t, false, &to, error);
  for (size_t row = 0; !status && row < t->rows; row++) {
    fill_row(to.data + row * t->to_pitch, t->width, word);
  }
  close_side(&to);
  return status;
}
