/* Memory, copies and fills. A GPU with no pools waits for the stream before it frees, and one
 * whose managed memory cannot migrate shares pinned memory instead. */
#include <string.h>

#include "device.h"

enum { PADDING = 256 };

static gb_memory served_as(const gb_hip_device *device, gb_memory kind) {
  return kind == GB_MEMORY_SHARED && !device->migrates ? GB_MEMORY_PINNED : kind;
}

gb_status gb_hip_allocate(void *opened, void *stream, gb_memory kind, size_t bytes, void **data,
                          gb_error *error) {
#define ALLOCATE(call, ...) GB_HIP_FOR((" for %zu bytes", bytes), call, data, __VA_ARGS__)
  gb_hip_device *device = opened;
  size_t padded = (bytes + PADDING - 1) & ~(size_t)(PADDING - 1);
  if (padded < bytes)
    return gb_error_set(error, GB_OUT_OF_MEMORY, "no GPU has %zu bytes of memory", bytes);
  if (served_as(device, kind) == GB_MEMORY_PINNED) {
    /* Coherent, so that the host sees a failed assertion while other kernels run. */
    ALLOCATE(hipHostMalloc, padded,
             GB_hipHostMallocPortable | GB_hipHostMallocMapped | GB_hipHostMallocCoherent);
  } else if (kind == GB_MEMORY_SHARED) {
    ALLOCATE(hipMallocManaged, padded, GB_hipMemAttachGlobal);
  } else if (device->pool) {
    ALLOCATE(hipMallocFromPoolAsync, padded, device->pool, stream);
    atomic_fetch_add(&device->pooled, 1);
  } else {
    ALLOCATE(hipMalloc, padded);
  }
  return GB_OK;
}

gb_status gb_hip_release(void *opened, void *stream, gb_memory kind, void *data, gb_error *error) {
  gb_hip_device *device = opened;
  if (served_as(device, kind) == GB_MEMORY_PINNED) {
    GB_HIP(hipHostFree, data);
  } else if (kind == GB_MEMORY_DEVICE && device->pool) {
    atomic_fetch_sub(&device->pooled, 1);
    GB_HIP(hipFreeAsync, data, stream);
  } else {
    if (kind == GB_MEMORY_DEVICE) GB_HIP(hipStreamSynchronize, stream);
    GB_HIP(hipFree, data);
  }
  return GB_OK;
}

gb_status gb_hip_pin(void *device, void *data, size_t bytes, void **mapped, gb_error *error) {
  (void)device;
  GB_HIP_FOR((" for %zu bytes at %p", bytes, data), hipHostRegister, data, bytes,
             GB_hipHostRegisterPortable | GB_hipHostRegisterMapped);
  hip_result result = gb_hip.hipHostGetDevicePointer(mapped, data, 0);
  if (result == GB_hipSuccess) return GB_OK;
  gb_hip.hipHostUnregister(data);
  return gb_hip_fail(error, result, "hipHostGetDevicePointer", " for %p", data);
}

gb_status gb_hip_unpin(void *device, void *data, gb_error *error) {
  (void)device;
  GB_HIP(hipHostUnregister, data);
  return GB_OK;
}

gb_memory gb_hip_locate(void *device, const void *data) {
  hip_pointer found;
  if (!data) return GB_MEMORY_HOST;
  if (gb_hip.hipPointerGetAttributes(&found, data) != GB_hipSuccess) {
    gb_hip.hipGetLastError(); /* HIP 5 takes memory that it does not know for an error */
    return GB_MEMORY_HOST;
  }
  if (found.is_managed) return GB_MEMORY_SHARED;
  switch ((int)found.type - (gb_hip.major > 5)) {
  case GB_HIP_5_DEVICE_MEMORY:
    return found.ordinal == ((gb_hip_device *)device)->ordinal ? GB_MEMORY_DEVICE
                                                               : GB_MEMORY_OTHER_DEVICE;
  case GB_HIP_5_HOST_MEMORY: /* Registered memory often has another address on the GPU. */
    return found.on_device == data ? GB_MEMORY_PINNED : GB_MEMORY_REGISTERED;
  default: return GB_MEMORY_HOST;
  }
}

gb_status gb_hip_copy(void *device, void *stream, const gb_transfer *transfer, gb_error *error) {
  gb_transfer t = *transfer;
  size_t limit = (size_t)((gb_hip_device *)device)->pitch_limit;
  if (!t.width || !t.rows) return GB_OK;
  if (t.to_pitch == t.width && t.from_pitch == t.width) {
    t.width *= t.rows;
    t.rows = 1;
  }
  if (t.rows > 1 && t.to_pitch < limit && t.from_pitch < limit) {
    GB_HIP(hipMemcpy2DAsync, t.to, t.to_pitch, t.from, t.from_pitch, t.width, t.rows,
           GB_hipMemcpyDefault, stream);
    return GB_OK;
  }
  for (size_t row = 0; row < t.rows; row++)
    GB_HIP(hipMemcpyAsync, (char *)t.to + row * t.to_pitch,
           (const char *)t.from + row * t.from_pitch, t.width, GB_hipMemcpyDefault, stream);
  return GB_OK;
}

/* HIP fills rows with single bytes only. So one row is filled, and copies then double the rows. */
gb_status gb_hip_fill(void *device, void *stream, const gb_transfer *transfer, size_t size,
                      gb_error *error) {
  char *to = transfer->to;
  size_t pitch = transfer->to_pitch, rows = transfer->rows;
  size_t done = pitch == transfer->width ? rows : 1, count = done * transfer->width / size;
  if (!count || !rows) return GB_OK;
  int word = 0; /* whose low bytes come first, on every host that HIP runs on */
  memcpy(&word, transfer->from, size);
  if (size == 1) GB_HIP(hipMemsetD8Async, to, (unsigned char)word, count, stream);
  if (size == 2) GB_HIP(hipMemsetD16Async, to, (unsigned short)word, count, stream);
  if (size == 4) GB_HIP(hipMemsetD32Async, to, word, count, stream);
  gb_status status = GB_OK;
  for (; done < rows && status == GB_OK; done *= 2) {
    size_t more = done < rows - done ? done : rows - done;
    gb_transfer next = {to + done * pitch, to, pitch, pitch, transfer->width, more};
    status = gb_hip_copy(device, stream, &next, error);
  }
  return status;
}
