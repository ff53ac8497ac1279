"""The options of the two steps."""

from __future__ import annotations

from typing import Literal

from gpubuild.api import frozen, option


@frozen
class DeriveOptions:
    host_work: Literal["warn", "error", "allow"] = option(
        "warn", "What to do when a linalg op, or a parallel or affine loop, stays on the host."
    )


@frozen
class MapOptions:
    block_size: int = option(
        256,
        "Threads in a block of a derived kernel.",
        check=lambda size: None if size > 0 and size.bit_count() == 1 else "a power of two",
    )
    max_blocks: int = option(
        0,
        "The most blocks of a derived kernel, whose threads then loop; 0 is the target's limit.",
        check=lambda blocks: None if blocks >= 0 else "at least 0",
    )
