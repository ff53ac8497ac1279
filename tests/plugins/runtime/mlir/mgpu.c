#include "scenario.h"

void *mgpuStreamCreate(void), mgpuStreamDestroy(void *), mgpuStreamSynchronize(void *);
void *mgpuEventCreate(void), mgpuEventDestroy(void *), mgpuEventSynchronize(void *);
void mgpuEventRecord(void *event, void *stream), mgpuStreamWaitEvent(void *stream, void *event);
void *mgpuMemAlloc(uint64_t, void *, bool), mgpuMemFree(void *, void *);
void mgpuMemcpy(void *, void *, size_t, void *);
void mgpuMemset32(void *, uint32_t, size_t, void *), mgpuMemset16(void *, uint16_t, size_t, void *);
void mgpuMemHostRegister(void *, uint64_t), mgpuMemHostUnregister(void *);
void mgpuMemHostRegisterMemRef(int64_t, int64_t *, int64_t);
void mgpuMemHostUnregisterMemRef(int64_t, int64_t *, int64_t);
void mgpuSetDefaultDevice(int32_t);

static void streams_and_events(void) {
  char back[9] = "";
  void *first = mgpuStreamCreate(), *second = mgpuStreamCreate(), *event = mgpuEventCreate();
  mgpuEventSynchronize(event);
  char *device = mgpuMemAlloc(8, second, false);
  mgpuMemset32(device, 0x64636261, 2, first);
  mgpuMemset16(device + 2, 0x7978, 2, first);
  mgpuEventRecord(event, first);
  mgpuStreamWaitEvent(second, event);
  mgpuMemcpy(back, device, 8, second);
  mgpuStreamSynchronize(second);
  CHECK(strcmp(back, "abxyxycd") == 0);

  mgpuMemcpy(back, device + 6, 2, first);
  mgpuEventRecord(event, first);
  mgpuEventSynchronize(event);
  CHECK(strcmp(back, "cdxyxycd") == 0);

  mgpuMemset32(device, 0, 2, first);
  mgpuMemFree(device, second);
  mgpuEventDestroy(event);
  mgpuStreamDestroy(first);
  mgpuStreamDestroy(second);
}

static void null_stream_and_shared_memory(void) {
  uint32_t *shared = mgpuMemAlloc(8, NULL, true);
  mgpuMemset32(shared, 7, 2, NULL);
  mgpuStreamSynchronize(NULL);
  CHECK(shared[1] == 7);
  mgpuMemFree(shared, NULL);
  mgpuMemFree(NULL, NULL);
}

static void forgotten_handles(void) { mgpuEventRecord(mgpuEventCreate(), mgpuStreamCreate()); }

static void registering(void) {
  static uint32_t plain[4], described[4];
  mgpuMemHostRegister(plain, sizeof plain);
  mgpuMemHostRegisterMemRef(1, MEMREF(described, 0, 4, 1), 4);
  mgpuMemset32(plain, 1, 4, NULL);
  mgpuMemset32(described, 2, 4, NULL);
  mgpuStreamSynchronize(NULL);
  mgpuMemHostUnregister(plain);
  mgpuMemHostUnregisterMemRef(1, MEMREF(described, 0, 4, 1), 4);
  CHECK(plain[3] == 1 && described[3] == 2);
}

static void second_device(void) {
  mgpuSetDefaultDevice(1);
  mgpuMemFree(mgpuMemAlloc(8, NULL, false), NULL);
}

const scenario scenarios[] = {
    SCENARIO(streams_and_events), SCENARIO(null_stream_and_shared_memory),
    SCENARIO(forgotten_handles),  SCENARIO(registering),
    SCENARIO(second_device),      {0},
};
