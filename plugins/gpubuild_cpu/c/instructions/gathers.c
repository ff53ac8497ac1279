#include "gathers.h"

#ifdef GB_CPU_HAS_AVX2
#include <immintrin.h>

#define WIDE_INLINE GB_CPU_WIDE GB_CPU_INLINE
#define FOUR_TIMES(part) _Pragma("GCC unroll 4") for (uint32_t part = 0; part < 4; part++)

enum { CACHE_LINE = 64, AHEAD = 2048 };

/* Where each lane's bytes are. A lane that is off has those of the first that is on. */
typedef struct places {
  _Alignas(32) uint32_t offsets[GB_CPU_LANES];
  char *data;
  bool is_contiguous;
} places;

WIDE_INLINE __m256i mask_of(uint32_t lanes, uint32_t part) {
  __m256i bits = _mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128);
  __m256i own = _mm256_and_si256(_mm256_set1_epi32((int)(lanes >> 8 * part)), bits);
  return _mm256_cmpeq_epi32(own, bits);
}

/* The low and the high words of eight longs. */
WIDE_INLINE __m256i halves(__m256i first, __m256i second, __m256i *high) {
  __m256 a = _mm256_castsi256_ps(first), b = _mm256_castsi256_ps(second);
  *high = _mm256_permute4x64_epi64(_mm256_castps_si256(_mm256_shuffle_ps(a, b, 0xDD)), 0xD8);
  return _mm256_permute4x64_epi64(_mm256_castps_si256(_mm256_shuffle_ps(a, b, 0x88)), 0xD8);
}

WIDE_INLINE bool locate(gb_cpu_warp *warp, const gb_cpu_load *op, uint32_t lanes, places *found) {
  const gb_cpu_address *address = &op->address;
  gb_cpu_core *core = warp->core;
  uint32_t bytes = op->size * op->count, first = gb_cpu_first(lanes);
  const __m256i *bases = (const __m256i *)(warp->registers + address->base);
  uint64_t base =
      address->is_wide ? ((const gb_u64 *)bases)[first] : ((const gb_u32 *)bases)[first];
  uint64_t start, size;
  bool is_global = address->space <= GB_CPU_GLOBAL;
  if (is_global) {
    const gb_cpu_extent *extent = &core->extents[(base >> 48) % GB_CPU_CACHED_EXTENTS];
    if (op->kind & GB_CPU_WRITES && extent->is_constant) return false;
    start = extent->start, size = extent->bytes, found->data = extent->data;
  } else if (address->space == GB_CPU_SHARED) {
    bool is_bounded = address->high && address->high < core->shared_bytes;
    start = GB_CPU_FIRST_OFFSET + (warp->block->rank << GB_CPU_RANK_SHIFT) + address->low;
    size = (is_bounded ? address->high : core->shared_bytes) - address->low;
    found->data = warp->block->shared + address->low;
  } else {
    return false;
  }
  if (size < bytes || (is_global && !address->is_wide)) return false;
  uint64_t shift = (uint64_t)(int64_t)address->offset - start;
  __m256i limit = _mm256_set1_epi32((int)(size - bytes < UINT32_MAX ? size - bytes : UINT32_MAX));
  __m256i own = _mm256_set1_epi32((int)(base + shift)), step = _mm256_set1_epi32((int)(8 * bytes));
  __m256i steps = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
  __m256i next = _mm256_add_epi32(own, _mm256_mullo_epi32(steps, _mm256_set1_epi32((int)bytes)));
  __m256i most = limit, far = _mm256_setzero_si256(), bits = far, gaps = far;
  FOUR_TIMES(part) {
    __m256i offsets, high = _mm256_setzero_si256();
    if (address->is_wide) {
      __m256i added = _mm256_set1_epi64x((long long)shift);
      offsets = halves(_mm256_add_epi64(bases[2 * part], added),
                       _mm256_add_epi64(bases[2 * part + 1], added), &high);
    } else {
      offsets = _mm256_add_epi32(bases[part], _mm256_set1_epi32((int)shift));
    }
    if (lanes != GB_CPU_ALL_LANES) {
      offsets = _mm256_blendv_epi8(own, offsets, mask_of(lanes, part));
      high = _mm256_and_si256(high, mask_of(lanes, part));
    }
    ((__m256i *)found->offsets)[part] = offsets;
    most = _mm256_max_epu32(most, offsets);
    far = _mm256_or_si256(far, high);
    bits = _mm256_or_si256(bits, _mm256_add_epi32(offsets, _mm256_set1_epi32((int)start)));
    gaps = _mm256_or_si256(gaps, _mm256_xor_si256(offsets, next));
    next = _mm256_add_epi32(next, step);
  }
  __m256i faults = _mm256_and_si256(bits, _mm256_set1_epi32((int)bytes - 1));
  faults = _mm256_or_si256(faults, _mm256_xor_si256(most, limit));
  if (is_global) faults = _mm256_or_si256(faults, far);
  __asm__("" : "+m"(found->offsets)); /* to load each is quicker than to extract it */
  found->is_contiguous = _mm256_testz_si256(gaps, gaps) && found->offsets[31] > found->offsets[0];
  /* The warps that come next will most likely go on from here. */
  uintptr_t ahead = (uintptr_t)found->data + found->offsets[0] + AHEAD;
  for (uint32_t line = 0; is_global && found->is_contiguous && line < bytes / 2; line++)
    __builtin_prefetch((const void *)(ahead + CACHE_LINE * line));
  return _mm256_testz_si256(faults, faults);
}

/* Each half of the rows, as a matrix of 4 x 4. */
WIDE_INLINE void transpose(__m256 rows[4]) {
  __m256 a = _mm256_unpacklo_ps(rows[0], rows[1]), b = _mm256_unpackhi_ps(rows[0], rows[1]);
  __m256 c = _mm256_unpacklo_ps(rows[2], rows[3]), d = _mm256_unpackhi_ps(rows[2], rows[3]);
  rows[0] = _mm256_shuffle_ps(a, c, 0x44), rows[1] = _mm256_shuffle_ps(a, c, 0xEE);
  rows[2] = _mm256_shuffle_ps(b, d, 0x44), rows[3] = _mm256_shuffle_ps(b, d, 0xEE);
}

#define AT(type, lane) ((type *)(data + offsets[lane]))

WIDE_INLINE __m256 two_pairs(const char *data, const uint32_t *offsets, int lane) {
  __m128d low = _mm_loadh_pd(_mm_load_sd(AT(const gb_f64, lane)), AT(const gb_f64, lane + 1));
  __m128d high = _mm_loadh_pd(_mm_load_sd(AT(const gb_f64, lane + 4)), AT(const gb_f64, lane + 5));
  return _mm256_castpd_ps(_mm256_set_m128d(high, low));
}

/* Eight lanes of each of `count` registers. */
WIDE_INLINE void read_eight(const places *found, uint32_t part, uint32_t count, __m256 rows[4]) {
  const char *data = found->data;
  const uint32_t *offsets = found->offsets + 8 * part;
  if (count == 4) {
    FOUR_TIMES(row) rows[row] = _mm256_loadu2_m128(AT(const float, row + 4), AT(const float, row));
    transpose(rows);
  } else if (count == 2) {
    __m256 a = two_pairs(data, offsets, 0), b = two_pairs(data, offsets, 2);
    rows[0] = _mm256_shuffle_ps(a, b, 0x88), rows[1] = _mm256_shuffle_ps(a, b, 0xDD);
  } else if (found->is_contiguous) {
    rows[0] = _mm256_loadu_ps(AT(const float, 0));
  } else {
#define WORD(lane) *AT(const gb_s32, lane)
    rows[0] = _mm256_castsi256_ps(_mm256_setr_epi32(WORD(0), WORD(1), WORD(2), WORD(3), WORD(4),
                                                    WORD(5), WORD(6), WORD(7)));
  }
}

WIDE_INLINE void gather(char *file, const gb_cpu_load *op, uint32_t lanes, const places *found,
                        uint32_t count) {
  __m256 *to[4], rows[4];
  FOUR_TIMES(at) to[at] = at < count ? (__m256 *)(file + op->registers[at]) : NULL;
  FOUR_TIMES(part) {
    read_eight(found, part, count, rows);
    __m256 mask = _mm256_castsi256_ps(mask_of(lanes, part));
    FOUR_TIMES(at) {
      if (at >= count) break;
      if (lanes != GB_CPU_ALL_LANES) rows[at] = _mm256_blendv_ps(to[at][part], rows[at], mask);
      to[at][part] = rows[at];
    }
  }
}

WIDE_INLINE bool is_usual(const gb_cpu_warp *warp, const gb_cpu_load *op) {
  return !warp->shadow && op->size == 4 && op->count <= 4 && !(op->kind & GB_CPU_STRONG);
}

GB_CPU_WIDE bool gb_cpu_gather(gb_cpu_warp *warp, const gb_cpu_load *op, uint32_t lanes) {
  places found;
  if (!is_usual(warp, op) || !locate(warp, op, lanes, &found)) return false;
  if (op->count == 4) gather(warp->registers, op, lanes, &found, 4);
  else if (op->count == 2) gather(warp->registers, op, lanes, &found, 2);
  else gather(warp->registers, op, lanes, &found, 1);
  return true;
}

GB_CPU_WIDE bool gb_cpu_scatter(gb_cpu_warp *warp, const gb_cpu_load *op, uint32_t lanes) {
  places found;
  if (!is_usual(warp, op) || !locate(warp, op, lanes, &found)) return false;
  char *data = found.data, *file = warp->registers;
  const uint32_t *offsets = found.offsets;
  if (op->count == 1 && found.is_contiguous && lanes == GB_CPU_ALL_LANES) {
    memcpy(AT(char, 0), file + op->registers[0], 4 * GB_CPU_LANES);
  } else if (op->count == 4 && lanes == GB_CPU_ALL_LANES) {
    for (uint32_t part = 0; part < 4; part++, offsets += 8) {
      __m256 rows[4];
      FOUR_TIMES(at) rows[at] = ((const __m256 *)(file + op->registers[at]))[part];
      transpose(rows);
      FOUR_TIMES(row) _mm_storeu_ps(AT(float, row), _mm256_castps256_ps128(rows[row]));
      FOUR_TIMES(row) _mm_storeu_ps(AT(float, row + 4), _mm256_extractf128_ps(rows[row], 1));
    }
  } else {
    for (uint32_t at = 0; at < op->count; at++) {
      const gb_u32 *values = gb_cpu_words(warp, op->registers[at]);
      GB_CPU_EACH_LANE(lane, lanes) AT(gb_u32, lane)[at] = values[lane];
    }
  }
  return true;
}
#endif
