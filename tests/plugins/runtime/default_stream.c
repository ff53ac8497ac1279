/* `caller CASE` leaves a fill with 7 on a stream, and prints what the library then reads. */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "k.h"

#define DO(call) ((call) ? (printf("%s: %s\n", #call, k_rt_error()), exit(1)) : (void)0)
#define IS(name) (strcmp(arguments[1], name) == 0)
#define ARRAY(data) (&(k_memref_1d_i32){(int32_t *)(data), {4}, {1}})

void produce(void *data) { DO(cuMemsetD32Async((CUdeviceptr)data, 7, 4, NULL)); }
void _mlir_ciface_produce_memref(void **memref) { produce(memref[1]); }

static void use_gpu(int ordinal) {
  CUcontext context;
  DO(cuDevicePrimaryCtxRetain(&context, ordinal) || cuCtxPushCurrent(context));
}

int main(int count, char **arguments) {
  CUdeviceptr data;
  CUstream stream;
  int32_t host[4] = {0};
  DO(cuInit(0));
  use_gpu(0);
  if (count > 2) DO(k_rt_warm_up());
  if (IS("pointer")) {
    DO(cuMemAllocManaged(&data, sizeof host, CU_MEM_ATTACH_GLOBAL));
    produce((void *)data);
    DO(k_peek_pointer((void *)data, host));
  } else if (IS("c_has_pointer") || IS("c_has_memref")) {
    DO(k_after_c(IS("c_has_pointer"), host));
  } else if (IS("registered")) {
    static int32_t registered[4];
    DO(cuMemAlloc(&data, sizeof host) || cuMemHostRegister(registered, sizeof host, 3));
    produce((void *)data);
    DO(cuMemcpyAsync((CUdeviceptr)registered, data, sizeof host, NULL));
    DO(k_peek(ARRAY(registered), host));
  } else if (IS("peer_copy") || IS("peer_argument")) {
    use_gpu(1);
    DO(cuMemAlloc(&data, sizeof host));
    produce((void *)data);
    DO(IS("peer_copy") ? k_rt_copy(host, (void *)data, sizeof host)
                       : k_copy(ARRAY(data), ARRAY(host)));
  } else { /* The stand-in ends the process if a constant is gone before its use. */
    DO(cuMemAlloc(&data, sizeof host) || cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    DO(cuMemsetD32Async(data, 7, 4, stream));
    k_rt_use_stream(stream, true);
    DO(IS("unload_after_copy") ? k_assign(ARRAY(data)) : k_look_up(ARRAY(data)));
    k_rt_use_stream(NULL, false);
    DO(k_rt_unload());
    DO(cuMemcpyAsync((CUdeviceptr)host, data, sizeof host, stream) || cuStreamSynchronize(stream));
  }
  printf("%d\n", host[0]);
}
