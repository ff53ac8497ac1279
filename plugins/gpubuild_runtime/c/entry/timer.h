/* Timing a call, for gb_use_timer. */
#pragma once

#include "../streams/queue.h"

/* NULL unless this thread's calls are timed. */
extern _Thread_local gb_timer *gb_thread_timer;

typedef struct gb_timing {
  gb_stream *stream;
  void *timer; /* the driver's; NULL for the host's clock */
  double began;
} gb_timing;

/* `timing` must last until the call ends. Both need the call's lock held. */
void gb_timing_start(gb_timing *timing);

/* Waits for all of the call's work, and fills in this thread's timer. */
void gb_timing_stop(gb_timing *timing);
