"""The options of the shared-memory steps."""

from __future__ import annotations

from typing import Literal

from gpubuild.api import frozen, option

_MOST_STAGES = 16


def _check_count(count: int) -> str | None:
    return None if 0 <= count <= _MOST_STAGES else f"from 0 to {_MOST_STAGES}"


@frozen
class PipelineOptions:
    pipeline: int = option(
        0,
        "Stages of software pipelining: the iterations of a loop whose copies to shared memory "
        "are in flight at once; 1 is off, and 0 leaves it to a derived kernel's schedule.",
        check=_check_count,
    )
    multi_buffer: int = option(
        0,
        "Copies of each shared buffer that a loop fills and then reads; 1 is off, "
        "and 0 is as many as the pipeline needs.",
        check=_check_count,
    )


@frozen
class SwizzleOptions:
    swizzle: Literal["auto", True, False] = option(
        "auto", "Permute shared buffers against bank conflicts; `auto` is in derived kernels only."
    )
