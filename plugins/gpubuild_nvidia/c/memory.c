/* Allocating, pinning and locating memory.
 *
 * Some GPUs lack a feature, and get the same behaviour more slowly. With no memory pools (some
 * virtual GPUs), device memory comes from cuMemAlloc, and freeing it waits for the stream. Where
 * the host may not use managed memory while any kernel runs (WSL, Jetson), shared memory is pinned
 * host memory. */
#include "device.h"

enum { PADDING = 256 };

static bool stays_on_host(const gb_cuda_device *device, gb_memory kind) {
  return kind == GB_MEMORY_PINNED || (kind == GB_MEMORY_SHARED && !device->migrates);
}

gb_status gb_cuda_allocate(void *opened, void *stream, gb_memory kind, size_t bytes, void **data,
                           gb_error *error) {
  gb_cuda_device *device = opened;
  if (bytes > PTRDIFF_MAX)
    return gb_error_set(error, GB_OUT_OF_MEMORY, "no GPU has %zu bytes of memory", bytes);
  size_t padded = (bytes + PADDING - 1) / PADDING * PADDING;
  cu_address address = 0;
  cu_result result;
  const char *call;
  if (stays_on_host(device, kind)) {
    void *host = NULL;
    call = "cuMemHostAlloc";
    result = gb_cuda.cuMemHostAlloc(&host, padded,
                                    GB_CU_MEMHOSTALLOC_PORTABLE | GB_CU_MEMHOSTALLOC_DEVICEMAP);
    address = (cu_address)host;
  } else if (kind == GB_MEMORY_SHARED) {
    call = "cuMemAllocManaged";
    result = gb_cuda.cuMemAllocManaged(&address, padded, GB_CU_MEM_ATTACH_GLOBAL);
  } else if (device->pool) {
    call = "cuMemAllocFromPoolAsync";
    result = gb_cuda.cuMemAllocFromPoolAsync(&address, padded, device->pool, stream);
  } else {
    call = "cuMemAlloc";
    result = gb_cuda.cuMemAlloc(&address, padded);
  }
  if (result != GB_CUDA_SUCCESS) return gb_cuda_fail(error, result, call, "for %zu bytes", bytes);
  atomic_fetch_add(&device->allocations, 1);
  *data = (void *)address;
  return GB_OK;
}

gb_status gb_cuda_release(void *opened, void *stream, gb_memory kind, void *data, gb_error *error) {
  gb_cuda_device *device = opened;
  /* Also if it fails: nobody will try again, and closing the context is the last way to free it. */
  atomic_fetch_sub(&device->allocations, 1);
  if (stays_on_host(device, kind)) return GB_CUDA(error, cuMemFreeHost, data);
  if (kind == GB_MEMORY_DEVICE) {
    if (device->pool) return GB_CUDA(error, cuMemFreeAsync, (cu_address)data, stream);
    GB_CUDA_TRY(GB_CUDA(error, cuStreamSynchronize, stream));
  }
  return GB_CUDA(error, cuMemFree, (cu_address)data);
}

/* How CUDA refuses to pin for writing what the process may only read, such as a constant. */
static bool may_be_read_only(cu_result result) {
  return result == GB_CUDA_ERROR_INVALID_VALUE || result == GB_CUDA_ERROR_OPERATING_SYSTEM ||
         result == GB_CUDA_ERROR_NOT_PERMITTED;
}

gb_status gb_cuda_pin(void *device, void *data, size_t bytes, void **mapped, gb_error *error) {
  (void)device;
  unsigned flags = GB_CU_MEMHOSTREGISTER_PORTABLE | GB_CU_MEMHOSTREGISTER_DEVICEMAP;
  cu_result result = gb_cuda.cuMemHostRegister(data, bytes, flags);
  if (may_be_read_only(result) &&
      gb_cuda.cuMemHostRegister(data, bytes, flags | GB_CU_MEMHOSTREGISTER_READ_ONLY) == 0)
    result = GB_CUDA_SUCCESS;
  if (result != GB_CUDA_SUCCESS)
    return gb_cuda_fail(error, result, "cuMemHostRegister", "for %zu bytes at %p", bytes, data);

  cu_address address;
  gb_status status = GB_CUDA(error, cuMemHostGetDevicePointer, &address, data, 0);
  if (status == GB_OK) *mapped = (void *)address;
  else gb_cuda.cuMemHostUnregister(data);
  return status;
}

gb_status gb_cuda_unpin(void *device, void *data, gb_error *error) {
  (void)device;
  return GB_CUDA(error, cuMemHostUnregister, data);
}

static gb_memory locate(const void *data, int *ordinal) {
  unsigned type = 0, is_managed = 0;
  cu_address mapped = 0;
  cu_enum attributes[] = {GB_CU_POINTER_ATTRIBUTE_MEMORY_TYPE, GB_CU_POINTER_ATTRIBUTE_IS_MANAGED,
                          GB_CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                          GB_CU_POINTER_ATTRIBUTE_DEVICE_POINTER};
  void *values[] = {&type, &is_managed, ordinal, &mapped};
  if (gb_cuda.cuPointerGetAttributes(4, attributes, values, (cu_address)data) != GB_CUDA_SUCCESS)
    return GB_MEMORY_HOST;
  if (is_managed) return GB_MEMORY_SHARED;
  if (type == GB_CU_MEMORYTYPE_DEVICE) return GB_MEMORY_DEVICE;
  if (type != GB_CU_MEMORYTYPE_HOST) return GB_MEMORY_HOST;
  return mapped == (cu_address)data ? GB_MEMORY_PINNED : GB_MEMORY_REGISTERED;
}

gb_memory gb_cuda_locate(void *device, const void *data) {
  int ordinal = 0;
  gb_memory memory = locate(data, &ordinal);
  bool is_elsewhere = memory == GB_MEMORY_DEVICE && ordinal != ((gb_cuda_device *)device)->ordinal;
  return is_elsewhere ? GB_MEMORY_OTHER_DEVICE : memory;
}

int gb_cuda_owner(const void *data) {
  int ordinal = 0;
  return locate(data, &ordinal) == GB_MEMORY_DEVICE ? ordinal : -1;
}
