/* Waiting for work that calls have left behind, or that is not ours. */
#include "../streams/queue.h"

static void finish_stream(void *unused) {
  (void)unused;
  gb_queue_finish(GB_CALL_QUEUE);
}

gb_status gb_finish_stream(void) { return gb_invoke(finish_stream, NULL); }

static void finish_device(void *unused) {
  (void)unused;
  gb_lock();
  gb_device *device = gb_need_device();
  if (!device->driver->finish)
    gb_fail(GB_DEVICE_ERROR, "%s cannot wait for the streams of other libraries", device->name);
  gb_check(device->driver->finish(device->handle, &gb_current->error));
  gb_unlock();
}

gb_status gb_finish_device(void) { return gb_invoke(finish_device, NULL); }
