/* Launches. A kernel reads its arguments from a copy of the pack, with the device's addresses. */
#include <string.h>

#include "device.h"

/* `inside` is an address that is sure to be in the buffer, as a view's base is not. */
static void *translated(gb_vk_device *device, const void *pointer, uintptr_t inside) {
  const gb_vk_region *region = pointer ? gb_vk_region_at(device, (const void *)inside) : NULL;
  if (!region) return NULL;
  return (void *)((uintptr_t)pointer - (uintptr_t)region->origin + region->address);
}

static void translate(gb_vk_device *device, const gb_dispatch *dispatch, char *pack) {
  const gb_kernel *kernel = dispatch->kernel;
  void **parameter = dispatch->parameters;
  for (uint32_t index = 0; index < kernel->argument_count + !!kernel->assertion_count; index++) {
    static const gb_argument faults = {.kind = GB_POINTER};
    const gb_argument *argument = index < kernel->argument_count ? kernel->arguments + index
                                                                 : &faults;
    void *copy = pack + ((const char *)*parameter - (const char *)dispatch->pack);
    if (argument->kind != GB_MEMREF) {
      void *pointer = argument->kind == GB_POINTER ? *(void **)*parameter : NULL;
      if (pointer) *(void **)copy = translated(device, pointer, (uintptr_t)pointer);
      parameter++;
    } else if (argument->rank == GB_UNRANKED) {
      parameter += 2; /* A kernel that would follow its pointer is refused when it is built. */
    } else {
      const gb_memref *given = *parameter;
      gb_memref *memref = copy;
      uintptr_t first = (uintptr_t)given->aligned + (uintptr_t)given->offset * argument->size;
      memref->allocated = memref->aligned = translated(device, given->aligned, first);
      parameter += 3 + 2 * argument->rank;
    }
  }
}

static uint64_t address_in(const gb_vk_region *region, const char *data) {
  return region->address + (uint64_t)(data - region->origin);
}

/* Covers the axes up to this one, with as many dispatches as the device's limits call for. */
static void dispatch_parts(gb_vk_device *device, VkCommandBuffer commands,
                           gb_vk_push_constants *constants, uint32_t *part, int axis) {
  if (axis < 0) {
    gb_vk.CmdPushConstants(commands, device->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                           sizeof *constants, constants);
    gb_vk.CmdDispatch(commands, part[0], part[1], part[2]);
    return;
  }
  uint32_t limit = device->properties.limits.maxComputeWorkGroupCount[axis];
  for (uint32_t left = constants->grid[axis]; left; left -= part[axis]) {
    constants->first_block[axis] = constants->grid[axis] - left;
    part[axis] = left < limit ? left : limit;
    dispatch_parts(device, commands, constants, part, axis - 1);
  }
}

gb_status gb_vk_launch(gb_vk_device *device, const gb_dispatch *dispatch, gb_error *error) {
  VkPipeline pipeline;
  GB_TRY(gb_vk_pipeline(device, dispatch, &pipeline, error));
  char *pack;
  VkCommandBuffer commands;
  GB_TRY(gb_vk_begin(device, dispatch->pack_size, &pack, &commands, error));
  translate(device, dispatch, memcpy(pack, dispatch->pack, dispatch->pack_size));
  gb_vk_push_constants constants = {.pack = address_in(device->staging, pack),
                                    .log = address_in(device->log, device->log->data)};
  memcpy(constants.grid, dispatch->grid, sizeof constants.grid);
  gb_vk.CmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
  dispatch_parts(device, commands, &constants, (uint32_t[3]){0}, 2);
  return gb_vk_submit(device, commands, error);
}
