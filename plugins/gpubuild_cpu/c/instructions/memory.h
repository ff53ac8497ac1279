/* Finds the memory behind a warp's addresses, checks them, and moves the data. */
#pragma once

#include "../core/access.h"

/* An access of `bytes` by each of `lanes` at an operand, aligned to its size. */
GB_CPU_INLINE void gb_cpu_begin_access(gb_cpu_access *access, gb_cpu_warp *warp,
                                       const gb_cpu_address *operand, uint32_t lanes,
                                       uint32_t bytes, uint32_t kind) {
  access->warp = warp;
  access->operand = operand;
  access->lanes = lanes;
  access->bytes = access->alignment = bytes;
  access->kind = kind;
  access->owner = -1;
  access->record = 0;
  uint64_t offset = (uint64_t)(int64_t)operand->offset, *addresses = access->addresses;
  bool has_window = operand->space > GB_CPU_GLOBAL;
  uint64_t window = has_window ? GB_CPU_WINDOW(operand->space) : 0;
  if (operand->is_wide) {
    const gb_u64 *bases = gb_cpu_longs(warp, operand->base);
    uint64_t kept = has_window ? UINT32_MAX : UINT64_MAX;
    GB_CPU_EVERY_LANE(lane) addresses[lane] = ((bases[lane] + offset) & kept) | window;
  } else {
    const gb_u32 *bases = gb_cpu_words(warp, operand->base);
    GB_CPU_EVERY_LANE(lane) addresses[lane] = (bases[lane] + (uint32_t)offset) | window;
  }
}

/* The generic address that one lane gives. */
uint64_t gb_cpu_lane_address(const gb_cpu_warp *warp, const gb_cpu_address *operand, uint32_t lane);

/* What the access may use around `address`. It is empty if there is nothing. */
const gb_cpu_extent *gb_cpu_extent_at(const gb_cpu_access *access, uint64_t address,
                                      gb_cpu_extent *room);

/* Those of `lanes` that lie in one extent with the first. The launch fails if that one's access is
 * not allowed. */
uint32_t gb_cpu_next_group(const gb_cpu_access *access, uint32_t lanes, gb_cpu_extent *extent);

/* Each lane reads into `data`, or writes from it. */
void gb_cpu_move_by_lane(const gb_cpu_access *access, gb_cpu_data *data);

/* The same, but quick for a whole warp in one extent. It gives what was read, which may be the
 * memory itself. */
GB_CPU_INLINE const uint8_t *gb_cpu_move_inline(const gb_cpu_access *access, gb_cpu_data *data) {
  const uint64_t *addresses = access->addresses, bytes = access->bytes;
  bool writes = access->kind & GB_CPU_WRITES;
  if (!writes) data->has_states = false;
  if (access->lanes == GB_CPU_ALL_LANES && !access->warp->shadow &&
      !(access->kind & GB_CPU_STRONG)) {
    gb_cpu_extent room;
    const gb_cpu_extent *extent = gb_cpu_extent_at(access, addresses[0], &room);
    uint64_t start = extent->start, limit = extent->bytes - bytes, next = addresses[0];
    uint64_t outside = limit, bits = 0, gaps = 0;
    GB_CPU_EVERY_LANE(lane) {
      uint64_t offset = addresses[lane] - start;
      outside |= offset | (limit - offset);
      bits |= addresses[lane];
      gaps |= addresses[lane] ^ next;
      next += bytes;
    }
    if (!(outside >> 63 | (bits & (access->alignment - 1)) | extent->lane_stride) &&
        !(writes && extent->is_constant)) {
      uintptr_t shift = (uintptr_t)extent->data - start;
      if (!gaps && !writes) return (const uint8_t *)(addresses[0] + shift);
      if (!gaps) {
        memcpy((void *)(addresses[0] + shift), data->bytes, GB_CPU_LANES * bytes);
      } else if (writes) {
        GB_CPU_BY_SIZE(
            size, bytes,
            _Pragma("GCC unroll 8") for (int lane = 0; lane < GB_CPU_LANES; lane++)
                memcpy((void *)(addresses[lane] + shift), data->bytes + lane * size, size))
      } else {
        GB_CPU_BY_SIZE(
            size, bytes,
            _Pragma("GCC unroll 8") for (int lane = 0; lane < GB_CPU_LANES; lane++)
                memcpy(data->bytes + lane * size, (void *)(addresses[lane] + shift), size))
      }
      return data->bytes;
    }
  }
  gb_cpu_move_by_lane(access, data);
  return data->bytes;
}

/* The same again, and what is read is always in `data`. */
void gb_cpu_move(const gb_cpu_access *access, gb_cpu_data *data);

/* The same for an access of one lane, whose bytes are at `offset` among the `size` of `data`. */
void gb_cpu_move_part(const gb_cpu_access *access, gb_cpu_data *data, size_t offset, size_t size);

/* One lane reads some bytes at a generic address, which must be defined. */
void gb_cpu_fetch(gb_cpu_warp *warp, uint32_t lane, uint64_t address, void *to, uint32_t bytes);

/* What comes before and after a strong access. */
void gb_cpu_begin_strong(const gb_cpu_access *access);
void gb_cpu_end_strong(const gb_cpu_access *access, bool has_read);

/* Releases the regions that the core holds. */
void gb_cpu_forget_memory(gb_cpu_core *core);
