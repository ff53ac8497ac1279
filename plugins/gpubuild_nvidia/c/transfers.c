/* Copies and fills. Rows with no gaps go as one run, and rows further apart than CUDA's largest
 * pitch (2 GiB, so there are few of them) go one by one. */
#include <string.h>

#include "device.h"

static bool fits_pitch(const gb_cuda_device *device, size_t pitch) {
  return pitch <= (size_t)device->max_pitch;
}

gb_status gb_cuda_copy(void *device, void *stream, const gb_transfer *transfer, gb_error *error) {
  cu_address to = (cu_address)transfer->to, from = (cu_address)transfer->from;
  size_t to_pitch = transfer->to_pitch, from_pitch = transfer->from_pitch;
  size_t width = transfer->width, rows = transfer->rows;
  if (!width || !rows) return GB_OK;
  if (rows == 1 || (to_pitch == width && from_pitch == width))
    return GB_CUDA(error, cuMemcpyAsync, to, from, width * rows, stream);
  if (fits_pitch(device, to_pitch) && fits_pitch(device, from_pitch)) {
    cu_copy_2d copy = {
        .from = {.memory_type = GB_CU_MEMORYTYPE_UNIFIED, .address = from, .pitch = from_pitch},
        .to = {.memory_type = GB_CU_MEMORYTYPE_UNIFIED, .address = to, .pitch = to_pitch},
        .width = width,
        .rows = rows,
    };
    return GB_CUDA(error, cuMemcpy2DAsync, &copy, stream);
  }
  for (; rows--; to += to_pitch, from += from_pitch)
    GB_CUDA_TRY(GB_CUDA(error, cuMemcpyAsync, to, from, width, stream));
  return GB_OK;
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
