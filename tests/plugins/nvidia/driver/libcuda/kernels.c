/* Modules and launches. A launch is checked and logged, and runs nothing; but the memory that its
 * parameters point to must be there when it would run. */
#include "fake.h"

enum { PORTABLE_SHARED = 48 * 1024, PORTABLE_CLUSTER = 8, LARGEST_CLUSTER = 16 };

/* CUDA 12.N knows PTX 8.N up to 12.5, and 8.(N - 1) after that. 13.N knows 9.N. */
static bool knows_version(const char *ptx) {
  int major = 0, minor = 0;
  sscanf(strstr(ptx, ".version"), ".version %d.%d", &major, &minor);
  if (major == 8 && minor > 5) minor++;
  return (major + 4) * 1000 + minor * 10 <= driver_version();
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *fatbin, unsigned count,
                            CUjit_option *options, void **values) {
  CALL(CONTEXT);
  REQUIRE(count == 2 && options[0] == CU_JIT_ERROR_LOG_BUFFER &&
              options[1] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
          "the stand-in knows only the options for an error log");
  image chosen;
  CUresult result = choose_image(fatbin, capability(current_device()), &chosen);
  if (result != CUDA_SUCCESS) return result;
  if (chosen.is_ptx && !knows_version(chosen.code)) {
    snprintf(values[0], (size_t)values[1], "ptxas fatal : Unsupported .version\n");
    free(chosen.code);
    return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
  }
  note(", \"target\": \"%s\"", chosen.target);
  *module = create(MODULE, current_device(), sizeof chosen);
  *(image *)live(*module, MODULE)->state = chosen;
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *fatbin) {
  char log[100];
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  return cuModuleLoadDataEx(module, fatbin, 2, options, (void *[]){log, (void *)sizeof log});
}

CUresult cuModuleUnload(CUmodule module) {
  CALL(CONTEXT);
  live_here(module, MODULE)->alive = false;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  CALL(CONTEXT);
  kernel facts = {.module = live_here(module, MODULE), .max_threads = 1024};
  if (!read_kernel(facts.module->state, name, capability(current_device()), &facts))
    return CUDA_ERROR_NOT_FOUND;
  note(", \"name\": \"%s\"", name);
  facts.name = strdup(name);
  facts.max_dynamic_shared = PORTABLE_SHARED - facts.static_shared;
  *function = create(FUNCTION, current_device(), sizeof facts);
  *(kernel *)live(*function, FUNCTION)->state = facts;
  return CUDA_SUCCESS;
}

static kernel *kernel_of(CUfunction function) {
  kernel *facts = live_here(function, FUNCTION)->state;
  live(facts->module, MODULE);
  return facts;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute name, CUfunction function) {
  CALL(CONTEXT);
  kernel *facts = kernel_of(function);
  if (name == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) *value = facts->static_shared;
  else if (name == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) *value = facts->max_threads;
  else violation("the stand-in does not know attribute %d", name);
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute name, int value) {
  CALL(CONTEXT);
  kernel *facts = kernel_of(function);
  if (name == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
    int most = attribute(current_device(), CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    REQUIRE(value + facts->static_shared <= most, "%d bytes are more than the device has", value);
    facts->max_dynamic_shared = value;
  } else {
    REQUIRE(name == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, "bad attribute %d", name);
    facts->large_clusters = value;
  }
  return CUDA_SUCCESS;
}

static void check_sizes(const char *what, const unsigned sizes[3], CUdevice_attribute x_limit) {
  for (int axis = 0; axis < 3; axis++)
    REQUIRE(sizes[axis] && sizes[axis] <= (unsigned)attribute(current_device(), x_limit + axis),
            "a %s of %u along axis %d", what, sizes[axis], axis);
  note(", \"%s\": [%u, %u, %u]", what, sizes[0], sizes[1], sizes[2]);
}

static CUresult check_cluster(const CUlaunchConfig *launch, const kernel *facts) {
  REQUIRE(launch->numAttrs == 1 && launch->attrs->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
          "the stand-in knows only the attribute for clusters");
  REQUIRE(attribute(current_device(), CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH), "there are no clusters");
  const CUlaunchAttributeValue *value = &launch->attrs->value;
  unsigned x = value->clusterDim.x, y = value->clusterDim.y, z = value->clusterDim.z;
  note(", \"cluster\": [%u, %u, %u]", x, y, z);
  REQUIRE(x && y && z, "an empty cluster");
  REQUIRE(x * y * z <= PORTABLE_CLUSTER || facts->large_clusters, "the kernel has not opted in");
  bool divides = !(launch->gridDimX % x || launch->gridDimY % y || launch->gridDimZ % z);
  return divides && x * y * z <= LARGEST_CLUSTER ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CLUSTER_SIZE;
}

static void check_addresses(void *addresses) {
  for (const CUdeviceptr *at = addresses; *at; at++) reach(*at, 1, false);
}

/* Lists the addresses among them, and returns how many there are. */
static size_t note_parameters(const kernel *facts, void **parameters, CUdeviceptr *addresses) {
  size_t count = 0;
  note(", \"parameters\": [");
  for (int i = 0; i < facts->parameter_count; i++) {
    const unsigned char *bytes = parameters ? parameters[i] : NULL;
    REQUIRE(bytes, "parameter %d is missing", i);
    /* They lie in order in one pack, so this catches most lists that do not match the kernel. */
    REQUIRE(!i || bytes >= (unsigned char *)parameters[i - 1] + facts->parameter_sizes[i - 1],
            "parameter %d overlaps the one before", i);
    note("%s{\"bytes\": \"", i ? ", " : "");
    for (int at = 0; at < facts->parameter_sizes[i]; at++) note("%02x", bytes[at]);
    CUdeviceptr address = 0;
    if (facts->parameter_sizes[i] == sizeof address) memcpy(&address, bytes, sizeof address);
    if (memory_at(address)) note("\", \"memory\": \"%s", memory_at(addresses[count++] = address));
    note("\"}");
  }
  note("]");
  return count;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *launch, CUfunction function, void **parameters,
                          void **extra) {
  CALL(CONTEXT);
  kernel *facts = kernel_of(function);
  note(", \"name\": \"%s\", \"dynamic_shared\": %u", facts->name, launch->sharedMemBytes);
  note(", \"stack\": %zu", stack_limit());
  REQUIRE(!extra, "the stand-in knows only lists of parameters");
  check_sizes("grid", (unsigned[]){launch->gridDimX, launch->gridDimY, launch->gridDimZ},
              CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X);
  check_sizes("block", (unsigned[]){launch->blockDimX, launch->blockDimY, launch->blockDimZ},
              CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X);
  REQUIRE(launch->sharedMemBytes <= (unsigned)facts->max_dynamic_shared,
          "%u bytes of dynamic shared memory, but the kernel allows %d", launch->sharedMemBytes,
          facts->max_dynamic_shared);
  if (launch->blockDimX * launch->blockDimY * launch->blockDimZ > (unsigned)facts->max_threads)
    return CUDA_ERROR_INVALID_VALUE;
  CUresult result = launch->numAttrs ? check_cluster(launch, facts) : CUDA_SUCCESS;
  if (result != CUDA_SUCCESS) return result;
  CUdeviceptr addresses[MAX_PARAMETERS + 1] = {0};
  size_t count = note_parameters(facts, parameters, addresses);
  enqueue(launch->hStream, check_addresses, addresses, (count + 1) * sizeof *addresses);
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                        CUstream stream, void **parameters, void **extra) {
  CUlaunchConfig launch = {grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, 0, 0};
  return cuLaunchKernelEx(&launch, function, parameters, extra);
}
