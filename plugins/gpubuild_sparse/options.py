"""The `stage.sparse` table."""

from __future__ import annotations

from typing import Literal

from gpubuild.api import frozen, option


@frozen
class Options:
    strategy: Literal["auto", "library", "kernels"] = option(
        "auto", "Run sparse matmuls through the vendor's library, as kernels, or as either."
    )
    host_work: Literal["warn", "error", "allow"] = option(
        "warn", "What to do when a computation on sparse tensors stays on the host."
    )
    prune: bool = option(
        False, "Let a conversion to 2:4 keep the two largest of four, and not fail on a third."
    )
    check_device_arrays: bool = option(
        True, "Check a sparse argument's index arrays even when they are in device memory."
    )
