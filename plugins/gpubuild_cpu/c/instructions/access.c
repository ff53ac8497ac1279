/* Decides what a thread may read and write, once a span has missed. */
#include "../core/core.h"

typedef struct extent {
  uintptr_t start;
  size_t bytes;
  uintptr_t shift;
} extent;

static const char *verb(uint32_t writes) { return writes ? "wrote" : "read"; }

/* A core holds each region that it has used, so that a wrongly timed free cannot pull it away. */
static const gb_cpu_region *region_at(gb_cpu_core *core, uintptr_t address) {
  for (uint32_t index = core->held_count; index--;) {
    if (address - core->held[index]->address < core->held[index]->bytes) return core->held[index];
  }
  gb_cpu_region *region = gb_cpu_retain(address);
  if (!region) return NULL;
  if (core->held_count == GB_CPU_MAX_HELD) gb_cpu_forget_memory(core);
  return core->held[core->held_count++] = region;
}

/* The block of the cluster whose shared memory is at or just before `address`. */
static const gb_cpu_registers *owner_of_shared(const gb_cpu_core *core, uintptr_t address) {
  size_t offset = address - (uintptr_t)core->shared;
  if (offset >= core->block_count * core->shared_stride) return NULL;
  return &core->blocks[offset / core->shared_stride].registers;
}

static const gb_cpu_global *global_at(const gb_cpu_module *module, uintptr_t address) {
  for (uint32_t index = 0; index < module->global_count; index++) {
    const gb_cpu_global *global = &module->globals[index];
    if (address - (uintptr_t)global->data < global->bytes) return global;
  }
  return NULL;
}

static extent extent_at(gb_cpu_thread *thread, uintptr_t address, uint64_t bytes, uint32_t writes) {
  gb_cpu_core *core = thread->core;
  extent found = {(uintptr_t)thread->fiber.stack, thread->fiber.size, 0};
  if (gb_cpu_lies_in(address, bytes, found.start, found.bytes)) return found;
  const gb_cpu_registers *owner = owner_of_shared(core, address);
  if (owner) {
    found = (extent){(uintptr_t)owner->shared, owner->total_smem_size, 0};
    if (gb_cpu_lies_in(address, bytes, found.start, found.bytes)) return found;
    gb_cpu_fail(thread, "%s %zu bytes out of bounds, at offset %zu of %zu bytes of shared memory",
                verb(writes), (size_t)bytes, (size_t)(address - found.start), found.bytes);
  }
  const gb_cpu_global *global =
      gb_cpu_is_device_address(address) ? NULL : global_at(core->grid->function->module, address);
  const gb_cpu_region *region = global ? NULL : region_at(core, address);
  if (global) found = (extent){(uintptr_t)global->data, global->bytes, 0};
  if (region)
    found = (extent){region->address, region->bytes, (uintptr_t)region->data - region->address};
  char reason[256] = "that memory is constant";
  if (!global || global->writable || !writes) {
    if (gb_cpu_lies_in(address, bytes, found.start, found.bytes)) return found;
    gb_cpu_explain(address, reason, sizeof reason);
  }
  gb_cpu_fail(thread, "%s %zu bytes at 0x%zx: %s", verb(writes), (size_t)bytes, (size_t)address,
              reason);
}

void gb_cpu_miss(gb_cpu_span *span, const void *address, uint64_t bytes, uint32_t alignment,
                 uint32_t writes) {
  gb_cpu_thread *thread = gb_cpu_running();
  gb_cpu_core *core = thread->core;
  extent found = extent_at(thread, (uintptr_t)address, bytes, writes);
  uintptr_t low_bits = alignment - 1;
  if ((uintptr_t)address & low_bits) {
    gb_cpu_fail(thread,
                "%s %zu bytes at %p: the address is misaligned; it must be a multiple of %u",
                verb(writes), (size_t)bytes, address, alignment);
  }
  if (!span->count) core->filled[core->filled_count++] = (uint32_t)(span - core->spans);
  span->first = (found.start + low_bits) & ~low_bits;
  span->count = ((found.start + found.bytes - bytes - span->first) >> __builtin_ctz(alignment)) + 1;
  span->shift = found.shift;
}

uintptr_t gb_cpu_reach(const void *address, uint64_t bytes, uint32_t writes) {
  return bytes ? extent_at(gb_cpu_running(), (uintptr_t)address, bytes, writes).shift : 0;
}

void gb_cpu_overrun(int64_t offset, uint64_t bytes, uint64_t size, uint32_t writes) {
  gb_cpu_fail(gb_cpu_running(), "%s %zu bytes %s, at offset %lld of a buffer of %zu bytes",
              verb(writes), (size_t)bytes,
              gb_cpu_lies_in((uintptr_t)offset, bytes, 0, size) ? "misaligned" : "out of bounds",
              (long long)offset, (size_t)size);
}

void *gb_cpu_map_shared(const void *address, uint32_t rank) {
  gb_cpu_thread *thread = gb_cpu_running();
  gb_cpu_core *core = thread->core;
  const gb_cpu_registers *owner = owner_of_shared(core, (uintptr_t)address);
  if (!owner) gb_cpu_fail(thread, "gave mapa the address %p, which is not shared memory", address);
  if (rank >= core->block_count) {
    gb_cpu_fail(thread, "gave mapa the rank %u in a cluster of %u blocks", rank, core->block_count);
  }
  return core->blocks[rank].registers.shared + ((const char *)address - owner->shared);
}

void *gb_cpu_malloc(uint64_t bytes) {
  return gb_cpu_allocate(GB_MEMORY_DEVICE, GB_CPU_HEAP, bytes);
}

void gb_cpu_free(void *address) {
  if (!address) return;
  gb_cpu_thread *thread = gb_cpu_running();
  gb_cpu_region *region = gb_cpu_claim(address, GB_CPU_HEAP);
  if (!region) {
    gb_cpu_fail(thread, "freed %p, which no kernel allocated or which is already freed", address);
  }
  gb_cpu_remove(region);
  gb_cpu_forget_memory(thread->core);
}
