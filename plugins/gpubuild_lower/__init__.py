"""The lowering that every vendor shares, and that the host shares with them."""

from __future__ import annotations

from gpubuild.api import DeviceCode, HostCode, Steps, hookimpl
from gpubuild_lower.expanding import expand
from gpubuild_lower.merging import merge


@hookimpl
def gpubuild_lower(steps: Steps[DeviceCode]) -> None:
    steps.add("merge", merge)
    steps.add("expand", expand, after="merge")


@hookimpl
def gpubuild_runtime_calls(steps: Steps[HostCode]) -> None:
    steps.add("expand", expand, after="emit-calls", before="async")
