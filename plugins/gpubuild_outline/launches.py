"""Kernels, and the `gpu.launch_func` ops that start them."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import Extents, Launch, position_of, rewrite

FOREIGN = "gpubuild.foreign"
"""The `gpu.module` that launches of foreign kernels refer to, which stays on the host."""
_ARGUMENTS = 11  # the segment of a gpu.launch_func's operands that the kernel gets


def device_modules(host: ir.Operation) -> dict[str, ir.Operation]:
    symbols = rewrite.symbols_in(host).items()
    return {name: op for name, op in symbols if op.name == "gpu.module" and name != FOREIGN}


def kernels_in(module: ir.Operation) -> dict[str, ir.Operation]:
    return {
        name: op
        for name, op in rewrite.symbols_in(module).items()
        if any(mark in op.attributes for mark in ("gpu.kernel", "kernel", "nvvm.kernel"))
    }


def launches_in(host: ir.Operation) -> dict[tuple[str, str], list[ir.Operation]]:
    """By the names of the module and the kernel."""
    found: dict[tuple[str, str], list[ir.Operation]] = {}
    for launch in rewrite.find(host, "gpu.launch_func"):
        module, *_, kernel = launch.attributes["kernel"].value
        found.setdefault((module, kernel), []).append(launch)
    return found


def arguments_of(launch: ir.Operation) -> list[ir.Value]:
    return rewrite.operand_groups(launch)[_ARGUMENTS]


def pass_more(launch: ir.Operation, values: Sequence[ir.Value]) -> None:
    """Replace the launch with one that has more arguments."""
    groups = rewrite.operand_groups(launch)
    groups[_ARGUMENTS] += values
    with rewrite.before(launch):
        new = rewrite.create(
            "gpu.launch_func",
            [value for group in groups for value in group],
            [result.type for result in launch.results],
            kernel=launch.attributes["kernel"],
            operandSegmentSizes=[len(group) for group in groups],
        )
    rewrite.replace_op(launch, new.results)


def describe_launch(launch: ir.Operation) -> Launch:
    groups = rewrite.operand_groups(launch)

    def extents(first: int) -> Extents:
        x, y, z = (rewrite.constant_of(group[0]) for group in groups[first : first + 3])
        return x, y, z

    return Launch(
        grid=extents(1),
        block=extents(4),
        cluster=extents(7) if groups[7] else None,
        dynamic_shared=rewrite.constant_of(groups[10][0]) if groups[10] else 0,
        position=position_of(launch),
    )
