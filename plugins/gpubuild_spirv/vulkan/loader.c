#include "loader.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

gb_vk_functions gb_vk;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static gb_error absence;
static VkPhysicalDevice devices[GB_VK_MAX_DEVICES];
static uint32_t device_count;

gb_status gb_vk_check(VkResult result, const char *function, gb_error *error) {
  if (result >= VK_SUCCESS) return GB_OK;
  if (result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY)
    return gb_error_set(error, GB_OUT_OF_MEMORY, "%s: the device is out of memory", function);
  if (result == VK_ERROR_DEVICE_LOST)
    return gb_error_set(error, GB_DEVICE_ERROR,
                        "%s: the device is lost; a kernel has faulted or run too long", function);
  return gb_error_set(error, GB_DEVICE_ERROR, "%s fails with VkResult %d", function, (int)result);
}

gb_status gb_vk_no_host_memory(gb_error *error) {
  return gb_error_set(error, GB_OUT_OF_MEMORY, "the host is out of memory");
}

static gb_status look_up(void *library, const char *name, void *slot, gb_error *error) {
  void *address = dlsym(library, name);
  memcpy(slot, &address, sizeof address);
  if (address) return GB_OK;
  return gb_error_set(error, GB_NO_DEVICE, "libvulkan.so.1 is too old to have %s", name);
}

/* The instance lasts as long as the process, since memory that callers own may too. */
static gb_status start(gb_error *error) {
  void *library = dlopen("libvulkan.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return gb_error_set(error, GB_NO_DEVICE, "Vulkan's loader, libvulkan.so.1, is not installed");
#define GB_LOOK_UP(result, name, ...) GB_TRY(look_up(library, "vk" #name, &gb_vk.name, error));
  GB_VK_FUNCTIONS(GB_LOOK_UP)

  VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                   .pEngineName = "gpubuild",
                                   .apiVersion = VK_API_VERSION_1_3};
  VkInstanceCreateInfo request = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                  .pApplicationInfo = &application};
  VkInstance instance;
  VkResult result = gb_vk.CreateInstance(&request, NULL, &instance);
  if (result != VK_SUCCESS)
    return gb_error_set(error, GB_NO_DEVICE,
                        "no Vulkan driver is installed, or none works (VkResult %d)", (int)result);
  uint32_t count = GB_VK_MAX_DEVICES;
  if (gb_vk.EnumeratePhysicalDevices(instance, &count, devices) < VK_SUCCESS || !count) {
    gb_vk.DestroyInstance(instance, NULL);
    return gb_error_set(error, GB_NO_DEVICE, "Vulkan has no device");
  }
  device_count = count;
  return GB_OK;
}

static void start_once(void) { start(&absence); }

gb_status gb_vk_count(int *count, gb_error *error) {
  pthread_once(&once, start_once);
  *count = (int)device_count;
  return device_count ? GB_OK : gb_error_set(error, GB_NO_DEVICE, "%s", absence.message);
}

VkPhysicalDevice gb_vk_physical(int ordinal) { return devices[ordinal]; }
