#include "libcuda.h"

#include <dlfcn.h>
#include <pthread.h>

#include "gpubuild/support.h"

gb_libcuda gb_cuda;

enum { OLDEST_VERSION = 12000 };

#define TOO_OLD "the NVIDIA driver is too old for this PTX; update it, or add "
#define STICKY "CUDA now refuses all work on this GPU until the process restarts"

/* What an error means to the user, and what they can do about it. */
static const char *advice(cu_result result) {
  switch (result) {
  case GB_CUDA_ERROR_OUT_OF_MEMORY:
    return "free some buffers, or see with nvidia-smi what else holds the GPU's memory";
  case GB_CUDA_ERROR_NOT_INITIALIZED:
    return "a process that was forked after its parent used CUDA cannot use it; spawn it instead";
  case GB_CUDA_ERROR_STUB_LIBRARY:
    return "this libcuda.so.1 is the CUDA toolkit's stub; take it off LD_LIBRARY_PATH";
  case GB_CUDA_ERROR_DEVICE_UNAVAILABLE:
    return "another process may hold the GPU in exclusive mode; see nvidia-smi";
  case GB_CUDA_ERROR_NO_DEVICE: return "check nvidia-smi and CUDA_VISIBLE_DEVICES";
  case GB_CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
    return "the NVIDIA kernel module and libcuda differ in version; reboot after a driver update";
  case GB_CUDA_ERROR_INVALID_IMAGE:
  case GB_CUDA_ERROR_NO_BINARY_FOR_GPU:
    return "add this GPU to the project's targets, or update the NVIDIA driver if it is older "
           "than the CUDA that built the kernels";
  case GB_CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
    return gb_cuda.version < GB_CUDA_CUBINS_VERSION ? TOO_OLD "an older compute_ target"
                                                    : TOO_OLD "this GPU's sm_ target";
  case GB_CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
  case GB_CUDA_ERROR_JIT_COMPILATION_DISABLED:
    return "the NVIDIA driver cannot compile PTX here; add this GPU's sm_ target";
  case GB_CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES:
    return "the kernel uses too many registers for a block of this size; use fewer threads";
  case GB_CUDA_ERROR_INVALID_CLUSTER_SIZE:
    return "clusters must divide the grid, and only those of up to 8 blocks run on every GPU";
  case GB_CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED:
  case GB_CUDA_ERROR_STREAM_CAPTURE_IMPLICIT:
    return "a stream is being captured into a graph; to capture this call, name that stream with "
           "use_stream, and have made the call once before";
  case GB_CUDA_ERROR_LAUNCH_TIMEOUT:
    return "a GPU that drives a display limits how long a kernel runs. " STICKY;
  case GB_CUDA_ERROR_ECC_UNCORRECTABLE: return "the GPU's memory is faulty. " STICKY;
  case GB_CUDA_ERROR_ILLEGAL_ADDRESS:
  case GB_CUDA_ERROR_ASSERT:
  case GB_CUDA_ERROR_HARDWARE_STACK_ERROR:
  case GB_CUDA_ERROR_ILLEGAL_INSTRUCTION:
  case GB_CUDA_ERROR_MISALIGNED_ADDRESS:
  case GB_CUDA_ERROR_INVALID_ADDRESS_SPACE:
  case GB_CUDA_ERROR_INVALID_PC:
  case GB_CUDA_ERROR_LAUNCH_FAILED:
    return "an earlier kernel faulted; to find where, build with --profile debug or run under "
           "compute-sanitizer. " STICKY;
  default: return NULL;
  }
}

static gb_status status_of(cu_result result) {
  switch (result) {
  case GB_CUDA_ERROR_OUT_OF_MEMORY: return GB_OUT_OF_MEMORY;
  case GB_CUDA_ERROR_DEVICE_UNAVAILABLE:
  case GB_CUDA_ERROR_NO_DEVICE:
  case GB_CUDA_ERROR_NO_BINARY_FOR_GPU:
  case GB_CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
  case GB_CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
  case GB_CUDA_ERROR_JIT_COMPILATION_DISABLED: return GB_NO_DEVICE;
  default: return GB_DEVICE_ERROR;
  }
}

gb_status gb_cuda_fail(gb_error *error, cu_result result, const char *call, const char *format,
                       ...) {
  char purpose[600] = "", cause[200];
  if (format) GB_FORMAT(purpose, format);
  const char *name, *meaning, *help = advice(result);
  if (gb_cuda.cuGetErrorName(result, &name) == GB_CUDA_SUCCESS &&
      gb_cuda.cuGetErrorString(result, &meaning) == GB_CUDA_SUCCESS)
    snprintf(cause, sizeof cause, "%s (%s)", name, meaning);
  else snprintf(cause, sizeof cause, "CUDA error %u", result);
  return gb_error_set(error, status_of(result), "%s failed%s%s: %s%s%s", call, format ? " " : "",
                      purpose, cause, help ? "; " : "", help ? help : "");
}

static gb_status find_functions(void *library, gb_error *error) {
  const char *missing = NULL;
#define FIND(name, suffix, parameters)                                                             \
  if (!(gb_cuda.name = (cu_result(*) parameters)dlsym(library, #name suffix)))                     \
    missing = #name suffix;
  GB_CUDA_FUNCTIONS(FIND)
  GB_CUDA_OLDER_FUNCTIONS(FIND)

  /* Age is the likely reason for a missing function, and the more useful thing to say. */
  if (gb_cuda.cuDriverGetVersion && gb_cuda.cuDriverGetVersion(&gb_cuda.version) == 0 &&
      gb_cuda.version < OLDEST_VERSION)
    return gb_error_set(error, GB_NO_DEVICE,
                        "the NVIDIA driver supports only CUDA %d.%d; update it to one for CUDA %d "
                        "or later",
                        gb_cuda.version / 1000, gb_cuda.version % 1000 / 10, OLDEST_VERSION / 1000);
  if (missing)
    return gb_error_set(error, GB_NO_DEVICE, "libcuda.so.1 has no %s; reinstall the NVIDIA driver",
                        missing);
  return GB_OK;
}

static gb_status start(gb_error *error) {
  /* Never closed: it starts threads of its own. */
  void *library = dlopen(GB_CUDA_LIBRARY, RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return gb_error_set(error, GB_NO_DEVICE,
                        "no NVIDIA driver (%s); install one, or give this container the GPU",
                        dlerror());
  GB_CUDA_TRY(find_functions(library, error));
  return GB_CUDA(error, cuInit, 0) == GB_OK ? GB_OK : GB_NO_DEVICE;
}

/* This does not initialize CUDA, which would spoil it for any child that the process forks. */
bool gb_cuda_knows(const void *data) {
  void *library = dlopen(GB_CUDA_LIBRARY, RTLD_NOW | RTLD_NOLOAD);
  if (!library) return false;
  __typeof__(gb_cuda.cuPointerGetAttributes) ask = dlsym(library, "cuPointerGetAttributes");
  unsigned type = 0;
  cu_enum name = GB_CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  if (ask) ask(1, &name, (void *[]){&type}, (cu_address)data);
  dlclose(library);
  return type;
}

static gb_status start_status;
static gb_error start_error;

static void start_once(void) { start_status = start(&start_error); }

gb_status gb_cuda_start(gb_error *error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start_once);
  if (start_status != GB_OK) *error = start_error;
  return start_status;
}
