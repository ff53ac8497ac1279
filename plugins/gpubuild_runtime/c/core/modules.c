#include "modules.h"

#include <stdlib.h>

struct gb_module {
  void *handle;
  bool loaded;
};

static gb_status make_tables(gb_device *device) {
  if (!device->modules)
    device->modules = calloc(gb_this_program.blob_count + 1, sizeof *device->modules);
  if (!device->code)
    device->code = calloc(gb_this_program.kernel_count + 1, sizeof(gb_loaded_kernel));
  if (device->modules && device->code) return GB_OK;
  return gb_error_set(&gb_current->error, GB_OUT_OF_MEMORY, "the host is out of memory");
}

static gb_status load(gb_device *device, const gb_kernel *kernel, const gb_variant *variant) {
  gb_status status = make_tables(device);
  if (status != GB_OK) return status;
  gb_loaded_kernel *code = &device->code[kernel->index];
  if (code->loaded) return GB_OK;
  struct gb_module *module = &device->modules[variant->blob];
  if (!module->loaded) {
    const gb_blob_place *place = &gb_this_program.blobs[variant->blob];
    gb_blob blob = {(const char *)place->pool + place->offset, place->size, variant->target};
    status = GB_DRIVER(device, load, &blob, &module->handle);
    if (status != GB_OK) return status;
    module->loaded = true;
  }
  status = GB_DRIVER(device, find, module->handle, kernel->name, &code->function);
  const gb_kernel *other = variant->specialized;
  if (status == GB_OK && other)
    status = GB_DRIVER(device, find, module->handle, other->name, &code->specialized);
  code->variant = variant;
  code->loaded = status == GB_OK;
  return status;
}

/* NULL if the kernel has no code for the device. */
static const gb_loaded_kernel *load_if_built(gb_device *device, const gb_kernel *kernel) {
  gb_loaded_kernel *table = device->code;
  if (table && table[kernel->index].loaded) return &table[kernel->index];
  const gb_variant *variant = gb_best_variant(device, kernel->variant_count, kernel->variants);
  if (!variant) return NULL;
  pthread_mutex_lock(&device->code_lock);
  gb_status status = load(device, kernel, variant);
  pthread_mutex_unlock(&device->code_lock);
  if (status != GB_OK)
    gb_fail(status, "cannot load kernel %s on %s: %s", kernel->name, device->name,
            gb_current->error.message);
  return &device->code[kernel->index];
}

const gb_loaded_kernel *gb_load_kernel(gb_device *device, const gb_kernel *kernel) {
  const gb_loaded_kernel *code = load_if_built(device, kernel);
  if (!code)
    gb_fail(GB_NO_DEVICE, "kernel %s has no code for %s (%s), which needs target %s", kernel->name,
            device->name, device->info.model, device->info.target);
  return code;
}

void gb_load_all_kernels(gb_device *device) {
  if (device->all_loaded) return;
  for (uint32_t index = 0; index < gb_this_program.kernel_count; index++) {
    const gb_loaded_kernel *code = load_if_built(device, gb_this_program.kernels[index]);
    /* If this fails, so does a launch of that kernel, which says why. */
    if (code && code->variant->stack && device->driver->reserve_stack)
      GB_DRIVER(device, reserve_stack, code->variant->stack);
  }
  device->all_loaded = true;
}

void gb_unload_kernels(gb_device *device) {
  for (uint32_t index = 0; device->modules && index < gb_this_program.blob_count; index++)
    if (device->modules[index].loaded)
      device->driver->unload(device->handle, device->modules[index].handle);
  free(device->modules);
  free(device->code);
  device->modules = NULL;
  device->code = NULL;
  device->all_loaded = false;
}
