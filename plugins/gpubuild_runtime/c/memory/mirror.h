/* Device copies of ranges of host memory. The program orders its own ops on a mirror, as it would
 * on the memory itself; the runtime orders only the transfers that it adds. The call's lock must
 * be held. */
#pragma once

#include "use.h"

typedef struct gb_mirror {
  gb_range range;
  gb_block *storage;
  uintptr_t shift; /* from a host address to its copy; a multiple of 256 unless `realigned` */
  bool realigned;  /* for a use's `base` */

  gb_spans valid; /* where the copy is at least as new as the host's bytes */
  /* Where it is newer: whole spans, and views with gaps. The span of each is valid. */
  gb_spans dirty;
  struct gb_dirty_view *dirty_views;

  /* The runtime's ops on a mirror follow one another. These are after the latest of them, the
   * latest that used host memory, and the latest that wrote to it. */
  gb_token ready, transferred, written_back;
} gb_mirror;

/* The one mirror that holds a use of host memory, up to date for the next op on `stream`. It may
 * replace other mirrors, and may wait. */
gb_mirror *gb_mirror_for(gb_stream *stream, const gb_use *use);

/* The next op on `stream` makes this use of its mirror. */
void gb_mirror_record_use(gb_stream *stream, const gb_use *use);

/* Whether a mirror is newer than the host anywhere in `span`; whether one is as new everywhere. */
bool gb_mirrors_newer(gb_span span);
bool gb_mirrors_valid(gb_span span);

/* Writes back the newest data of `span` and waits for it; if `writing`, also for its readers. */
void gb_mirrors_write_back(gb_span span, bool writing);

/* Makes `stream` wait for transfers from and to `span`, so that its next op can use it in place. */
void gb_mirrors_wait(gb_stream *stream, gb_span span, bool writing);

/* The host's bytes change. No mirror is newer there. */
void gb_mirrors_invalidate(gb_span span);

/* Drops every mirror that overlaps `span`, whole, once the host's memory is no longer in use. */
void gb_mirrors_evict(gb_span span, bool keep_data);

/* Ends the mirror that holds `span`, but for its storage, which it returns. It may wait. */
gb_block *gb_mirror_detach(gb_span span);

/* Forgets the mirrors of a call that has failed. It needs no lock. */
void gb_mirrors_discard(void);
