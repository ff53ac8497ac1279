/* Copies and fills. The host's own memory goes through the staging region, a piece at a time. */
#include <string.h>

#include "device.h"

enum { PIECE_BYTES = GB_VK_STAGING_BYTES / 4, MAX_ROWS = 512 };

static uint64_t offset_in(const gb_vk_region *region, const void *data) {
  return (uint64_t)((const char *)data - region->origin);
}

static void copy_on_host(const gb_transfer *piece) {
  for (size_t row = 0; row < piece->rows; row++)
    memmove((char *)piece->to + row * piece->to_pitch,
            (const char *)piece->from + row * piece->from_pitch, piece->width);
}

static gb_status submit_copy(gb_vk_device *device, VkCommandBuffer commands,
                             const gb_transfer *piece, gb_error *error) {
  gb_vk_region *to = gb_vk_region_at(device, piece->to);
  gb_vk_region *from = gb_vk_region_at(device, piece->from);
  VkBufferCopy rows[MAX_ROWS];
  for (size_t row = 0; row < piece->rows; row++)
    rows[row] = (VkBufferCopy){.srcOffset = offset_in(from, piece->from) + row * piece->from_pitch,
                               .dstOffset = offset_in(to, piece->to) + row * piece->to_pitch,
                               .size = piece->width};
  gb_vk.CmdCopyBuffer(commands, from->buffer, to->buffer, (uint32_t)piece->rows, rows);
  return gb_vk_submit(device, commands, error);
}

/* `pattern` is the size of the value at `from` that a fill repeats, and 0 for a copy. */
static gb_status move_piece(gb_vk_device *device, gb_transfer piece, size_t pattern,
                            gb_error *error) {
  bool uploads = pattern || !gb_vk_region_at(device, piece.from);
  bool downloads = !gb_vk_region_at(device, piece.to);
  size_t bytes = pattern ? piece.width : uploads || downloads ? piece.width * piece.rows : 0;
  char *staged;
  VkCommandBuffer commands;
  GB_TRY(gb_vk_begin(device, bytes, &staged, &commands, error));
  gb_transfer in = piece, out = piece;
  out.from = in.to = staged;
  out.from_pitch = in.to_pitch = pattern ? 0 : piece.width;
  for (size_t at = 0; pattern && at < bytes; at += pattern) memcpy(staged + at, in.from, pattern);
  if (uploads && !pattern) copy_on_host(&in);
  GB_TRY(submit_copy(device, commands, uploads ? &out : downloads ? &in : &piece, error));
  if (downloads) {
    GB_TRY(gb_vk_finish(device, error));
    copy_on_host(&out);
  }
  return GB_OK;
}

static size_t min(size_t a, size_t b) { return a < b ? a : b; }

static gb_status move(gb_vk_device *device, const gb_transfer *whole, size_t pattern,
                      gb_error *error) {
  size_t width = min(whole->width, PIECE_BYTES), rows = min(PIECE_BYTES / width, MAX_ROWS);
  for (size_t row = 0; row < whole->rows; row += rows) {
    for (size_t at = 0; at < whole->width; at += width) {
      gb_transfer piece = *whole;
      piece.to = (char *)whole->to + row * whole->to_pitch + at;
      if (!pattern) piece.from = (const char *)whole->from + row * whole->from_pitch + at;
      piece.width = min(width, whole->width - at);
      piece.rows = min(rows, whole->rows - row);
      GB_TRY(move_piece(device, piece, pattern, error));
    }
  }
  return GB_OK;
}

gb_status gb_vk_copy(gb_vk_device *device, const gb_transfer *transfer, gb_error *error) {
  if (!transfer->width || (transfer->to == transfer->from && transfer->rows == 1)) return GB_OK;
  if (gb_vk_region_at(device, transfer->to) || gb_vk_region_at(device, transfer->from))
    return move(device, transfer, 0, error);
  copy_on_host(transfer); /* No work that is under way touches such memory. */
  return GB_OK;
}

gb_status gb_vk_fill(gb_vk_device *device, const gb_transfer *transfer, size_t size,
                     gb_error *error) {
  if (!transfer->width) return GB_OK;
  gb_vk_region *region = gb_vk_region_at(device, transfer->to);
  if (!region) return gb_error_set(error, GB_BAD_ARGUMENT, "this is not memory of the device");
  uint64_t offset = offset_in(region, transfer->to);
  if (transfer->rows != 1 || (offset | transfer->width) % 4)
    return move(device, transfer, size, error);
  uint32_t word;
  for (size_t at = 0; at < sizeof word; at += size)
    memcpy((char *)&word + at, transfer->from, size);
  char *staged;
  VkCommandBuffer commands;
  GB_TRY(gb_vk_begin(device, 0, &staged, &commands, error));
  gb_vk.CmdFillBuffer(commands, region->buffer, offset, transfer->width, word);
  return gb_vk_submit(device, commands, error);
}
