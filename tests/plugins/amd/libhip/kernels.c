/* Modules and launches. The bundle must be real, but what runs is the kernel compiled for the host,
 * from the library that FAKE_HIP_KERNELS names. */
#include <dlfcn.h>
#include <elf.h>

#include "waves.h"

struct ihipModule_t {
  handle handle;
  const char *code;
  size_t size;
};

struct ihipModuleSymbol_t {
  handle handle;
  hipModule_t module;
  const host_kernel *kernel;
};

static uint64_t next_number(const char **at) {
  uint64_t number;
  memcpy(&number, *at, sizeof number);
  *at += sizeof number;
  return number;
}

hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
  CALL;
  REQUIRE(memcmp(image, "__CLANG_OFFLOAD_BUNDLE__", 24) == 0);
  char wanted[64];
  snprintf(wanted, sizeof wanted, "hipv4-amdgcn-amd-amdhsa--%s", chip(current));
  const char *at = (const char *)image + 24;
  for (uint64_t left = next_number(&at), length; left--; at += length) {
    uint64_t offset = next_number(&at), size = next_number(&at);
    if ((length = next_number(&at)) != strlen(wanted) || memcmp(at, wanted, length) != 0) continue;
    const Elf64_Ehdr *elf = (const void *)((const char *)image + offset);
    REQUIRE((uintptr_t)elf % 8 == 0 && memcmp(elf->e_ident, ELFMAG, SELFMAG) == 0);
    REQUIRE(elf->e_type == ET_DYN && elf->e_machine == EM_AMDGPU);
    REQUIRE(memmem(elf, size, wanted + strlen("hipv4-"), length - strlen("hipv4-")));
    *module = make("module", sizeof **module);
    **module = (struct ihipModule_t){(*module)->handle, (const char *)elf, size};
    return hipSuccess;
  }
  return refuse(hipErrorNoBinaryForGpu);
}

hipError_t hipModuleUnload(hipModule_t module) {
  CALL;
  ((handle *)here(module, "module"))->alive = false;
  return hipSuccess;
}

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *name) {
  CALL;
  char symbol[256];
  size_t length = (size_t)snprintf(symbol, sizeof symbol, "%s.kd", name);
  REQUIRE(here(module, "module") && memmem(module->code, module->size, symbol, length + 1));
  void *library = dlopen(getenv("FAKE_HIP_KERNELS"), RTLD_LAZY);
  if (!library) misuse(__func__, dlerror());
  snprintf(symbol, sizeof symbol, "host_kernel_%s", name);
  *function = make("function", sizeof **function);
  **function = (struct ihipModuleSymbol_t){(*function)->handle, module, dlsym(library, symbol)};
  (*function)->handle.alive = false; /* it lives as long as its module */
  REQUIRE((*function)->kernel);
  return hipSuccess;
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned x, unsigned y, unsigned z,
                                 unsigned width, unsigned height, unsigned depth, unsigned shared,
                                 hipStream_t stream, void **parameters, void **extra) {
  CALL;
  const host_kernel *kernel = function->kernel;
  REQUIRE(here(function->module, "module") && !extra && x && y && z && width && height && depth);
  REQUIRE(width * height * depth <= kernel->most_threads && kernel->shared + shared <= 65536);
  if (kernel->calls_host && lacks("atomics")) return refuse(hipErrorIllegalState);
  REQUIRE(!kernel->has_dynamic_stack || dynamic_stack() > 0);
  launch all = {kernel, {x, y, z}, {width, height, depth}, {0}};
  for (const uint32_t *place = kernel->places; place[1]; place += 2) {
    REQUIRE(place[0] + place[1] <= sizeof all.arguments);
    memcpy(all.arguments + place[0], *parameters++, place[1]);
  }
  enqueue(stream, run_launch, &all, sizeof all);
  return hipSuccess;
}
