#include "watch.h"

#include <stdlib.h>

#include "clocks.h"
#include "coalescing.h"
#include "origins.h"
#include "peers.h"
#include "races.h"
#include "repeats.h"
#include "stores.h"

static void *require(gb_cpu_core *core, void *memory) {
  if (!memory) gb_cpu_fail_for_memory(core);
  return memory;
}

static size_t slot_count(const gb_cpu_core *core) {
  return core->kernel->description->register_bytes / GB_CPU_SLOT;
}

void gb_cpu_watch_launch(gb_cpu_core *core) {
  size_t warps = core->warp_count, slots = slot_count(core);
  gb_cpu_core_shadow *shadow = core->shadow =
      require(core, calloc(1, sizeof *shadow + warps * sizeof(gb_cpu_warp_shadow)));
  size_t agents = shadow->agents = GB_CPU_FIRST_WARP + 2 * core->warp_count;
  shadow->clock_count = warps + core->block_count * GB_CPU_BARRIERS + 3;
  shadow->clocks = require(core, malloc(shadow->clock_count * agents * sizeof(uint32_t)));
  shadow->cluster_barrier = shadow->clocks + warps * agents;
  shadow->proxy_fenced = shadow->cluster_barrier + 2 * agents;
  shadow->barriers = shadow->proxy_fenced + agents;
  shadow->shared = require(core, gb_cpu_shadow_new(core->block_count * core->shared_stride, false));
  shadow->local =
      require(core, gb_cpu_shadow_new(warps * GB_CPU_LANES * core->local_stride, false));
  if (core->checks & GB_CPU_COUNTS)
    shadow->counts = require(core, calloc(core->kernel->module->string_count, sizeof(gb_counts)));
  for (size_t number = 0; number < warps; number++) {
    gb_cpu_warp_shadow *warp = gb_cpu_warps(core)[number].shadow = &shadow->warps[number];
    warp->clock = shadow->clocks + number * agents;
    warp->undefined = require(core, malloc(slots * GB_CPU_SLOT));
    warp->origins = require(core, calloc(slots, sizeof *warp->origins));
    warp->in_flight = require(core, calloc(slots, sizeof *warp->in_flight));
  }
}

void gb_cpu_watch_cluster(gb_cpu_core *core) {
  static _Atomic uint32_t clusters;
  gb_cpu_core_shadow *shadow = core->shadow;
  gb_cpu_forget_order(core);
  gb_cpu_shadow_clear(shadow->shared);
  gb_cpu_shadow_clear(shadow->local);
  shadow->stores.count = 0;
  shadow->cluster = clusters++ % INT32_MAX + 1;
  memset(shadow->clocks, 0, shadow->clock_count * shadow->agents * sizeof(uint32_t));
  for (gb_cpu_warp_shadow *warp = shadow->warps; warp < shadow->warps + core->warp_count; warp++) {
    if (warp->tainted) memset(warp->origins, 0, slot_count(core) * sizeof *warp->origins);
    if (warp->wgmma_issued) memset(warp->in_flight, 0, slot_count(core) * sizeof *warp->in_flight);
    warp->time = 1;
    warp->accessed = warp->tainted = warp->wgmma_issued = warp->wgmma_done = 0;
    warp->guesses.count = 0;
  }
}

void gb_cpu_end_watch(gb_cpu_core *core) {
  gb_cpu_core_shadow *shadow = core->shadow;
  if (shadow->counts) gb_cpu_collect_counts(core);
  gb_cpu_forget_order(core);
  for (gb_cpu_warp_shadow *warp = shadow->warps; warp < shadow->warps + core->warp_count; warp++) {
    free(warp->undefined);
    free(warp->origins);
    free(warp->in_flight);
    free(warp->guesses.items);
  }
  gb_cpu_shadow_free(shadow->shared);
  gb_cpu_shadow_free(shadow->local);
  free(shadow->mbarriers.items);
  free(shadow->stores.items);
  free(shadow->unreleased[0].items);
  free(shadow->unreleased[1].items);
  free(shadow->clocks);
  free(shadow->counts);
  free(shadow);
  core->shadow = NULL;
}

static void find_races(const gb_cpu_access *access, const gb_cpu_extent *extent, uint32_t lanes,
                       const uint8_t *stored) {
  gb_cpu_warp *warp = access->warp;
  uint32_t record = access->record ? access->record : gb_cpu_record_of(warp, access->kind);
  gb_cpu_record *own = gb_cpu_record_at(record);
  if (access->bytes < 4 && !own->is_narrow && !access->record) own->is_narrow = true;
  gb_cpu_visit visit = {extent->shadow, warp->core->launch->order, warp, .number = record};
  gb_cpu_visit_begin(&visit);
  for (; lanes; lanes = gb_cpu_repeat_step(&visit, access, extent, lanes & (lanes - 1), stored)) {
    uint32_t lane = gb_cpu_first(lanes);
    size_t offset = gb_cpu_offset(access, extent, lane);
    if (!gb_cpu_visit_range(&visit, extent->shadow_offset + offset, access->bytes,
                            gb_cpu_owner(access, lane), extent->data + offset,
                            stored ? stored + lane * access->bytes : NULL))
      break;
  }
  gb_error what, error;
  gb_status status = gb_cpu_visit_end(&visit, &what);
  if (!status) return;
  gb_cpu_describe(&error, warp, visit.lane, what.message);
  gb_cpu_fail_with(warp->core, status, &error);
}

/* How many lanes from the first of these on are among them, and use adjacent memory. */
static uint32_t run_of(const gb_cpu_access *access, const gb_cpu_extent *extent, uint32_t lanes) {
  uint32_t first = gb_cpu_first(lanes), end = first + 1;
  while (!extent->lane_stride && end < GB_CPU_LANES && lanes >> end & 1 &&
         access->addresses[end] == access->addresses[end - 1] + access->bytes)
    end++;
  return end - first;
}

#define EACH_RUN(first, count, access, extent, lanes)                                              \
  for (uint32_t first, count, rest = (lanes);                                                      \
       rest && (first = gb_cpu_first(rest), count = run_of(access, extent, rest));                 \
       rest &= (uint32_t)(UINT64_MAX << (first + count)))

void gb_cpu_settle_states(const gb_cpu_extent *extent, size_t offset, size_t bytes,
                          uint8_t *states) {
  for (size_t byte = 0; byte < bytes; byte++) {
    size_t before = ((uintptr_t)extent->data + offset + byte) % 4, at = offset + byte - before;
    uint32_t word = 0;
    if (states[byte] && gb_cpu_lies_in(at, 4, 0, extent->bytes))
      memcpy(&word, extent->data + at, 4);
    if (word != GB_CPU_UNWRITTEN_WORD) states[byte] = GB_CPU_DEFINED;
  }
}

/* The quick answer, for an access whose every page, or whose every byte of shared memory, is. */
static bool is_defined(const gb_cpu_access *access, const gb_cpu_extent *extent, uint32_t lanes) {
  const gb_cpu_shadow *shadow = extent->shadow;
  GB_CPU_BY_SIZE(size, access->bytes, GB_CPU_EACH_LANE(lane, lanes) {
    static const uint8_t defined[GB_CPU_WIDEST];
    size_t offset = extent->shadow_offset + gb_cpu_offset(access, extent, lane);
    const gb_cpu_page *page = &shadow->pages[offset / GB_CPU_PAGE];
    if ((offset %= GB_CPU_PAGE) + size > GB_CPU_PAGE) return false;
    if (atomic_load_explicit(&page->is_defined, memory_order_relaxed)) continue;
    if (shadow->is_global || !page->states || memcmp(page->states + offset, defined, size))
      return false;
  })
  return true;
}

static void read_states(const gb_cpu_access *access, const gb_cpu_extent *extent, uint32_t lanes,
                        gb_cpu_data *data) {
  static const char *const sources[] = {
      [GB_CPU_GLOBAL] = "global memory that nothing has written",
      [GB_CPU_SHARED] = "shared memory that nothing has written",
      [GB_CPU_LOCAL] = "private memory that nothing has written",
  };
  if (is_defined(access, extent, lanes)) return;
  EACH_RUN(first, count, access, extent, lanes) {
    size_t offset = gb_cpu_offset(access, extent, first), bytes = count * access->bytes;
    uint8_t states[sizeof data->states], found = 0;
    if (!gb_cpu_read_states(extent->shadow, extent->shadow_offset + offset, bytes, states))
      continue;
    if (extent->is_shared_with_host) gb_cpu_settle_states(extent, offset, bytes, states);
    for (size_t word = 0; access->kind & GB_CPU_WHOLE_WORD && word < bytes; word += access->bytes)
      if (memchr(states + word, GB_CPU_DEFINED, access->bytes))
        memset(states + word, 0, access->bytes);
    uint8_t origin = 0;
    for (size_t byte = 0; byte < bytes; byte++) {
      if (states[byte] == GB_CPU_UNWRITTEN)
        states[byte] = origin =
            origin ? origin : gb_cpu_origin_here(access->warp, sources[extent->space]);
      found |= states[byte];
    }
    if (!found) continue;
    if (!data->has_states) memset(data->states, GB_CPU_DEFINED, sizeof data->states);
    data->has_states = true;
    memcpy(data->states + first * access->bytes, states, bytes);
  }
}

/* A result must be defined; but a struct's padding may be copied along, and a derived kernel may
 * work on padding that the host never gets. */
static void check_result(const gb_cpu_access *access, const gb_cpu_extent *extent, uint32_t lanes,
                         const uint8_t *states) {
  uint32_t flags = access->warp->core->kernel->description->flags;
  bool is_derived = flags & GB_CPU_DERIVED;
  GB_CPU_EACH_LANE(lane, is_derived && !extent->is_shared_with_host ? 0 : lanes) {
    const uint8_t *own = states + lane * access->bytes;
    uint8_t state = 0;
    for (uint32_t byte = 0; byte < access->bytes; byte++)
      state = gb_cpu_worst_state(state, own[byte]);
    bool may_be_padding =
        is_derived || (flags & GB_CPU_FOREIGN && memchr(own, GB_CPU_DEFINED, access->bytes));
    if (state & GB_CPU_COMPUTED || (state && !may_be_padding))
      gb_cpu_suspect(access->warp, gb_cpu_owner(access, lane), "stored to global memory", state);
  }
}

static void write_states(const gb_cpu_access *access, const gb_cpu_extent *extent, uint32_t lanes,
                         const uint8_t *states) {
  if (!states && is_defined(access, extent, lanes)) return;
  if (states && extent->space == GB_CPU_GLOBAL) check_result(access, extent, lanes, states);
  EACH_RUN(first, count, access, extent, lanes) {
    size_t offset = extent->shadow_offset + gb_cpu_offset(access, extent, first);
    if (!gb_cpu_write_states(extent->shadow, offset, count * access->bytes,
                             states ? states + first * access->bytes : NULL))
      gb_cpu_fail_for_memory(access->warp->core);
  }
}

static bool has_states(const gb_cpu_access *access, const gb_cpu_extent *extent) {
  return access->warp->core->checks & GB_CPU_UNINITIALIZED && extent->shadow &&
         !(extent->region && extent->region->is_lent);
}

bool gb_cpu_watch(const gb_cpu_access *access, const gb_cpu_extent *extent, uint32_t lanes,
                  gb_cpu_data *data) {
  gb_cpu_warp *warp = access->warp;
  uint32_t checks = warp->core->checks;
  bool writes = access->kind & GB_CPU_WRITES, stores = false;
  bool is_shared = extent->space == GB_CPU_SHARED, is_global = extent->space == GB_CPU_GLOBAL;
  if (is_shared || (is_global && !extent->is_constant)) {
    if (writes) warp->shadow->accessed |= lanes;
    if (checks & GB_CPU_COUNTS) gb_cpu_count(access, lanes, is_shared);
    if (extent->shadow && checks & (is_shared ? GB_CPU_RACES | GB_CPU_COUNTS : GB_CPU_RACES)) {
      stores = writes && !(access->kind & GB_CPU_STRONG);
      find_races(access, extent, lanes, stores ? data->bytes : NULL);
      if (stores && !(access->kind & GB_CPU_ASYNC))
        gb_cpu_log_store(access, extent, lanes, data->bytes);
      if (is_shared && warp->core->block_count > 1) gb_cpu_note_peer(access, extent, lanes);
    }
  }
  if (!data || !has_states(access, extent)) return stores;
  if (writes) write_states(access, extent, lanes, data->has_states ? data->states : NULL);
  else read_states(access, extent, lanes, data);
  return stores;
}

void gb_cpu_watch_update(const gb_cpu_access *access, const gb_cpu_extent *extent, uint32_t lanes,
                         gb_cpu_data *old, bool exchanges) {
  gb_cpu_watch(access, extent, lanes, NULL);
  if (!has_states(access, extent)) return;
  read_states(access, extent, lanes, old);
  GB_CPU_EACH_LANE(lane, old->has_states && !exchanges ? lanes : 0) {
    uint8_t state = old->states[lane * access->bytes];
    if (state)
      gb_cpu_suspect(access->warp, gb_cpu_owner(access, lane), "atomically updated", state);
  }
  write_states(access, extent, lanes, NULL);
}
