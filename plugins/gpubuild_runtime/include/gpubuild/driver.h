/* The table that each platform implements below the runtime. Every function may be called from
 * many threads. One that can fail returns a status and then describes the failure in `error`;
 * none prints, exits or unwinds. */
#ifndef GPUBUILD_DRIVER_H
#define GPUBUILD_DRIVER_H

#include "gpubuild/entry.h"

typedef struct gb_error {
  char message[1024];
} gb_error;

/* Writes the message and returns `status`. */
gb_status gb_error_set(gb_error *error, gb_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* What a launch did to memory, on a device that can tell. A place is "file:line", or NULL. */
typedef struct gb_counts {
  uint64_t transactions, fewest_transactions, shared_accesses, bank_conflicts;
  const char *worst_transactions_at, *worst_conflicts_at;
} gb_counts;

/* Appends them to the GPUBUILD_TRACE file, if there is one. Any thread may call it. */
gb_status gb_trace_counts(const char *device, const char *kernel, const gb_counts *counts,
                          gb_error *error);

typedef struct gb_device_info {
  char model[128]; /* "NVIDIA H100 80GB HBM3" */
  char target[32]; /* the target that suits it best: "sm_90" */
  int64_t max_grid[3];
  int64_t max_block[3];
  int64_t max_threads; /* in a block */
  int64_t max_shared;  /* static and dynamic bytes of a block together */
  int64_t max_cluster; /* blocks in a cluster; 0 if it has no clusters */
  bool is_software;    /* the host stands in for a GPU of this driver */
  char limitation[80];  /* why no better target will do: "its driver is for CUDA 12.4"; or "" */
  int64_t multiprocessors; /* 0 if the driver does not say */
  bool is_checked;     /* it checks each access, so each buffer must be an allocation of its own */
} gb_device_info;

typedef enum gb_memory {
  GB_MEMORY_HOST,   /* out of kernels' reach */
  GB_MEMORY_DEVICE, /* out of the host's reach */
  GB_MEMORY_SHARED, /* both reach it at one address, and it may migrate: gpu.alloc host_shared */
  GB_MEMORY_PINNED, /* both reach it at one address, and it stays on the host */
  GB_MEMORY_OTHER_DEVICE,
  GB_MEMORY_REGISTERED, /* pinned, but kernels have another address for it. Only `locate` says so */
} gb_memory;

/* The runtime has checked a launch against gb_device_info, and has given each memref and pointer
 * an address that the device can reach. Nothing here outlives the call of `launch`. */
typedef struct gb_dispatch {
  const gb_kernel *kernel;
  void *function;
  uint32_t grid[3];
  uint32_t block[3];
  uint32_t cluster[3]; /* all 0 for none */
  uint32_t dynamic_shared;
  uint32_t stack;   /* as in gb_variant */
  const void *pack; /* every parameter, the two for assertions included */
  size_t pack_size;
  void **parameters; /* the address of each parameter in `pack` */
} gb_dispatch;

/* `rows` runs of `width` bytes. A pitch is at least `width`, and is ignored for one row. */
typedef struct gb_transfer {
  void *to;
  const void *from;
  size_t to_pitch, from_pitch;
  size_t width, rows;
} gb_transfer;

/* The time between two points of a stream, by the device's own clock. `create` gives NULL if this
 * device has none. `read` is called once the stream has passed both marks. */
typedef struct gb_driver_timer {
  const char *name; /* "CUDA events" */
  gb_status (*create)(void *device, void **timer, gb_error *error);
  void (*destroy)(void *device, void *timer);
  gb_status (*mark)(void *device, void *stream, void *timer, bool end, gb_error *error);
  gb_status (*read)(void *device, void *timer, double *seconds, gb_error *error);
} gb_driver_timer;

typedef struct gb_driver {
  const char *name; /* as GPUBUILD_DEVICE spells it */
  bool is_gpu;

  /* These three need no open device. `count` fails with GB_NO_DEVICE and the reason if there is
   * none. `fit` is 0 if code for `target` cannot run on the device, and else higher the better. */
  gb_status (*count)(int *count, gb_error *error);
  gb_status (*describe)(int ordinal, gb_device_info *info, gb_error *error);
  int (*fit)(const gb_device_info *info, const char *target);

  /* All else is called between `enter` and `leave` on the same thread, which nest and leave the
   * thread as they found it. `close` is called outside them, once all that the device handed out
   * is given back, but for memory that callers own. */
  gb_status (*open)(int ordinal, void **device, gb_error *error);
  void (*close)(void *device);
  gb_status (*enter)(void *device, gb_error *error);
  void (*leave)(void *device);

  /* `load` takes the blob's code for its `target` and for no other, since launches follow that. */
  gb_status (*load)(void *device, const gb_blob *blob, void **module, gb_error *error);
  void (*unload)(void *device, void *module);
  gb_status (*find)(void *device, void *module, const char *name, void **function, gb_error *error);
  gb_status (*launch)(void *device, void *stream, const gb_dispatch *dispatch, gb_error *error);

  /* Writes the GB_ENCODED_MAP_BYTES that a kernel takes for `map`, whose first element the device
   * has at `first`. NULL if the platform has no tensor maps. */
  gb_status (*encode_map)(void *device, const gb_tensor_map *map, void *first, void *encoded,
                          gb_error *error);

  /* Streams run concurrently with each other. A NULL stream is the vendor's default one. The
   * failure of enqueued work is returned by a later `stream_finish` of its stream. */
  gb_status (*stream_create)(void *device, void **stream, gb_error *error);
  void (*stream_destroy)(void *device, void *stream);
  gb_status (*stream_finish)(void *device, void *stream, gb_error *error);

  /* Waits for every stream in the process. NULL if other libraries have none on this device. */
  gb_status (*finish)(void *device, gb_error *error);

  /* A wait is for the event's latest record at the time of the call. */
  gb_status (*event_create)(void *device, void **event, gb_error *error);
  void (*event_destroy)(void *device, void *event);
  gb_status (*event_record)(void *device, void *event, void *stream, gb_error *error);
  gb_status (*event_wait)(void *device, void *event, void *stream, gb_error *error);
  gb_status (*event_finish)(void *device, void *event, gb_error *error);

  /* Memory is aligned and padded to 256 bytes, and `bytes` is not 0. GB_MEMORY_DEVICE comes from a
   * pool, and is taken and given back in the order of `stream`. The other kinds are taken and given
   * back at once, so the runtime first waits for their users. */
  gb_status (*allocate)(void *device, void *stream, gb_memory kind, size_t bytes, void **data,
                        gb_error *error);
  gb_status (*release)(void *device, void *stream, gb_memory kind, void *data, gb_error *error);

  /* Lets kernels reach host memory, at the address `*mapped`. Ranges never overlap. */
  gb_status (*pin)(void *device, void *data, size_t bytes, void **mapped, gb_error *error);
  gb_status (*unpin)(void *device, void *data, gb_error *error);

  /* Where any address lies, also one that other code in the process allocated. */
  gb_memory (*locate)(void *device, const void *data);

  /* Copies between any kinds of memory in stream order. GB_MEMORY_HOST must stay as it is until
   * the stream has passed the copy. */
  gb_status (*copy)(void *device, void *stream, const gb_transfer *transfer, gb_error *error);

  /* Fills `to`, which kernels can reach, with the `size` bytes (1, 2 or 4) at `from`, which are
   * read at once. `to`, its pitch and `width` are multiples of `size`. */
  gb_status (*fill)(void *device, void *stream, const gb_transfer *transfer, size_t size,
                    gb_error *error);

  const gb_driver_timer *timer; /* NULL if the host's clock must do */

  /* Whether work on `stream` goes into a graph instead of running. It fails for the default stream
   * if using that would spoil a capture. NULL if the platform has no graphs. */
  gb_status (*is_captured)(void *device, void *stream, bool *captured, gb_error *error);

  /* Whether other code in the process has got `data` from the vendor's library, whose file name
   * starts with `library`. It is asked only if that is loaded, and needs no open device. */
  const char *library;
  bool (*knows)(const void *data);

  /* Waits for the default stream of the other device that holds `data`. It may be NULL. */
  gb_status (*finish_owner)(void *device, const void *data, gb_error *error);

  /* Sets aside a gb_variant's `stack`, which may wait for every running kernel. `launch` does so
   * too if need be. NULL if the platform has no such limit. */
  gb_status (*reserve_stack)(void *device, size_t bytes, gb_error *error);

  /* For a device that checks accesses; else NULL. `trim` says that the first `bytes` of a new
   * allocation are only padding. The others need no device: `poison` marks new host memory as
   * unwritten, and `quarantine` may take memory from malloc in the place of `free`. */
  void (*trim)(void *device, void *data, size_t bytes);
  void (*poison)(void *data, size_t bytes);
  bool (*quarantine)(void *data, size_t bytes);
} gb_driver;

#endif
