/* Queues and tokens. A *lane* is the stream behind a gb_queue, with a count of its ops; a token is
 * a lane's place in the call and such a count. The token 0 has always passed. */
#ifndef GPUBUILD_QUEUE_H
#define GPUBUILD_QUEUE_H

#include "../core/device.h"

/* These take the call's lock themselves. */

/* Later work on `queue` follows `token`. */
void gb_queue_follow(gb_queue queue, gb_token token);

/* Waits for all that is on `queue`. */
void gb_queue_finish(gb_queue queue);

/* A stream for the program to hold, as the driver knows it; see gb_queue_of. Dropping it does not
 * wait. The end of the call drops it too. */
void *gb_stream_hold(void);
void gb_stream_drop(void *stream);

/* The rest need the lock held. */

/* The latest of some tokens on each lane. All zero is the empty set. */
typedef struct gb_tokens {
  gb_token *items;
  size_t count, capacity;
} gb_tokens;

void gb_tokens_add(gb_tokens *set, gb_token token);

typedef enum gb_role {
  GB_LANE_ASYNC,    /* async ops take turns on it */
  GB_LANE_BLOCKING, /* a context's GB_CALL_QUEUE */
  GB_LANE_HELD,     /* the program has its stream */
} gb_role;

enum { GB_LANE_EVENTS = 16 };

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

/* The lane of `queue`, with its device entered. */
gb_lane *gb_lane_of(gb_queue queue);

gb_lane *gb_token_lane(gb_token token);

/* The call's first lane on a device; NULL if it has none. */
gb_lane *gb_first_lane(const gb_device *device);

/* A lane with nothing on it, for one op. The device must be entered. */
gb_lane *gb_idle_lane(gb_device *device);

/* The token that the next gb_issue will give. */
gb_token gb_upcoming(const gb_lane *lane);

/* Counts one more op on the lane, and gives the token after it. Call it once the op is enqueued. */
gb_token gb_issue(gb_lane *lane);

/* The token after all that is on the lane. With `exact`, a later wait for it waits for no more. */
gb_token gb_tail(gb_lane *lane, bool exact);

bool gb_has_passed(gb_token token);

/* Later work on `lane` follows. The lock is kept, and the lane's device is entered. */
void gb_follow(gb_lane *lane, gb_token token);
void gb_follow_each(gb_lane *lane, const gb_tokens *tokens);
void gb_follow_all(gb_lane *lane);

/* The host waits, without the lock, and then checks for failed assertions. Any device may be the
 * entered one afterwards. */
void gb_await(gb_token token);
void gb_await_all(void);

/* Work now being enqueued on `lane` uses this host memory. */
void gb_expose(gb_lane *lane, gb_span span);

/* Host memory that lasts until `lane` has passed its next op. */
void *gb_scrap(gb_lane *lane, size_t bytes);

/* Waits for every lane, and only reports failures. The lock may be held or not. */
void gb_drain(void);

/* The call's record of failed assertions on the entered device, where it has a lane. */
gb_faults *gb_faults_of(gb_device *device);

/* Fails if a kernel's assertion has; the second only reports, and needs the lanes drained. */
void gb_check_faults(void);
void gb_report_faults(void);

/* The pools of a device. Only gb_lane_take and gb_event_take unwind. */
gb_lane *gb_lane_take(gb_device *device, gb_role role);
void gb_lanes_give_back(void);
void *gb_event_take(gb_device *device);
void gb_event_give_back(gb_device *device, void *event);
void gb_scraps_free(gb_lane *lane);
void gb_empty_pools(gb_device *device);

#endif
