"""Deriving kernels from linalg ops and parallel loops.

`outline` wraps each parallel region in a launch without knowing the target, and `schedule` maps
what the kernel holds to threads.
"""

from __future__ import annotations

from gpubuild.api import DeviceCode, Source, Steps, hookimpl
from gpubuild_parallel.deriving import DeriveOptions, derive_kernels
from gpubuild_parallel.mapping import MapOptions, map_threads


@hookimpl
def gpubuild_outline(steps: Steps[Source]) -> None:
    steps.add("derive-kernels", derive_kernels, options=DeriveOptions, before="sink")


@hookimpl
def gpubuild_schedule(steps: Steps[DeviceCode]) -> None:
    steps.add("map-threads", map_threads, options=MapOptions, before="measure")
