/* The calls with which a caller manages the device and its memory. */
#include <stdlib.h>

#include "../ops/ops.h"
#include "invocation.h"

gb_status gb_use_device(const char *name) {
  if (name) return gb_invoke(gb_choose_device, (void *)name);
  gb_choose_device(NULL);
  return GB_OK;
}

typedef struct allocation {
  size_t bytes;
  void *data;
} allocation;

static void allocate_for_caller(void *data) {
  allocation *request = data;
  int64_t bytes = request->bytes > INT64_MAX ? INT64_MAX : (int64_t)request->bytes;
  request->data = gb_allocate(GB_CALL_QUEUE, false, 1, 1, &bytes);
}

gb_status gb_device_allocate(size_t bytes, void **data) {
  allocation request = {bytes, NULL};
  gb_status status = gb_invoke(allocate_for_caller, &request);
  *data = status == GB_OK ? request.data : NULL;
  return status;
}

gb_status gb_release(void *data) {
  if (!data) return GB_OK;
  gb_block *block = gb_kept_device(data) ? NULL : gb_take_kept(data);
  if (!block) return gb_invoke(gb_free_kept, data);
  free(block->data);
  gb_block_discard(block);
  return GB_OK;
}

typedef struct request {
  void *to;
  const void *from;
  int64_t bytes;
  gb_caller_array caller_arrays[2];
} request;

static void copy_for_caller(void *data) {
  request *copy = data;
  gb_view to = gb_view_of_bytes(copy->to, &copy->bytes);
  gb_view from = gb_view_of_bytes(copy->from, &copy->bytes);
  if (!copy->bytes) return;
  gb_invocation *call = gb_lock()->call;
  call->caller_arrays = copy->caller_arrays;
  call->uses_host_memory = true;
  if (!copy->to || !copy->from || !gb_add_caller_array(to.span) || !gb_add_caller_array(from.span))
    gb_fail(GB_BAD_ARGUMENT, "cannot copy: an address is neither the host's nor the device's");
  gb_copy_view("copy", GB_CALL_QUEUE, &to, &from, false);
  gb_unlock();
}

gb_status gb_device_copy(void *to, const void *from, size_t bytes) {
  request copy = {.to = to, .from = from, .bytes = (int64_t)bytes};
  return gb_invoke(copy_for_caller, &copy);
}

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
