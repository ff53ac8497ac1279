/* The part of Vulkan 1.3 that the driver uses, so that it builds with no Vulkan headers. Members
 * named `unused...` stand for others that it does not. A test compares this with Khronos's. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef int32_t VkResult;
typedef void *VkInstance, *VkPhysicalDevice, *VkDevice, *VkQueue, *VkCommandPool, *VkCommandBuffer;
typedef void *VkBuffer, *VkDeviceMemory, *VkShaderModule, *VkPipelineLayout, *VkPipeline;
typedef void *VkQueryPool;
#define VK_NULL_HANDLE NULL

enum {
  VK_SUCCESS = 0,
  VK_ERROR_OUT_OF_HOST_MEMORY = -1,
  VK_ERROR_OUT_OF_DEVICE_MEMORY = -2,
  VK_ERROR_DEVICE_LOST = -4,
  VK_API_VERSION_1_3 = 1 << 22 | 3 << 12,
  VK_PHYSICAL_DEVICE_TYPE_CPU = 4,
  VK_QUEUE_COMPUTE_BIT = 2,
  VK_SHADER_STAGE_COMPUTE_BIT = 0x20,
  VK_PIPELINE_BIND_POINT_COMPUTE = 1,
  VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT = 2,
  VK_SUBGROUP_FEATURE_BALLOT_BIT = 8,
  VK_SUBGROUP_FEATURE_SHUFFLE_BIT = 0x10,
  VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT = 1,
  VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT = 2,
  VK_MEMORY_PROPERTY_HOST_COHERENT_BIT = 4,
  VK_MEMORY_PROPERTY_HOST_CACHED_BIT = 8,
  VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT = 2,
  VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT = 0x80,
  VK_BUFFER_USAGE_TRANSFER_SRC_BIT = 1,
  VK_BUFFER_USAGE_TRANSFER_DST_BIT = 2,
  VK_BUFFER_USAGE_STORAGE_BUFFER_BIT = 0x20,
  VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT = 0x20000,
  VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT = 1,
  VK_PIPELINE_STAGE_HOST_BIT = 0x4000,
  VK_PIPELINE_STAGE_ALL_COMMANDS_BIT = 0x10000,
  VK_QUERY_TYPE_TIMESTAMP = 2,
  VK_QUERY_RESULT_64_BIT = 1,
  VK_QUERY_RESULT_WAIT_BIT = 2,
  VK_ACCESS_MEMORY_READ_BIT = 0x8000,
  VK_ACCESS_MEMORY_WRITE_BIT = 0x10000,

  VK_STRUCTURE_TYPE_APPLICATION_INFO = 0,
  VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO = 1,
  VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO = 2,
  VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO = 3,
  VK_STRUCTURE_TYPE_SUBMIT_INFO = 4,
  VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO = 5,
  VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO = 11,
  VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO = 12,
  VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO = 16,
  VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO = 18,
  VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO = 29,
  VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO = 30,
  VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO = 39,
  VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO = 40,
  VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO = 42,
  VK_STRUCTURE_TYPE_MEMORY_BARRIER = 46,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES = 49,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES = 51,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES = 53,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2 = 1000059000,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2 = 1000059001,
  VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO = 1000060000,
  VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO = 1000072000,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES = 1000094000,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES = 1000168000,
  VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT = 1000178000,
  VK_STRUCTURE_TYPE_MEMORY_HOST_POINTER_PROPERTIES_EXT = 1000178001,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_MEMORY_HOST_PROPERTIES_EXT = 1000178002,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES = 1000197000,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES = 1000225000,
  VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO = 1000225001,
  VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO = 1000244001,
};

#define GB_CHAINED uint32_t sType; void *pNext;

typedef struct {
  GB_CHAINED
  const char *pApplicationName;
  uint32_t applicationVersion;
  const char *pEngineName;
  uint32_t engineVersion, apiVersion;
} VkApplicationInfo;
typedef struct {
  GB_CHAINED
  uint32_t flags;
  const VkApplicationInfo *pApplicationInfo;
  uint64_t unused[4];
} VkInstanceCreateInfo;
typedef struct {
  uint64_t unused1[27];
  uint32_t maxComputeSharedMemorySize, maxComputeWorkGroupCount[3];
  uint32_t maxComputeWorkGroupInvocations, maxComputeWorkGroupSize[3];
  uint64_t unused2[22];
  float timestampPeriod;
  uint64_t unused3[9];
} VkPhysicalDeviceLimits;
typedef struct {
  uint32_t apiVersion, unused1[3], deviceType;
  char deviceName[256], unused2[16];
  VkPhysicalDeviceLimits limits;
  uint32_t unused3[5];
} VkPhysicalDeviceProperties;
typedef struct { GB_CHAINED VkPhysicalDeviceProperties properties; } VkPhysicalDeviceProperties2;
typedef struct {
  GB_CHAINED
  uint32_t unused1[2], supportedOperations, unused2;
} VkPhysicalDeviceSubgroupProperties;
typedef struct {
  GB_CHAINED
  uint32_t unused;
  uint64_t maxMemoryAllocationSize;
} VkPhysicalDeviceMaintenance3Properties;
typedef struct {
  GB_CHAINED
  uint32_t minSubgroupSize, maxSubgroupSize;
  uint32_t maxComputeWorkgroupSubgroups, requiredSubgroupSizeStages;
} VkPhysicalDeviceSubgroupSizeControlProperties;
typedef struct {
  GB_CHAINED
  uint32_t unused1[3], shaderSignedZeroInfNanPreserveFloat32;
  uint32_t shaderSignedZeroInfNanPreserveFloat64, unused2[12];
} VkPhysicalDeviceFloatControlsProperties;
typedef struct {
  GB_CHAINED
  uint64_t minImportedHostPointerAlignment;
} VkPhysicalDeviceExternalMemoryHostPropertiesEXT;
typedef struct {
  uint32_t unused1[39], shaderFloat64, shaderInt64, shaderInt16, unused2[13];
} VkPhysicalDeviceFeatures;
typedef struct { GB_CHAINED VkPhysicalDeviceFeatures features; } VkPhysicalDeviceFeatures2;
typedef struct {
  GB_CHAINED
  uint32_t storageBuffer16BitAccess, unused[11];
} VkPhysicalDeviceVulkan11Features;
typedef struct {
  GB_CHAINED
  uint32_t unused1[2], storageBuffer8BitAccess, unused2[2];
  uint32_t shaderBufferInt64Atomics, shaderSharedInt64Atomics, unused3, shaderInt8;
  uint32_t unused4[29], bufferDeviceAddress, unused5[8];
} VkPhysicalDeviceVulkan12Features;
typedef struct {
  GB_CHAINED
  uint32_t unused1[7], subgroupSizeControl, computeFullSubgroups, unused2[6];
} VkPhysicalDeviceVulkan13Features;
typedef struct { char extensionName[256]; uint32_t specVersion; } VkExtensionProperties;
typedef struct {
  uint32_t queueFlags, unused1, timestampValidBits, unused2[3];
} VkQueueFamilyProperties;
typedef struct { uint32_t propertyFlags, heapIndex; } VkMemoryType;
typedef struct {
  uint32_t memoryTypeCount;
  VkMemoryType memoryTypes[32];
  uint32_t memoryHeapCount;
  uint64_t unused[32];
} VkPhysicalDeviceMemoryProperties;
typedef struct {
  GB_CHAINED
  uint32_t flags, queueFamilyIndex, queueCount;
  const float *pQueuePriorities;
} VkDeviceQueueCreateInfo;
typedef struct {
  GB_CHAINED
  uint32_t flags, queueCreateInfoCount;
  const VkDeviceQueueCreateInfo *pQueueCreateInfos;
  uint64_t unused[2];
  uint32_t enabledExtensionCount;
  const char *const *ppEnabledExtensionNames;
  const VkPhysicalDeviceFeatures *pEnabledFeatures;
} VkDeviceCreateInfo;
typedef struct {
  GB_CHAINED
  uint32_t flags;
  uint64_t size;
  uint32_t usage, sharingMode;
  uint64_t unused[2];
} VkBufferCreateInfo;
typedef struct { GB_CHAINED uint32_t handleTypes; } VkExternalMemoryBufferCreateInfo;
typedef struct { uint64_t size, alignment; uint32_t memoryTypeBits; } VkMemoryRequirements;
typedef struct {
  GB_CHAINED
  uint64_t allocationSize;
  uint32_t memoryTypeIndex;
} VkMemoryAllocateInfo;
typedef struct { GB_CHAINED uint32_t flags, deviceMask; } VkMemoryAllocateFlagsInfo;
typedef struct {
  GB_CHAINED
  uint32_t handleType;
  void *pHostPointer;
} VkImportMemoryHostPointerInfoEXT;
typedef struct { GB_CHAINED uint32_t memoryTypeBits; } VkMemoryHostPointerPropertiesEXT;
typedef struct { GB_CHAINED VkBuffer buffer; } VkBufferDeviceAddressInfo;
typedef struct { GB_CHAINED uint32_t flags, queueFamilyIndex; } VkCommandPoolCreateInfo;
typedef struct {
  GB_CHAINED
  VkCommandPool commandPool;
  uint32_t level, commandBufferCount;
} VkCommandBufferAllocateInfo;
typedef struct { GB_CHAINED uint32_t flags; uint64_t unused; } VkCommandBufferBeginInfo;
typedef struct { GB_CHAINED uint32_t srcAccessMask, dstAccessMask; } VkMemoryBarrier;
typedef struct {
  GB_CHAINED
  uint64_t unused1[3];
  uint32_t commandBufferCount;
  const VkCommandBuffer *pCommandBuffers;
  uint64_t unused2[2];
} VkSubmitInfo;
typedef struct { GB_CHAINED uint32_t flags, queryType, queryCount, unused; } VkQueryPoolCreateInfo;
typedef struct { uint64_t srcOffset, dstOffset, size; } VkBufferCopy;
typedef struct {
  GB_CHAINED
  uint32_t flags;
  size_t codeSize;
  const uint32_t *pCode;
} VkShaderModuleCreateInfo;
typedef struct { uint32_t stageFlags, offset, size; } VkPushConstantRange;
typedef struct {
  GB_CHAINED
  uint64_t unused[2];
  uint32_t pushConstantRangeCount;
  const VkPushConstantRange *pPushConstantRanges;
} VkPipelineLayoutCreateInfo;
typedef struct { uint32_t constantID, offset; size_t size; } VkSpecializationMapEntry;
typedef struct {
  uint32_t mapEntryCount;
  const VkSpecializationMapEntry *pMapEntries;
  size_t dataSize;
  const void *pData;
} VkSpecializationInfo;
typedef struct {
  GB_CHAINED
  uint32_t requiredSubgroupSize;
} VkPipelineShaderStageRequiredSubgroupSizeCreateInfo;
typedef struct {
  GB_CHAINED
  uint32_t flags, stage;
  VkShaderModule module;
  const char *pName;
  const VkSpecializationInfo *pSpecializationInfo;
} VkPipelineShaderStageCreateInfo;
typedef struct {
  GB_CHAINED
  uint32_t flags;
  VkPipelineShaderStageCreateInfo stage;
  VkPipelineLayout layout;
  uint64_t unused[2];
} VkComputePipelineCreateInfo;
