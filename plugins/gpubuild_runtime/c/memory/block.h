/* Memory that the runtime allocated. A block belongs to one call, or else is *kept*: it has
 * outlived its call, and waits for gb_release or a later call to free it. The call's lock must be
 * held. */
#pragma once

#include "../streams/queue.h"

/* Drivers align and pad their memory to this. */
enum { GB_DEVICE_ALIGNMENT = 256 };

/* The largest alignment that an instruction of any GPU needs. */
enum { GB_MAX_ACCESS_BYTES = 32 };

static inline size_t gb_device_bytes(size_t bytes) {
  return ((bytes ? bytes - 1 : 0) / GB_DEVICE_ALIGNMENT + 1) * GB_DEVICE_ALIGNMENT;
}

/* The offsets that blocks have taken in a workspace, which one stream uses. */
typedef struct gb_arena {
  gb_stream *stream;
  gb_spans taken;
} gb_arena;

typedef struct gb_block {
  gb_range range;
  void *data;
  size_t bytes;
  gb_memory memory;
  gb_device *device; /* NULL for GB_MEMORY_HOST */
  gb_tokens users;
  void *event;     /* after the work on it that its call left on the caller's stream */
  bool untraced;   /* it is for the runtime's own use */
  bool result;     /* it goes to the caller */
  gb_arena *arena; /* of the call's workspace, if the block has `offsets` in it */
  gb_span offsets;
  bool suballocated; /* the workspace was large enough, and the memory is that one's */

  /* Of host memory. */
  uint64_t touch_all_count; /* the call's, when it was allocated */
  bool written;
  bool foreign; /* C code has had it, and may have freed it */
} gb_block;

/* Device or shared memory, in the order of `stream`, whose device is entered. */
gb_block *gb_block_allocate(gb_stream *stream, gb_memory memory, size_t bytes, bool traced);

/* Device memory that stays its owner's. */
gb_block *gb_block_suballocate(gb_stream *stream, void *data, size_t bytes);

/* Host memory that `free` accepts. */
gb_block *gb_block_allocate_host(size_t alignment, size_t bytes);

/* Frees a block after its users: device memory in the order of `queue`, other kinds by waiting.
 * Host memory must have no mirror or registration left: see gb_deallocate. */
void gb_block_free(gb_queue queue, gb_block *block);

/* The same for a block of GB_MEMORY_DEVICE on the device of `stream`; it keeps the lock. */
void gb_block_free_on(gb_stream *stream, gb_block *block);

/* This call's block that holds `data`; NULL if there is none. */
gb_block *gb_block_at(const void *data);

/* Takes a block from the call, and gives it one. */
void gb_block_detach(gb_block *block);
void gb_block_attach(gb_block *block);

/* Frees the record of a detached block, but not its memory. */
void gb_block_discard(gb_block *block);

/* Of the kept block that holds `data`: its device, and the block, which is then no longer kept.
 * NULL if there is none. They need no context. */
gb_device *gb_kept_device(const void *data);
gb_block *gb_take_kept(const void *data);

/* The block at `data` if it is of that kind, or NULL. A kept one becomes this call's. */
gb_block *gb_block_adopt(const void *data, bool host);

/* Memory that `free` accepts, aligned as a block's is; or NULL. It needs no context. */
void *gb_host_malloc(size_t alignment, size_t bytes);

/* Whether the host has yet to write to it. */
bool gb_block_is_uninitialized(const gb_block *block);

/* The host may write to `span`; if `foreign`, C code may. */
void gb_blocks_written(gb_span span, bool foreign);

/* For a call that returns with work left on `stream`: sets each block's `event`. */
void gb_blocks_record_events(gb_stream *stream);

/* Keeps what a call has left, or frees it if the call failed. It needs no lock. */
void gb_blocks_end(void);

/* Gives back the events of kept blocks. */
void gb_blocks_unload(gb_device *device);
