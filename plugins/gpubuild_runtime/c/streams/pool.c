#include "pool.h"

#include <stdlib.h>
#include <string.h>

/* A token has 16 bits for its lane. */
enum { MOST_LANES = UINT16_MAX };

static gb_lane *create_lane(gb_device *device) {
  gb_lane *lane = gb_new(sizeof *lane);
  lane->device = device;
  gb_status status = GB_DRIVE(device, stream_create, &lane->own_stream);
  if (status != GB_OK) free(lane);
  gb_check(status);
  return lane;
}

static gb_lane *take_idle(gb_device *device) {
  gb_lane *lane = atomic_exchange(&device->spare_lane, NULL);
  if (lane) return lane;
  pthread_mutex_lock(&device->pool_lock);
  lane = device->idle_lanes;
  if (lane) device->idle_lanes = lane->next_idle;
  pthread_mutex_unlock(&device->pool_lock);
  return lane;
}

/* The spare lane that `lane` replaces joins the list. */
static void make_spare(gb_device *device, gb_lane *lane) {
  gb_lane *older = atomic_exchange(&device->spare_lane, lane);
  if (!older) return;
  pthread_mutex_lock(&device->pool_lock);
  older->next_idle = device->idle_lanes;
  device->idle_lanes = older;
  pthread_mutex_unlock(&device->pool_lock);
}

static void make_room(gb_invocation *call) {
  if (call->lane_count < GB_FEW_LANES) {
    call->lanes = call->few_lanes;
    return;
  }
  bool moves = call->lanes == call->few_lanes;
  call->lanes =
      gb_grow(moves ? NULL : call->lanes, call->lane_count, &call->lane_capacity, sizeof(gb_lane *));
  if (moves) memcpy(call->lanes, call->few_lanes, sizeof call->few_lanes);
}

gb_lane *gb_lane_take(gb_device *device, gb_role role) {
  gb_invocation *call = gb_current->call;
  if (call->lane_count == MOST_LANES)
    gb_fail(GB_DEVICE_ERROR, "a call cannot use more than %d streams at once", MOST_LANES);
  gb_refuse_in_capture("use async ops, or upload constants as a first call does,");
  make_room(call);
  gb_lane *lane = take_idle(device);
  if (!lane) lane = create_lane(device);

  call->lanes[call->lane_count++] = lane;
  lane->number = (uint32_t)call->lane_count;
  lane->role = role;
  lane->stream = lane->own_stream;
  lane->borrowed = false;
  lane->turn = lane->issued = lane->passed = lane->proven = lane->records = 0;
  lane->followed.count = lane->default_followed = lane->default_recorded = 0;
  return lane;
}

void gb_lanes_give_back(void) {
  gb_context *context = gb_current;
  gb_invocation *call = context->call;
  while (call->lane_count) {
    gb_lane *lane = call->lanes[--call->lane_count];
    gb_scraps_free(lane);
    if (call->asserting && lane->faults && lane->faults->failed) *lane->faults = (gb_faults){0};
    make_spare(lane->device, lane);
  }
  if (call->lanes != call->few_lanes) free(call->lanes);
  call->lanes = NULL;
  call->lane_capacity = 0;
  context->lane = call->captured = call->perhaps_captured = NULL;
}

void *gb_event_take(gb_device *device) {
  void *event = NULL;
  pthread_mutex_lock(&device->pool_lock);
  if (device->idle_event_count) event = device->idle_events[--device->idle_event_count];
  pthread_mutex_unlock(&device->pool_lock);
  if (!event) gb_check(GB_DRIVE(device, event_create, &event));
  return event;
}

void gb_event_give_back(gb_device *device, void *event) {
  pthread_mutex_lock(&device->pool_lock);
  bool kept = device->idle_event_count < GB_IDLE_EVENTS;
  if (kept) device->idle_events[device->idle_event_count++] = event;
  pthread_mutex_unlock(&device->pool_lock);
  if (!kept) device->driver->event_destroy(device->handle, event);
}

void *gb_scrap(gb_lane *lane, size_t bytes) {
  gb_refuse_in_capture("use host memory");
  struct gb_scrap *scrap = gb_new(sizeof *scrap + bytes);
  scrap->next = lane->scraps;
  lane->scraps = scrap;
  lane->scrap_count++;
  gb_current->call->host_bound = true;
  return scrap->data;
}

void gb_empty_pools(gb_device *device) {
  const gb_driver *driver = device->driver;
  make_spare(device, NULL);
  for (gb_lane *lane = device->idle_lanes; lane; lane = lane->next_idle)
    gb_note(GB_DRIVE(device, stream_finish, lane->own_stream));
  while (device->idle_lanes) {
    gb_lane *lane = device->idle_lanes;
    device->idle_lanes = lane->next_idle;
    for (int slot = 0; slot < GB_LANE_EVENTS; slot++)
      if (lane->ring[slot].event) driver->event_destroy(device->handle, lane->ring[slot].event);
    if (lane->default_event) driver->event_destroy(device->handle, lane->default_event);
    if (lane->faults)
      gb_note(GB_DRIVE(device, release, lane->own_stream, GB_MEMORY_PINNED, lane->faults));
    driver->stream_destroy(device->handle, lane->own_stream);
    free(lane->followed.items);
    free(lane);
  }
  while (device->idle_event_count)
    driver->event_destroy(device->handle, device->idle_events[--device->idle_event_count]);
}

gb_faults *gb_faults_of(gb_device *device) {
  gb_refuse_in_capture("check a kernel's assertions");
  gb_lane *lane = gb_first_lane(device);
  if (!lane->faults) {
    void *data;
    gb_check(GB_DRIVE(device, allocate, lane->stream, GB_MEMORY_PINNED, sizeof(gb_faults), &data));
    lane->faults = memset(data, 0, sizeof(gb_faults));
  }
  return lane->faults;
}
