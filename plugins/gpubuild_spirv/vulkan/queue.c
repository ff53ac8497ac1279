/* Submitting work, and waiting for it. */
#include "device.h"

gb_status gb_vk_begin(gb_vk_device *device, size_t bytes, char **staged, VkCommandBuffer *commands,
                      gb_error *error) {
  if (device->commands_used == GB_VK_COMMANDS || device->staged + bytes > GB_VK_STAGING_BYTES)
    GB_TRY(gb_vk_finish(device, error));
  *staged = device->staging->data + device->staged;
  device->staged += (bytes + 63) / 64 * 64;

  VkCommandBufferAllocateInfo request = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                         .commandPool = device->pool,
                                         .commandBufferCount = 1};
  VkCommandBuffer *next = &device->commands[device->commands_used];
  if (!*next) GB_TRY(GB_VK(AllocateCommandBuffers, device->handle, &request, next));
  device->commands_used++;
  VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                    .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  return GB_VK(BeginCommandBuffer, *commands = *next, &begin);
}

gb_status gb_vk_submit(gb_vk_device *device, VkCommandBuffer commands, gb_error *error) {
  VkMemoryBarrier everything = {
      .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
      .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
      .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
  gb_vk.CmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                           VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                           &everything, 0, NULL, 0, NULL);
  GB_TRY(GB_VK(EndCommandBuffer, commands));
  VkSubmitInfo work = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                       .commandBufferCount = 1,
                       .pCommandBuffers = &commands};
  return GB_VK(QueueSubmit, device->queue, 1, &work, VK_NULL_HANDLE);
}

static void read_log(gb_vk_device *device) {
  gb_vk_log *log = (gb_vk_log *)device->log->data;
  gb_status failure = GB_OK;
  if (log->used && !gb_vk_print(log))
    failure = gb_error_set(&device->reason, GB_DEVICE_ERROR,
                           "kernels have printed more than the %zu MiB that fit between two waits "
                           "of the host",
                           sizeof log->words >> 20);
  if (log->loop_was_cut)
    failure = gb_error_set(&device->reason, GB_DEVICE_ERROR,
                           "a kernel's loops have been cut short: %s allows a thread 65,535 "
                           "iterations in all",
                           device->properties.deviceName);
  log->used = log->loop_was_cut = 0;
  for (gb_vk_stream *stream = &device->streams; stream; stream = stream->next) {
    if (stream->has_launched && failure != GB_OK) stream->failure = failure;
    stream->has_launched = false;
  }
}

gb_status gb_vk_finish(gb_vk_device *device, gb_error *error) {
  if (!device->commands_used) return GB_OK;
  GB_TRY(GB_VK(QueueWaitIdle, device->queue));
  read_log(device);
  device->commands_used = 0;
  device->staged = 0;
  return GB_VK(ResetCommandPool, device->handle, device->pool, 0);
}
