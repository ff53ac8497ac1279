/* Memory. A device allows few allocations and makes them slowly, so small ones share a region, and
 * a region is kept until the device runs out of memory or is closed. */
#include <stdlib.h>
#include <sys/mman.h>

#include "device.h"

enum { ALIGNMENT = 256, SHARED_REGION_BYTES = 1 << 20 };
enum { IMPORTED = VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT };

typedef VkResult (*pointer_query)(VkDevice, uint32_t, const void *,
                                  VkMemoryHostPointerPropertiesEXT *);

static size_t round_up(size_t number, size_t unit) { return (number + unit - 1) / unit * unit; }

/* Vulkan lists the types so that the first which has the flags is the best. */
static int find_type(const gb_vk_device *device, uint32_t allowed, uint32_t flags) {
  for (uint32_t index = 0; index < device->memory.memoryTypeCount; index++)
    if (allowed >> index & 1 && (device->memory.memoryTypes[index].propertyFlags & flags) == flags)
      return (int)index;
  return -1;
}

static int choose_type(const gb_vk_device *device, gb_memory kind, uint32_t allowed) {
  if (kind == GB_MEMORY_DEVICE)
    return find_type(device, allowed, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
  uint32_t mapped = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  int cached = find_type(device, allowed, mapped | VK_MEMORY_PROPERTY_HOST_CACHED_BIT);
  return cached >= 0 ? cached : find_type(device, allowed, mapped);
}

/* Gives the region its buffer, which is on the host's own pages if it has an origin. */
static gb_status create_buffer(gb_vk_device *device, gb_vk_region *region, uint32_t allowed,
                               gb_error *error) {
  VkExternalMemoryBufferCreateInfo external = {
      .sType = VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, .handleTypes = IMPORTED};
  VkBufferCreateInfo request = {
      .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
      .pNext = region->origin ? &external : NULL,
      .size = region->buffer_bytes,
      .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
               VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT};
  VkBuffer buffer;
  GB_TRY(GB_VK(CreateBuffer, device->handle, &request, NULL, &buffer));
  region->buffer = buffer;
  VkMemoryRequirements needs;
  gb_vk.GetBufferMemoryRequirements(device->handle, buffer, &needs);
  int type = choose_type(device, region->kind, allowed & needs.memoryTypeBits);
  if (type < 0) return gb_error_set(error, GB_DEVICE_ERROR, "the device has no such memory");

  VkImportMemoryHostPointerInfoEXT import = {
      .sType = VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT,
      .handleType = IMPORTED,
      .pHostPointer = region->origin};
  VkMemoryAllocateFlagsInfo flags = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                     .pNext = region->origin ? &import : NULL,
                                     .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  VkMemoryAllocateInfo allocation = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                     .pNext = &flags,
                                     .allocationSize = needs.size,
                                     .memoryTypeIndex = (uint32_t)type};
  VkDeviceMemory memory;
  GB_TRY(GB_VK(AllocateMemory, device->handle, &allocation, NULL, &memory));
  region->memory = memory;
  GB_TRY(GB_VK(BindBufferMemory, device->handle, buffer, memory, 0));
  VkBufferDeviceAddressInfo which = {.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                     .buffer = buffer};
  region->address = gb_vk.GetBufferDeviceAddress(device->handle, &which);
  return GB_OK;
}

static gb_status map_region(gb_vk_device *device, gb_vk_region *region, gb_error *error) {
  void *origin;
  if (region->kind == GB_MEMORY_DEVICE) {
    origin = mmap(NULL, region->buffer_bytes, PROT_NONE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (origin == MAP_FAILED) return gb_vk_no_host_memory(error);
  } else {
    GB_TRY(GB_VK(MapMemory, device->handle, region->memory, 0, region->buffer_bytes, 0, &origin));
  }
  region->origin = origin;
  region->data = (char *)round_up((uintptr_t)origin, ALIGNMENT);
  return GB_OK;
}

static gb_vk_region *add_region(gb_vk_device *device, gb_memory kind, uint32_t slot_count) {
  gb_vk_region *region = calloc(1, sizeof *region + slot_count * sizeof *region->free_slots);
  if (!region) return NULL;
  region->kind = kind;
  region->slot_count = slot_count;
  region->next = device->regions;
  return device->regions = region;
}

gb_status gb_vk_new_region(gb_vk_device *device, gb_memory kind, size_t slot_bytes,
                           uint32_t slot_count, gb_vk_region **made, gb_error *error) {
  gb_vk_region *region = add_region(device, kind, slot_count);
  if (!region) return gb_vk_no_host_memory(error);
  region->slot_bytes = slot_bytes;
  region->bytes = slot_bytes * slot_count;
  region->buffer_bytes = region->bytes + ALIGNMENT;
  gb_status status = create_buffer(device, region, UINT32_MAX, error);
  if (status == GB_OK) status = map_region(device, region, error);
  if (status == GB_OK) *made = region;
  else gb_vk_drop_region(device, region);
  return status;
}

void gb_vk_drop_region(gb_vk_device *device, gb_vk_region *region) {
  if (!region) return;
  gb_vk_region **link = &device->regions;
  while (*link != region) link = &(*link)->next;
  *link = region->next;
  gb_vk.DestroyBuffer(device->handle, region->buffer, NULL);
  gb_vk.FreeMemory(device->handle, region->memory, NULL);
  if (region->kind == GB_MEMORY_DEVICE && region->origin)
    munmap(region->origin, region->buffer_bytes);
  free(region);
}

void gb_vk_drop_idle_regions(gb_vk_device *device) {
  for (gb_vk_region *region = device->regions, *next; region; region = next) {
    next = region->next;
    if (region->free_count == region->slot_count) gb_vk_drop_region(device, region);
  }
}

gb_vk_region *gb_vk_region_at(gb_vk_device *device, const void *data) {
  gb_vk_region *region = device->regions;
  while (region && (uintptr_t)data - (uintptr_t)region->data >= region->bytes)
    region = region->next;
  return region;
}

/* A power of two, or for a size that gets a region to itself, at most an eighth too much. */
static size_t slot_for(size_t bytes) {
  size_t power = ALIGNMENT;
  while (power < bytes) power *= 2;
  return power <= SHARED_REGION_BYTES ? power : round_up(bytes, power / 16);
}

gb_status gb_vk_allocate(gb_vk_device *device, gb_memory kind, size_t bytes, void **data,
                         gb_error *error) {
  if (bytes > device->largest_buffer - 2 * ALIGNMENT)
    return gb_error_set(error, GB_OUT_OF_MEMORY, "a buffer of %s holds less than %zu bytes",
                        device->properties.deviceName, device->largest_buffer);
  size_t slot = slot_for(bytes);
  if (slot > device->largest_buffer - ALIGNMENT) slot = round_up(bytes, ALIGNMENT);
  gb_vk_region *region = device->regions;
  while (region && !(region->kind == kind && region->slot_bytes == slot && region->free_count))
    region = region->next;
  if (!region) {
    uint32_t count = slot < SHARED_REGION_BYTES ? (uint32_t)(SHARED_REGION_BYTES / slot) : 1;
    if (gb_vk_new_region(device, kind, slot, count, &region, error) != GB_OK) {
      GB_TRY(gb_vk_finish(device, error));
      gb_vk_drop_idle_regions(device);
      GB_TRY(gb_vk_new_region(device, kind, slot, count, &region, error));
    }
    while (count) region->free_slots[region->free_count++] = --count;
  }
  *data = region->data + region->free_slots[--region->free_count] * slot;
  return GB_OK;
}

/* Work runs in order, so a slot can be handed out again at once. */
gb_status gb_vk_release(gb_vk_device *device, void *data, gb_error *error) {
  gb_vk_region *region = gb_vk_region_at(device, data);
  if (!region || region->free_count == region->slot_count)
    return gb_error_set(error, GB_BAD_ARGUMENT, "this is not memory of the device");
  if (region->slot_bytes) {
    size_t slot = (size_t)((char *)data - region->data) / region->slot_bytes;
    region->free_slots[region->free_count++] = (uint32_t)slot;
    return GB_OK;
  }
  gb_status status = gb_vk_finish(device, error);
  gb_vk_drop_region(device, region);
  return status;
}

gb_status gb_vk_pin(gb_vk_device *device, void *data, size_t bytes, gb_error *error) {
  size_t page = device->import_alignment;
  if (!page)
    return gb_error_set(error, GB_DEVICE_ERROR, "the device lacks VK_EXT_external_memory_host");
  char *origin = (char *)((uintptr_t)data / page * page);
  VkMemoryHostPointerPropertiesEXT pages = {
      .sType = VK_STRUCTURE_TYPE_MEMORY_HOST_POINTER_PROPERTIES_EXT};
  const char *name = "vkGetMemoryHostPointerPropertiesEXT";
  pointer_query query = (pointer_query)gb_vk.GetDeviceProcAddr(device->handle, name);
  GB_TRY(gb_vk_check(query(device->handle, IMPORTED, origin, &pages), name, error));

  gb_vk_region *region = add_region(device, GB_MEMORY_PINNED, 1);
  if (!region) return gb_vk_no_host_memory(error);
  region->origin = origin;
  region->data = data;
  region->bytes = bytes;
  region->buffer_bytes = round_up((size_t)(region->data - origin) + bytes, page);
  gb_status status = create_buffer(device, region, pages.memoryTypeBits, error);
  if (status != GB_OK) gb_vk_drop_region(device, region);
  return status;
}
