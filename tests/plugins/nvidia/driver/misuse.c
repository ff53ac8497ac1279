/* Wrong uses of CUDA that the stand-in must catch: `misuse FATBIN CASE`. */
#include <cuda.h>
#include <stdio.h>
#include <string.h>

#define IF(name) if (strcmp(arguments[2], #name) == 0)

int main(int count, char **arguments) {
  static unsigned long long fatbin[1 << 16];
  static char host[64];
  const unsigned pinning = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
  CUcontext context;
  CUstream stream, other;
  CUmemoryPool pool;
  CUdeviceptr data;
  CUmodule module;
  CUfunction function;
  if (count != 3 || !fread(fatbin, 1, sizeof fatbin, fopen(arguments[1], "rb"))) return 2;

  IF(no_init) cuDeviceGetCount(&count);
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  IF(no_context) cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
  cuCtxPushCurrent(context);
  IF(blocking_stream) cuStreamCreate(&stream, CU_STREAM_DEFAULT);
  cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
  cuStreamCreate(&other, CU_STREAM_NON_BLOCKING);

  cuMemPoolCreate(&pool, &(CUmemPoolProps){.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                           .location.type = CU_MEM_LOCATION_TYPE_DEVICE});
  cuMemAllocFromPoolAsync(&data, 64, pool, stream);
  IF(past_the_end) cuMemsetD8Async(data + 1, 0, 64, stream);
  IF(unordered_use) cuMemsetD8Async(data, 0, 64, other);
  cuStreamSynchronize(other);
  CUDA_MEMCPY2D rows = {.srcDevice = data, .srcPitch = 12, .dstDevice = data + 32, .dstPitch = 8};
  IF(odd_pitch) cuMemcpy2DAsync(&rows, stream);
  IF(wait_in_capture) {
    cuStreamBeginCapture(other, CU_STREAM_CAPTURE_MODE_GLOBAL);
    cuStreamSynchronize(other);
  }
  IF(wrong_free) cuMemFreeHost((void *)data);
  cuMemFreeAsync(data, stream);
  IF(use_after_free) cuMemsetD8Async(data, 0, 64, stream);
  cuMemPoolDestroy(pool);

  IF(fill_of_host_memory) cuMemsetD8Async((CUdeviceptr)host, 0, 1, stream);
  cuMemHostRegister(host, 32, pinning);
  IF(overlapping_registration) cuMemHostRegister(host + 31, 32, pinning);
  cuMemHostUnregister(host);

  cuModuleLoadDataEx(&module, fatbin, 2,
                     (CUjit_option[]){CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES},
                     (void *[]){host, (void *)sizeof host});
  cuModuleGetFunction(&function, module, "shared_size");
  CUlaunchConfig launch = {1, 1, 1, 1, 1, 1, 48 * 1024 - 400, stream, NULL, 0};
  void *parameters[] = {host, host + 8, host + 16};
  IF(large_shared) launch.sharedMemBytes++;
  IF(short_parameter) parameters[1] = host + 4;
  cuLaunchKernelEx(&launch, function, parameters, NULL);
  IF(free_before_launch) {
    cuMemAlloc(&data, 8);
    memcpy(host, &data, sizeof data);
    cuLaunchKernelEx(&launch, function, parameters, NULL);
    cuMemFree(data);
  }
  cuModuleUnload(module);
  IF(launch_after_unload) cuLaunchKernelEx(&launch, function, parameters, NULL);

  cuStreamDestroy(stream);
  cuStreamDestroy(other);
  IF(use_after_destroy) cuStreamSynchronize(stream);
  IF(leaked_stream) cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
  IF(leaked_memory) cuMemAlloc(&data, 8);
  cuCtxPopCurrent(&context);
  return (int)cuDevicePrimaryCtxRelease(0);
}
