#include "residency.h"

#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "constant.h"
#include "mirror.h"
#include "pin.h"

/* Linux reads a new signal mask before it looks at what to do with it, so a call that asks for
 * nothing valid fails in one of two ways. */
static bool host_can_read(uintptr_t address) {
  enum { NOTHING_VALID = -1, MASK_BYTES = 8 };
  uintptr_t word = address & ~(uintptr_t)(MASK_BYTES - 1);
  syscall(SYS_rt_sigprocmask, NOTHING_VALID, word, NULL, MASK_BYTES);
  return word && errno != EFAULT;
}

static int is_named(struct dl_phdr_info *object, size_t size, void *name) {
  (void)size;
  return strstr(object->dlpi_name, name) != NULL;
}

/* The host can read managed and pinned memory too, where the caller may have work under way. An
 * artifact with no kernels is plain C code, and does not ask. */
static bool is_known_to_driver(uintptr_t address) {
  for (uint32_t index = 0; gb_this_program.kernel_count && index < gb_this_program.driver_count;
       index++) {
    const gb_driver *driver = gb_this_program.drivers[index];
    if (driver->knows && dl_iterate_phdr(is_named, (void *)driver->library) &&
        driver->knows((const void *)address))
      return true;
  }
  return false;
}

/* Where memory from the caller lies. If both can reach it, the host is to wait for the caller's
 * work before it does. */
static gb_memory locate_callers(gb_device *device, gb_span span) {
  gb_memory memory = device ? gb_ask_device(device, span) : GB_MEMORY_HOST;
  if (memory == GB_MEMORY_SHARED || memory == GB_MEMORY_PINNED) {
    gb_current->call->has_shared_memory = true;
    gb_expect_callers_work();
  } else if (memory == GB_MEMORY_REGISTERED) {
    gb_queue_finish(GB_CALL_QUEUE); /* now, since from here on it counts as plain host memory */
    return GB_MEMORY_HOST;
  }
  return memory;
}

bool gb_add_caller_array(gb_span span) {
  gb_invocation *call = gb_current->call;
  gb_device *device = gb_device_if_open();
  if (!device && gb_this_program.driver_count &&
      (!host_can_read(span.low) || is_known_to_driver(span.low)))
    device = gb_need_device();
  gb_memory memory = locate_callers(device, span);
  call->caller_arrays[call->caller_array_count++] = (gb_caller_array){span, memory, device};
  if (memory != GB_MEMORY_HOST) {
    gb_invalidate_touches(call);
    gb_adopt_callers_stream();
    return true;
  }
  /* A GPU's memory is unknown to a device of another driver. */
  return !device || device->driver->is_gpu || host_can_read(span.low);
}

void gb_add_caller_pointer(const void *data) {
  gb_adopt_callers_stream();
  gb_device *device = gb_device_if_open();
  if (!device && is_known_to_driver((uintptr_t)data)) device = gb_need_device();
  locate_callers(device, gb_span_at(data, 1));
}

static gb_memory ask_device(gb_device *device, gb_span span) {
  gb_memory memory = gb_ask_device(device, span);
  return memory == GB_MEMORY_REGISTERED ? GB_MEMORY_HOST : memory;
}

static gb_caller_array *caller_array_around(gb_span span) {
  gb_invocation *call = gb_current->call;
  for (size_t index = 0; index < call->caller_array_count; index++)
    if (gb_contains(call->caller_arrays[index].span, span)) return &call->caller_arrays[index];
  return NULL;
}

gb_location gb_locate(gb_span span) {
  gb_invocation *call = gb_current->call;
  gb_location location = {.memory = GB_MEMORY_HOST, .whole = span};
  gb_device *device = gb_device_if_open();
  gb_block *block = gb_block_at((const void *)span.low);
  gb_caller_array *array = block && !block->foreign ? NULL : caller_array_around(span);
  if (block && !block->foreign) {
    bool elsewhere = block->memory == GB_MEMORY_DEVICE && block->device != device;
    location.memory = elsewhere ? GB_MEMORY_OTHER_DEVICE : block->memory;
    location.whole = gb_hull(block->range.span, span);
    location.block = block;
  } else if (array) {
    if (device && array->device != device)
      *array = (gb_caller_array){array->span, ask_device(device, array->span), device};
    location.memory = array->memory;
    location.whole = array->span;
  } else if (device) {
    location.memory = ask_device(device, span);
  }

  if (location.memory == GB_MEMORY_HOST && gb_pin_shift(device, span, &location.shift))
    location.memory = GB_MEMORY_PINNED;
  if (location.memory == GB_MEMORY_PINNED && gb_range_first(call->mirrors, span))
    location.memory = GB_MEMORY_HOST;
  return location;
}

static void resolve(gb_stream *stream, gb_use *use) {
  gb_span span = use->view.span;
  use->location = gb_locate(span);
  gb_enter(stream->device);
  /* Pinned memory cannot move, but a mirror of it can be aligned. */
  if (use->location.memory == GB_MEMORY_PINNED && gb_span_bytes(span) >= GB_MAX_ACCESS_BYTES &&
      use->base && (use->base + use->location.shift) % GB_MAX_ACCESS_BYTES)
    use->location.memory = GB_MEMORY_HOST;
  use->shift = use->location.memory == GB_MEMORY_PINNED ? use->location.shift : 0;
  if (use->location.memory != GB_MEMORY_HOST) return;
  if (use->access & GB_IN_PLACE) {
    gb_mirrors_wait(stream, span, use->access & GB_WRITES);
  } else if (use->location.block || !gb_constant_shift(stream->device, span, &use->shift)) {
    use->mirror = gb_mirror_for(stream, use);
    use->shift = use->mirror->shift;
  }
}

static void record_use(gb_stream *stream, const gb_use *use) {
  gb_memory memory = use->location.memory;
  bool in_place = memory == GB_MEMORY_HOST && use->access & GB_IN_PLACE;
  if (use->mirror) {
    gb_mirror_record_use(stream, use);
  } else if (memory == GB_MEMORY_PINNED || in_place) {
    gb_track_host_use(stream, use->view.span);
    if (!(use->access & GB_WRITES)) return;
    gb_mirrors_invalidate(use->view.span);
    gb_blocks_written(use->view.span, false);
  } else if (use->location.block) {
    gb_tokens_add(&use->location.block->users, gb_next_token(stream));
  }
}

void gb_make_resident(gb_stream *stream, gb_use *uses, size_t count) {
  gb_invocation *call = gb_current->call;
  /* A later view may move the mirror of an earlier one, or bring one into being. */
  for (uint64_t relocations = call->relocations - 1; relocations != call->relocations;) {
    relocations = call->relocations;
    for (gb_use *use = uses; use < uses + count; use++) {
      use->mirror = NULL;
      if (!gb_view_is_empty(&use->view)) resolve(stream, use);
    }
  }
  for (gb_use *use = uses; use < uses + count; use++)
    if (!gb_view_is_empty(&use->view)) record_use(stream, use);
}

void *gb_device_pointer(gb_stream *stream, void *data) {
  gb_span span = gb_span_at(data, 1);
  uintptr_t shift;
  if (gb_pin_shift(stream->device, span, &shift)) gb_mirrors_evict(span, true);
  gb_location location = gb_locate(span);
  gb_enter(stream->device);
  if (location.memory == GB_MEMORY_HOST || location.memory == GB_MEMORY_OTHER_DEVICE) return NULL;
  if (location.memory == GB_MEMORY_PINNED) gb_track_host_use(stream, GB_EVERYWHERE);
  return (void *)((uintptr_t)data + location.shift);
}
