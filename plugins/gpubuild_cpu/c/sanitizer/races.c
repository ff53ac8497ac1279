#include "races.h"

#include <stdio.h>

#include "stores.h"

/* Held during a visit, so that cells can take references without counting each. */
enum { RESERVE = 1 << 30 };

/* The planes of cells. A plain write in the last two had the value of the one that replaced it. */
enum { WRITE = GB_CPU_WRITE, LATEST = GB_CPU_LATEST, FARTHEST = GB_CPU_FARTHEST };

static uint32_t number_of(uint32_t cell) { return cell >> GB_CPU_RECORD_SHIFT; }
static uint32_t lane_of(uint32_t cell) { return cell % GB_CPU_LANES; }

/* How far apart the threads are that made the same access: 0 for one thread, or a distance. */
static uint32_t spread_of(uint32_t cell) { return cell >> GB_CPU_SPREAD_SHIFT & 3; }

static bool is_plain_write(uint32_t kind) {
  return (kind & (GB_CPU_WRITES | GB_CPU_STRONG)) == GB_CPU_WRITES;
}

static void judge(const gb_cpu_visit *visit, uint32_t number, gb_cpu_verdict *verdict) {
  const gb_cpu_record *other = gb_cpu_record_at(number), *own = visit->own;
  const gb_cpu_warp *warp = visit->warp;
  uint32_t horizon = warp ? warp->shadow->clock[GB_CPU_HORIZON] : 0, stamp = other->far;
  *verdict = (gb_cpu_verdict){number, GB_CPU_CONCURRENT, 3, other->kind, .time = other->time};
  bool is_ordered;
  if (warp && other->cluster == own->cluster) {
    bool is_own = other->agent == gb_cpu_agent(warp) && verdict->time != GB_CPU_IN_FLIGHT;
    verdict->distance = other->agent == own->agent ? 1 : 2;
    verdict->order = is_own ? GB_CPU_BY_LANE : GB_CPU_CONCURRENT;
    verdict->lacks_proxy_fence = own->kind == (GB_CPU_ASYNC | GB_CPU_PROXY) &&
                                 other->kind == GB_CPU_WRITES && !visit->shadow->is_global &&
                                 verdict->time > warp->core->shadow->proxy_fenced[other->agent];
    is_ordered = verdict->time <= warp->shadow->clock[other->agent];
    stamp = other->near;
  } else {
    is_ordered = other == own || other->stream == GB_CPU_ORDERED_STREAMS ||
                 other->sequence <= visit->order->after[other->stream];
  }
  if (is_ordered || (stamp && stamp <= horizon)) verdict->order = GB_CPU_ORDERED;
  uint32_t either = own->kind | other->kind;
  /* An atomic on a narrow value swaps the whole word, but leaves its neighbours as they are. */
  if (either & GB_CPU_WHOLE_WORD && own->is_narrow != other->is_narrow &&
      own->sequence == other->sequence)
    verdict->order = GB_CPU_ORDERED;
  bool are_atomic = own->kind & other->kind & GB_CPU_STRONG &&
                    !(either & GB_CPU_NEAR && verdict->distance == 3);
  verdict->conflicts = either & GB_CPU_WRITES && !are_atomic;
}

GB_CPU_INLINE const gb_cpu_verdict *verdict_on(gb_cpu_visit *visit, int plane, uint32_t cell) {
  gb_cpu_verdict *verdict = &visit->verdicts[plane];
  if (verdict->number == number_of(cell)) return verdict;
  if (cell) judge(visit, number_of(cell), verdict);
  else *verdict = (gb_cpu_verdict){0};
  return verdict;
}

GB_CPU_INLINE bool precedes(const gb_cpu_visit *visit, const gb_cpu_verdict *verdict, uint32_t cell,
                            uint32_t lane) {
  if (verdict->order != GB_CPU_BY_LANE) return verdict->order == GB_CPU_ORDERED;
  if (lane_of(cell) == lane && !spread_of(cell)) return true;
  uint32_t(*clocks)[GB_CPU_LANES] = visit->warp->shadow->lane_clocks;
  return clocks && verdict->time <= clocks[lane][lane_of(cell)];
}

static void flush(gb_cpu_visit *visit, int plane) {
  gb_cpu_record_drop(visit->dropped[plane].number, visit->dropped[plane].count);
  visit->dropped[plane].count = 0;
}

GB_CPU_INLINE void drop(gb_cpu_visit *visit, int plane, uint32_t cell) {
  if (!cell) return;
  if (visit->dropped[plane].number != number_of(cell)) {
    flush(visit, plane);
    visit->dropped[plane].number = number_of(cell);
  }
  visit->dropped[plane].count++;
}

static bool fail(gb_cpu_visit *visit, int outcome, uint32_t cell, uint32_t lane) {
  visit->outcome = outcome;
  visit->other_cell = cell;
  visit->lane = lane;
  if (!cell) return false;
  const gb_cpu_record *other = gb_cpu_record_at(number_of(cell));
  visit->other = (gb_cpu_record){other->site,
                                 .time = other->time,
                                 .sequence = other->sequence,
                                 other->cluster,
                                 {other->block[0], other->block[1], other->block[2]},
                                 other->width,
                                 other->height,
                                 other->agent,
                                 other->warp,
                                 other->stream,
                                 other->kind};
  return false;
}

GB_CPU_INLINE bool has_plane(gb_cpu_visit *visit, int plane) {
  return visit->page->cells[plane] || gb_cpu_add_cells(visit->shadow, visit->page, plane) ||
         fail(visit, GB_CPU_EXHAUSTED, 0, 0);
}

/* Of the accesses that may be concurrent, two are kept: the latest, and the one that the fewest
 * ways of synchronizing would order with it. `entry` brings its reference. */
GB_CPU_INLINE bool remember(gb_cpu_visit *visit, size_t at, uint32_t entry, uint32_t kind,
                            uint32_t latest, uint32_t farthest, uint32_t lane) {
  if (!has_plane(visit, LATEST)) return false;
  uint32_t **cells = visit->page->cells;
  if (number_of(latest) == number_of(entry)) {
    if (lane_of(latest) != lane_of(entry) && !spread_of(latest))
      cells[LATEST][at] |= 1 << GB_CPU_SPREAD_SHIFT;
    drop(visit, LATEST, entry);
    visit->step.change = GB_CPU_REPLACES; /* which never applies to a cell of this record */
    return true;
  }
  const gb_cpu_verdict *near = &visit->verdicts[LATEST], *far = &visit->verdicts[FARTHEST];
  bool is_superseded = precedes(visit, near, latest, lane) && !(near->kind & ~kind & GB_CPU_WRITES);
  if (is_superseded || (far->distance > near->distance && !precedes(visit, far, farthest, lane))) {
    drop(visit, LATEST, latest);
    visit->step.change = GB_CPU_REPLACES;
  } else {
    visit->step.change = GB_CPU_DEMOTES;
    if (!has_plane(visit, FARTHEST)) return false;
    drop(visit, FARTHEST, farthest);
    cells[FARTHEST][at] = latest;
  }
  cells[LATEST][at] = entry;
  return true;
}

/* Whether one of the threads that stored the value of a cell may have done so before this read. */
static bool follows_a_writer(const gb_cpu_visit *visit, uint32_t cell, uint32_t lane) {
  const gb_cpu_verdict *verdict = &visit->verdicts[WRITE];
  return visit->warp && spread_of(cell) >= verdict->distance && !(verdict->kind & GB_CPU_ASYNC) &&
         gb_cpu_may_follow_store(visit->warp, lane, visit->memory, visit->bytes);
}

/* `before` and `after` are the cell's bytes, if the access is a plain write that has them. */
GB_CPU_INLINE bool visit_cell(gb_cpu_visit *visit, size_t at, uint32_t lane, const char *before,
                              const uint8_t *after) {
  uint32_t **cells = visit->page->cells, kind = visit->own->kind, old[GB_CPU_CELLS];
  const gb_cpu_verdict *verdicts[GB_CPU_CELLS];
  for (int plane = 0; plane < GB_CPU_CELLS; plane++) {
    old[plane] = cells[plane] ? cells[plane][at] : 0;
    verdicts[plane] = verdict_on(visit, plane, old[plane]);
    uint32_t is_by_lane = visit->step.is_by_lane[plane] = verdicts[plane]->order == GB_CPU_BY_LANE;
    bool is_own = lane_of(old[plane]) == lane && !spread_of(old[plane]);
    visit->step.keys[plane] = number_of(old[plane]) << 1 | (is_own & is_by_lane);
  }
  uint32_t now = visit->number << GB_CPU_RECORD_SHIFT | lane, written = old[WRITE], rival = 0;
  bool follows_write = precedes(visit, verdicts[WRITE], written, lane);
  for (int plane = FARTHEST; plane > WRITE; plane--) {
    const gb_cpu_verdict *verdict = verdicts[plane];
    if (verdict->conflicts && !precedes(visit, verdict, old[plane], lane) &&
        (kind & GB_CPU_WRITES || !is_plain_write(verdict->kind)))
      rival = old[plane];
  }
  if (!is_plain_write(kind)) {
    if (!follows_write && (kind & GB_CPU_WRITES || !follows_a_writer(visit, written, lane)))
      rival = written;
    if (rival) return fail(visit, GB_CPU_RACE, rival, lane);
    if (verdicts[WRITE]->lacks_proxy_fence)
      return fail(visit, GB_CPU_NO_PROXY_FENCE, written, lane);
    visit->added++;
    bool is_kept = remember(visit, at, now, kind, old[LATEST], old[FARTHEST], lane);
    if (!follows_write || verdicts[LATEST]->conflicts || verdicts[FARTHEST]->conflicts)
      visit->step.change = GB_CPU_UNUSUAL;
    return is_kept;
  }
  if (follows_write && !rival) {
    visit->step.change = GB_CPU_OVERWRITES;
    visit->may_change = true;
    for (int plane = 0; plane < GB_CPU_CELLS; plane++) {
      drop(visit, plane, old[plane]);
      if (old[plane]) cells[plane][at] = 0;
    }
  } else {
    bool is_same = before && (!follows_write || spread_of(written)) &&
                   memcmp(before, after, (size_t)1 << visit->page->shift) == 0;
    if (!is_same) return fail(visit, GB_CPU_RACE, follows_write ? rival : written, lane);
    uint32_t spread = verdicts[WRITE]->distance;
    now |= (spread > spread_of(written) ? spread : spread_of(written)) << GB_CPU_SPREAD_SHIFT;
    if (number_of(written) == visit->number) drop(visit, WRITE, written);
    else if (!remember(visit, at, written, kind, old[LATEST], old[FARTHEST], lane)) return false;
    visit->step.change = GB_CPU_UNUSUAL;
  }
  visit->added++;
  cells[WRITE][at] = now;
  return true;
}

/* Once a page is unlocked, another core may free a record and use its number again. */
static void leave_page(gb_cpu_visit *visit) {
  if (visit->page) gb_cpu_unlock_page(visit->page);
  if (visit->shadow->is_global) memset(visit->verdicts, 0, sizeof visit->verdicts);
  visit->page = NULL;
}

GB_CPU_INLINE bool enter_page(gb_cpu_visit *visit, size_t offset, size_t bytes) {
  gb_cpu_page *page = &visit->shadow->pages[offset / GB_CPU_PAGE];
  if (page != visit->page) {
    leave_page(visit);
    gb_cpu_lock_page(visit->shadow, visit->page = page);
  }
  uint8_t shift = (uint8_t)__builtin_ctzll(offset | bytes | GB_CPU_PAGE);
  if (!page->cells[WRITE]) {
    page->shift = shift;
    return has_plane(visit, WRITE);
  }
  return page->shift <= shift || gb_cpu_split_cells(visit->shadow, page, shift) ||
         fail(visit, GB_CPU_EXHAUSTED, 0, 0);
}

void gb_cpu_visit_begin(gb_cpu_visit *visit) {
  gb_cpu_record *own = gb_cpu_record_at(visit->number);
  own->references += RESERVE;
  visit->own = own;
}

bool gb_cpu_visit_range(gb_cpu_visit *visit, size_t offset, size_t bytes, uint32_t lane,
                        char *memory, const uint8_t *data) {
  visit->memory = memory, visit->bytes = bytes, visit->may_change = false;
  for (size_t done = 0; done < bytes;) {
    size_t start = done, end = done + gb_cpu_in_page(offset + done, bytes - done);
    if (!enter_page(visit, offset + done, end - done)) return false;
    uint8_t shift = visit->page->shift;
    for (size_t at = (offset + done) % GB_CPU_PAGE >> shift; done < end; done += (size_t)1 << shift)
      if (!visit_cell(visit, at++, lane, data ? memory + done : NULL, data ? data + done : NULL))
        return false;
    if (data && visit->may_change) memcpy(memory + start, data + start, end - start);
  }
  return true;
}

static const char *verb(uint32_t kind) {
  if (kind & GB_CPU_STRONG) return kind & GB_CPU_WRITES ? "atomically wrote" : "atomically read";
  return kind & GB_CPU_WRITES ? "wrote" : "read";
}

static gb_cpu_text name_other(const gb_cpu_visit *visit) {
  const gb_cpu_record *other = &visit->other, *own = visit->own;
  bool is_same_launch = other->stream == own->stream && other->sequence == own->sequence;
  bool is_same_block = is_same_launch && !memcmp(other->block, own->block, sizeof own->block);
  uint32_t lane = lane_of(visit->other_cell);
  gb_cpu_text name =
      gb_cpu_name_thread(other->warp * GB_CPU_LANES + lane, other->width | !other->width,
                         other->height | !other->height);
  char *end = name.text + strlen(name.text);
  if (!other->cluster) sprintf(name.text, "%s", other->site->opcode);
  else if (!is_same_block)
    sprintf(end, " of block [%u,%u,%u]%s%.200s", other->block[0], other->block[1], other->block[2],
            is_same_launch ? "" : " of kernel ", is_same_launch ? "" : other->site->kernel);
  else if (other->warp == own->warp && lane == visit->lane && !(other->kind & GB_CPU_ASYNC))
    strcpy(name.text, "another thread of its warp");
  return name;
}

static const char *missing_order(const gb_cpu_visit *visit) {
  const gb_cpu_record *other = &visit->other, *own = visit->own;
  if (visit->outcome == GB_CPU_NO_PROXY_FENCE) return "with no fence.proxy.async between";
  if (other->stream != own->stream) return "on another stream, with no token or event between";
  if (other->kind & own->kind & GB_CPU_STRONG) return "but its scope is only the block";
  if (other->cluster != own->cluster) return "with no fence and atomic between the blocks";
  if (!(other->kind & GB_CPU_ASYNC)) return "with no barrier between";
  return other->time == GB_CPU_IN_FLIGHT ? "while that was still in flight"
                                         : "with no wait and barrier between";
}

gb_status gb_cpu_visit_end(gb_cpu_visit *visit, gb_error *error) {
  leave_page(visit);
  for (int plane = 0; plane < GB_CPU_CELLS; plane++) flush(visit, plane);
  gb_cpu_record_drop(visit->number, RESERVE - visit->added);
  if (!visit->outcome) return GB_OK;
  if (visit->outcome == GB_CPU_EXHAUSTED) return gb_cpu_no_memory(error);
  const gb_cpu_record *other = &visit->other, *own = visit->own;
  bool is_async = other->kind & GB_CPU_ASYNC;
  return gb_error_set(error, GB_DEVICE_ERROR, "race on %s memory: %s %s%s what %s %s%s%s%s, %s",
                      visit->shadow->is_global ? "global" : "shared",
                      visit->warp ? "it" : own->site->opcode, verb(own->kind),
                      gb_cpu_name_place(own->site).text, name_other(visit).text, verb(other->kind),
                      is_async ? " with " : "", is_async ? other->site->opcode : "",
                      gb_cpu_name_place(other->site).text, missing_order(visit));
}
