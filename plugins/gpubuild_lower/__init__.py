"""The lowering that every vendor shares, and that the host shares with them."""

from __future__ import annotations

from gpubuild.api import DeviceCode, HostCode, Steps, hookimpl
from gpubuild_lower.collectives import expand_collectives
from gpubuild_lower.expanding import expand_host, expand_kernels
from gpubuild_lower.merging import merge
from gpubuild_lower.printing import print_on_host


@hookimpl
def gpubuild_schedule(steps: Steps[DeviceCode]) -> None:
    # Here and not in `lower`, so that their shared memory is measured.
    steps.add("expand-collectives", expand_collectives, before="measure")


@hookimpl
def gpubuild_lower(steps: Steps[DeviceCode]) -> None:
    steps.add("merge", merge)
    steps.add("expand", expand_kernels, after="merge")


@hookimpl
def gpubuild_runtime_calls(steps: Steps[HostCode]) -> None:
    steps.add("printf", print_on_host, after="mark-touches", before="emit-calls")
    steps.add("expand", expand_host, after="emit-calls", before="async")
