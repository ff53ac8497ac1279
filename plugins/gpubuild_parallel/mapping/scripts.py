"""A derived kernel that a script has mapped takes the launch that the script gave it."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import BuildError, DeviceCode, Shape, analysis, rewrite
from gpubuild.api.kernel import Configuration, DerivedKernel, gpu_index
from gpubuild.api.rewrite import move_here
from gpubuild_parallel.builders import body_of
from gpubuild_parallel.distribution.launches import launch_blocks
from gpubuild_parallel.distribution.levels import level_of
from gpubuild_parallel.distribution.normal_form import split_levels
from gpubuild_parallel.distribution.written_kernels import distribute_in

_HELP = "run the script in the `transform` stage, where it can make any number of kernels"


def adopt(code: DeviceCode, kernel: DerivedKernel) -> None:
    function, extents = kernel.function, kernel.work.extents
    if kernel.work.role != "whole":
        message = "a script has rewritten this op, whose reduction is already split in two kernels"
        raise BuildError(message, at=function, help=_HELP)
    launch = _launch_of(code, function)
    if len(kernel.axis(extents, 1, 1).arguments) < len(extents):
        raise BuildError("this op has too many operands to be mapped here", at=function, help=_HELP)
    sizes = [rewrite.constant_of(group[0]) for group in rewrite.operand_groups(launch)[1:7]]
    x, y, z = (size or 1 for size in sizes[3:])
    limits = [target.limits for target in code.targets]
    if x * y * z > (most := min(limit.threads for limit in limits)):
        message = f"a script gives this op blocks of {x * y * z} threads; {most} are allowed"
        raise BuildError(message, at=function, help="use fewer threads")
    # An axis has no more blocks than the op has outputs, since any others would have no work. If
    # their number is not known, the blocks that there are go round the loop.
    widest = min(min(limit.grid[0], limit.span // x) for limit in limits)
    first, second, third = (
        kernel.axis(extents, 1, size) if size else kernel.axis(extents, x * y * z, widest)
        for size in sizes[:3]
    )
    _inline(launch)
    kernel.claim(Shape((first, second, third), (x, y, z)), Configuration("script", x * y * z))


def _launch_of(code: DeviceCode, kernel: ir.Operation) -> ir.Operation:
    effects = analysis.Effects()
    busy = [op for op in rewrite.body_ops(kernel) if _is_busy(op, effects)]
    if len(busy) != 1 or not (busy[0].name == "gpu.launch" or level_of(busy[0]) == "block"):
        raise BuildError(
            "a script has rewritten this op, but not into one scf.forall that is mapped to blocks",
            at=kernel,
            help=_HELP,
        )
    if busy[0].name != "gpu.launch":
        launch_blocks(code, split_levels(busy[0]))
    else:
        distribute_in(code, busy[0], busy)
    (launch,) = rewrite.find(kernel, "gpu.launch")
    return launch


def _is_busy(op: ir.Operation, effects: analysis.Effects) -> bool:
    return op.name not in ("memref.dealloc", "builtin.unrealized_conversion_cast") and (
        op.name == "gpu.launch" or not effects.is_repeatable(op)
    )


def _inline(launch: ir.Operation) -> None:
    names = ("block_id", "thread_id", "grid_dim", "block_dim")
    registers = [(name, axis) for name in names for axis in "xyz"]
    with rewrite.before(launch):
        for argument, (name, axis) in zip(body_of(launch).arguments, registers, strict=True):
            argument.replace_all_uses_with(gpu_index(name, axis).value)
        move_here(rewrite.body_ops(launch)[:-1])
    launch.erase()
