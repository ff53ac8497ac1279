/* The part of HIP's interface that we use, so that building needs none of its headers. The tests
 * hold each declaration to hip_runtime_api.h. */
#pragma once

#include <stddef.h>

#ifndef GB_HIP_OWN_TYPES /* A test gives these names to HIP's types instead. */
typedef unsigned hip_result, hip_attribute, hip_pool_attribute, hip_copy_kind, hip_capture_status;
typedef unsigned hip_limit;
typedef struct ihipStream_t *hip_stream;
typedef struct ihipEvent_t *hip_event;
typedef struct ihipModule_t *hip_module;
typedef struct ihipModuleSymbol_t *hip_function;
typedef struct ihipMemPoolHandle_t *hip_pool;
typedef struct gb_hip_properties hip_properties;
typedef struct gb_hip_pool_properties hip_pool_properties;
typedef struct gb_hip_pointer hip_pointer;
#endif

/* As it was before HIP 6, which keeps this layout under the suffix R0000. */
struct gb_hip_properties {
  char model[256];
  size_t memory, shared;
  int registers, lanes, threads, block[3], grid[3];
  char between[88];
  char chip[256]; /* "gfx90a:sramecc+:xnack-" */
  char rest[140];
};

struct gb_hip_pool_properties {
  unsigned allocation_type, handle_types, location_type;
  int ordinal;
  void *security;
  unsigned char reserved[64];
};

struct gb_hip_pointer {
  unsigned type;
  int ordinal;
  void *on_device, *on_host;
  int is_managed;
  unsigned flags;
};

/* HIP 6 put a kind for unknown memory first, so from then on each of these is one more. */
enum { GB_HIP_5_HOST_MEMORY, GB_HIP_5_DEVICE_MEMORY };

#define GB_HIP_CONSTANTS(X)                                                                        \
  X(hipSuccess, 0)                                                                                 \
  X(hipErrorOutOfMemory, 2)                                                                        \
  X(hipErrorInsufficientDriver, 35)                                                                \
  X(hipErrorNoDevice, 100)                                                                         \
  X(hipErrorInvalidDevice, 101)                                                                    \
  X(hipErrorInvalidImage, 200)                                                                     \
  X(hipErrorNoBinaryForGpu, 209)                                                                   \
  X(hipErrorSharedObjectInitFailed, 303)                                                           \
  X(hipErrorIllegalState, 401)                                                                     \
  X(hipErrorIllegalAddress, 700)                                                                   \
  X(hipErrorLaunchFailure, 719)                                                                    \
  X(hipErrorStreamCaptureUnsupported, 900)                                                         \
  X(hipErrorStreamCaptureImplicit, 906)                                                            \
  X(hipStreamCaptureStatusNone, 0)                                                                 \
  X(hipDeviceAttributeConcurrentManagedAccess, 9)                                                  \
  X(hipDeviceAttributeMaxPitch, 58)                                                                \
  X(hipDeviceAttributeMemoryPoolsSupported, 88)                                                    \
  X(hipStreamNonBlocking, 1)                                                                       \
  X(hipEventDefault, 0)                                                                            \
  X(hipEventDisableTiming, 2)                                                                      \
  X(hipHostMallocPortable, 1)                                                                      \
  X(hipHostMallocMapped, 2)                                                                        \
  X(hipHostMallocCoherent, 0x40000000)                                                             \
  X(hipHostRegisterPortable, 1)                                                                    \
  X(hipHostRegisterMapped, 2)                                                                      \
  X(hipMemAttachGlobal, 1)                                                                         \
  X(hipMemAllocationTypePinned, 1)                                                                 \
  X(hipMemLocationTypeDevice, 1)                                                                   \
  X(hipMemPoolReuseAllowInternalDependencies, 3)                                                   \
  X(hipMemPoolAttrReleaseThreshold, 4)                                                             \
  X(hipMemcpyDefault, 4)

#define GB_HIP_CONSTANT(name, value) GB_##name = value,
enum { GB_HIP_CONSTANTS(GB_HIP_CONSTANT) };

/* Each returns a hip_result. */
#define GB_HIP_FUNCTIONS(X)                                                                        \
  X(hipInit, (unsigned))                                                                           \
  X(hipRuntimeGetVersion, (int *))                                                                 \
  X(hipGetLastError, (void))                                                                       \
  X(hipGetDeviceCount, (int *))                                                                    \
  X(hipGetDeviceProperties, (hip_properties *, int))                                               \
  X(hipDeviceGetAttribute, (int *, hip_attribute, int))                                            \
  X(hipDeviceGetLimit, (size_t *, hip_limit))                                                      \
  X(hipGetDevice, (int *))                                                                         \
  X(hipSetDevice, (int))                                                                           \
  X(hipModuleLoadData, (hip_module *, const void *))                                               \
  X(hipModuleUnload, (hip_module))                                                                 \
  X(hipModuleGetFunction, (hip_function *, hip_module, const char *))                              \
  X(hipModuleLaunchKernel, (hip_function, unsigned, unsigned, unsigned, unsigned, unsigned,        \
                            unsigned, unsigned, hip_stream, void **, void **))                     \
  X(hipStreamCreateWithFlags, (hip_stream *, unsigned))                                            \
  X(hipStreamDestroy, (hip_stream))                                                                \
  X(hipDeviceSynchronize, (void))                                                                  \
  X(hipStreamSynchronize, (hip_stream))                                                            \
  X(hipStreamIsCapturing, (hip_stream, hip_capture_status *))                                      \
  X(hipStreamWaitEvent, (hip_stream, hip_event, unsigned))                                         \
  X(hipEventCreateWithFlags, (hip_event *, unsigned))                                              \
  X(hipEventDestroy, (hip_event))                                                                  \
  X(hipEventRecord, (hip_event, hip_stream))                                                       \
  X(hipEventSynchronize, (hip_event))                                                              \
  X(hipEventElapsedTime, (float *, hip_event, hip_event))                                          \
  X(hipMemPoolCreate, (hip_pool *, const hip_pool_properties *))                                   \
  X(hipMemPoolSetAttribute, (hip_pool, hip_pool_attribute, void *))                                \
  X(hipMemPoolTrimTo, (hip_pool, size_t))                                                          \
  X(hipMemPoolDestroy, (hip_pool))                                                                 \
  X(hipMallocFromPoolAsync, (void **, size_t, hip_pool, hip_stream))                               \
  X(hipFreeAsync, (void *, hip_stream))                                                            \
  X(hipMalloc, (void **, size_t))                                                                  \
  X(hipMallocManaged, (void **, size_t, unsigned))                                                 \
  X(hipFree, (void *))                                                                             \
  X(hipHostMalloc, (void **, size_t, unsigned))                                                    \
  X(hipHostFree, (void *))                                                                         \
  X(hipHostRegister, (void *, size_t, unsigned))                                                   \
  X(hipHostUnregister, (void *))                                                                   \
  X(hipHostGetDevicePointer, (void **, void *, unsigned))                                          \
  X(hipPointerGetAttributes, (hip_pointer *, const void *))                                        \
  X(hipMemcpyAsync, (void *, const void *, size_t, hip_copy_kind, hip_stream))                     \
  X(hipMemcpy2DAsync, (void *, size_t, const void *, size_t, size_t, size_t, hip_copy_kind,        \
                       hip_stream))                                                                \
  X(hipMemsetD8Async, (void *, unsigned char, size_t, hip_stream))                                 \
  X(hipMemsetD16Async, (void *, unsigned short, size_t, hip_stream))                               \
  X(hipMemsetD32Async, (void *, int, size_t, hip_stream))

/* These came with HIP 5.3, and so are not in every header of HIP 5. */
enum { GB_hipLimitStackSize = 0 };
#define GB_HIP_NEWER_FUNCTIONS(X) X(hipDeviceSetLimit, (hip_limit, size_t))
