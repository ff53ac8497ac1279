#include "clocks.h"

#include <stdlib.h>

/* The stamp of the latest strong write to each address, by a hash. Addresses that share one can
 * hide a race, but never invent one. */
enum { FLAGS = 4093 };
static _Atomic uint32_t stamps, flags[FLAGS];

static void join(const gb_cpu_warp *warp, uint32_t *restrict to, const uint32_t *restrict from) {
  for (uint32_t agent = 0, count = warp->core->shadow->agents; agent < count; agent++)
    to[agent] = from[agent] > to[agent] ? from[agent] : to[agent];
}

static void release(gb_cpu_warp *warp, uint32_t *into) {
  if (into != warp->shadow->clock) join(warp, into, warp->shadow->clock);
  into[gb_cpu_agent(warp)] = warp->shadow->time++;
}

static void acquire(gb_cpu_warp *warp, const uint32_t *from) {
  join(warp, warp->shadow->clock, from);
}

void gb_cpu_order_lanes(gb_cpu_warp *warp, uint32_t lanes) {
  if (!gb_cpu_finds_races(warp)) return;
  gb_cpu_warp_shadow *shadow = warp->shadow;
  if (lanes == (warp->live | warp->returned)) {
    release(warp, shadow->clock);
    return;
  }
  if (!shadow->lane_clocks) shadow->lane_clocks = calloc(GB_CPU_LANES, sizeof *shadow->lane_clocks);
  if (!shadow->lane_clocks) gb_cpu_fail_for_memory(warp->core);
  uint32_t joined[GB_CPU_LANES] = {0};
  GB_CPU_EACH_LANE(lane, lanes) {
    const uint32_t *own = shadow->lane_clocks[lane];
    GB_CPU_EVERY_LANE(other)
      joined[other] = own[other] > joined[other] ? own[other] : joined[other];
    joined[lane] = shadow->time;
  }
  GB_CPU_EACH_LANE(lane, lanes) memcpy(shadow->lane_clocks[lane], joined, sizeof joined);
  shadow->time++;
}

static uint32_t *barrier_clock(const gb_cpu_warp *warp, uint32_t barrier) {
  const gb_cpu_core_shadow *shadow = warp->core->shadow;
  return shadow->barriers + (warp->block->rank * GB_CPU_BARRIERS + barrier) * shadow->agents;
}

static uint32_t *cluster_clock(const gb_cpu_warp *warp, uint32_t parity) {
  return warp->core->shadow->cluster_barrier + parity * warp->core->shadow->agents;
}

static bool orders(const gb_cpu_warp *warp, uint32_t barrier) {
  return gb_cpu_finds_races(warp) && barrier < GB_CPU_BARRIERS;
}

void gb_cpu_order_arrival(gb_cpu_warp *warp, uint32_t barrier) {
  if (orders(warp, barrier)) release(warp, barrier_clock(warp, barrier));
}

void gb_cpu_order_departure(gb_cpu_warp *warp, uint32_t barrier) {
  if (orders(warp, barrier)) acquire(warp, barrier_clock(warp, barrier));
}

void gb_cpu_order_reset(gb_cpu_warp *warp, uint32_t barrier) {
  if (orders(warp, barrier))
    memset(barrier_clock(warp, barrier), 0, warp->core->shadow->agents * sizeof(uint32_t));
}

void gb_cpu_order_exit(gb_cpu_warp *warp) {
  gb_cpu_order_arrival(warp, 0);
  gb_cpu_order_cluster_arrival(warp, warp->core->cluster_phase % 2);
}

void gb_cpu_order_cluster_arrival(gb_cpu_warp *warp, uint32_t parity) {
  if (gb_cpu_finds_races(warp)) release(warp, cluster_clock(warp, parity));
}

void gb_cpu_order_cluster_departure(gb_cpu_warp *warp, uint32_t parity) {
  if (gb_cpu_finds_races(warp)) acquire(warp, cluster_clock(warp, parity));
}

typedef struct mbarrier {
  uint32_t address, agent;
  uint32_t *open, *closed; /* the clocks of this phase, and of the one before */
} mbarrier;

static const mbarrier *mbarrier_at(const gb_cpu_warp *warp, uint32_t address) {
  gb_cpu_core_shadow *shadow = warp->core->shadow;
  const mbarrier *known = shadow->mbarriers.items;
  uint32_t count = (uint32_t)shadow->mbarriers.count;
  for (uint32_t at = 0; at < count; at++)
    if (known[at].address == address) return &known[at];
  mbarrier *added = GB_CPU_APPEND(warp->core, &shadow->mbarriers, mbarrier);
  *added = (mbarrier){address, count % GB_CPU_MBARRIER_AGENTS, NULL, NULL};
  added->open = calloc(2 * (size_t)shadow->agents, sizeof(uint32_t));
  if (!added->open) gb_cpu_fail_for_memory(warp->core);
  added->closed = added->open + shadow->agents;
  return added;
}

void gb_cpu_order_mbarrier_arrival(gb_cpu_warp *warp, uint32_t address) {
  if (gb_cpu_finds_races(warp)) release(warp, mbarrier_at(warp, address)->open);
}

void gb_cpu_order_mbarrier_phase(gb_cpu_warp *warp, uint32_t address) {
  if (!gb_cpu_finds_races(warp)) return;
  const mbarrier *clocks = mbarrier_at(warp, address);
  join(warp, clocks->closed, clocks->open);
}

void gb_cpu_order_mbarrier_departure(gb_cpu_warp *warp, uint32_t address) {
  if (gb_cpu_finds_races(warp)) acquire(warp, mbarrier_at(warp, address)->closed);
}

static void keep_unreleased(gb_cpu_core *core, gb_cpu_list *list, uint32_t number) {
  if (list->count == list->capacity) { /* those that no cell has are of no more use */
    uint32_t *numbers = list->items, *kept = numbers;
    for (size_t at = 0; at < list->count; at++) {
      if (gb_cpu_record_at(numbers[at])->references == 1) gb_cpu_record_drop(numbers[at], 1);
      else *kept++ = numbers[at];
    }
    list->count = list->count ? (size_t)(kept - numbers) : 0;
    gb_cpu_reserve(core, list, 2 * list->count, sizeof number);
  }
  *GB_CPU_APPEND(core, list, uint32_t) = number;
}

static bool is_known_to(const gb_cpu_warp *warp, const gb_cpu_record *record) {
  const uint32_t *clock = warp->shadow->clock;
  if (record->near && record->near <= clock[GB_CPU_HORIZON]) return true;
  return record->time <= (record->agent == gb_cpu_agent(warp) ? warp->shadow->time
                                                              : clock[record->agent]);
}

void gb_cpu_order_fence(gb_cpu_warp *warp, bool is_near) {
  if (!gb_cpu_finds_races(warp)) return;
  gb_cpu_list *lists = warp->core->shadow->unreleased;
  uint32_t stamp = ++stamps;
  for (gb_cpu_list *list = lists; list <= lists + !is_near; list++) {
    uint32_t *numbers = list->items;
    size_t kept = 0;
    for (size_t at = 0; at < list->count; at++) {
      gb_cpu_record *record = gb_cpu_record_at(numbers[at]);
      if (!is_known_to(warp, record)) {
        numbers[kept++] = numbers[at];
        continue;
      }
      if (!record->near) record->near = stamp;
      if (!is_near && !record->far) record->far = stamp;
      if (is_near) keep_unreleased(warp->core, &lists[1], numbers[at]);
      else gb_cpu_record_drop(numbers[at], 1);
    }
    list->count = kept;
  }
  warp->shadow->time++;
}

void gb_cpu_order_proxy_fence(gb_cpu_warp *warp) {
  if (gb_cpu_finds_races(warp)) release(warp, warp->core->shadow->proxy_fenced);
}

static _Atomic uint32_t *flag_of(const gb_cpu_access *access, uint32_t lane) {
  uint64_t address = access->addresses[lane];
  bool is_shared = address >> 48 == GB_CPU_WINDOW(GB_CPU_SHARED) >> 48;
  return &flags[(address / 4 + (is_shared ? access->warp->core->shadow->cluster * 61 : 0)) % FLAGS];
}

void gb_cpu_order_publish(const gb_cpu_access *access) {
  gb_cpu_warp *warp = access->warp;
  if (!gb_cpu_finds_races(warp)) return;
  /* Whoever observes the write comes after it, fence or no fence. */
  gb_cpu_record *record = gb_cpu_record_at(gb_cpu_record_of(warp, access->kind));
  uint32_t stamp = ++stamps;
  if (!record->far) record->near = record->far = stamp;
  GB_CPU_EACH_LANE(lane, access->lanes) {
    _Atomic uint32_t *flag = flag_of(access, lane);
    for (uint32_t old = *flag; old < stamp && !atomic_compare_exchange_weak(flag, &old, stamp);) {}
  }
}

void gb_cpu_order_observe(const gb_cpu_access *access) {
  if (!gb_cpu_finds_races(access->warp)) return;
  uint32_t *horizon = &access->warp->shadow->clock[GB_CPU_HORIZON];
  GB_CPU_EACH_LANE(lane, access->lanes) {
    uint32_t stamp = *flag_of(access, lane);
    if (stamp > *horizon) *horizon = stamp;
  }
}

static uint32_t new_record(gb_cpu_warp *warp, uint32_t kind, uint32_t agent, uint32_t time) {
  gb_cpu_core *core = warp->core;
  uint32_t number = gb_cpu_record_new(gb_cpu_site_of(warp, warp->at), core->launch->order, kind);
  if (!number) gb_cpu_fail_for_memory(core);
  gb_cpu_record *record = gb_cpu_record_at(number);
  atomic_init(&record->time, time);
  record->cluster = core->shadow->cluster;
  memcpy(record->block, warp->block->id, sizeof record->block);
  record->width = (uint16_t)core->grid->threads[0];
  record->height = (uint16_t)core->grid->threads[1];
  record->agent = (uint16_t)agent;
  record->warp = (uint8_t)warp->index;
  if (core->kernel->description->flags & GB_CPU_RELEASES) {
    atomic_init(&record->references, 2);
    keep_unreleased(core, core->shadow->unreleased, number);
  }
  return number;
}

uint32_t gb_cpu_record_of(gb_cpu_warp *warp, uint32_t kind) {
  gb_cpu_warp_shadow *shadow = warp->shadow;
  uint32_t *cached =
      &shadow->records[(warp->at - warp->core->kernel->code) % GB_CPU_CACHED_RECORDS];
  const gb_cpu_record *record = *cached ? gb_cpu_record_at(*cached) : NULL;
  if (record && record->site == gb_cpu_site_of(warp, warp->at) && record->kind == kind &&
      record->time == shadow->time)
    return *cached;
  uint32_t number = new_record(warp, kind, gb_cpu_agent(warp), shadow->time);
  gb_cpu_record_drop(*cached, 1);
  return *cached = number;
}

uint32_t gb_cpu_record_begin(gb_cpu_warp *warp, uint32_t kind, uint32_t mbarrier) {
  if (!gb_cpu_finds_races(warp)) return 0;
  uint32_t agent = mbarrier ? mbarrier_at(warp, mbarrier)->agent : gb_cpu_agent(warp);
  return new_record(warp, kind, agent, GB_CPU_IN_FLIGHT);
}

void gb_cpu_record_complete(gb_cpu_warp *warp, uint32_t number, uint32_t mbarrier) {
  if (!number) return;
  gb_cpu_record *record = gb_cpu_record_at(number);
  if (mbarrier) {
    record->time = ++warp->core->shadow->mbarrier_times[record->agent];
    mbarrier_at(warp, mbarrier)->open[record->agent] = record->time;
  } else {
    record->time = warp->shadow->time;
  }
  gb_cpu_record_drop(number, 1);
}

uint32_t gb_cpu_record_wgmma(gb_cpu_warp *warp) {
  if (!gb_cpu_finds_races(warp)) return 0;
  return new_record(warp, GB_CPU_ASYNC | GB_CPU_PROXY, gb_cpu_warpgroup_agent(warp),
                    warp->wgmma_groups + 1);
}

void gb_cpu_forget_order(gb_cpu_core *core) {
  gb_cpu_core_shadow *shadow = core->shadow;
  for (gb_cpu_warp_shadow *warp = shadow->warps; warp < shadow->warps + core->warp_count; warp++) {
    for (int at = 0; at < GB_CPU_CACHED_RECORDS; at++)
      if (warp->records[at]) gb_cpu_record_drop(warp->records[at], 1);
    memset(warp->records, 0, sizeof warp->records);
    for (uint32_t *cell = warp->peers; cell < warp->peers + core->block_count; *cell++ = 0)
      gb_cpu_record_drop(*cell >> GB_CPU_RECORD_SHIFT, 1);
    free(warp->lane_clocks);
    warp->lane_clocks = NULL;
  }
  for (gb_cpu_list *list = shadow->unreleased; list < shadow->unreleased + 2; list++)
    while (list->count) gb_cpu_record_drop(((uint32_t *)list->items)[--list->count], 1);
  for (gb_cpu_list *list = &shadow->mbarriers; list->count;)
    free(((mbarrier *)list->items)[--list->count].open);
}
