/* A timer is a pool of two timestamp queries. */
#include "device.h"

static gb_status create(void *opened, void **timer, gb_error *error) {
  gb_vk_device *device = opened;
  VkQueryPoolCreateInfo request = {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                   .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                   .queryCount = 2};
  VkQueryPool pool = VK_NULL_HANDLE;
  if (device->timestamp_bits) GB_TRY(GB_VK(CreateQueryPool, device->handle, &request, NULL, &pool));
  *timer = pool;
  return GB_OK;
}

static void destroy(void *opened, void *timer) {
  gb_vk_device *device = opened;
  pthread_mutex_lock(&device->lock);
  gb_vk.QueueWaitIdle(device->queue); /* a call that failed may not have waited for its mark */
  pthread_mutex_unlock(&device->lock);
  gb_vk.DestroyQueryPool(device->handle, timer, NULL);
}

static gb_status write_timestamp(gb_vk_device *device, VkQueryPool pool, bool end,
                                 gb_error *error) {
  char *staged;
  VkCommandBuffer commands;
  GB_TRY(gb_vk_begin(device, 0, &staged, &commands, error));
  gb_vk.CmdResetQueryPool(commands, pool, end, 1);
  gb_vk.CmdWriteTimestamp(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, pool, end);
  return gb_vk_submit(device, commands, error);
}

static gb_status mark(void *opened, void *stream, void *timer, bool end, gb_error *error) {
  (void)stream;
  gb_vk_device *device = opened;
  pthread_mutex_lock(&device->lock);
  gb_status status = write_timestamp(device, timer, end, error);
  pthread_mutex_unlock(&device->lock);
  return status;
}

static gb_status read_seconds(void *opened, void *timer, double *seconds, gb_error *error) {
  gb_vk_device *device = opened;
  uint64_t ticks[2], valid = UINT64_MAX >> (64 - device->timestamp_bits);
  GB_TRY(GB_VK(GetQueryPoolResults, device->handle, timer, 0, 2, sizeof ticks, ticks, sizeof *ticks,
               VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT));
  double nanoseconds = device->properties.limits.timestampPeriod;
  *seconds = (double)((ticks[1] - ticks[0]) & valid) * nanoseconds / 1e9;
  return GB_OK;
}

const gb_driver_timer gb_vk_timer = {"Vulkan timestamps", create, destroy, mark, read_seconds};
