"""What device code may use on every target: its indices, and functions that back ends define."""

from mlir import ir

from gpubuild.api import rewrite

END_THREAD = "gpubuild_end_thread"
"""`() -> ()`: ends the thread that calls it."""
BALLOT = "gpubuild_ballot"
"""`(lanes, holds: i1) -> lanes`: the lanes for which it holds. `lanes` is an integer as wide as a
subgroup, with a bit for each lane that makes the call."""
READ_LANE = "gpubuild_read_lane"
"""`(lanes, word: i32, lane: i32) -> i32`: the word of that lane."""


def gpu_index(name: str, axis: str) -> rewrite.Number:
    """Emit `thread_id`, `block_id`, `block_dim` or `grid_dim` along `x`, `y` or `z`."""
    op = rewrite.create(f"gpu.{name}", (), [ir.IndexType.get()], dimension=f"#gpu<dim {axis}>")
    return rewrite.Number(op.result)
