/* Ordering by tokens: one stream after another, and the host after both. The call's lock must be
 * held. */
#pragma once

#include "pool.h"

gb_lane *gb_token_lane(gb_token token);
void gb_tokens_add(gb_tokens *set, gb_token token);

/* Counts one more op on the stream, and gives the token after it. Call it once the op is enqueued. */
gb_token gb_issue(gb_lane *lane);

/* The token that the next gb_issue will give. */
gb_token gb_upcoming(const gb_lane *lane);

/* The token after all that is on the stream. With `exact`, a later wait for it waits for no more. */
gb_token gb_tail(gb_lane *lane, bool exact);

bool gb_has_passed(gb_token token);

/* Later work on the stream waits for these. The lock is kept, and the stream's device is entered. */
void gb_follow(gb_lane *lane, gb_token token);
void gb_follow_each(gb_lane *lane, const gb_tokens *tokens);
void gb_follow_all(gb_lane *lane);

/* The host waits, without the lock, and then checks for failed assertions. Any device may be the
 * entered one afterwards. */
void gb_await(gb_token token);
void gb_await_all(void);

/* Work now being enqueued on the stream uses this host memory. */
void gb_expose(gb_lane *lane, gb_span span);
