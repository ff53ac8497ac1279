#include "workspace.h"

#include <stdlib.h>

#include "../base/log.h"
#include "../core/span_set.h"
#include "../core/trace.h"
#include "../memref/view.h"

/* With calls pending on more of the callers' streams than this, some streams share a workspace. */
enum { MAX_IDLE = 8 };

typedef struct gb_workspace {
  struct gb_workspace *next;
  char *data;
  size_t capacity;
  size_t needed;  /* the highest offset that this call has taken */
  size_t refused; /* the last `needed` for which there was no memory */

  void *event;
  bool unfinished; /* its last work ends at `event` */
  bool borrowed;   /* and is on `handle`, a caller's, which may have a long way to go */
  void *handle;

  gb_arena arena; /* while a call has it */
} gb_workspace;

/* The idle workspace that `stream` can use without waiting for another stream, latest first. */
static gb_workspace *take_idle(const gb_stream *stream) {
  gb_device *device = stream->device;
  gb_workspace **chosen = NULL, **last = NULL;
  size_t count = 0;
  pthread_mutex_lock(&device->pool_lock);
  for (gb_workspace **link = &device->idle_workspaces; *link && !chosen; link = &(*link)->next) {
    if (!(*link)->borrowed || (stream->borrowed && (*link)->handle == stream->handle))
      chosen = link;
    if (++count >= MAX_IDLE) last = link;
  }
  if (!chosen) chosen = last;
  gb_workspace *workspace = chosen ? *chosen : NULL;
  if (workspace) *chosen = workspace->next;
  pthread_mutex_unlock(&device->pool_lock);
  return workspace;
}

static gb_workspace *workspace_for(gb_stream *stream) {
  gb_invocation *call = gb_current->call;
  if (call->workspace) return call->workspace->arena.stream == stream ? call->workspace : NULL;
  gb_workspace *workspace = take_idle(stream);
  if (!workspace) workspace = gb_new(sizeof *workspace);
  workspace->arena.stream = stream;
  call->workspace = workspace;
  if (!workspace->event) workspace->event = gb_event_take(stream->device);
  /* Also on what seems the same stream: one handle can name a stream for each thread. */
  if (workspace->unfinished) {
    gb_check(GB_DRIVER(stream->device, event_wait, workspace->event, stream->handle));
    gb_issue(stream);
    workspace->unfinished = false;
  }
  return workspace;
}

/* The smallest gap that fits, else the top. The choice does not depend on the capacity, so a call
 * like an earlier one needs no more than that did. */
static gb_span best_fit(const gb_spans *taken, size_t bytes) {
  uintptr_t end = 0, best = 0, best_gap = UINTPTR_MAX;
  for (const gb_span *span = taken->items; span < taken->items + taken->count; span++) {
    uintptr_t gap = span->low - end;
    if (gap >= bytes && gap < best_gap) best = end, best_gap = gap;
    end = span->high;
  }
  if (best_gap == UINTPTR_MAX) best = end;
  return (gb_span){best, best + bytes};
}

static gb_block *allocate(gb_stream *stream, size_t bytes) {
  /* A graph may run at any time, and so has intermediate buffers of its own. */
  bool is_apart = gb_current->is_task || gb_captured_stream() || stream->device->info.is_checked;
  gb_workspace *workspace = is_apart ? NULL : workspace_for(stream);
  if (!workspace) return gb_block_allocate(stream, GB_MEMORY_DEVICE, bytes, true);
  gb_span offsets = best_fit(&workspace->arena.taken, gb_device_bytes(bytes));
  gb_block *block = offsets.high <= workspace->capacity
                        ? gb_block_suballocate(stream, workspace->data + offsets.low, bytes)
                        : gb_block_allocate(stream, GB_MEMORY_DEVICE, bytes, true);
  gb_spans_add(&workspace->arena.taken, offsets);
  block->arena = &workspace->arena;
  block->offsets = offsets;
  if (offsets.high > workspace->needed) workspace->needed = offsets.high;
  return block;
}

void *gb_allocate_scratch(int64_t size, int64_t rank, const void *pack) {
  size_t bytes = gb_byte_count("an intermediate buffer", size, rank, pack);
  gb_lock();
  void *data = allocate(gb_stream_of(GB_CALL_QUEUE), bytes)->data;
  gb_unlock();
  return data;
}

static void free_memory(gb_workspace *workspace, gb_stream *stream) {
  if (!workspace->data) return;
  gb_report_status(
      GB_DRIVER(stream->device, release, stream->handle, GB_MEMORY_DEVICE, workspace->data));
  gb_trace_memory(stream->device, "free", workspace->capacity);
  workspace->data = NULL;
  workspace->capacity = 0;
}

/* The call has succeeded, and the next one can too without this, so it is no failure. */
static void grow(gb_workspace *workspace, gb_stream *stream) {
  size_t bytes = workspace->needed;
  void *data;
  free_memory(workspace, stream);
  if (GB_DRIVER(stream->device, allocate, stream->handle, GB_MEMORY_DEVICE, bytes, &data) ==
      GB_OK) {
    workspace->data = data;
    workspace->capacity = bytes;
    gb_trace_memory(stream->device, "alloc", bytes);
    return;
  }
  if (bytes != workspace->refused)
    gb_notice("cannot keep %zu bytes on %s for intermediate buffers, so the next call allocates "
              "its own: %s",
              bytes, stream->device->name, gb_current->error.message);
  workspace->refused = bytes;
}

void gb_workspace_end(void) {
  gb_invocation *call = gb_current->call;
  gb_workspace *workspace = call->workspace;
  if (!workspace) return;
  gb_stream *stream = workspace->arena.stream;
  gb_device *device = stream->device;
  if (workspace->event && !workspace->unfinished && gb_try_enter(device)) {
    bool grows = workspace->needed > workspace->capacity && call->status == GB_OK && !call->is_last;
    if (grows) grow(workspace, stream);
    bool pending = stream->completed != stream->issued;
    workspace->borrowed = stream->borrowed && pending;
    workspace->handle = stream->handle;
    workspace->unfinished = grows || pending;
    if (workspace->unfinished)
      gb_report_status(GB_DRIVER(device, event_record, workspace->event, stream->handle));
  }
  workspace->arena.taken.count = workspace->needed = 0;
  call->workspace = NULL;
  pthread_mutex_lock(&device->pool_lock);
  workspace->next = device->idle_workspaces;
  device->idle_workspaces = workspace;
  pthread_mutex_unlock(&device->pool_lock);
}

void gb_workspaces_unload(gb_device *device) {
  while (device->idle_workspaces) {
    gb_stream *stream = gb_any_stream(device);
    gb_workspace *workspace = device->idle_workspaces;
    device->idle_workspaces = workspace->next;
    if (workspace->unfinished) gb_report_status(GB_DRIVER(device, event_finish, workspace->event));
    free_memory(workspace, stream);
    if (workspace->event) gb_event_put_back(device, workspace->event);
    free(workspace->arena.taken.items);
    free(workspace);
  }
}
