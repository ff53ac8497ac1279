/* An open Vulkan device. All streams are its one queue, on which work runs in order.
 *
 * The runtime takes every address to be in the host's address space, and the device's own are not.
 * So device memory is known by a range that is reserved there, and other memory by where it is
 * mapped. A launch translates them.
 *
 * But for the first two, these functions are called with the device's lock held. */
#pragma once

#include <pthread.h>

#include "loader.h"
#include "shader.h"

/* A buffer with its own memory, which is handed out in equal slots. */
typedef struct gb_vk_region {
  struct gb_vk_region *next;
  gb_memory kind; /* GB_MEMORY_HOST for the driver's own */
  VkBuffer buffer;
  VkDeviceMemory memory;
  uint64_t address; /* of the buffer, on the device */
  char *origin;     /* of the buffer, on the host */
  size_t buffer_bytes;
  char *data; /* the part that is in use */
  size_t bytes;
  size_t slot_bytes; /* 0 for memory of the host that has been pinned */
  uint32_t slot_count, free_count, free_slots[];
} gb_vk_region;

enum { GB_VK_COMMANDS = 256, GB_VK_STAGING_BYTES = 16 << 20 };

/* All streams are one queue. Each keeps only the failures that it may have had a part in. */
typedef struct gb_vk_stream {
  struct gb_vk_stream *next;
  bool has_launched; /* since the queue was last idle */
  gb_status failure; /* that no stream_finish has reported yet */
} gb_vk_stream;

typedef struct gb_vk_device {
  pthread_mutex_t lock;
  int ordinal;
  VkDevice handle;
  VkPhysicalDeviceProperties properties;
  VkPhysicalDeviceMemoryProperties memory;
  VkPhysicalDeviceSubgroupProperties subgroups;
  VkPhysicalDeviceSubgroupSizeControlProperties subgroup_sizes;
  VkPhysicalDeviceFloatControlsProperties floats;
  VkPhysicalDeviceFeatures features;
  VkPhysicalDeviceVulkan11Features features11;
  VkPhysicalDeviceVulkan12Features features12;
  size_t largest_buffer;
  size_t import_alignment; /* 0 if it cannot use the host's memory */

  VkQueue queue;
  uint32_t timestamp_bits; /* 0 if the queue has no timestamps */
  VkPipelineLayout layout;
  VkCommandPool pool;
  VkCommandBuffer commands[GB_VK_COMMANDS];
  uint32_t commands_used;
  gb_vk_stream streams; /* the default one, and the head of all */
  gb_error reason;      /* for the latest failure */

  gb_vk_region *regions, *staging, *log;
  size_t staged;
} gb_vk_device;

/* lifetime.c */
gb_status gb_vk_open(int ordinal, void **device, gb_error *error);
void gb_vk_close(void *device);

/* memory.c */
gb_status gb_vk_new_region(gb_vk_device *device, gb_memory kind, size_t slot_bytes,
                           uint32_t slot_count, gb_vk_region **region, gb_error *error);
void gb_vk_drop_region(gb_vk_device *device, gb_vk_region *region);
void gb_vk_drop_idle_regions(gb_vk_device *device);
gb_vk_region *gb_vk_region_at(gb_vk_device *device, const void *data);
gb_status gb_vk_allocate(gb_vk_device *device, gb_memory kind, size_t bytes, void **data,
                         gb_error *error);
gb_status gb_vk_release(gb_vk_device *device, void *data, gb_error *error);
gb_status gb_vk_pin(gb_vk_device *device, void *data, size_t bytes, gb_error *error);

/* queue.c. `staged` gets `bytes` of the staging region, which last until the work is done. */
gb_status gb_vk_begin(gb_vk_device *device, size_t bytes, char **staged, VkCommandBuffer *commands,
                      gb_error *error);
gb_status gb_vk_submit(gb_vk_device *device, VkCommandBuffer commands, gb_error *error);
gb_status gb_vk_finish(gb_vk_device *device, gb_error *error);

/* print.c. False if records were lost. */
bool gb_vk_print(gb_vk_log *log);

/* timer.c. Its functions take the lock themselves. */
extern const gb_driver_timer gb_vk_timer;

/* transfers.c */
gb_status gb_vk_copy(gb_vk_device *device, const gb_transfer *transfer, gb_error *error);
gb_status gb_vk_fill(gb_vk_device *device, const gb_transfer *transfer, size_t size,
                     gb_error *error);

/* kernels.c */
gb_status gb_vk_load(gb_vk_device *device, const gb_blob *blob, void **module, gb_error *error);
void gb_vk_unload(gb_vk_device *device, void *module);
gb_status gb_vk_find(void *module, const char *name, void **function, gb_error *error);
gb_status gb_vk_pipeline(gb_vk_device *device, const gb_dispatch *dispatch, VkPipeline *pipeline,
                         gb_error *error);

/* launch.c */
gb_status gb_vk_launch(gb_vk_device *device, const gb_dispatch *dispatch, gb_error *error);
