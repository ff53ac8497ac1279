/* CUDA's own scenarios, for support/driver/scenarios.c and a fatbin of kernels.ptx.
 * They run against the stand-in or a real driver; with the latter, set KERNELS_RUN to
 * check what the kernels compute as well. */
#include <dlfcn.h>
#include <pthread.h>

#include "rig.h"

static const gb_driver *const cuda = &gb_driver_cuda;

static void *current_context(void) {
  int (*get)(void **) = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuCtxGetCurrent");
  void *context;
  CHECK(get(&context) == 0);
  return context;
}

static void nesting(void) {
  void *ours = current_context();
  CHECK(ours);
  must(cuda->enter(the.device, &error));
  cuda->leave(the.device);
  CHECK(current_context() == ours);
  cuda->leave(the.device);
  CHECK(current_context() == NULL);
  must(cuda->enter(the.device, &error));
}

/* Each kernel takes an address, an i8 and an i32, and stores one i32. */
static void launch(const char *name, gb_dispatch dispatch, uint32_t *out, uint32_t expected) {
  uint64_t pack[] = {(uint64_t)out, 5, 700};
  dispatch.kernel = &(gb_kernel){.name = name};
  dispatch.function = dispatch.function ? dispatch.function : find(name);
  dispatch.pack = pack;
  dispatch.pack_size = sizeof pack;
  dispatch.parameters = (void *[]){pack, pack + 1, pack + 2};
  for (int axis = 0; axis < 3; axis++) {
    dispatch.grid[axis] += !dispatch.grid[axis];
    dispatch.block[axis] += !dispatch.block[axis];
  }
  uint32_t result;
  DO(launch, the.stream, &dispatch);
  copy(&result, out, sizeof result);
  CHECK(!getenv("KERNELS_RUN") || result == expected);
}

static uint32_t *result(void) { return allocate(GB_MEMORY_DEVICE, 4); }

static void launching(void) {
  launch("sum", (gb_dispatch){.grid = {2, 3, 4}, .block = {5, 6, 7}}, result(), 705);
}

enum { STATIC_SHARED = 400 };

static void shared_memory(void) {
  uint32_t limit = 48 * 1024 - STATIC_SHARED, most = (uint32_t)the.info.max_shared - STATIC_SHARED;
  uint32_t sizes[] = {limit, limit + 1, most, 16}, *out = result();
  void *function = find("shared_size");
  for (int i = 0; i < 4; i++)
    launch("shared_size", (gb_dispatch){.function = function, .dynamic_shared = sizes[i]}, out,
           sizes[i]);
}

static void clusters(void) {
  launch("cluster_size", (gb_dispatch){.grid = {4, 4, 2}, .cluster = {2, 2, 2}}, result(), 8);
  launch("cluster_size", (gb_dispatch){.grid = {4, 4, 2}, .cluster = {4, 2, 2}}, result(), 16);
}

static void uneven_clusters(void) {
  launch("cluster_size", (gb_dispatch){.grid = {3}, .cluster = {2, 1, 1}}, result(), 0);
}

static void large_block(void) { launch("narrow", (gb_dispatch){.block = {128}}, result(), 0); }
static void unknown_kernel(void) { find("absent"); }
static void fault(void) { launch("faulty", (gb_dispatch){0}, result(), 0); }

static void *launch_from_a_thread(void *out) {
  must(cuda->enter(the.device, &error));
  for (int i = 0; i < 20; i++)
    launch("shared_size", (gb_dispatch){.dynamic_shared = 60000}, out, 60000);
  cuda->leave(the.device);
  return NULL;
}

static void threads(void) {
  pthread_t started[4];
  find("sum");
  for (int i = 0; i < 4; i++) pthread_create(&started[i], NULL, launch_from_a_thread, result());
  for (int i = 0; i < 4; i++) pthread_join(started[i], NULL);
}

const scenario vendors_scenarios[] = {
    SCENARIO(nesting),            SCENARIO(launching),          SCENARIO(shared_memory),
    SCENARIO(clusters),           SCENARIO(large_block),        SCENARIO(uneven_clusters),
    SCENARIO(unknown_kernel),     SCENARIO(fault),              SCENARIO(threads),
    {0},
};
