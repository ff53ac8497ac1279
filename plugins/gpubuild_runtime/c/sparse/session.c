/* What a call and a device keep for sparse products. */
#include <stdlib.h>

#include "../base/log.h"
#include "../core/cleanup.h"
#include "products.h"

struct gb_sparse_workspace {
  struct gb_sparse_workspace *next;
  gb_stream *stream;
  gb_block *block;
};

static void close_idle_sessions(gb_device *device) {
  for (gb_session *session; (session = device->idle_sessions); free(session)) {
    device->idle_sessions = session->next;
    session->driver->close(session->state);
  }
  device->explained_libraries = 0;
}

static void put_back(gb_session *session) {
  gb_device *device = session->device;
  pthread_mutex_lock(&device->pool_lock);
  session->next = device->idle_sessions;
  device->idle_sessions = session;
  device->close_sessions = close_idle_sessions;
  pthread_mutex_unlock(&device->pool_lock);
}

void gb_spgemm_discard(gb_spgemm *spgemm) {
  gb_session *session = spgemm->session;
  if (spgemm->result && gb_try_enter(session->device)) {
    session->driver->discard(session->state, spgemm->stream->handle, spgemm->result);
    gb_issue(spgemm->stream);
  }
  *spgemm = (gb_spgemm){.phase = GB_SPGEMM_NEW};
}

static void close_state(void *data) {
  gb_sparse_state *state = data;
  gb_lock_unchecked();
  for (gb_handle *handle; (handle = state->handles); free(handle)) {
    state->handles = handle->next;
    gb_spgemm_discard(&handle->spgemm);
  }
  for (gb_session *session; (session = state->sessions); put_back(session))
    state->sessions = session->next;
  for (struct gb_sparse_workspace *space; (space = state->workspaces); free(space)) {
    state->workspaces = space->next;
    /* The blocks of a call that has failed are freed with it. */
    if (gb_current->call->status == GB_OK && gb_try_enter(space->stream->device))
      gb_block_free_on(space->stream, space->block);
  }
  free(state);
  gb_unlock();
}

gb_sparse_state *gb_sparse_state_of_call(void) {
  gb_sparse_state *state = gb_deferred(close_state);
  if (!state) gb_defer(close_state, state = gb_new(sizeof *state));
  return state;
}

static const gb_sparse_driver *driver_of(const gb_device *device) {
  uint32_t index = 0;
  while (gb_this_program.drivers[index] != device->driver) index++;
  return gb_sparse_drivers[index];
}

/* NULL if the device's platform has no sparse library. The device must be entered. */
static gb_session *session_on(gb_device *device) {
  gb_sparse_state *state = gb_sparse_state_of_call();
  gb_session *session = state->sessions;
  while (session && session->device != device) session = session->next;
  if (session || !driver_of(device)) return session;

  pthread_mutex_lock(&device->pool_lock);
  if ((session = device->idle_sessions)) device->idle_sessions = session->next;
  pthread_mutex_unlock(&device->pool_lock);
  if (!session) {
    session = gb_new(sizeof *session);
    *session = (gb_session){.device = device, .driver = driver_of(device)};
    gb_status status = session->driver->open(device->handle, &session->state, &gb_current->error);
    if (status != GB_OK) free(session);
    gb_check(status);
  }
  session->next = state->sessions;
  return state->sessions = session;
}

static gb_status load(const gb_device *device, gb_session *session, gb_library library) {
  if (session) return GB_SPARSE_DRIVER(session, load, library);
  return gb_error_set(&gb_current->error, GB_NO_DEVICE, "gpubuild has no sparse library for %s",
                      device->name);
}

gb_session *gb_session_for(gb_stream *stream, const gb_product *product) {
  gb_session *session = session_on(stream->device);
  gb_library library = product->kind == GB_SPMM_2TO4 ? GB_2TO4_LIBRARY : GB_SPARSE_LIBRARY;
  if (product->kind == GB_SPMV && product->a.format == GB_BSR) library = GB_BLOCK_LIBRARY;
  gb_check_product(product, load(stream->device, session, library));
  return session;
}

int32_t gb_sparse_has(int32_t library) {
  if (library < 0 || library > GB_BLOCK_LIBRARY) return 0;
  gb_lock();
  gb_device *device = gb_need_device();
  gb_status status = load(device, session_on(device), (gb_library)library);
  if (status != GB_NO_DEVICE) gb_check(status);
  gb_unlock();
  unsigned bit = 1u << library;
  if (status != GB_OK && !(atomic_fetch_or(&device->explained_libraries, bit) & bit))
    gb_notice("sparse products on %s run without the vendor's library: %s", device->name,
              gb_current->error.message);
  return status == GB_OK;
}

void *gb_workspace_of(gb_stream *stream, size_t bytes) {
  gb_sparse_state *state = gb_sparse_state_of_call();
  struct gb_sparse_workspace *space = state->workspaces;
  while (space && space->stream != stream) space = space->next;
  if (space && space->block->bytes >= bytes) return space->block->data;

  gb_block *block = gb_block_allocate(stream, GB_MEMORY_DEVICE, bytes, false);
  if (space) {
    gb_block_free_on(stream, space->block);
  } else {
    space = gb_new(sizeof *space);
    space->next = state->workspaces;
    state->workspaces = space;
  }
  space->stream = stream;
  space->block = block;
  return NULL;
}

/* Programs written for MLIR's own runtime call these. Ours sets itself up on first use. */
GB_WEAK void mgpuCreateSparseEnv(void) {}
GB_WEAK void mgpuDestroySparseEnv(void) {}
GB_WEAK void mgpuCreateSparseLtEnv(void) {}
GB_WEAK void mgpuDestroySparseLtEnv(void) {}
