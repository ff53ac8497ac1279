/* Modules, and a pipeline for each shape of block that a kernel is launched with. */
#include <stdlib.h>
#include <string.h>

#include "device.h"

enum { HEADER_WORDS = 5, OP_SOURCE_EXTENSION = 4, OP_ENTRY_POINT = 15, OP_CAPABILITY = 17 };

typedef struct pipeline {
  struct pipeline *next;
  gb_vk_specialization specialization;
  VkPipeline handle;
} pipeline;

typedef struct function {
  struct function *next;
  VkShaderModule shader;
  const char *name;
  uint32_t lanes; /* that it needs in a subgroup of the device; 0 if it uses no subgroups */
  pipeline *pipelines;
} function;

typedef struct module {
  VkShaderModule shader;
  function *functions;
} module;

/* By the numbers of SPIR-V's capabilities. */
static gb_status check_capability(const gb_vk_device *device, uint32_t capability,
                                  gb_error *error) {
  uint32_t operations = device->subgroups.supportedOperations;
  const struct {
    uint32_t capability, is_there;
    const char *feature, *use;
  } needs[] = {
      {10, device->features.shaderFloat64, "shaderFloat64", "f64, sin, cos, tan or powf"},
      {10, device->floats.shaderSignedZeroInfNanPreserveFloat64,
       "shaderSignedZeroInfNanPreserveFloat64", "f64"},
      {11, device->features.shaderInt64, "shaderInt64", "addresses"},
      {12, device->features12.shaderBufferInt64Atomics, "shaderBufferInt64Atomics", "atomics"},
      {12, device->features12.shaderSharedInt64Atomics, "shaderSharedInt64Atomics", "atomics"},
      {22, device->features.shaderInt16, "shaderInt16", "buffers of 16-bit elements"},
      {39, device->features12.shaderInt8, "shaderInt8", "buffers of bytes"},
      {64, operations & VK_SUBGROUP_FEATURE_BALLOT_BIT, "subgroup ballots", "reductions"},
      {65, operations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT, "subgroup shuffles", "reductions"},
      {4433, device->features11.storageBuffer16BitAccess, "storageBuffer16BitAccess",
       "buffers of 16-bit elements"},
      {4448, device->features12.storageBuffer8BitAccess, "storageBuffer8BitAccess",
       "buffers of bytes"},
      {4466, device->floats.shaderSignedZeroInfNanPreserveFloat32,
       "shaderSignedZeroInfNanPreserveFloat32", "f32"},
  };
  for (size_t index = 0; index < sizeof needs / sizeof *needs; index++)
    if (needs[index].capability == capability && !needs[index].is_there)
      return gb_error_set(error, GB_DEVICE_ERROR,
                          "%s lacks %s, which it or a kernel built with it needs for %s",
                          device->properties.deviceName, needs[index].feature, needs[index].use);
  return GB_OK;
}

gb_status gb_vk_find(void *loaded, const char *name, void **found, gb_error *error) {
  function *each = ((module *)loaded)->functions;
  while (each && strcmp(each->name, name) != 0) each = each->next;
  *found = each;
  return each ? GB_OK : gb_error_set(error, GB_DEVICE_ERROR, "its SPIR-V has no such entry point");
}

static gb_status read_instruction(const gb_vk_device *device, module *loaded, const uint32_t *words,
                                  gb_error *error) {
  uint32_t op = *words & 0xFFFF;
  const char *text = (const char *)(words + 1);
  if (op == OP_CAPABILITY) return check_capability(device, words[1], error);
  if (op == OP_ENTRY_POINT) {
    function *entry = malloc(sizeof *entry);
    if (!entry) return gb_vk_no_host_memory(error);
    *entry = (function){.next = loaded->functions, .name = (const char *)(words + 3)};
    loaded->functions = entry;
  } else if (op == OP_SOURCE_EXTENSION && strstr(text, GB_VK_LANES_PREFIX) == text) {
    char *rest;
    unsigned long lanes = strtoul(text + strlen(GB_VK_LANES_PREFIX), &rest, 10);
    void *entry;
    GB_TRY(gb_vk_find(loaded, rest + 1, &entry, error));
    ((function *)entry)->lanes = (uint32_t)lanes;
  }
  return GB_OK;
}

static gb_status read_module(gb_vk_device *device, module *loaded, const gb_blob *blob,
                             gb_error *error) {
  const uint32_t *words = blob->data;
  for (size_t at = HEADER_WORDS; at < blob->size / 4; at += words[at] >> 16)
    GB_TRY(read_instruction(device, loaded, words + at, error));
  VkShaderModuleCreateInfo request = {
      .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = blob->size, .pCode = words};
  VkShaderModule shader;
  GB_TRY(GB_VK(CreateShaderModule, device->handle, &request, NULL, &shader));
  loaded->shader = shader;
  for (function *each = loaded->functions; each; each = each->next) each->shader = shader;
  return GB_OK;
}

gb_status gb_vk_load(gb_vk_device *device, const gb_blob *blob, void **result, gb_error *error) {
  module *loaded = calloc(1, sizeof *loaded);
  if (!loaded) return gb_vk_no_host_memory(error);
  gb_status status = read_module(device, loaded, blob, error);
  if (status == GB_OK) *result = loaded;
  else gb_vk_unload(device, loaded);
  return status;
}

void gb_vk_unload(gb_vk_device *device, void *handle) {
  module *loaded = handle;
  gb_vk.QueueWaitIdle(device->queue);
  for (function *entry; (entry = loaded->functions); free(entry)) {
    loaded->functions = entry->next;
    for (pipeline *each; (each = entry->pipelines); free(each)) {
      entry->pipelines = each->next;
      gb_vk.DestroyPipeline(device->handle, each->handle, NULL);
    }
  }
  gb_vk.DestroyShaderModule(device->handle, loaded->shader, NULL);
  free(loaded);
}

/* The size to ask for, which is as near to the kernel's as can be; 0 if the device cannot be asked.
 */
static uint32_t lanes_to_ask_for(const gb_vk_device *device, uint32_t threads) {
  const VkPhysicalDeviceSubgroupSizeControlProperties *sizes = &device->subgroup_sizes;
  uint32_t lanes = sizes->minSubgroupSize > GB_VK_LANES ? sizes->minSubgroupSize : GB_VK_LANES;
  if (lanes > sizes->maxSubgroupSize) lanes = sizes->maxSubgroupSize;
  bool can_ask = sizes->requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT &&
                 threads <= (uint64_t)lanes * sizes->maxComputeWorkgroupSubgroups;
  return can_ask ? lanes : 0;
}

static gb_status check_lanes(const gb_vk_device *device, const gb_dispatch *dispatch,
                             const gb_vk_specialization *specialization, gb_error *error) {
  const function *entry = dispatch->function;
  const char *model = device->properties.deviceName;
  if (entry->lanes > specialization->lanes && specialization->threads > specialization->lanes)
    return gb_error_set(error, GB_DEVICE_ERROR,
                        "it has a subgroup operation that only part of a block may reach, which "
                        "needs subgroups of %u lanes, and those of %s have %u",
                        entry->lanes, model, specialization->lanes);
  uint32_t shared = dispatch->dynamic_shared + (entry->lanes ? 4 * specialization->exchanged : 0);
  for (uint32_t index = 0; index < dispatch->kernel->variant_count; index++)
    if (strcmp(dispatch->kernel->variants[index].driver, "vulkan") == 0)
      shared += dispatch->kernel->variants[index].shared;
  uint32_t limit = device->properties.limits.maxComputeSharedMemorySize;
  if (shared <= limit) return GB_OK;
  return gb_error_set(error, GB_DEVICE_ERROR,
                      "with its subgroup operations it needs %u bytes of shared memory, and %s "
                      "allows %u",
                      shared, model, limit);
}

static gb_status compile(gb_vk_device *device, const function *entry, uint32_t lanes,
                         pipeline *made, gb_error *error) {
  enum { COUNT = sizeof made->specialization / sizeof(uint32_t) };
  VkSpecializationMapEntry entries[COUNT];
  for (uint32_t id = 0; id < COUNT; id++) entries[id] = (VkSpecializationMapEntry){id, 4 * id, 4};
  VkSpecializationInfo constants = {COUNT, entries, sizeof made->specialization,
                                    &made->specialization};
  VkPipelineShaderStageRequiredSubgroupSizeCreateInfo size = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = lanes};
  bool is_full = lanes && made->specialization.threads % lanes == 0;
  VkComputePipelineCreateInfo request = {
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .pNext = lanes ? &size : NULL,
                .flags = is_full ? VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT : 0,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = entry->shader,
                .pName = entry->name,
                .pSpecializationInfo = &constants},
      .layout = device->layout};
  return GB_VK(CreateComputePipelines, device->handle, VK_NULL_HANDLE, 1, &request, NULL,
               &made->handle);
}

gb_status gb_vk_pipeline(gb_vk_device *device, const gb_dispatch *dispatch, VkPipeline *handle,
                         gb_error *error) {
  function *entry = dispatch->function;
  const uint32_t *block = dispatch->block;
  uint32_t threads = block[0] * block[1] * block[2];
  uint32_t asked = entry->lanes ? lanes_to_ask_for(device, threads) : 0;
  uint32_t lanes = asked ? asked : device->subgroup_sizes.minSubgroupSize;
  gb_vk_specialization specialization = {
      .block = {block[0], block[1], block[2]},
      .threads = threads,
      .dynamic_shared = dispatch->dynamic_shared ? dispatch->dynamic_shared : 1,
      .lanes = lanes,
      .exchanged = lanes < GB_VK_LANES ? threads : 1,
      .limits_loops = device->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU};
  pipeline *found = entry->pipelines;
  while (found && memcmp(&found->specialization, &specialization, sizeof specialization) != 0)
    found = found->next;
  if (!found) {
    pipeline made = {.next = entry->pipelines, .specialization = specialization};
    GB_TRY(check_lanes(device, dispatch, &specialization, error));
    GB_TRY(compile(device, entry, asked, &made, error));
    if (!(found = malloc(sizeof *found))) {
      gb_vk.DestroyPipeline(device->handle, made.handle, NULL);
      return gb_vk_no_host_memory(error);
    }
    *found = made;
    entry->pipelines = found;
  }
  *handle = found->handle;
  return GB_OK;
}
