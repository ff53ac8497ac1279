"""Kernels that count on subgroups of 32 lanes, where they have 64.

Such a kernel compiles and then computes something else. Blocks of up to 32 threads are safe.
A kernel that reads `gpu.subgroup_size`, or groups its threads by 64, is taken to know the width.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from mlir import ir

from gpubuild.api import BuildError, DeviceCode, Kernel, rewrite
from gpubuild_amd.thread_numbering import NARROW, WIDE, ThreadNumbering

_SHUFFLES = ("gpu.shuffle", "gpu.rotate")
_COLLECTIVES = ("gpu.subgroup_reduce", "gpu.subgroup_broadcast")
_POSITIONS = ("gpu.lane_id", "gpu.subgroup_id", "gpu.num_subgroups")
_ASK = "use gpu.subgroup_size, gpu.subgroup_id and gpu.lane_id"
_ACCEPT = 'If it is meant, set `subgroup-check = "allow"` under [stage.schedule]'


class _Finding(NamedTuple):
    op: ir.Operation
    problem: str
    help: str


def check(code: DeviceCode, refuse: bool) -> None:
    module, target = code.module.body.operations[0].operation, code.targets[0].name
    if not rewrite.find(module, *_SHUFFLES, *_COLLECTIVES, *_POSITIONS):
        return
    for kernel in filter(_may_exceed_32_threads, code.kernels):
        if first := next(_findings(ThreadNumbering(module, kernel)), None):
            message = f"{first.problem}, but a warp of {target} has {WIDE} lanes"
            help = f"{first.help}. {_ACCEPT}"
            if refuse:
                code.report(BuildError(message, at=first.op, help=help, kernel=kernel.name))
            else:
                code.warn(message, at=first.op, help=help)


def _may_exceed_32_threads(kernel: Kernel) -> bool:
    sizes = (math.prod(size or math.inf for size in launch.block) for launch in kernel.launches)
    return max(sizes, default=math.inf) > NARROW


def _findings(numbering: ThreadNumbering) -> Iterator[_Finding]:
    ops = numbering.ops
    narrow = [op for op in ops if _is_narrow_shuffle(op, numbering)]
    for op in narrow:
        # Lanes past the width get no value, and only `valid` tells them so.
        if not rewrite.users(op.results[1]):
            problem = f"`{op.name}` takes its width of 32 for a whole warp"
            help = "lanes from 32 up get no value; take the width from gpu.subgroup_size"
            yield _Finding(op, problem, help)
    if any(op.name == "gpu.subgroup_size" for op in ops) or numbering.grouping(WIDE) is not None:
        return
    whole = [op for op in ops if op.name in _COLLECTIVES and "cluster_size" not in op.attributes]
    positions = [op for op in ops if op.name in _POSITIONS]
    help = _ASK
    if whole and whole[0].name == "gpu.subgroup_reduce":
        help = f"add `cluster(size = 32)`, or {_ASK}"
    if whole and not positions:
        problem = "spans a subgroup whose size the kernel assumes, as if it were 32"
        yield _Finding(whole[0], f"`{whole[0].name}` {problem}", help)
    # Beside no collective, halves of a wave are AMD's own way to lay out a matrix.
    grouping = numbering.grouping(NARROW, of_lanes=bool(whole))
    for op in [*whole, *narrow, *positions] if grouping is not None else ():
        yield _Finding(grouping, f"this numbers threads in warps of 32 beside a `{op.name}`", help)


def _is_narrow_shuffle(op: ir.Operation, numbering: ThreadNumbering) -> bool:
    """Whether it is 32 wide, and lanes past that may reach it."""
    if op.name not in _SHUFFLES:
        return False
    is_rotation = op.name == "gpu.rotate"
    widths = {op.attributes["width"].value} if is_rotation else numbering.constants(op.operands[2])
    return NARROW in widths and not numbering.is_confined(op)
