/* The mgpu* names that programs call by hand. Their streams and events last to the end of the call
 * at most. */
#include "../../streams/queue.h"
#include "../names.h"

GB_WEAK void *mgpuStreamCreate(void) { return gb_stream_hold(); }
GB_WEAK void mgpuStreamDestroy(void *stream) { gb_stream_drop(stream); }
GB_WEAK void mgpuStreamSynchronize(void *stream) { gb_queue_finish(gb_queue_of(stream)); }

/* The token of its latest record. It starts at 0, which is always complete. */
typedef _Atomic gb_token event;

GB_WEAK event *mgpuEventCreate(void) { return gb_owned_new(sizeof(event)); }
GB_WEAK void mgpuEventDestroy(event *self) { gb_owned_free((void *)self); }
GB_WEAK void mgpuEventRecord(event *self, void *stream) { *self = gb_mark(gb_queue_of(stream), 1); }
GB_WEAK void mgpuEventSynchronize(event *self) { gb_wait(1, &(gb_token){*self}); }

GB_WEAK void mgpuStreamWaitEvent(void *stream, event *self) {
  gb_queue_wait(gb_queue_of(stream), *self);
}

GB_WEAK void mgpuSetDefaultDevice(int32_t ordinal) { gb_set_device(ordinal); }

/* A memref of rank 1 with no gaps, as the members of a pack. */
#define ROW(data, count) (int64_t)(data), (int64_t)(data), 0, (int64_t)(count), 1

/* MLIR's own allocation and free ignore their stream and hold for all streams, and programs rely on
 * that. Of `host_shared`, an i1, only the lowest bit is defined. */
GB_WEAK void *mgpuMemAlloc(int64_t bytes, void *stream, uint32_t host_shared) {
  (void)stream;
  void *data = gb_allocate(GB_CALL_QUEUE, host_shared & 1, 1, 1, &bytes);
  gb_settle();
  return data;
}

GB_WEAK void mgpuMemFree(void *data, void *stream) {
  (void)stream;
  if (!data) return;
  gb_wait(0, NULL);
  gb_free(GB_CALL_QUEUE, 1, 1, (int64_t[]){ROW(data, 1)});
}

GB_WEAK void mgpuMemcpy(void *to, void *from, size_t bytes, void *stream) {
  gb_copy(gb_queue_of(stream), 1, 1, (int64_t[]){ROW(to, bytes), ROW(from, bytes)});
}

GB_WEAK void mgpuMemset32(void *to, uint32_t value, size_t count, void *stream) {
  gb_fill(gb_queue_of(stream), 4, 1, (int64_t[]){ROW(to, count), value});
}

GB_WEAK void mgpuMemset16(void *to, uint32_t value, size_t count, void *stream) {
  gb_fill(gb_queue_of(stream), 2, 1, (int64_t[]){ROW(to, count), value});
}

GB_WEAK void mgpuMemHostRegister(void *data, uint64_t bytes) {
  gb_register(1, 1, (int64_t[]){ROW(data, bytes)});
}

GB_WEAK void mgpuMemHostUnregister(void *data) { gb_unregister(1, 1, (int64_t[]){ROW(data, 1)}); }

GB_WEAK void mgpuMemHostRegisterMemRef(int64_t rank, gb_memref *memref, int64_t size) {
  gb_register(size, GB_UNRANKED, &(gb_unranked){rank, memref});
}

GB_WEAK void mgpuMemHostUnregisterMemRef(int64_t rank, gb_memref *memref, int64_t size) {
  gb_unregister(size, GB_UNRANKED, &(gb_unranked){rank, memref});
}

/* mgpuMemGetDeviceMemRef* gives the device's view of registered memory. Here that is the memref
 * itself, since each launch and copy finds the device's address for it. */
typedef struct row {
  int64_t members[5];
} row;

#if defined(__aarch64__)
/* LLVM returns the five members in x0 to x4, where they arrived; C would return them in memory. */
#define RETURNING_ITS_ARGUMENT(name)                                                               \
  GB_WEAK void name(void) {}
#else
#define RETURNING_ITS_ARGUMENT(name)                                                               \
  GB_WEAK row name(GB_MEMBERS_1) { return (row){{allocated, aligned, offset, a, b}}; }
#endif

#define DEVICE_MEMREF(name)                                                                        \
  RETURNING_ITS_ARGUMENT(name)                                                                     \
  GB_WEAK void _mlir_ciface_##name(row *result, const row *memref) { *result = *memref; }

DEVICE_MEMREF(mgpuMemGetDeviceMemRef1dFloat)
DEVICE_MEMREF(mgpuMemGetDeviceMemRef1dInt32)
