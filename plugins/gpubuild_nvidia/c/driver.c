/* The CUDA driver's table, and its streams and events, which are CUDA's own. */
#include "device.h"

/* The functions of a table take what it says, whether they need it or not. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

/* A blocking stream would wait for whatever the rest of the process puts on the default one. */
static gb_status stream_create(void *device, void **stream, gb_error *error) {
  cu_stream new;
  GB_CUDA_TRY(GB_CUDA(error, cuStreamCreate, &new, GB_CU_STREAM_NON_BLOCKING));
  *stream = new;
  return GB_OK;
}

static void stream_destroy(void *device, void *stream) { gb_cuda.cuStreamDestroy(stream); }

static gb_status stream_finish(void *device, void *stream, gb_error *error) {
  return GB_CUDA(error, cuStreamSynchronize, stream);
}

static gb_status is_captured(void *device, void *stream, bool *captured, gb_error *error) {
  cu_enum status;
  GB_CUDA_TRY(GB_CUDA(error, cuStreamIsCapturing, stream, &status));
  *captured = status != GB_CU_STREAM_CAPTURE_STATUS_NONE;
  return GB_OK;
}

static gb_status finish(void *device, gb_error *error) {
  return gb_cuda_check(error, gb_cuda.cuCtxSynchronize(), "cuCtxSynchronize");
}

static gb_status finish_owner(void *device, const void *data, gb_error *error) {
  gb_cuda_device owner;
  GB_CUDA_TRY(GB_CUDA(error, cuDeviceGet, &owner.handle, gb_cuda_owner(data)));
  GB_CUDA_TRY(GB_CUDA(error, cuDevicePrimaryCtxRetain, &owner.context, owner.handle));
  gb_status status = gb_cuda_enter(&owner, error);
  if (status == GB_OK) {
    status = GB_CUDA(error, cuStreamSynchronize, NULL);
    gb_cuda_leave(&owner);
  }
  gb_cuda.cuDevicePrimaryCtxRelease(owner.handle);
  return status;
}

static gb_status event_create(void *device, void **event, gb_error *error) {
  cu_event new;
  GB_CUDA_TRY(GB_CUDA(error, cuEventCreate, &new, GB_CU_EVENT_DISABLE_TIMING));
  *event = new;
  return GB_OK;
}

static void event_destroy(void *device, void *event) { gb_cuda.cuEventDestroy(event); }

static gb_status event_record(void *device, void *event, void *stream, gb_error *error) {
  return GB_CUDA(error, cuEventRecord, event, stream);
}

static gb_status event_wait(void *device, void *event, void *stream, gb_error *error) {
  return GB_CUDA(error, cuStreamWaitEvent, stream, event, 0);
}

static gb_status event_finish(void *device, void *event, gb_error *error) {
  return GB_CUDA(error, cuEventSynchronize, event);
}

const gb_driver gb_driver_cuda = {
    .name = "cuda",
    .is_gpu = true,
    .count = gb_cuda_count,
    .describe = gb_cuda_describe,
    .fit = gb_cuda_fit,
    .open = gb_cuda_open,
    .close = gb_cuda_close,
    .enter = gb_cuda_enter,
    .leave = gb_cuda_leave,
    .load = gb_cuda_load,
    .unload = gb_cuda_unload,
    .find = gb_cuda_find,
    .launch = gb_cuda_launch,
    .encode_map = gb_cuda_encode_map,
    .stream_create = stream_create,
    .stream_destroy = stream_destroy,
    .stream_finish = stream_finish,
    .finish = finish,
    .event_create = event_create,
    .event_destroy = event_destroy,
    .event_record = event_record,
    .event_wait = event_wait,
    .event_finish = event_finish,
    .allocate = gb_cuda_allocate,
    .release = gb_cuda_release,
    .pin = gb_cuda_pin,
    .unpin = gb_cuda_unpin,
    .locate = gb_cuda_locate,
    .copy = gb_cuda_copy,
    .fill = gb_cuda_fill,
    .timer = &gb_cuda_timer,
    .is_captured = is_captured,
    .library = "libcuda.so",
    .knows = gb_cuda_knows,
    .finish_owner = finish_owner,
    .reserve_stack = gb_cuda_reserve_stack,
};
