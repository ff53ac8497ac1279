#include "libhip.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

#include "gpubuild/support.h"

gb_libhip gb_hip;

/* HIP's version is 10,000,000 * major + 100,000 * minor + patch. */
enum { MAJOR = 10000000, MINOR = 100000, OLDEST = 5 * MAJOR + 7 * MINOR };

static void *open_any(const char *root, int flags) {
  static const char *const versions[] = {".7", ".6", ".5", ""};
  void *library = NULL;
  for (size_t n = 0; n < sizeof versions / sizeof *versions && !library; n++) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%slibamdhip64.so%s", root, *root ? "/lib/" : "", versions[n]);
    library = dlopen(path, RTLD_NOW | RTLD_LOCAL | flags);
  }
  return library;
}

/* A copy that the process has already, such as PyTorch's, comes first: two would share nothing. */
static void *open_library(void) {
  const char *root = secure_getenv("ROCM_PATH");
  void *library = open_any("", RTLD_NOLOAD);
  if (!library) library = open_any("", 0);
  return library ? library : open_any(root && *root ? root : "/opt/rocm", 0);
}

static gb_status bind_functions(gb_error *error) {
  void *library = open_library();
  if (!library)
    return gb_error_set(error, GB_NO_DEVICE,
                        "no HIP runtime (libamdhip64); install ROCm, or set ROCM_PATH");
  const char *absent = NULL;
#define BIND(name, parameters)                                                                     \
  if (!(*(void **)&gb_hip.name = dlsym(library, #name))) absent = #name;
  BIND(hipGetErrorName, )
  GB_HIP_FUNCTIONS(BIND)
  GB_HIP_NEWER_FUNCTIONS(BIND)
  void *first_layout = dlsym(library, "hipGetDevicePropertiesR0000");
  if (first_layout) *(void **)&gb_hip.hipGetDeviceProperties = first_layout;
  if (absent)
    return gb_error_set(error, GB_NO_DEVICE, "libamdhip64 has no %s; install ROCm 5.7 or later",
                        absent);
  int version;
  GB_HIP(hipInit, 0);
  GB_HIP(hipRuntimeGetVersion, &version);
  gb_hip.major = version / MAJOR;
  if (version >= OLDEST) return GB_OK;
  return gb_error_set(error, GB_NO_DEVICE, "HIP is version %d.%d; install ROCm 5.7 or later",
                      gb_hip.major, version % MAJOR / MINOR);
}

static bool is_bound;
static gb_error why_not;

static void bind_once(void) { is_bound = bind_functions(&why_not) == GB_OK; }

gb_status gb_hip_start(gb_error *error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, bind_once);
  return is_bound ? GB_OK : gb_error_set(error, GB_NO_DEVICE, "%s", why_not.message);
}

#define NO_GPU "; check rocminfo, HIP_VISIBLE_DEVICES, and that you may open /dev/kfd"
#define NO_CODE "; add this GPU to the project's targets, or update ROCm"
#define FAULT "; an earlier kernel faulted; to find where, build with --profile debug"
#define CAPTURE                                                                                    \
  "; a stream is being captured into a graph; to capture this call, name that stream with "        \
  "use_stream, and have made the call once before"

static const struct {
  hip_result result;
  gb_status status;
  const char *advice;
} meanings[] = {
    {GB_hipErrorOutOfMemory, GB_OUT_OF_MEMORY,
     "; free some buffers, or see with amd-smi what else holds the GPU's memory"},
    {GB_hipErrorInsufficientDriver, GB_NO_DEVICE, "; update the amdgpu kernel module"},
    {GB_hipErrorNoDevice, GB_NO_DEVICE, NO_GPU},
    {GB_hipErrorInvalidDevice, GB_NO_DEVICE, NO_GPU},
    {GB_hipErrorNoBinaryForGpu, GB_NO_DEVICE, NO_CODE},
    {GB_hipErrorInvalidImage, GB_DEVICE_ERROR, NO_CODE},
    {GB_hipErrorSharedObjectInitFailed, GB_DEVICE_ERROR, NO_CODE},
    {GB_hipErrorIllegalState, GB_DEVICE_ERROR,
     "; printf and malloc in a kernel need PCIe atomics"},
    {GB_hipErrorIllegalAddress, GB_DEVICE_ERROR, FAULT},
    {GB_hipErrorLaunchFailure, GB_DEVICE_ERROR, FAULT},
    {GB_hipErrorStreamCaptureUnsupported, GB_DEVICE_ERROR, CAPTURE},
    {GB_hipErrorStreamCaptureImplicit, GB_DEVICE_ERROR, CAPTURE},
    {GB_hipSuccess, GB_DEVICE_ERROR, ""},
};

gb_status gb_hip_fail(gb_error *error, hip_result result, const char *call, const char *format,
                      ...) {
  gb_hip.hipGetLastError(); /* or other code on this thread would take it for its own */
  size_t row = 0;
  while (meanings[row].result != result && meanings[row].result != GB_hipSuccess) row++;
  char purpose[512];
  GB_FORMAT(purpose, format);
  return gb_error_set(error, meanings[row].status, "%s failed%s: %s%s", call, purpose,
                      gb_hip.hipGetErrorName(result), meanings[row].advice);
}
