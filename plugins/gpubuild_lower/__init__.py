"""The lowering that every vendor shares, and that the host shares with them."""

from __future__ import annotations

from typing import Literal

from gpubuild.api import (
    BuildError,
    DeviceCode,
    ForeignCode,
    HostCode,
    ModuleUnit,
    Steps,
    frozen,
    hookimpl,
    option,
)
from gpubuild_lower.expansion import expand_host, expand_kernels
from gpubuild_lower.groups import merge
from gpubuild_lower.ops.printf import print_on_host
from gpubuild_lower.subgroups.collectives import expand_collectives


@frozen
class RoundingOptions:
    directed_rounding: Literal["nearest", "up", "down"] = option(
        "nearest",
        "Make floating-point arithmetic err to one side, to see how much rounding matters.",
    )


def direct_rounding(unit: ModuleUnit, options: RoundingOptions) -> None:
    """Make floating-point arithmetic err to one side, if asked to."""
    if options.directed_rounding != "nearest":
        from gpubuild_lower.arithmetic.directed_rounding import round_towards

        round_towards(unit.module.operation, 1 if options.directed_rounding == "up" else -1)


def check_target(foreign: ForeignCode) -> None:
    """Refuse a target for which no step has made code."""
    if not foreign.code:
        source = f"the gpu.binary @{foreign.binary}" if foreign.binary else foreign.path
        raise BuildError(
            f"{source} cannot serve the target {foreign.targets[0].name}: "
            "foreign kernels are for NVIDIA's GPUs and for cpu",
            at=foreign.position,
            help="leave that target out, or write the kernels in MLIR",
        )


@hookimpl
def gpubuild_schedule(steps: Steps[DeviceCode]) -> None:
    # Here and not in `lower`, so that their shared memory is measured.
    steps.add("expand-collectives", expand_collectives, before="swizzle")


@hookimpl
def gpubuild_lower(steps: Steps[DeviceCode], foreign: Steps[ForeignCode]) -> None:
    foreign.add("check-target", check_target)
    steps.add("merge", merge)
    steps.add("expand", expand_kernels, after="merge")
    steps.add("direct-rounding", direct_rounding, options=RoundingOptions, after="expand")


@hookimpl
def gpubuild_runtime_calls(steps: Steps[HostCode]) -> None:
    steps.add("printf", print_on_host, after="mark-touches", before="emit-calls")
    steps.add("expand", expand_host, after="emit-calls", before="async")
    steps.add("direct-rounding", direct_rounding, options=RoundingOptions, after="expand")
