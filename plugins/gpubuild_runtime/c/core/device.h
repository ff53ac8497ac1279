/* The devices that this artifact has used, and its code on each. All calls share them. */
#ifndef GPUBUILD_DEVICE_H
#define GPUBUILD_DEVICE_H

#include "context.h"

/* A kernel as loaded on a device. */
typedef struct gb_code {
  const gb_variant *variant;
  void *function;
  atomic_bool loaded;
} gb_code;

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
  struct gb_module *modules; /* by blob */
  _Atomic(gb_code *) code;   /* by kernel */
  atomic_bool all_loaded;

  _Atomic(gb_lane *) spare_lane; /* the latest idle one, which needs no lock */
  pthread_mutex_t pool_lock;
  gb_lane *idle_lanes;
  struct gb_workspace *idle_workspaces;
  void *idle_events[GB_IDLE_EVENTS];
  size_t idle_event_count;

  void *state_event; /* after the last call that used a model's state, if it is unfinished */
  bool state_unfinished;

  /* For c/sparse/, which only an artifact that uses it links. */
  struct gb_session *idle_sessions;
  void (*close_sessions)(gb_device *device);
  atomic_uint explained_libraries;
};

/* Calls a function of the driver's table that takes the device first and a gb_error last. */
#define GB_DRIVE(device, function, ...) \
  ((device)->driver->function((device)->handle, __VA_ARGS__, &gb_current->error))

/* This context's device, open and entered. The first use chooses it. */
gb_device *gb_need_device(void);

/* Likewise if that would open nothing and say nothing; else NULL. */
gb_device *gb_device_if_open(void);

/* Lets this thread call the driver for `device`, which it opens if need be, until it enters
 * another or leaves. Only gb_enter unwinds; gb_try_enter reports. */
bool gb_try_enter(gb_device *device);
void gb_leave(void);
static inline void gb_enter(gb_device *device) {
  if (gb_current->entered != device && !gb_try_enter(device)) gb_poll();
}

/* The one gb_device for an ordinal below the driver's count. It does not unwind. */
gb_status gb_device_at(const gb_driver *driver, int ordinal, gb_device **device, gb_error *error);

/* The first of all devices, which `next` links. */
gb_device *gb_devices(void);

/* Gives back the device's code, and closes it. No call may be running. */
void gb_device_close(gb_device *device);

/* This thread's choice, else the environment's; NULL until one is made. It needs no context. */
gb_device *gb_chosen_device(void);

/* Makes the next call read GPUBUILD_DEVICE again. */
void gb_forget_choice(void);

/* The variant that fits the device best; NULL if none does. It needs no context. */
const gb_variant *gb_best_variant(const gb_device *device, uint32_t count,
                                  const gb_variant *variants);

/* The device must be entered. */
const gb_code *gb_load_kernel(gb_device *device, const gb_kernel *kernel);
void gb_load_all_kernels(gb_device *device);
void gb_unload_kernels(gb_device *device);

#endif
