"""Kernels that count on subgroups of 32 lanes, where they have 64.

Such a kernel compiles and then computes something else. Blocks of up to 32 threads are safe, and so
is a kernel that asks for `gpu.subgroup_size`.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from mlir import ir

from gpubuild.api import BuildError, DeviceCode, Kernel, rewrite

_NARROW, _WIDE = 32, 64
_SHUFFLES = ("gpu.shuffle", "gpu.rotate")
_COLLECTIVES = ("gpu.subgroup_reduce", "gpu.subgroup_broadcast")
_POSITIONS = ("gpu.lane_id", "gpu.subgroup_id", "gpu.num_subgroups")
_THREAD_NUMBERS = ("gpu.thread_id", "gpu.global_id", "gpu.lane_id")
_BRANCHES = ("scf.if", "affine.if", "scf.index_switch")
_DIVISIONS = ("divui", "divsi", "floordivsi", "remui", "remsi", "divu", "divs", "remu", "rems")
_ACCEPT = 'If it is meant, set `subgroup-check = "allow"` under [stage.schedule]'


class _Finding(NamedTuple):
    op: ir.Operation
    problem: str
    help: str
    is_certain: bool


def check(code: DeviceCode, refuse: bool) -> None:
    module, target = code.module.body.operations[0].operation, code.targets[0].name
    if not rewrite.find(module, *_SHUFFLES, *_COLLECTIVES):
        return
    for kernel in filter(_may_pass_32_threads, code.kernels):
        ops = _reachable(module, kernel.name)
        if any(op.name == "gpu.subgroup_size" for op in ops):
            continue
        found = [*_narrow_shuffles(ops, kernel), *_blind_collectives(ops)]
        if first := max(found, key=lambda finding: finding.is_certain, default=None):
            message = f"{first.problem}, but a warp of {target} has {_WIDE} lanes"
            help = f"{first.help}. {_ACCEPT}"
            if first.is_certain and refuse:
                code.report(BuildError(message, at=first.op, help=help, kernel=kernel.name))
            else:
                code.warn(message, at=first.op, help=help)


def _may_pass_32_threads(kernel: Kernel) -> bool:
    sizes = (math.prod(size or math.inf for size in launch.block) for launch in kernel.launches)
    return max(sizes, default=math.inf) > _NARROW


def _reachable(module: ir.Operation, kernel: str) -> list[ir.Operation]:
    symbols, names = rewrite.symbols_in(module), [kernel]
    for name in names:
        names += [used for used in rewrite.symbols_used(symbols[name]) if used not in names]
    return [op for name in names for op in rewrite.find(symbols[name])]


def _narrow_shuffles(ops: list[ir.Operation], kernel: Kernel) -> Iterator[_Finding]:
    """A width of 32 is legal, but lanes past it get no value, and only `valid` tells them so."""
    for op in (op for op in ops if op.name in _SHUFFLES):
        if op.name == "gpu.rotate":
            width = op.attributes["width"].value
        else:
            width = rewrite.constant_of(op.operands[2])
        if width == _NARROW and not rewrite.users(op.results[1]):
            problem = f"`{op.name}` takes its width of 32 for a whole warp"
            help = "lanes from 32 up get no value; take the width from gpu.subgroup_size"
            yield _Finding(op, problem, help, _is_for_every_lane(op, kernel))


def _is_for_every_lane(op: ir.Operation, kernel: Kernel) -> bool:
    """Under a condition, or in a callee, it may be for the first 32 lanes alone."""
    for outer in rewrite.ancestors(op):
        if outer.name in _BRANCHES or op.block != op.block.region.blocks[0]:
            return False
        if outer.parent.name == "gpu.module":
            return rewrite.symbol_name(outer) == kernel.name
        op = outer
    return False


def _blind_collectives(ops: list[ir.Operation]) -> Iterator[_Finding]:
    """Which threads such an op joins depends on the width, so a kernel must ask or assume."""
    whole = [op for op in ops if op.name in _COLLECTIVES and "cluster_size" not in op.attributes]
    if not whole:
        return
    splits = {size: op for op in reversed(ops) if (size := _split_of_threads(op))}
    if _WIDE in splits:
        return
    first = whole[0]
    help = "use gpu.subgroup_size, gpu.subgroup_id and gpu.lane_id"
    if first.name == "gpu.subgroup_reduce":
        help = f"add `cluster(size = 32)`, or {help}"
    if not any(op.name in _POSITIONS for op in ops):
        problem = f"`{first.name}` spans a subgroup whose size the kernel assumes, as if it were 32"
        yield _Finding(first, problem, help, True)
    elif _NARROW in splits:
        problem = f"this numbers threads in warps of 32 beside a `{first.name}`"
        yield _Finding(splits[_NARROW], problem, help, False)


def _split_of_threads(op: ir.Operation) -> int | None:
    """The size of the groups into which the op divides a thread's number, if it does."""
    dialect, _, name = op.name.partition(".")
    if dialect not in ("arith", "index") or len(op.operands) != 2:
        return None
    if (by := rewrite.constant_of(op.operands[1])) is None or not 0 < by <= _WIDE:
        return None
    if name in _DIVISIONS:
        size = by
    elif name.startswith(("shr", "and")):
        size = 1 << by if name.startswith("shr") else by + 1
    else:
        return None
    return size if _follows_thread(op.operands[0]) else None


def _follows_thread(value: ir.Value) -> bool:
    pending, seen = [value], {value}
    while pending:
        if (op := rewrite.defining_op(pending.pop())) is None:
            continue
        if op.name in _THREAD_NUMBERS:
            return True
        if op.name.startswith(("arith.", "index.", "affine.apply")):
            pending += (fresh := [operand for operand in op.operands if operand not in seen])
            seen.update(fresh)
    return False
