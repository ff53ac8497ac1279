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
static bool is_a_devices(uintptr_t address) {
  if (!host_can_read(address)) return true;
  for (uint32_t index = 0; gb_this_program.kernel_count && index < gb_this_program.driver_count;
       index++) {
    const gb_driver *driver = gb_this_program.drivers[index];
    if (driver->knows && dl_iterate_phdr(is_named, (void *)driver->library) &&
        driver->knows((const void *)address))
      return true;
  }
  return false;
}

bool gb_admit(gb_span span) {
  gb_invocation *call = gb_current->call;
  gb_device *device = gb_device_if_open();
  if (!device && gb_this_program.driver_count && is_a_devices(span.low)) device = gb_need_device();
  gb_memory memory = device ? gb_ask_device(device, span) : GB_MEMORY_HOST;
  call->given[call->given_count++] = (gb_given){span, memory, device};
  if (memory != GB_MEMORY_HOST) {
    gb_stir(call);
    gb_adopt_callers_stream();
    if (memory == GB_MEMORY_SHARED || memory == GB_MEMORY_PINNED) gb_expect_callers_work();
    return true;
  }
  /* A GPU's memory is unknown to a device of another driver. */
  return !device || device->driver->is_gpu || host_can_read(span.low);
}

static gb_given *given_around(gb_span span) {
  gb_invocation *call = gb_current->call;
  for (size_t index = 0; index < call->given_count; index++)
    if (gb_contains(call->given[index].span, span)) return &call->given[index];
  return NULL;
}

gb_place gb_locate(gb_span span) {
  gb_invocation *call = gb_current->call;
  gb_place place = {.memory = GB_MEMORY_HOST, .whole = span};
  gb_device *device = gb_device_if_open();
  gb_block *block = gb_block_at((const void *)span.low);
  gb_given *given = block && !block->foreign ? NULL : given_around(span);
  if (block && !block->foreign) {
    bool elsewhere = block->memory == GB_MEMORY_DEVICE && block->device != device;
    place.memory = elsewhere ? GB_MEMORY_OTHER_DEVICE : block->memory;
    place.whole = gb_hull(block->range.span, span);
    place.block = block;
  } else if (given) {
    if (device && given->device != device)
      *given = (gb_given){given->span, gb_ask_device(device, given->span), device};
    place.memory = given->memory;
    place.whole = given->span;
  } else if (device) {
    place.memory = gb_ask_device(device, span);
  }

  if (place.memory == GB_MEMORY_HOST && gb_pin_shift(device, span, &place.shift))
    place.memory = GB_MEMORY_PINNED;
  if (place.memory == GB_MEMORY_PINNED && gb_range_first(call->mirrors, span))
    place.memory = GB_MEMORY_HOST;
  return place;
}

static void resolve(gb_lane *lane, gb_use *use) {
  gb_span span = use->view.span;
  use->place = gb_locate(span);
  gb_enter(lane->device);
  use->shift = use->place.memory == GB_MEMORY_PINNED ? use->place.shift : 0;
  if (use->place.memory != GB_MEMORY_HOST) return;
  if (use->access & GB_IN_PLACE) {
    gb_mirrors_follow(lane, span, use->access & GB_WRITES);
  } else if (use->place.block || !gb_constant_shift(lane->device, span, &use->shift)) {
    use->mirror = gb_mirror_for(lane, use);
    use->shift = use->mirror->shift;
  }
}

static void mark(gb_lane *lane, const gb_use *use) {
  gb_memory memory = use->place.memory;
  bool in_place = memory == GB_MEMORY_HOST && use->access & GB_IN_PLACE;
  if (use->mirror) {
    gb_mirror_mark(lane, use);
  } else if (memory == GB_MEMORY_PINNED || in_place) {
    gb_expose(lane, use->view.span);
    if (!(use->access & GB_WRITES)) return;
    gb_mirrors_outdate(use->view.span);
    gb_blocks_written(use->view.span, false);
  } else if (use->place.block) {
    gb_tokens_add(&use->place.block->users, gb_upcoming(lane));
  }
}

void gb_reach(gb_lane *lane, gb_use *uses, size_t count) {
  gb_invocation *call = gb_current->call;
  /* A later view may move the mirror of an earlier one, or bring one into being. */
  for (uint64_t moves = call->moves - 1; moves != call->moves;) {
    moves = call->moves;
    for (gb_use *use = uses; use < uses + count; use++) {
      use->mirror = NULL;
      if (!gb_view_is_empty(&use->view)) resolve(lane, use);
    }
  }
  for (gb_use *use = uses; use < uses + count; use++)
    if (!gb_view_is_empty(&use->view)) mark(lane, use);
}

void *gb_reach_pointer(gb_lane *lane, void *data) {
  gb_span span = gb_span_at(data, 1);
  uintptr_t shift;
  if (gb_pin_shift(lane->device, span, &shift)) gb_mirrors_evict(span, true);
  gb_place place = gb_locate(span);
  gb_enter(lane->device);
  if (place.memory == GB_MEMORY_HOST || place.memory == GB_MEMORY_OTHER_DEVICE) return NULL;
  if (place.memory == GB_MEMORY_PINNED) gb_expose(lane, GB_EVERYWHERE);
  return (void *)((uintptr_t)data + place.shift);
}
