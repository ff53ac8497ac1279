/* The part of the CUDA driver API that we use, since users have no cuda.h. All of it is the same in
 * CUDA 12 and 13. The lists are macros so that a test can hold each entry against cuda.h. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef unsigned cu_result;
typedef unsigned cu_enum;
typedef int cu_device;
typedef unsigned long long cu_address;
typedef struct CUctx_st *cu_context;
typedef struct CUmod_st *cu_module;
typedef struct CUfunc_st *cu_function;
typedef struct CUstream_st *cu_stream;
typedef struct CUevent_st *cu_event;
typedef struct CUmemPoolHandle_st *cu_pool;

typedef struct cu_copy_side {
  size_t x, y, z, level;
  cu_enum memory_type;
  const void *host;
  cu_address address;
  void *array, *reserved;
  size_t pitch, height;
} cu_copy_side;

typedef struct cu_copy_3d {
  cu_copy_side from, to;
  size_t width, rows, depth;
} cu_copy_3d;

typedef struct cu_pool_properties {
  cu_enum allocation_type, handle_types, location_type;
  int ordinal;
  size_t zero[9];
} cu_pool_properties;

typedef struct cu_launch_attribute {
  cu_enum id;
  _Alignas(8) unsigned value[16];
} cu_launch_attribute;

typedef struct cu_launch {
  unsigned grid[3], block[3], dynamic_shared;
  cu_stream stream;
  cu_launch_attribute *attributes;
  unsigned attribute_count;
} cu_launch;

typedef struct cu_tensor_map {
  _Alignas(128) uint64_t opaque[16];
} cu_tensor_map;

/* X(name, the suffix of its symbol, parameters). Each returns a cu_result. */
#define GB_CUDA_FUNCTIONS(X)                                                                       \
  X(cuDriverGetVersion, "", (int *))                                                               \
  X(cuGetErrorName, "", (cu_result, const char **))                                                \
  X(cuGetErrorString, "", (cu_result, const char **))                                              \
  X(cuInit, "", (unsigned))                                                                        \
  X(cuDeviceGetCount, "", (int *))                                                                 \
  X(cuDeviceGet, "", (cu_device *, int))                                                           \
  X(cuDeviceGetName, "", (char *, int, cu_device))                                                 \
  X(cuDeviceGetAttribute, "", (int *, cu_enum, cu_device))                                         \
  X(cuDevicePrimaryCtxRetain, "", (cu_context *, cu_device))                                       \
  X(cuDevicePrimaryCtxRelease, "_v2", (cu_device))                                                 \
  X(cuCtxGetCurrent, "", (cu_context *))                                                           \
  X(cuCtxPushCurrent, "_v2", (cu_context))                                                         \
  X(cuCtxPopCurrent, "_v2", (cu_context *))                                                        \
  X(cuCtxSynchronize, "", (void))                                                                  \
  X(cuCtxGetLimit, "", (size_t *, cu_enum))                                                        \
  X(cuCtxSetLimit, "", (cu_enum, size_t))                                                          \
  X(cuModuleLoadDataEx, "", (cu_module *, const void *, unsigned, cu_enum *, void **))             \
  X(cuModuleUnload, "", (cu_module))                                                               \
  X(cuModuleGetFunction, "", (cu_function *, cu_module, const char *))                             \
  X(cuFuncGetAttribute, "", (int *, cu_enum, cu_function))                                         \
  X(cuFuncSetAttribute, "", (cu_function, cu_enum, int))                                           \
  X(cuLaunchKernelEx, "", (const cu_launch *, cu_function, void **, void **))                      \
  X(cuStreamCreate, "", (cu_stream *, unsigned))                                                   \
  X(cuStreamDestroy, "_v2", (cu_stream))                                                           \
  X(cuStreamSynchronize, "", (cu_stream))                                                          \
  X(cuStreamIsCapturing, "", (cu_stream, cu_enum *))                                               \
  X(cuStreamWaitEvent, "", (cu_stream, cu_event, unsigned))                                        \
  X(cuEventCreate, "", (cu_event *, unsigned))                                                     \
  X(cuEventDestroy, "_v2", (cu_event))                                                             \
  X(cuEventRecord, "", (cu_event, cu_stream))                                                      \
  X(cuEventSynchronize, "", (cu_event))                                                            \
  X(cuMemPoolCreate, "", (cu_pool *, const cu_pool_properties *))                                  \
  X(cuMemPoolDestroy, "", (cu_pool))                                                               \
  X(cuMemPoolSetAttribute, "", (cu_pool, cu_enum, void *))                                         \
  X(cuMemPoolTrimTo, "", (cu_pool, size_t))                                                        \
  X(cuMemAllocFromPoolAsync, "", (cu_address *, size_t, cu_pool, cu_stream))                       \
  X(cuMemFreeAsync, "", (cu_address, cu_stream))                                                   \
  X(cuMemAlloc, "_v2", (cu_address *, size_t))                                                     \
  X(cuMemAllocManaged, "", (cu_address *, size_t, unsigned))                                       \
  X(cuMemFree, "_v2", (cu_address))                                                                \
  X(cuMemHostAlloc, "", (void **, size_t, unsigned))                                               \
  X(cuMemFreeHost, "", (void *))                                                                   \
  X(cuMemHostRegister, "_v2", (void *, size_t, unsigned))                                          \
  X(cuMemHostUnregister, "", (void *))                                                             \
  X(cuMemHostGetDevicePointer, "_v2", (cu_address *, void *, unsigned))                            \
  X(cuPointerGetAttributes, "", (unsigned, cu_enum *, void **, cu_address))                        \
  X(cuTensorMapEncodeTiled, "",                                                                    \
    (cu_tensor_map *, cu_enum, uint32_t, void *, const uint64_t *, const uint64_t *,               \
     const uint32_t *, const uint32_t *, cu_enum, cu_enum, cu_enum, cu_enum))                      \
  X(cuMemcpyAsync, "", (cu_address, cu_address, size_t, cu_stream))                                \
  X(cuMemcpy3DAsync, "_v2", (const cu_copy_3d *, cu_stream))                                       \
  X(cuMemcpyPeerAsync, "", (cu_address, cu_context, cu_address, cu_context, size_t, cu_stream))    \
  X(cuMemsetD8Async, "", (cu_address, unsigned char, size_t, cu_stream))                           \
  X(cuMemsetD16Async, "", (cu_address, unsigned short, size_t, cu_stream))                         \
  X(cuMemsetD32Async, "", (cu_address, unsigned, size_t, cu_stream))                               \
  X(cuMemsetD2D8Async, "", (cu_address, size_t, unsigned char, size_t, size_t, cu_stream))         \
  X(cuMemsetD2D16Async, "", (cu_address, size_t, unsigned short, size_t, size_t, cu_stream))       \
  X(cuMemsetD2D32Async, "", (cu_address, size_t, unsigned, size_t, size_t, cu_stream))

/* Those whose newest symbol the early drivers of CUDA 12 lack. */
#define GB_CUDA_OLDER_FUNCTIONS(X) X(cuEventElapsedTime, "", (float *, cu_event, cu_event))

/* X(name, value). Our code spells each with GB_ in front. */
#define GB_CUDA_CONSTANTS(X)                                                                       \
  X(CUDA_SUCCESS, 0)                                                                               \
  X(CUDA_ERROR_INVALID_VALUE, 1)                                                                   \
  X(CUDA_ERROR_OUT_OF_MEMORY, 2)                                                                   \
  X(CUDA_ERROR_NOT_INITIALIZED, 3)                                                                 \
  X(CUDA_ERROR_STUB_LIBRARY, 34)                                                                   \
  X(CUDA_ERROR_DEVICE_UNAVAILABLE, 46)                                                             \
  X(CUDA_ERROR_NO_DEVICE, 100)                                                                     \
  X(CUDA_ERROR_INVALID_IMAGE, 200)                                                                 \
  X(CUDA_ERROR_NO_BINARY_FOR_GPU, 209)                                                             \
  X(CUDA_ERROR_ECC_UNCORRECTABLE, 214)                                                             \
  X(CUDA_ERROR_JIT_COMPILER_NOT_FOUND, 221)                                                        \
  X(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 222)                                                       \
  X(CUDA_ERROR_JIT_COMPILATION_DISABLED, 223)                                                      \
  X(CUDA_ERROR_OPERATING_SYSTEM, 304)                                                              \
  X(CUDA_ERROR_ILLEGAL_ADDRESS, 700)                                                               \
  X(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, 701)                                                       \
  X(CUDA_ERROR_LAUNCH_TIMEOUT, 702)                                                                \
  X(CUDA_ERROR_ASSERT, 710)                                                                        \
  X(CUDA_ERROR_HARDWARE_STACK_ERROR, 714)                                                          \
  X(CUDA_ERROR_ILLEGAL_INSTRUCTION, 715)                                                           \
  X(CUDA_ERROR_MISALIGNED_ADDRESS, 716)                                                            \
  X(CUDA_ERROR_INVALID_ADDRESS_SPACE, 717)                                                         \
  X(CUDA_ERROR_INVALID_PC, 718)                                                                    \
  X(CUDA_ERROR_LAUNCH_FAILED, 719)                                                                 \
  X(CUDA_ERROR_NOT_PERMITTED, 800)                                                                 \
  X(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 803)                                                        \
  X(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, 900)                                                    \
  X(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, 906)                                                       \
  X(CUDA_ERROR_INVALID_CLUSTER_SIZE, 912)                                                          \
  X(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1)                                                  \
  X(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, 2)                                                        \
  X(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, 3)                                                        \
  X(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, 4)                                                        \
  X(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 5)                                                         \
  X(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, 6)                                                         \
  X(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, 7)                                                         \
  X(CU_DEVICE_ATTRIBUTE_MAX_PITCH, 11)                                                             \
  X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                                                  \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                              \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                              \
  X(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 89)                                             \
  X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)                                     \
  X(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 115)                                               \
  X(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, 120)                                                       \
  X(CU_JIT_ERROR_LOG_BUFFER, 5)                                                                    \
  X(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6)                                                         \
  X(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0)                                                    \
  X(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1)                                                        \
  X(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)                                            \
  X(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 14)                                       \
  X(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, 4)                                                      \
  X(CU_LIMIT_STACK_SIZE, 0)                                                                        \
  X(CU_STREAM_CAPTURE_STATUS_NONE, 0)                                                              \
  X(CU_STREAM_NON_BLOCKING, 1)                                                                     \
  X(CU_EVENT_DEFAULT, 0)                                                                           \
  X(CU_EVENT_DISABLE_TIMING, 2)                                                                    \
  X(CU_MEM_ALLOCATION_TYPE_PINNED, 1)                                                              \
  X(CU_MEM_LOCATION_TYPE_DEVICE, 1)                                                                \
  X(CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, 3)                                          \
  X(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, 4)                                                          \
  X(CU_MEM_ATTACH_GLOBAL, 1)                                                                       \
  X(CU_MEMHOSTALLOC_PORTABLE, 1)                                                                   \
  X(CU_MEMHOSTALLOC_DEVICEMAP, 2)                                                                  \
  X(CU_MEMHOSTREGISTER_PORTABLE, 1)                                                                \
  X(CU_MEMHOSTREGISTER_DEVICEMAP, 2)                                                               \
  X(CU_MEMHOSTREGISTER_READ_ONLY, 8)                                                               \
  X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                                                           \
  X(CU_POINTER_ATTRIBUTE_DEVICE_POINTER, 3)                                                        \
  X(CU_POINTER_ATTRIBUTE_IS_MANAGED, 8)                                                            \
  X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                                                        \
  X(CU_MEMORYTYPE_HOST, 1)                                                                         \
  X(CU_MEMORYTYPE_DEVICE, 2)                                                                       \
  X(CU_MEMORYTYPE_UNIFIED, 4)

#define GB_CUDA_ENUMERATOR(name, value) GB_##name = value,
enum { GB_CUDA_CONSTANTS(GB_CUDA_ENUMERATOR) };
