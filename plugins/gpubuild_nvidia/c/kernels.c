/* Loading fatbins and launching their kernels. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "device.h"

/* A kernel must opt in to more than these. */
enum { PORTABLE_SHARED = 48 * 1024, PORTABLE_CLUSTER = 8 };

typedef struct function {
  struct function *next;
  cu_function handle;
  int static_shared;
  int max_threads;
  atomic_bool allows_large_shared, allows_large_clusters;
} function;

typedef struct module {
  cu_module handle;
  void *fatbin;
  function *_Atomic functions;
} module;

gb_status gb_cuda_load(void *device, const gb_blob *blob, void **loaded, gb_error *error) {
  void *fatbin;
  GB_CUDA_TRY(gb_cuda_single_image(blob, &fatbin, error));
  module *new = calloc(1, sizeof *new);
  if (!new) {
    free(fatbin);
    return gb_cuda_no_host_memory(error);
  }
  new->fatbin = fatbin;
  char log[400] = "";
  cu_enum options[] = {GB_CU_JIT_ERROR_LOG_BUFFER, GB_CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void *values[] = {log, (void *)(sizeof log - 1)};
  cu_result result = gb_cuda.cuModuleLoadDataEx(&new->handle, fatbin, 2, options, values);
  if (result == GB_CUDA_SUCCESS) {
    *loaded = new;
    return GB_OK;
  }
  free(fatbin);
  free(new);
  for (char *end = log; (end = strchr(end, '\n'));) *end = end[1] ? ' ' : '\0';
  return gb_cuda_fail(error, result, "cuModuleLoadDataEx",
                      "on cuda:%d, whose driver is for CUDA %d.%d%s%s%s",
                      ((gb_cuda_device *)device)->ordinal, gb_cuda.version / 1000,
                      gb_cuda.version % 1000 / 10, *log ? " [" : "", log, *log ? "]" : "");
}

void gb_cuda_unload(void *device, void *loaded) {
  (void)device;
  module *old = loaded;
  gb_cuda.cuModuleUnload(old->handle);
  for (function *at = old->functions, *next; at; at = next) {
    next = at->next;
    free(at);
  }
  free(old->fatbin);
  free(old);
}

gb_status gb_cuda_find(void *device, void *loaded, const char *name, void **found,
                       gb_error *error) {
  (void)device;
  module *owner = loaded;
  function info = {0};
  cu_result result = gb_cuda.cuModuleGetFunction(&info.handle, owner->handle, name);
  if (result != GB_CUDA_SUCCESS)
    return gb_cuda_fail(error, result, "cuModuleGetFunction", "for kernel %s", name);
  GB_CUDA_TRY(GB_CUDA(error, cuFuncGetAttribute, &info.static_shared,
                      GB_CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, info.handle));
  GB_CUDA_TRY(GB_CUDA(error, cuFuncGetAttribute, &info.max_threads,
                      GB_CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, info.handle));

  function *new = malloc(sizeof *new);
  if (!new) return gb_cuda_no_host_memory(error);
  *new = info;
  new->next = atomic_exchange(&owner->functions, new);
  *found = new;
  return GB_OK;
}

/* An attribute only ever gets one value, so threads that race to set it do no harm. */
static gb_status opt_in(const gb_dispatch *dispatch, atomic_bool *done, cu_enum attribute,
                        int value, gb_error *error) {
  if (atomic_load(done)) return GB_OK;
  function *kernel = dispatch->function;
  cu_result result = gb_cuda.cuFuncSetAttribute(kernel->handle, attribute, value);
  if (result != GB_CUDA_SUCCESS)
    return gb_cuda_fail(error, result, "cuFuncSetAttribute", "for kernel %s",
                        dispatch->kernel->name);
  atomic_store(done, true);
  return GB_OK;
}

/* The limit is the whole context's, so it is only ever raised. */
gb_status gb_cuda_reserve_stack(void *device, size_t bytes, gb_error *error) {
  (void)device;
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  size_t limit;
  pthread_mutex_lock(&lock);
  gb_status status = GB_CUDA(error, cuCtxGetLimit, &limit, GB_CU_LIMIT_STACK_SIZE);
  cu_result result = GB_CUDA_SUCCESS;
  if (status == GB_OK && limit < bytes)
    result = gb_cuda.cuCtxSetLimit(GB_CU_LIMIT_STACK_SIZE, bytes);
  pthread_mutex_unlock(&lock);
  if (result == GB_CUDA_SUCCESS) return status;
  return gb_cuda_fail(error, result, "cuCtxSetLimit",
                      "for %zu bytes of stack in each of the GPU's threads, which a lower "
                      "stage.outline.thread-stack reduces",
                      bytes);
}

static gb_status refused(const gb_dispatch *dispatch, cu_result result, gb_error *error) {
  const uint32_t *grid = dispatch->grid, *block = dispatch->block;
  int max_threads = ((function *)dispatch->function)->max_threads;
  if ((int64_t)block[0] * block[1] * block[2] > max_threads)
    return gb_cuda_fail(error, result, "cuLaunchKernelEx",
                        "for kernel %s, whose block of %ux%ux%u passes its limit of %d threads",
                        dispatch->kernel->name, block[0], block[1], block[2], max_threads);
  return gb_cuda_fail(error, result, "cuLaunchKernelEx",
                      "for kernel %s with grid %ux%ux%u, block %ux%ux%u and %u bytes of dynamic "
                      "shared memory",
                      dispatch->kernel->name, grid[0], grid[1], grid[2], block[0], block[1],
                      block[2], dispatch->dynamic_shared);
}

gb_status gb_cuda_launch(void *device, void *stream, const gb_dispatch *dispatch, gb_error *error) {
  function *kernel = dispatch->function;
  const uint32_t *grid = dispatch->grid, *block = dispatch->block, *cluster = dispatch->cluster;
  if (dispatch->stack) GB_CUDA_TRY(gb_cuda_reserve_stack(device, dispatch->stack, error));
  if ((int64_t)kernel->static_shared + dispatch->dynamic_shared > PORTABLE_SHARED)
    GB_CUDA_TRY(opt_in(dispatch, &kernel->allows_large_shared,
                       GB_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                       ((gb_cuda_device *)device)->max_shared - kernel->static_shared, error));
  if (cluster[0] * cluster[1] * cluster[2] > PORTABLE_CLUSTER)
    GB_CUDA_TRY(opt_in(dispatch, &kernel->allows_large_clusters,
                       GB_CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1, error));

  cu_launch_attribute clusters = {GB_CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                  {cluster[0], cluster[1], cluster[2]}};
  cu_launch launch = {
      .grid = {grid[0], grid[1], grid[2]},
      .block = {block[0], block[1], block[2]},
      .dynamic_shared = dispatch->dynamic_shared,
      .stream = stream,
      .attributes = cluster[0] ? &clusters : NULL,
      .attribute_count = cluster[0] ? 1 : 0,
  };
  cu_result result = gb_cuda.cuLaunchKernelEx(&launch, kernel->handle, dispatch->parameters, NULL);
  return result == GB_CUDA_SUCCESS ? GB_OK : refused(dispatch, result, error);
}
