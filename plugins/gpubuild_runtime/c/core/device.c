#include "device.h"

#include <stdio.h>
#include <stdlib.h>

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

static gb_status open_once(gb_device *device, gb_error *error) {
  gb_status status = GB_OK;
  pthread_mutex_lock(&lock);
  if (!device->open) {
    status = device->driver->open(device->ordinal, &device->handle, error);
    device->open = status == GB_OK;
  }
  pthread_mutex_unlock(&lock);
  return status;
}

bool gb_try_enter(gb_device *device) {
  gb_context *context = gb_current;
  if (context->entered == device) return true;
  if (context->entered) gb_leave();
  gb_status status = device->open ? GB_OK : open_once(device, &context->error);
  if (status == GB_OK) status = device->driver->enter(device->handle, &context->error);
  if (status == GB_OK) context->entered = device;
  else gb_note(status);
  return status == GB_OK;
}

void gb_leave(void) {
  gb_context *context = gb_current;
  if (context->entered) context->entered->driver->leave(context->entered->handle);
  context->entered = NULL;
}

void gb_device_close(gb_device *device) {
  gb_unload_kernels(device);
  gb_leave();
  device->driver->close(device->handle);
  device->open = false;
}
