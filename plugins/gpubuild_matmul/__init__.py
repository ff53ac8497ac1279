"""Tiling matrix products and convolutions through shared memory and registers."""

from __future__ import annotations

from gpubuild.api import DeviceCode, Steps, hookimpl


@hookimpl
def gpubuild_schedule(steps: Steps[DeviceCode]) -> None:
    """A plugin must answer some hook to be loaded."""
