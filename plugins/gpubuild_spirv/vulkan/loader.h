/* Vulkan's functions, and the one instance. */
#pragma once

#include "abi.h"
#include "gpubuild/driver.h"

/* The parameters that are always NULL are `const void *`. */
#define GB_VK_FUNCTIONS(F)                                                                         \
  F(VkResult, CreateInstance, const VkInstanceCreateInfo *, const void *, VkInstance *)            \
  F(void, DestroyInstance, VkInstance, const void *)                                               \
  F(VkResult, EnumeratePhysicalDevices, VkInstance, uint32_t *, VkPhysicalDevice *)                \
  F(VkResult, EnumerateDeviceExtensionProperties, VkPhysicalDevice, const char *, uint32_t *,      \
    VkExtensionProperties *)                                                                       \
  F(void, GetPhysicalDeviceProperties, VkPhysicalDevice, VkPhysicalDeviceProperties *)             \
  F(void, GetPhysicalDeviceProperties2, VkPhysicalDevice, VkPhysicalDeviceProperties2 *)           \
  F(void, GetPhysicalDeviceFeatures2, VkPhysicalDevice, VkPhysicalDeviceFeatures2 *)               \
  F(void, GetPhysicalDeviceMemoryProperties, VkPhysicalDevice, VkPhysicalDeviceMemoryProperties *) \
  F(void, GetPhysicalDeviceQueueFamilyProperties, VkPhysicalDevice, uint32_t *,                    \
    VkQueueFamilyProperties *)                                                                     \
  F(VkResult, CreateDevice, VkPhysicalDevice, const VkDeviceCreateInfo *, const void *,            \
    VkDevice *)                                                                                    \
  F(void, DestroyDevice, VkDevice, const void *)                                                   \
  F(gb_vk_function, GetDeviceProcAddr, VkDevice, const char *)                                     \
  F(void, GetDeviceQueue, VkDevice, uint32_t, uint32_t, VkQueue *)                                 \
  F(VkResult, QueueSubmit, VkQueue, uint32_t, const VkSubmitInfo *, const void *)                  \
  F(VkResult, QueueWaitIdle, VkQueue)                                                              \
  F(VkResult, CreateBuffer, VkDevice, const VkBufferCreateInfo *, const void *, VkBuffer *)        \
  F(void, DestroyBuffer, VkDevice, VkBuffer, const void *)                                         \
  F(void, GetBufferMemoryRequirements, VkDevice, VkBuffer, VkMemoryRequirements *)                 \
  F(uint64_t, GetBufferDeviceAddress, VkDevice, const VkBufferDeviceAddressInfo *)                 \
  F(VkResult, AllocateMemory, VkDevice, const VkMemoryAllocateInfo *, const void *,                \
    VkDeviceMemory *)                                                                              \
  F(void, FreeMemory, VkDevice, VkDeviceMemory, const void *)                                      \
  F(VkResult, BindBufferMemory, VkDevice, VkBuffer, VkDeviceMemory, uint64_t)                      \
  F(VkResult, MapMemory, VkDevice, VkDeviceMemory, uint64_t, uint64_t, uint32_t, void **)          \
  F(VkResult, CreateCommandPool, VkDevice, const VkCommandPoolCreateInfo *, const void *,          \
    VkCommandPool *)                                                                               \
  F(void, DestroyCommandPool, VkDevice, VkCommandPool, const void *)                               \
  F(VkResult, ResetCommandPool, VkDevice, VkCommandPool, uint32_t)                                 \
  F(VkResult, AllocateCommandBuffers, VkDevice, const VkCommandBufferAllocateInfo *,               \
    VkCommandBuffer *)                                                                             \
  F(VkResult, BeginCommandBuffer, VkCommandBuffer, const VkCommandBufferBeginInfo *)               \
  F(VkResult, EndCommandBuffer, VkCommandBuffer)                                                   \
  F(VkResult, CreateShaderModule, VkDevice, const VkShaderModuleCreateInfo *, const void *,        \
    VkShaderModule *)                                                                              \
  F(void, DestroyShaderModule, VkDevice, VkShaderModule, const void *)                             \
  F(VkResult, CreatePipelineLayout, VkDevice, const VkPipelineLayoutCreateInfo *, const void *,    \
    VkPipelineLayout *)                                                                            \
  F(void, DestroyPipelineLayout, VkDevice, VkPipelineLayout, const void *)                         \
  F(VkResult, CreateComputePipelines, VkDevice, const void *, uint32_t,                            \
    const VkComputePipelineCreateInfo *, const void *, VkPipeline *)                               \
  F(void, DestroyPipeline, VkDevice, VkPipeline, const void *)                                     \
  F(VkResult, CreateQueryPool, VkDevice, const VkQueryPoolCreateInfo *, const void *,              \
    VkQueryPool *)                                                                                 \
  F(void, DestroyQueryPool, VkDevice, VkQueryPool, const void *)                                   \
  F(VkResult, GetQueryPoolResults, VkDevice, VkQueryPool, uint32_t, uint32_t, size_t, void *,      \
    uint64_t, uint32_t)                                                                            \
  F(void, CmdResetQueryPool, VkCommandBuffer, VkQueryPool, uint32_t, uint32_t)                     \
  F(void, CmdWriteTimestamp, VkCommandBuffer, uint32_t, VkQueryPool, uint32_t)                     \
  F(void, CmdBindPipeline, VkCommandBuffer, uint32_t, VkPipeline)                                  \
  F(void, CmdPushConstants, VkCommandBuffer, VkPipelineLayout, uint32_t, uint32_t, uint32_t,       \
    const void *)                                                                                  \
  F(void, CmdDispatch, VkCommandBuffer, uint32_t, uint32_t, uint32_t)                              \
  F(void, CmdCopyBuffer, VkCommandBuffer, VkBuffer, VkBuffer, uint32_t, const VkBufferCopy *)      \
  F(void, CmdFillBuffer, VkCommandBuffer, VkBuffer, uint64_t, uint64_t, uint32_t)                  \
  F(void, CmdPipelineBarrier, VkCommandBuffer, uint32_t, uint32_t, uint32_t, uint32_t,             \
    const VkMemoryBarrier *, uint32_t, const void *, uint32_t, const void *)

typedef void (*gb_vk_function)(void);

typedef struct gb_vk_functions {
#define GB_MEMBER(result, name, ...) result (*name)(__VA_ARGS__);
  GB_VK_FUNCTIONS(GB_MEMBER)
#undef GB_MEMBER
} gb_vk_functions;

/* Filled in once `gb_vk_count` has succeeded. */
extern gb_vk_functions gb_vk;

enum { GB_VK_MAX_DEVICES = 64 };
gb_status gb_vk_count(int *count, gb_error *error);
VkPhysicalDevice gb_vk_physical(int ordinal);

gb_status gb_vk_check(VkResult result, const char *function, gb_error *error);
gb_status gb_vk_no_host_memory(gb_error *error);

/* Both need a `gb_error *error` in scope. */
#define GB_VK(name, ...) gb_vk_check(gb_vk.name(__VA_ARGS__), "vk" #name, error)
#define GB_TRY(call)                                                                               \
  do {                                                                                             \
    gb_status tried = (call);                                                                      \
    if (tried != GB_OK) return tried;                                                              \
  } while (0)
