"""Scheduling: each kernel is fitted to the targets of a family."""

from __future__ import annotations

from gpubuild.api import DeviceCode, Steps, hookimpl
from gpubuild_schedule.footprint import measure
from gpubuild_schedule.limits import check_limits


@hookimpl
def gpubuild_schedule(steps: Steps[DeviceCode]) -> None:
    steps.add("measure", measure)
    steps.add("check-limits", check_limits, after="measure")
