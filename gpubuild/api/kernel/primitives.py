"""The device functions that a step may declare and call, and that each back end defines."""

END_THREAD = "gpubuild_end_thread"
"""`() -> ()`: ends the thread that calls it."""
BALLOT = "gpubuild_ballot"
"""`(lanes, holds: i1) -> lanes`: the lanes for which it holds. `lanes` is an integer as wide as a
subgroup, with a bit for each lane that makes the call."""
READ_LANE = "gpubuild_read_lane"
"""`(lanes, word: i32, lane: i32) -> i32`: the word of that lane."""
