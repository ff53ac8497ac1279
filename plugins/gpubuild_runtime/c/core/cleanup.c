#include "cleanup.h"

#include <stdlib.h>
#include <string.h>

struct gb_cleanup {
  struct gb_cleanup *earlier;
  void (*run)(void *data);
  void *data;
};

void gb_defer(void (*cleanup)(void *data), void *data) {
  gb_invocation *call = gb_lock_unchecked()->call;
  struct gb_cleanup *entry = gb_new(sizeof *entry);
  *entry = (struct gb_cleanup){call->cleanups, cleanup, data};
  call->cleanups = entry;
  gb_unlock();
}

void *gb_deferred(void (*cleanup)(void *data)) {
  struct gb_cleanup *entry = gb_lock_unchecked()->call->cleanups;
  while (entry && entry->run != cleanup) entry = entry->earlier;
  gb_unlock();
  return entry ? entry->data : NULL;
}

void gb_run_cleanups(void) {
  gb_invocation *call = gb_current->call;
  while (call->cleanups) {
    struct gb_cleanup entry = *call->cleanups;
    free(call->cleanups);
    call->cleanups = entry.earlier;
    gb_attempt(entry.run, entry.data);
  }
}

/* A ring of these runs through a head that belongs to the call. The object follows its link. */
typedef struct link {
  struct link *previous, *next;
} link;

static void free_ring(void *data) {
  link *head = data;
  for (link *at = head->next, *next; at != head; at = next) {
    next = at->next;
    free(at);
  }
  free(head);
}

void *gb_owned_new(size_t bytes) {
  gb_lock();
  link *head = gb_deferred(free_ring);
  if (!head) {
    head = gb_new(sizeof *head);
    *head = (link){head, head};
    gb_defer(free_ring, head);
  }
  void *memory;
  if (bytes > PTRDIFF_MAX ||
      posix_memalign(&memory, GB_OWNED_ALIGNMENT, GB_OWNED_ALIGNMENT + bytes))
    gb_fail(GB_OUT_OF_MEMORY, "out of host memory for %zu bytes", bytes);
  link *new = memory;
  *new = (link){head, head->next};
  new->next->previous = head->next = new;
  gb_unlock();
  return memset((char *)memory + GB_OWNED_ALIGNMENT, 0, bytes);
}

void gb_owned_free(void *object) {
  link *old = (link *)((char *)object - GB_OWNED_ALIGNMENT);
  gb_lock();
  old->previous->next = old->next;
  old->next->previous = old->previous;
  gb_unlock();
  free(old);
}
