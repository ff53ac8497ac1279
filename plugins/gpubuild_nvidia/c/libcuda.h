/* NVIDIA's driver library, loaded on first use, and its failures as ours. */
#pragma once

#include "abi.h"
#include "gpubuild/driver.h"

#define GB_CUDA_POINTER(name, suffix, parameters) cu_result(*name) parameters;
typedef struct gb_libcuda {
  int version; /* 12040 for CUDA 12.4 */
  GB_CUDA_FUNCTIONS(GB_CUDA_POINTER)
  GB_CUDA_OLDER_FUNCTIONS(GB_CUDA_POINTER)
} gb_libcuda;

/* A driver loads no cubin from a later major version of CUDA than its own. */
enum { GB_CUDA_CUBINS_VERSION = 13000 };

/* Filled in once gb_cuda_start has succeeded. */
extern gb_libcuda gb_cuda;

/* Loads and initializes the library, once in a process. Fails with GB_NO_DEVICE. */
gb_status gb_cuda_start(gb_error *error);

#define GB_CUDA_LIBRARY "libcuda.so.1"
bool gb_cuda_knows(const void *data);

/* Describes a failed call. `format` says what it was for ("for 512 bytes"), and may be NULL. */
gb_status gb_cuda_fail(gb_error *error, cu_result result, const char *call, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

static inline gb_status gb_cuda_check(gb_error *error, cu_result result, const char *call) {
  return result == GB_CUDA_SUCCESS ? GB_OK : gb_cuda_fail(error, result, call, NULL);
}

static inline gb_status gb_cuda_no_host_memory(gb_error *error) {
  return gb_error_set(error, GB_OUT_OF_MEMORY, "out of host memory");
}

/* Calls a function of the library, and gives a gb_status. */
#define GB_CUDA(error, call, ...) gb_cuda_check(error, gb_cuda.call(__VA_ARGS__), #call)

#define GB_CUDA_TRY(expression)                                                                    \
  do {                                                                                             \
    gb_status status_ = (expression);                                                              \
    if (status_ != GB_OK) return status_;                                                          \
  } while (0)
