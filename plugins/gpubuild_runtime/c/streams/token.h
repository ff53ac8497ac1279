/* Ordering by tokens: one stream after another, and the host after both. The call's lock must be
 * held. */
#pragma once

#include "pool.h"

gb_stream *gb_token_stream(gb_token token);
void gb_tokens_add(gb_tokens *set, gb_token token);

/* Counts one more op on the stream, and gives the token after it. Call it once the op is enqueued.
 */
gb_token gb_issue(gb_stream *stream);

/* The token that the next gb_issue will give. */
gb_token gb_next_token(const gb_stream *stream);

/* The token after all that is on the stream. With `exact`, a later wait for it waits for no more.
 */
gb_token gb_last_token(gb_stream *stream, bool exact);

bool gb_is_complete(gb_token token);

/* Later work on the stream waits for these. The lock is kept, and the stream's device is entered.
 */
void gb_stream_wait(gb_stream *stream, gb_token token);
void gb_stream_wait_each(gb_stream *stream, const gb_tokens *tokens);
void gb_stream_wait_all(gb_stream *stream);

/* The host waits, without the lock, and then checks for failed assertions. Any device may be the
 * entered one afterwards. */
void gb_synchronize(gb_token token);
void gb_synchronize_all(void);

/* Work now being enqueued on the stream uses this host memory. */
void gb_track_host_use(gb_stream *stream, gb_span span);
