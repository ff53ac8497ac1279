/* AMD's HIP runtime, loaded on first use, and its failures as ours. */
#pragma once

#include "abi.h"
#include "gpubuild/driver.h"

#define GB_HIP_MEMBER(name, parameters) hip_result(*name) parameters;
typedef struct gb_libhip {
  int major;
  const char *(*hipGetErrorName)(hip_result);
  GB_HIP_FUNCTIONS(GB_HIP_MEMBER)
  GB_HIP_NEWER_FUNCTIONS(GB_HIP_MEMBER)
} gb_libhip;

/* Valid after gb_hip_start has succeeded, which it tries once in a process. */
extern gb_libhip gb_hip;
gb_status gb_hip_start(gb_error *error);

/* Says that `call` failed, what for (" for 512 bytes", or ""), and what to do about it. */
gb_status gb_hip_fail(gb_error *error, hip_result result, const char *call, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Calls HIP, and returns from the caller if that fails. `purpose` is a format and its values, in
 * parentheses. */
#define GB_HIP_FOR(purpose, call, ...)                                                             \
  do {                                                                                             \
    hip_result result_ = gb_hip.call(__VA_ARGS__);                                                 \
    if (result_ != GB_hipSuccess) return gb_hip_fail(error, result_, #call, GB_HIP_OPEN purpose);  \
  } while (0)
#define GB_HIP_OPEN(...) __VA_ARGS__
#define GB_HIP(call, ...) GB_HIP_FOR(("%s", ""), call, __VA_ARGS__)
