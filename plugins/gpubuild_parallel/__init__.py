"""Deriving kernels from linalg ops and parallel loops."""

from __future__ import annotations

from gpubuild.api import Source, Steps, hookimpl


@hookimpl
def gpubuild_outline(steps: Steps[Source]) -> None:
    pass
