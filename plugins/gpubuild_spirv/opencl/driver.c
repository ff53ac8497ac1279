/* The `opencl` target is for other hosts, so all that its driver does is to say so. */
#include "gpubuild/driver.h"

static gb_status count(int *count, gb_error *error) {
  *count = 0;
  return gb_error_set(error, GB_NO_DEVICE, "its SPIR-V is for a SYCL or Level Zero host to load");
}

const gb_driver gb_driver_opencl = {.name = "opencl", .is_gpu = true, .count = count};
