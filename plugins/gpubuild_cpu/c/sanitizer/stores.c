#include "stores.h"

enum { MAX_LOGGED = 256 };

typedef struct store {
  uint32_t agent, time, lanes, bytes;
  uint32_t addresses[GB_CPU_LANES], digests[GB_CPU_LANES];
} store;

static uint32_t digest(const void *data, size_t bytes) {
  uint32_t sum = 0;
  for (const uint8_t *byte = data; bytes--; byte++) sum = sum * 257 + *byte;
  return sum;
}

static bool is_complete(const gb_cpu_core *core) {
  return !(core->kernel->description->flags & GB_CPU_DERIVED) &&
         core->shadow->stores.count < MAX_LOGGED;
}

void gb_cpu_log_store(const gb_cpu_access *access, const gb_cpu_extent *extent, uint32_t lanes,
                      const uint8_t *data) {
  gb_cpu_warp *warp = access->warp;
  if (!is_complete(warp->core)) return;
  store *added = GB_CPU_APPEND(warp->core, &warp->core->shadow->stores, store);
  added->agent = gb_cpu_agent(warp), added->time = warp->shadow->time;
  added->lanes = lanes, added->bytes = access->bytes;
  GB_CPU_EACH_LANE(lane, lanes) {
    added->addresses[lane] =
        (uint32_t)(uintptr_t)(extent->data + gb_cpu_offset(access, extent, lane));
    added->digests[lane] = digest(data + lane * access->bytes, access->bytes);
  }
}

static uint32_t lanes_before(const store *earlier, const gb_cpu_warp *warp, uint32_t lane) {
  const gb_cpu_warp_shadow *shadow = warp->shadow;
  if (earlier->time <= shadow->clock[earlier->agent]) return earlier->lanes;
  if (earlier->agent != gb_cpu_agent(warp)) return 0;
  return earlier->lanes & (shadow->lane_clocks ? GB_CPU_ALL_LANES : 1u << lane);
}

bool gb_cpu_may_follow_store(const gb_cpu_warp *warp, uint32_t lane, const char *memory,
                             size_t bytes) {
  if (!is_complete(warp->core) || warp->shadow->clock[GB_CPU_HORIZON]) return true;
  const gb_cpu_list *list = &warp->core->shadow->stores;
  uint32_t address = (uint32_t)(uintptr_t)memory, value = digest(memory, bytes);
  for (size_t at = list->count; at--;) {
    const store *earlier = (const store *)list->items + at;
    GB_CPU_EACH_LANE(other, lanes_before(earlier, warp, lane)) {
      uint32_t start = earlier->addresses[other];
      bool overlaps = address - start < earlier->bytes || start - address < bytes;
      if (overlaps && (earlier->bytes != bytes || earlier->digests[other] == value)) return true;
    }
  }
  return false;
}
