/* The streams of a call, each with a count of its ops. A gb_queue is a stream's number in the call,
 * and a gb_token is that number and such a count. The token 0 is always complete.
 *
 * Nothing here unwinds, since unwinding itself waits for them. The call's lock must be held. */
#pragma once

#include "context.h"

/* The latest of some tokens on each stream. All zero is the empty set. */
typedef struct gb_tokens {
  gb_token *items;
  size_t count, capacity;
} gb_tokens;

typedef enum gb_stream_role {
  GB_STREAM_ASYNC,    /* async ops share it */
  GB_STREAM_BLOCKING, /* a context's GB_CALL_QUEUE */
  GB_STREAM_HELD,     /* the program has its handle */
} gb_stream_role;

enum { GB_STREAM_EVENTS = 16 };

/* Host memory that an enqueued copy reads. */
struct gb_staging {
  struct gb_staging *next;
  max_align_t data[];
};

struct gb_stream {
  gb_device *device;
  gb_stream *next_idle;
  void *own_handle;
  void *handle; /* `own_handle`, or if `borrowed` someone else's, for the length of a call */
  bool borrowed;
  gb_stream_role role;
  uint32_t number; /* its gb_queue: one more than its index in the call */
  uint64_t last_used;

  uint64_t issued;       /* how many ops are enqueued */
  uint64_t completed;    /* how many the host knows to have ended */
  uint64_t synchronized; /* how many stream_finish has checked for failures */
  gb_tokens waited_for;

  uint64_t records;
  struct {
    void *event;
    uint64_t count;
  } ring[GB_STREAM_EVENTS];

  /* The call's `foreign_epoch` when the stream last waited for the default stream; and, in the
   * call's first stream on a device, when `default_event` was recorded there. */
  uint64_t default_waited, default_recorded;
  void *default_event;

  struct gb_staging *staging_buffers;
  size_t staging_count;
  gb_faults *faults; /* the call uses those of its first stream on each device */
};

/* The call's first stream on a device; NULL if it has none. */
gb_stream *gb_first_stream(const gb_device *device);

/* Whether the driver's stream is being captured into a graph; and the call's stream that is. */
bool gb_is_captured(gb_device *device, void *handle);
gb_stream *gb_captured_stream(void);

/* The record in which a kernel has told of a failed assertion; NULL if none has. */
const gb_faults *gb_find_faults(void);

void gb_staging_free(gb_stream *stream);

/* The host has learnt that the first `count` ops are complete. */
void gb_stream_advance(gb_stream *stream, uint64_t count);

/* Waits, without the lock, for a stream whose device is entered. */
gb_status gb_stream_finish(gb_stream *stream);

/* Waits for every stream, and reports their failures. The lock may be held or not. */
void gb_drain(void);
