#include "pin.h"

#include <stdlib.h>

#include "../base/log.h"

typedef struct pin {
  gb_range range;
  gb_device *device;
  uintptr_t shift;
  size_t registrations;
} pin;

typedef struct registration {
  gb_range range;
  pin *pin;
  size_t count;
} registration;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static gb_range *pins;
static atomic_flag has_warned = ATOMIC_FLAG_INIT;

static registration *registration_of(gb_span span) {
  registration *found = gb_range_first(gb_current->call->registrations, span);
  return found && gb_contains(found->range.span, span) ? found : NULL;
}

bool gb_pin_shift(const gb_device *device, gb_span span, uintptr_t *shift) {
  registration *registered = registration_of(span);
  if (!registered || registered->pin->device != device) return false;
  *shift = registered->pin->shift;
  return true;
}

gb_memory gb_ask_device(gb_device *device, gb_span span) {
  gb_memory (*locate)(void *, const void *) = device->driver->locate;
  gb_memory memory = locate(device->handle, (const void *)span.low);
  if (memory != GB_MEMORY_PINNED) return memory;
  pthread_mutex_lock(&lock);
  bool foreign = !gb_range_first(pins, span) &&
                 locate(device->handle, (const void *)span.low) == GB_MEMORY_PINNED &&
                 locate(device->handle, (const void *)(span.high - 1)) == GB_MEMORY_PINNED;
  pthread_mutex_unlock(&lock);
  return foreign ? GB_MEMORY_PINNED : GB_MEMORY_HOST;
}

size_t gb_bytes_before_pin_edge(gb_span span) {
  pthread_mutex_lock(&lock);
  const gb_range *first = gb_range_first(pins, span);
  size_t bytes = SIZE_MAX;
  if (first && !gb_contains(first->span, span))
    bytes = (first->span.low > span.low ? first->span.low : first->span.high) - span.low;
  pthread_mutex_unlock(&lock);
  return bytes;
}

/* Finds or makes a pin for `span`; NULL if another is in the way, or the driver has refused. */
static pin *take_pin(gb_device *device, gb_span span, gb_status *status) {
  pin *found = gb_range_first(pins, span);
  if (found && (found->device != device || !gb_contains(found->range.span, span))) return NULL;
  if (!found) {
    if (!(found = malloc(sizeof *found))) return NULL;
    void *mapped;
    *status = GB_DRIVER(device, pin, (void *)span.low, gb_span_bytes(span), &mapped);
    if (*status != GB_OK) {
      free(found);
      return NULL;
    }
    *found = (pin){{.span = span}, device, (uintptr_t)mapped - span.low, 0};
    gb_range_insert(&pins, &found->range);
  }
  found->registrations++;
  return found;
}

void gb_pin(gb_device *device, gb_span span) {
  registration *registered = gb_new(sizeof *registered);
  gb_status status = GB_OK;
  pthread_mutex_lock(&lock);
  registered->pin = take_pin(device, span, &status);
  pthread_mutex_unlock(&lock);
  if (status != GB_OK && !atomic_flag_test_and_set(&has_warned))
    gb_notice("gpu.host_register: kernels will use a copy of memory that cannot be pinned: %s",
              gb_current->error.message);
  if (!registered->pin) {
    free(registered);
    return;
  }
  registered->range.span = registered->pin->range.span;
  registered->count = 1;
  gb_range_insert(&gb_current->call->registrations, &registered->range);
  gb_current->call->has_shared_memory = true;
  gb_invalidate_touches(gb_current->call);
}

static void unregister(registration *registered) {
  pin *pinned = registered->pin;
  gb_device *device = pinned->device;
  gb_range_remove(&gb_current->call->registrations, &registered->range);
  free(registered);
  bool entered = gb_try_enter(device);
  gb_status status = GB_OK;
  pthread_mutex_lock(&lock);
  if (--pinned->registrations == 0) {
    if (entered) status = GB_DRIVER(device, unpin, (void *)pinned->range.span.low);
    gb_range_remove(&pins, &pinned->range);
    free(pinned);
  }
  pthread_mutex_unlock(&lock);
  gb_report_status(status);
}

void gb_pins_drop(gb_span span) {
  gb_invocation *call = gb_current->call;
  if (gb_range_first(call->registrations, span)) gb_synchronize_all();
  for (registration *registered; (registered = gb_range_first(call->registrations, span));)
    unregister(registered);
}

bool gb_pin_retain(gb_span span) {
  registration *registered = registration_of(span);
  if (registered) registered->count++;
  return registered;
}

void gb_pin_release(gb_span span) {
  registration *registered = registration_of(span);
  if (registered && --registered->count == 0) gb_pins_drop(span);
}

void gb_pins_end(void) {
  while (gb_current->call->registrations)
    unregister((registration *)gb_current->call->registrations);
}
