/* Opening and closing a device. */
#include "device.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static const char *const host_memory = "VK_EXT_external_memory_host";

/* Those that were closed while callers owned some of their memory, which needs them. */
static _Atomic(gb_vk_device *) kept[GB_VK_MAX_DEVICES];

static bool has_extension(VkPhysicalDevice physical, const char *name) {
  uint32_t count = 0;
  gb_vk.EnumerateDeviceExtensionProperties(physical, NULL, &count, NULL);
  VkExtensionProperties *all = calloc(count + 1, sizeof *all);
  bool found = false;
  if (all && gb_vk.EnumerateDeviceExtensionProperties(physical, NULL, &count, all) >= VK_SUCCESS)
    for (uint32_t index = 0; index < count; index++)
      found |= strcmp(all[index].extensionName, name) == 0;
  free(all);
  return found;
}

static void read_properties(gb_vk_device *device, VkPhysicalDevice physical) {
  VkPhysicalDeviceExternalMemoryHostPropertiesEXT imports = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_MEMORY_HOST_PROPERTIES_EXT};
  VkPhysicalDeviceMaintenance3Properties sizes = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES,
      .pNext = &device->subgroups};
  VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                     .pNext = &sizes};
  device->subgroups.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES;
  device->subgroups.pNext = &device->subgroup_sizes;
  device->subgroup_sizes.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES;
  device->subgroup_sizes.pNext = &device->floats;
  device->floats.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES;
  device->floats.pNext = has_extension(physical, host_memory) ? &imports : NULL;
  gb_vk.GetPhysicalDeviceProperties2(physical, &all);
  device->floats.pNext = NULL;
  device->properties = all.properties;
  device->largest_buffer = sizes.maxMemoryAllocationSize;
  device->import_alignment = imports.minImportedHostPointerAlignment;
  gb_vk.GetPhysicalDeviceMemoryProperties(physical, &device->memory);
}

/* Keeps those that a kernel may need, since others can cost speed. */
static void choose_features(gb_vk_device *device, VkPhysicalDevice physical) {
  VkPhysicalDeviceVulkan12Features has12 = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceVulkan11Features has11 = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, .pNext = &has12};
  VkPhysicalDeviceFeatures2 has = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                   .pNext = &has11};
  gb_vk.GetPhysicalDeviceFeatures2(physical, &has);
  device->features = (VkPhysicalDeviceFeatures){.shaderFloat64 = has.features.shaderFloat64,
                                                .shaderInt64 = has.features.shaderInt64,
                                                .shaderInt16 = has.features.shaderInt16};
  device->features11 = (VkPhysicalDeviceVulkan11Features){
      .sType = has11.sType,
      .pNext = &device->features12,
      .storageBuffer16BitAccess = has11.storageBuffer16BitAccess};
  device->features12 = (VkPhysicalDeviceVulkan12Features){
      .sType = has12.sType,
      .storageBuffer8BitAccess = has12.storageBuffer8BitAccess,
      .shaderBufferInt64Atomics = has12.shaderBufferInt64Atomics,
      .shaderSharedInt64Atomics = has12.shaderSharedInt64Atomics,
      .shaderInt8 = has12.shaderInt8,
      .bufferDeviceAddress = true};
}

static gb_status create(gb_vk_device *device, VkPhysicalDevice physical, gb_error *error) {
  VkQueueFamilyProperties families[32];
  uint32_t count = sizeof families / sizeof *families, family = 0;
  gb_vk.GetPhysicalDeviceQueueFamilyProperties(physical, &count, families);
  while (family < count && !(families[family].queueFlags & VK_QUEUE_COMPUTE_BIT)) family++;
  if (family == count) return gb_error_set(error, GB_NO_DEVICE, "it has no queue for compute");
  device->timestamp_bits = families[family].timestampValidBits;

  /* Every device of Vulkan 1.3 has these two, and bufferDeviceAddress. */
  VkPhysicalDeviceVulkan13Features features = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
      .pNext = &device->features11,
      .subgroupSizeControl = true,
      .computeFullSubgroups = true};
  VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                   .queueFamilyIndex = family,
                                   .queueCount = 1,
                                   .pQueuePriorities = &(float){1}};
  VkDeviceCreateInfo request = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &features,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue,
                                .enabledExtensionCount = device->import_alignment > 0,
                                .ppEnabledExtensionNames = &host_memory,
                                .pEnabledFeatures = &device->features};
  VkDevice handle;
  GB_TRY(GB_VK(CreateDevice, physical, &request, NULL, &handle));
  device->handle = handle;
  gb_vk.GetDeviceQueue(handle, family, 0, &device->queue);

  VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                  .queueFamilyIndex = family};
  GB_TRY(GB_VK(CreateCommandPool, handle, &pool, NULL, &device->pool));
  VkPushConstantRange constants = {VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(gb_vk_push_constants)};
  VkPipelineLayoutCreateInfo layout = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                       .pushConstantRangeCount = 1,
                                       .pPushConstantRanges = &constants};
  GB_TRY(GB_VK(CreatePipelineLayout, handle, &layout, NULL, &device->layout));

  GB_TRY(gb_vk_new_region(device, GB_MEMORY_HOST, GB_VK_STAGING_BYTES, 1, &device->staging, error));
  GB_TRY(gb_vk_new_region(device, GB_MEMORY_HOST, sizeof(gb_vk_log), 1, &device->log, error));
  gb_vk_log *log = memset(device->log->data, 0, offsetof(gb_vk_log, words));
  log->probe_iterations = GB_VK_PROBE_ITERATIONS;
  return GB_OK;
}

gb_status gb_vk_open(int ordinal, void **opened, gb_error *error) {
  if ((*opened = atomic_exchange(&kept[ordinal], NULL))) return GB_OK;
  gb_vk_device *device = calloc(1, sizeof *device);
  if (!device) return gb_vk_no_host_memory(error);
  device->ordinal = ordinal;
  pthread_mutex_init(&device->lock, NULL);
  VkPhysicalDevice physical = gb_vk_physical(ordinal);
  read_properties(device, physical);
  choose_features(device, physical);
  gb_status status = create(device, physical, error);
  if (status == GB_OK) *opened = device;
  else gb_vk_close(device);
  return status;
}

void gb_vk_close(void *opened) {
  gb_vk_device *device = opened;
  if (device->handle) {
    gb_vk.QueueWaitIdle(device->queue);
    gb_vk_drop_idle_regions(device);
    for (gb_vk_region *region = device->regions; region; region = region->next) {
      if (region->kind == GB_MEMORY_HOST) continue;
      kept[device->ordinal] = device;
      return;
    }
    gb_vk.DestroyCommandPool(device->handle, device->pool, NULL);
    gb_vk.DestroyPipelineLayout(device->handle, device->layout, NULL);
    gb_vk_drop_region(device, device->staging);
    gb_vk_drop_region(device, device->log);
    gb_vk.DestroyDevice(device->handle, NULL);
  }
  pthread_mutex_destroy(&device->lock);
  free(device);
}
