/* The streams of a call, each with a count of its ops. A gb_queue is a stream's number in the call,
 * and a gb_token is that number and such a count. The token 0 is always complete.
 *
 * Nothing here unwinds, since unwinding itself waits for them. The call's lock must be held. */
#pragma once

#include "context.h"

/* The latest of some tokens on each lane. All zero is the empty set. */
typedef struct gb_tokens {
  gb_token *items;
  size_t count, capacity;
} gb_tokens;

typedef enum gb_role {
  GB_LANE_ASYNC,    /* async ops take turns on it */
  GB_LANE_BLOCKING, /* a context's GB_CALL_QUEUE */
  GB_LANE_HELD,     /* the program has its stream */
} gb_role;

enum { GB_LANE_EVENTS = 16 };

/* Host memory that an enqueued copy reads. */
struct gb_scrap {
  struct gb_scrap *next;
  max_align_t data[];
};

struct gb_lane {
  gb_device *device;
  gb_lane *next_idle;
  void *own_stream;
  void *stream; /* `own_stream`, or if `borrowed` someone else's, for the length of a call */
  bool borrowed;
  gb_role role;
  uint32_t number; /* its gb_queue: one more than its index in the call */
  uint64_t turn;

  uint64_t issued; /* the count of its ops */
  uint64_t passed; /* how many the host knows to have ended */
  uint64_t proven; /* how many stream_finish has vouched for */
  gb_tokens followed;

  uint64_t records;
  struct {
    void *event;
    uint64_t count;
  } ring[GB_LANE_EVENTS];

  /* The call's `excursions` when the lane last followed the default stream; and, in the call's
   * first lane on a device, when `default_event` was recorded there. */
  uint64_t default_followed, default_recorded;
  void *default_event;

  struct gb_scrap *scraps;
  size_t scrap_count;
  gb_faults *faults; /* the call uses those of its first lane on each device */
};

/* The call's first stream on a device; NULL if it has none. */
gb_lane *gb_first_lane(const gb_device *device);

/* Whether the driver's stream is being captured into a graph; and the call's stream that is. */
bool gb_is_captured(gb_device *device, void *stream);
gb_lane *gb_captured_lane(void);

/* The record in which a kernel has told of a failed assertion; NULL if none has. */
const gb_faults *gb_find_faults(void);

void gb_scraps_free(gb_lane *lane);

/* The host has learnt that the first `count` ops are complete. */
void gb_lane_pass(gb_lane *lane, uint64_t count);

/* Waits, without the lock, for a stream whose device is entered. */
gb_status gb_lane_finish(gb_lane *lane);

/* Waits for every stream, and reports their failures. The lock may be held or not. */
void gb_drain(void);
