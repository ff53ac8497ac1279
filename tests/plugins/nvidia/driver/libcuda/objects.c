#include "fake.h"

enum { MAX_OBJECTS = 1 << 20 };

static object objects[MAX_OBJECTS];
static size_t count;
static int numbers[POOL + 1];

const char *kind_name(kind kind) {
  return (const char *[]){"context", "stream", "event", "module", "function", "pool"}[kind];
}

void *create(kind kind, int device, size_t state_bytes) {
  REQUIRE(count < MAX_OBJECTS, "too many handles have been made");
  objects[count] = (object){kind, true, device, ++numbers[kind], calloc(1, state_bytes + 1)};
  return &objects[count++];
}

object *live(const void *handle, kind kind) {
  object *found = (object *)handle;
  REQUIRE(found >= objects && found < objects + count && found->kind == kind, "%p is no %s", handle,
          kind_name(kind));
  REQUIRE(found->alive, "the %s was destroyed", kind_name(kind));
  return found;
}

object *live_here(const void *handle, kind kind) {
  object *found = live(handle, kind);
  REQUIRE(found->device == current_device(), "the %s is of another context", kind_name(kind));
  return found;
}

object *next_live(object *after, kind kind) {
  for (object *at = after ? after + 1 : objects; at < objects + count; at++)
    if (at->alive && at->kind == kind) return at;
  return NULL;
}
