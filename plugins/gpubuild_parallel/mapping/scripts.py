"""A derived kernel that a script has mapped takes the launch that the script gave it."""

from __future__ import annotations

import math
from dataclasses import replace

from mlir import ir

from gpubuild.api import Axis, BuildError, DeviceCode, Shape, analysis, rewrite
from gpubuild_parallel.builders import body_of, move_here, ops_of
from gpubuild_parallel.distribution.launches import launch_blocks
from gpubuild_parallel.distribution.levels import level_of
from gpubuild_parallel.distribution.normal_form import split_levels
from gpubuild_parallel.distribution.written_kernels import distribute_in
from gpubuild_parallel.indices import register
from gpubuild_parallel.markers import MARK, WORK

_NAMEABLE = 64  # the arguments that a `Shape` can refer to
_HELP = "run the script in the `transform` stage, where it can make any number of kernels"


def adopt(code: DeviceCode, number: int, marker: ir.Operation) -> None:
    kernel, about = marker.parent, marker.attributes[MARK]
    if about["role"].value != "whole":
        message = "a script has rewritten this op, whose reduction is already split in two kernels"
        raise BuildError(message, at=marker, help=_HELP)
    launch = _launch_of(code, kernel, marker)
    extents = list(marker.operands)[: len(about["extents"])]
    named = tuple(ir.BlockArgument(value).arg_number for value in extents)
    if max(named, default=0) >= _NAMEABLE:
        raise BuildError("this op has too many operands to be mapped here", at=marker, help=_HELP)
    sizes = [rewrite.constant_of(group[0]) for group in rewrite.operand_groups(launch)[1:7]]
    x, y, z = (size or 1 for size in sizes[3:])
    limits = [target.limits for target in code.targets]
    if x * y * z > (most := min(limit.threads for limit in limits)):
        message = f"a script gives this op blocks of {x * y * z} threads; {most} are allowed"
        raise BuildError(message, at=marker, help="use fewer threads")
    # An axis has no more blocks than the op has outputs, since any others would have no work. If
    # their number is not known, the blocks that there are go round the loop.
    widest = min(min(limit.grid[0], limit.span // x) for limit in limits)
    first, second, third = (
        Axis(named, 1, size) if size else Axis(named, math.prod((x, y, z)), widest)
        for size in sizes[:3]
    )
    _inline(launch)
    marker.erase()
    kernel.attributes["known_block_size"] = ir.DenseI32ArrayAttr.get([x, y, z])
    if "known_grid_size" in kernel.attributes:
        del kernel.attributes["known_grid_size"]
    for op in rewrite.find(kernel):
        if WORK in op.attributes:
            del op.attributes[WORK]
    shape = Shape((first, second, third), (x, y, z))
    code.kernels[number] = replace(code.kernels[number], shape=shape)


def _launch_of(code: DeviceCode, kernel: ir.Operation, marker: ir.Operation) -> ir.Operation:
    effects = analysis.Effects()
    busy = [op for op in ops_of(body_of(kernel)) if op != marker and _is_busy(op, effects)]
    if len(busy) != 1 or not (busy[0].name == "gpu.launch" or level_of(busy[0]) == "block"):
        raise BuildError(
            "a script has rewritten this op, but not into one scf.forall that is mapped to blocks",
            at=marker,
            help=_HELP,
        )
    if busy[0].name != "gpu.launch":
        launch_blocks(code, split_levels(busy[0]))
    else:
        distribute_in(code, busy[0], busy)
    (launch,) = rewrite.find(kernel, "gpu.launch")
    return launch


def _is_busy(op: ir.Operation, effects: analysis.Effects) -> bool:
    return op.name != "memref.dealloc" and (
        op.name == "gpu.launch" or not effects.is_repeatable(op)
    )


def _inline(launch: ir.Operation) -> None:
    names = ("block_id", "thread_id", "grid_dim", "block_dim")
    registers = [(name, axis) for name in names for axis in "xyz"]
    with rewrite.before(launch):
        for argument, (name, axis) in zip(body_of(launch).arguments, registers, strict=True):
            argument.replace_all_uses_with(register(name, axis).value)
        move_here(ops_of(body_of(launch))[:-1])
    launch.erase()
