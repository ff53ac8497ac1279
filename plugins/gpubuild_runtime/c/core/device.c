#include "device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(gb_device *) devices;

gb_device *gb_devices(void) { return devices; }

static gb_status add(const gb_driver *driver, int ordinal, gb_device **added, gb_error *error) {
  gb_device_info info = {0};
  gb_status status = driver->describe(ordinal, &info, error);
  if (status != GB_OK) return status;
  gb_device *device = malloc(sizeof *device);
  if (!device) return gb_error_set(error, GB_OUT_OF_MEMORY, "the host is out of memory");
  *device = (gb_device){
      .next = devices,
      .driver = driver,
      .ordinal = ordinal,
      .info = info,
      .code_lock = PTHREAD_MUTEX_INITIALIZER,
      .pool_lock = PTHREAD_MUTEX_INITIALIZER,
  };
  if (driver->is_gpu) snprintf(device->name, sizeof device->name, "%s:%d", driver->name, ordinal);
  else snprintf(device->name, sizeof device->name, "%s", driver->name);
  devices = *added = device;
  return GB_OK;
}

gb_status gb_device_at(const gb_driver *driver, int ordinal, gb_device **device, gb_error *error) {
  pthread_mutex_lock(&lock);
  *device = devices;
  while (*device && ((*device)->driver != driver || (*device)->ordinal != ordinal))
    *device = (*device)->next;
  gb_status status = *device ? GB_OK : add(driver, ordinal, device, error);
  pthread_mutex_unlock(&lock);
  return status;
}

gb_status gb_device_open(gb_device *device, gb_error *error) {
  gb_status status = GB_OK;
  pthread_mutex_lock(&lock);
  if (!device->open) {
    status = device->driver->open(device->ordinal, &device->handle, error);
    device->open = status == GB_OK;
  }
  pthread_mutex_unlock(&lock);
  return status;
}

const gb_variant *gb_best_variant(const gb_device *device, uint32_t count,
                                  const gb_variant *variants) {
  const gb_variant *best = NULL;
  int best_fit = 0;
  for (uint32_t index = 0; index < count; index++) {
    const gb_variant *variant = &variants[index];
    if (strcmp(variant->driver, device->driver->name) != 0) continue;
    int fit = device->driver->fit(&device->info, variant->target);
    if (fit > best_fit) best = variant, best_fit = fit;
  }
  return best;
}
