/* Devices and their primary contexts. */
#include "fake.h"

static int device_count, capabilities[MAX_DEVICES];

static struct {
  CUcontext context;
  int retains;
  size_t stack;
} primaries[MAX_DEVICES];

enum { DEEPEST = 64, DEFAULT_STACK = 1024, LARGEST_STACK = 512 * 1024 };
static _Thread_local CUcontext stack[DEEPEST];
static _Thread_local int depth;

bool has_context(void) { return depth > 0; }
int current_device(void) { return live(stack[depth - 1], CONTEXT_KIND)->device; }

static int checked(int device) {
  REQUIRE(device >= 0 && device < device_count, "there is no device %d", device);
  return device;
}

int capability(int device) { return capabilities[checked(device)]; }

static int shared_kib(int gpu) {
  if (gpu < 80) return 64;
  if (gpu == 80 || gpu == 87) return 163;
  return gpu >= 90 && gpu < 120 ? 227 : 99;
}

int attribute(int device, CUdevice_attribute name) {
  int gpu = capability(device);
  switch (name) {
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return gpu / 10;
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return gpu % 10;
  case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
  case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
  case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: return 1024;
  case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: return 64;
  case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return INT32_MAX;
  case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
  case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: return 65535;
  case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return 114;
  case CU_DEVICE_ATTRIBUTE_MAX_PITCH: return MAX_PITCH;
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return shared_kib(gpu) * 1024;
  case CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH: return gpu >= 90;
  case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: return !lacks("pools");
  case CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS: return !lacks("managed");
  default: violation("the stand-in does not know attribute %d", name);
  }
}

CUresult cuInit(unsigned flags) {
  CALL(NOTHING);
  REQUIRE(flags == 0, "the flags must be 0");
  char *text = getenv("FAKE_CUDA_DEVICES");
  for (device_count = 0; text && *text && device_count < MAX_DEVICES;)
    capabilities[device_count++] = (int)strtol(text, &text, 10);
  initialized = device_count > 0;
  return initialized ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDeviceGetCount(int *count) {
  CALL(INIT);
  *count = device_count;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  CALL(INIT);
  *device = checked(ordinal);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device) {
  CALL(INIT);
  snprintf(name, (size_t)length, "Stand-in sm_%d", capability(device));
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute name, CUdevice device) {
  CALL(INIT);
  *value = attribute(device, name);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  CALL(INIT);
  if (!primaries[checked(device)].retains++) {
    primaries[device].context = create(CONTEXT_KIND, device, 0);
    primaries[device].stack = DEFAULT_STACK;
  }
  *context = primaries[device].context;
  return CUDA_SUCCESS;
}

static void require_nothing_left(int device) {
  const kind kinds[] = {STREAM, EVENT, MODULE, POOL};
  for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
    for (object *at = NULL; (at = next_live(at, kinds[i]));)
      REQUIRE(at->device != device, "%s %d has leaked", kind_name(at->kind), at->number);
  require_no_memory(device);
  for (int i = 0; i < depth; i++)
    REQUIRE(stack[i] != primaries[device].context, "the context is still pushed");
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  CALL(INIT);
  REQUIRE(primaries[checked(device)].retains > 0, "the context is not retained");
  note(", \"retains\": %d", --primaries[device].retains);
  if (primaries[device].retains) return CUDA_SUCCESS;
  if (!leaks_excused) {
    finish_everything();
    require_nothing_left(device);
  }
  live(primaries[device].context, CONTEXT_KIND)->alive = false;
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  CALL(INIT);
  live(context, CONTEXT_KIND);
  REQUIRE(depth < DEEPEST, "contexts are pushed and never popped");
  stack[depth++] = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context) {
  CALL(INIT);
  REQUIRE(depth > 0, "no context is current");
  *context = stack[--depth];
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
  CALL(INIT);
  *context = depth ? stack[depth - 1] : NULL;
  return CUDA_SUCCESS;
}

size_t stack_limit(void) { return primaries[current_device()].stack; }

CUresult cuCtxGetLimit(size_t *value, CUlimit limit) {
  CALL(CONTEXT);
  REQUIRE(limit == CU_LIMIT_STACK_SIZE, "the stand-in does not know limit %d", limit);
  *value = stack_limit();
  return CUDA_SUCCESS;
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value) {
  CALL(CONTEXT);
  REQUIRE(limit == CU_LIMIT_STACK_SIZE, "the stand-in does not know limit %d", limit);
  REQUIRE(value >= stack_limit(), "the limit is the whole process's, and is lowered");
  require_no_capture();
  if (value > LARGEST_STACK) return CUDA_ERROR_INVALID_VALUE;
  primaries[current_device()].stack = value;
  return CUDA_SUCCESS;
}
