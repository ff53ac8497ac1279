/* The devices that this artifact has used. All calls share them. Nothing here needs a context. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "gpubuild/driver.h"

typedef struct gb_device gb_device;
typedef struct gb_stream gb_stream;

/* A kernel as loaded on a device. */
typedef struct gb_loaded_kernel {
  const gb_variant *variant;
  void *function;
  void *specialized; /* the function of variant->specialized */
  atomic_bool loaded;
} gb_loaded_kernel;

enum { GB_IDLE_EVENTS = 64 };

/* It stays at one address for good, open or not. */
struct gb_device {
  gb_device *next;
  const gb_driver *driver;
  int ordinal;
  char name[40]; /* "cuda:0", "cpu" */
  gb_device_info info;

  atomic_bool open;
  void *handle;

  pthread_mutex_t code_lock;
  struct gb_module *modules;        /* by blob */
  _Atomic(gb_loaded_kernel *) code; /* by kernel */
  atomic_bool all_loaded;

  _Atomic(gb_stream *) spare_stream; /* the latest idle one, which needs no lock */
  pthread_mutex_t pool_lock;
  gb_stream *idle_streams;
  struct gb_workspace *idle_workspaces;
  void *idle_events[GB_IDLE_EVENTS];
  size_t idle_event_count;

  atomic_bool has_borrowed; /* a call has put work on its caller's stream */

  void *state_event; /* after the last call that used a model's state, if it is unfinished */
  bool state_unfinished;

  /* For sparse/, which only an artifact that uses it links. */
  struct gb_session *idle_sessions;
  void (*close_sessions)(gb_device *device);
  atomic_uint explained_libraries;
};

/* The one gb_device for an ordinal below the driver's count. */
gb_status gb_device_at(const gb_driver *driver, int ordinal, gb_device **device, gb_error *error);

/* The first of all devices, which `next` links. */
gb_device *gb_devices(void);

gb_status gb_device_open(gb_device *device, gb_error *error);

/* The variant that fits the device best; NULL if none does. */
const gb_variant *gb_best_variant(const gb_device *device, uint32_t count,
                                  const gb_variant *variants);
