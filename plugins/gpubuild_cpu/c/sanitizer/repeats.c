#include "repeats.h"

static uint32_t no_cells[GB_CPU_PAGE]; /* for a plane that a page lacks; never written */

GB_CPU_INLINE bool is_like(const gb_cpu_step *step, int plane, uint32_t cell, uint32_t lane) {
  uint32_t own = cell % (1 << GB_CPU_RECORD_SHIFT) == lane;
  return (cell >> GB_CPU_RECORD_SHIFT << 1 | (own & step->is_by_lane[plane])) == step->keys[plane];
}

/* A tile has many writers, and which it was is nothing to a read that comes after a barrier. */
GB_CPU_INLINE bool is_behind_barrier(const gb_cpu_record *own, const uint32_t *clock,
                                     uint32_t cell) {
  if (!cell || own->kind) return false;
  const gb_cpu_record *other = gb_cpu_record_at(cell >> GB_CPU_RECORD_SHIFT);
  return other->cluster == own->cluster && other->time <= clock[other->agent];
}

/* Whether a cell that this record has read for another lane needs only a note of the spread. */
GB_CPU_INLINE bool is_read_again(const gb_cpu_step *step, uint32_t farthest) {
  uint32_t number = farthest >> GB_CPU_RECORD_SHIFT;
  return number == step->keys[GB_CPU_LATEST] >> 1 || number == step->keys[GB_CPU_FARTHEST] >> 1;
}

/* With the page of the visit, and no more. */
GB_CPU_INLINE uint32_t repeat_in_page(gb_cpu_visit *visit, const gb_cpu_access *access,
                                      const gb_cpu_extent *extent, uint32_t lanes,
                                      const uint8_t *data, gb_cpu_change change) {
  const gb_cpu_step step = visit->step;
  const gb_cpu_page *page = visit->page;
  uint32_t *const written = page->cells[GB_CPU_WRITE], *latest = page->cells[GB_CPU_LATEST];
  uint32_t *farthest = page->cells[GB_CPU_FARTHEST];
  const uint32_t shift = page->shift, bytes = access->bytes, count = bytes >> shift;
  if (!count || (change != GB_CPU_OVERWRITES && !latest) || (change == GB_CPU_DEMOTES && !farthest))
    return lanes;
  latest = latest ? latest : no_cells;
  farthest = farthest ? farthest : no_cells;
  const uint64_t start = extent->start - extent->shadow_offset +
                         (uint64_t)(page - visit->shadow->pages) * GB_CPU_PAGE;
  const uint32_t number = visit->number, *clock = access->warp->shadow->clock;
  uint32_t changed = 0;
  for (; lanes; lanes &= lanes - 1) {
    uint32_t lane = gb_cpu_first(lanes), now = number << GB_CPU_RECORD_SHIFT | lane;
    uint64_t offset = access->addresses[lane] - start;
    if (offset > GB_CPU_PAGE - bytes || (offset | bytes) % (1u << shift)) break;
    uint32_t first = (uint32_t)offset >> shift, end = first + count, differences = 0;
    uint32_t write = written[first], near = latest[first], far = farthest[first];
    for (uint32_t at = first + 1; at < end; at++)
      differences |= (latest[at] ^ near) | (farthest[at] ^ far) |
                     (written[at] != write && !is_behind_barrier(visit->own, clock, written[at]));
    if (differences) break;
    if (!is_like(&step, GB_CPU_WRITE, write, lane) &&
        !is_behind_barrier(visit->own, clock, write))
      break;
    if (change != GB_CPU_OVERWRITES && near >> GB_CPU_RECORD_SHIFT == number) {
      if (!is_read_again(&step, far)) break;
      bool spreads = near != now && !(near >> GB_CPU_SPREAD_SHIFT & 3);
      for (uint32_t at = first; spreads && at < end; at++) latest[at] |= 1 << GB_CPU_SPREAD_SHIFT;
      continue;
    }
    if (!is_like(&step, GB_CPU_LATEST, near, lane) || !is_like(&step, GB_CPU_FARTHEST, far, lane))
      break;
    for (uint32_t at = first; at < end; at++) {
      if (change == GB_CPU_OVERWRITES) {
        written[at] = now;
        if (near) latest[at] = 0;
        if (far) farthest[at] = 0;
      } else {
        if (change == GB_CPU_DEMOTES) farthest[at] = near;
        latest[at] = now;
      }
    }
    changed += count;
    if (change != GB_CPU_OVERWRITES) continue;
    char *memory = extent->data + (access->addresses[lane] - extent->start);
    GB_CPU_BY_SIZE(size, bytes, memcpy(memory, data + lane * size, size))
  }
  visit->added += changed;
  for (int plane = 0; plane < GB_CPU_CELLS; plane++) {
    int dropped = change == GB_CPU_DEMOTES ? GB_CPU_FARTHEST : GB_CPU_LATEST;
    if (step.keys[plane] >> 1 && (change == GB_CPU_OVERWRITES || plane == dropped))
      visit->dropped[plane].count += changed;
  }
  return lanes;
}

uint32_t gb_cpu_repeat_step(gb_cpu_visit *visit, const gb_cpu_access *access,
                            const gb_cpu_extent *extent, uint32_t lanes, const uint8_t *data) {
  if (access->owner >= 0 || access->warp->shadow->lane_clocks) return lanes;
  switch (visit->step.change) {
  case GB_CPU_REPLACES: return repeat_in_page(visit, access, extent, lanes, NULL, GB_CPU_REPLACES);
  case GB_CPU_DEMOTES: return repeat_in_page(visit, access, extent, lanes, NULL, GB_CPU_DEMOTES);
  case GB_CPU_OVERWRITES:
    return data ? repeat_in_page(visit, access, extent, lanes, data, GB_CPU_OVERWRITES) : lanes;
  default: return lanes;
  }
}
