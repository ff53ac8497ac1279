/* Copies and fills. Rows with no gaps go as one run, and rows further apart than CUDA's largest
 * pitch (2 GiB, so there are few of them) go one by one. */
#include <string.h>

#include "device.h"

static bool fits_pitch(const gb_cuda_device *device, size_t pitch) {
  return pitch <= (size_t)device->max_pitch;
}

/* cuMemcpy2DAsync may refuse, within a GPU, any pitch that cuMemAllocPitch has not chosen. */
static gb_status copy_local(const gb_cuda_device *device, cu_stream stream, gb_transfer of,
                            gb_error *error) {
  cu_address to = (cu_address)of.to, from = (cu_address)of.from;
  if (of.rows > 1 && fits_pitch(device, of.to_pitch) && fits_pitch(device, of.from_pitch)) {
    cu_copy_3d copy = {
        .from = {.memory_type = GB_CU_MEMORYTYPE_UNIFIED, .address = from, .pitch = of.from_pitch},
        .to = {.memory_type = GB_CU_MEMORYTYPE_UNIFIED, .address = to, .pitch = of.to_pitch},
        .width = of.width,
        .rows = of.rows,
        .depth = 1,
    };
    return GB_CUDA(error, cuMemcpy3DAsync, &copy, stream);
  }
  for (; of.rows--; to += of.to_pitch, from += of.from_pitch)
    GB_CUDA_TRY(GB_CUDA(error, cuMemcpyAsync, to, from, of.width, stream));
  return GB_OK;
}

/* A pool's memory is mapped for its own GPU alone, and only a copy between peers does without. */
static gb_status copy_peer(cu_stream stream, gb_transfer of, const int owners[2], gb_error *error) {
  cu_device handles[2];
  cu_context contexts[2];
  gb_status status = GB_OK;
  int retained = 0;
  while (retained < 2 && status == GB_OK) {
    status = GB_CUDA(error, cuDeviceGet, &handles[retained], owners[retained]);
    if (status == GB_OK)
      status = GB_CUDA(error, cuDevicePrimaryCtxRetain, &contexts[retained], handles[retained]);
    retained += status == GB_OK;
  }
  for (size_t row = 0; row < of.rows && status == GB_OK; row++)
    status = GB_CUDA(error, cuMemcpyPeerAsync, (cu_address)of.to + row * of.to_pitch, contexts[0],
                     (cu_address)of.from + row * of.from_pitch, contexts[1], of.width, stream);
  while (retained--) gb_cuda.cuDevicePrimaryCtxRelease(handles[retained]);
  return status;
}

/* Between another GPU and the host, by way of this one. */
static gb_status copy_staged(void *device, void *stream, gb_transfer of, gb_error *error) {
  void *middle;
  GB_CUDA_TRY(
      gb_cuda_allocate(device, stream, GB_MEMORY_DEVICE, of.width * of.rows, &middle, error));
  gb_transfer in = {middle, of.from, of.width, of.from_pitch, of.width, of.rows};
  gb_transfer out = {of.to, middle, of.to_pitch, of.width, of.width, of.rows};
  gb_status status = gb_cuda_copy(device, stream, &in, error);
  if (status == GB_OK) status = gb_cuda_copy(device, stream, &out, error);
  gb_error later;
  gb_status freed =
      gb_cuda_release(device, stream, GB_MEMORY_DEVICE, middle, status == GB_OK ? error : &later);
  return status == GB_OK ? freed : status;
}

gb_status gb_cuda_copy(void *opened, void *stream, const gb_transfer *transfer, gb_error *error) {
  const gb_cuda_device *device = opened;
  gb_transfer of = *transfer;
  if (!of.width || !of.rows) return GB_OK;
  if (of.to_pitch == of.width && of.from_pitch == of.width) {
    of.width *= of.rows;
    of.rows = 1;
  }
  if (!device->has_peers) return copy_local(device, stream, of, error);
  int owners[] = {gb_cuda_owner(of.to), gb_cuda_owner(of.from)};
  bool is_peer = false;
  for (int side = 0; side < 2; side++)
    is_peer |= owners[side] >= 0 && owners[side] != device->ordinal;
  if (!is_peer) return copy_local(device, stream, of, error);
  if (owners[0] < 0 || owners[1] < 0) return copy_staged(opened, stream, of, error);
  return copy_peer(stream, of, owners, error);
}

typedef union pattern {
  uint8_t u8;
  uint16_t u16;
  uint32_t u32;
} pattern;

static gb_status fill_run(cu_stream stream, cu_address to, size_t bytes, pattern value, size_t size,
                          gb_error *error) {
  if (size == 1) return GB_CUDA(error, cuMemsetD8Async, to, value.u8, bytes, stream);
  if (size == 2) return GB_CUDA(error, cuMemsetD16Async, to, value.u16, bytes / 2, stream);
  return GB_CUDA(error, cuMemsetD32Async, to, value.u32, bytes / 4, stream);
}

gb_status gb_cuda_fill(void *device, void *stream, const gb_transfer *transfer, size_t size,
                       gb_error *error) {
  cu_address to = (cu_address)transfer->to;
  size_t pitch = transfer->to_pitch, width = transfer->width, rows = transfer->rows;
  pattern value = {.u32 = 0};
  memcpy(&value, transfer->from, size);
  if (!width || !rows) return GB_OK;
  if (rows == 1 || pitch == width) return fill_run(stream, to, width * rows, value, size, error);
  if (!fits_pitch(device, pitch)) {
    for (; rows--; to += pitch) GB_CUDA_TRY(fill_run(stream, to, width, value, size, error));
    return GB_OK;
  }
  if (size == 1) return GB_CUDA(error, cuMemsetD2D8Async, to, pitch, value.u8, width, rows, stream);
  if (size == 2)
    return GB_CUDA(error, cuMemsetD2D16Async, to, pitch, value.u16, width / 2, rows, stream);
  return GB_CUDA(error, cuMemsetD2D32Async, to, pitch, value.u32, width / 4, rows, stream);
}
