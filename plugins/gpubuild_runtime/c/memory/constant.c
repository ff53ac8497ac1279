#include "constant.h"

#include <stdlib.h>

#include "block.h"
#include "layout.h"
#include "../core/trace.h"

typedef struct copy {
  struct copy *next;
  gb_block *storage;
} copy;

typedef struct constant {
  gb_range range;
  _Atomic(copy *) copies;
} constant;

static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static gb_range *constants;

static constant *find(gb_span span) {
  pthread_rwlock_rdlock(&lock);
  constant *found = gb_range_first(constants, span);
  pthread_rwlock_unlock(&lock);
  return found && gb_contains(found->range.span, span) ? found : NULL;
}

bool gb_is_constant(gb_span span) { return find(span); }

gb_span gb_constant_around(gb_span span) {
  constant *found = find(span);
  return found ? found->range.span : (gb_span){0, 0};
}

void gb_constant(int64_t size, int64_t rank, const void *pack) {
  gb_view view = gb_view_of(size, rank, pack);
  if (gb_view_is_empty(&view) || find(view.span)) return;
  constant *added = gb_new(sizeof *added);
  added->range.span = view.span;
  pthread_rwlock_wrlock(&lock);
  if (gb_range_first(constants, view.span)) free(added);
  else gb_range_insert(&constants, &added->range);
  pthread_rwlock_unlock(&lock);
}

static gb_block *storage_on(constant *global, const gb_device *device) {
  for (copy *each = global->copies; each; each = each->next)
    if (each->storage->device == device) return each->storage;
  return NULL;
}

/* Other calls use the copy with no event to wait for, so it is complete before they see it. */
static gb_block *upload(constant *global, gb_device *device) {
  gb_span span = global->range.span;
  size_t misalignment = span.low % GB_DEVICE_ALIGNMENT;
  gb_stream *stream = gb_idle_stream(device);
  gb_block *storage =
      gb_block_allocate(stream, GB_MEMORY_DEVICE, misalignment + gb_span_bytes(span), true);
  gb_copy_bytes(stream, (uintptr_t)storage->data + misalignment, span.low, gb_span_bytes(span));
  gb_trace_copy(device, gb_span_bytes(span), GB_TO_DEVICE);
  gb_synchronize(gb_issue(stream));
  gb_enter(device);
  storage->users.count = 0;

  copy *added = gb_new(sizeof *added);
  pthread_rwlock_wrlock(&lock);
  gb_block *earlier = storage_on(global, device);
  if (!earlier) {
    gb_block_detach(storage);
    *added = (copy){global->copies, storage};
    global->copies = added;
  }
  pthread_rwlock_unlock(&lock);
  if (!earlier) return storage;
  free(added);
  gb_block_free_on(stream, storage);
  return earlier;
}

bool gb_constant_shift(gb_device *device, gb_span span, uintptr_t *shift) {
  constant *global = find(span);
  if (!global) return false;
  gb_block *storage = storage_on(global, device);
  if (!storage) storage = upload(global, device);
  uintptr_t low = global->range.span.low;
  *shift = (uintptr_t)storage->data + low % GB_DEVICE_ALIGNMENT - low;
  return true;
}

void gb_constants_unload(gb_device *device) {
  for (constant *global = gb_range_first(constants, GB_EVERYWHERE); global;
       global = gb_range_next(constants, &global->range, GB_EVERYWHERE)) {
    gb_block *storage = storage_on(global, device);
    if (!storage) continue;
    gb_stream *stream = gb_any_stream(device);
    /* The order of copies means nothing, so the first takes this one's place. */
    copy *head = global->copies, *each = head;
    while (each->storage != storage) each = each->next;
    each->storage = head->storage;
    global->copies = head->next;
    free(head);
    gb_block_attach(storage);
    gb_block_free_on(stream, storage);
  }
}

void gb_constants_forget(void) {
  for (constant *global = gb_range_first(constants, GB_EVERYWHERE), *next; global; global = next) {
    next = gb_range_next(constants, &global->range, GB_EVERYWHERE);
    if (global->copies) continue;
    gb_range_remove(&constants, &global->range);
    free(global);
  }
}
