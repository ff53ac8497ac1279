"""What each lane does of an iteration that is mapped to a warp or a warpgroup."""

from __future__ import annotations

import math
from collections.abc import Iterator

from mlir import ir

from gpubuild.api import BuildError, rewrite
from gpubuild.api.rewrite import Number
from gpubuild_parallel.control import body_of, ops_of
from gpubuild_parallel.effects import Effects
from gpubuild_parallel.levels import GROUPS, Sizes, level_of, place_among, sizes_of
from gpubuild_parallel.spreading import (
    ALLOCATIONS,
    fills_own,
    first_only,
    spread,
    teams_in,
    writes_for_others,
)

_FOR_ALL_LANES = ("gpu.thread_id", "gpu.lane_id", "gpu.shuffle", "gpu.subgroup_", "nvgpu.", "nvvm.")


def knows_lanes(root: ir.Operation) -> bool:
    """Whether it, or a function that it calls, does something different in each lane."""
    pending = [root]
    for each in pending:
        for op in rewrite.find(each):
            if op.name.startswith(_FOR_ALL_LANES):
                return True
            if op.name == "func.call":
                symbols = ir.SymbolTable(rewrite.function_of(op).parent)
                callee = symbols[op.attributes["callee"].value].operation
                pending += [] if callee in pending else [callee]
    return False


def share_among_lanes(group: ir.Operation, block: Sizes, effects: Effects) -> None:
    """Code that knows of lanes runs in them all. Other work is shared by them, or left to one."""
    ops = ops_of(body_of(group))[:-1]
    if knows_lanes(group):
        _share_parts(group, block, effects)
    elif writers := [op for op in ops if effects.writes(op)]:
        (team, *others), readers = writers, [op for op in ops if effects.accesses(op, group)]
        is_alone = not others and len(readers) == 1 and level_of(team) in ("thread", "lane")
        if is_alone and not fills_own(team, group):
            _spread_in(group, team, block)
        else:
            _leave_to_first(group, ops, block)


def _share_parts(group: ir.Operation, block: Sizes, effects: Effects) -> None:
    """All lanes run the body, but it may have parts that must be done just once."""
    parts = list(_done_once(group, _varying_in(group), effects))
    for op in parts:
        is_alone = op.parent == group and not any(
            effects.accesses(other, group) for other in ops_of(body_of(group)) if other != op
        )
        can_meet = is_alone or _is_reached_by_all(op, group, block)
        if fills_own(op, group) or not can_meet or level_of(op) in GROUPS:
            raise BuildError(
                "every lane of its warp would repeat this op's writes",
                at=op,
                help="put it in a loop over warps of its own, or pick its work by gpu.lane_id",
            )
        for side in () if is_alone else (rewrite.before, rewrite.after):
            with side(op):
                rewrite.create("gpu.barrier")
    for op in parts:
        if level_of(op):
            _spread_in(group, op, block)
        else:
            _leave_to_first(group, [op], block)


def _done_once(
    group: ir.Operation, varying: set[ir.Value], effects: Effects
) -> Iterator[ir.Operation]:
    """Its mapped loops, and the loops, linalg ops and copies that would be alike in all lanes."""
    launch, teams = (
        next(o for o in rewrite.ancestors(group) if o.name == "gpu.launch"),
        teams_in(group),
    )
    pending = ops_of(body_of(group))
    for op in pending:
        is_compound = len(op.regions) or op.name == "memref.copy"
        if not is_compound or not writes_for_others(op, launch, effects):
            continue
        has_teams = any(op in rewrite.ancestors(team) for team in teams)
        if op in teams or not (has_teams or len(op.results) or _varies(op, varying)):
            yield op
        elif has_teams or varying.isdisjoint(op.operands):
            pending += [inner for region in op.regions for b in region for inner in ops_of(b)]


def _varying_in(group: ir.Operation) -> set[ir.Value]:
    """The values that may differ from lane to lane."""
    varying: set[ir.Value] = set()
    pending = ops_of(body_of(group))
    for op in pending:
        inside = [b for region in op.regions for b in region]
        pending += [inner for b in inside for inner in ops_of(b)]
        is_own = op.name in ALLOCATIONS and rewrite.space_of(op.result.type) != "workgroup"
        if is_own or _varies(op, varying):
            varying.update(op.results)
            # An `scf.for` counts alike in all lanes unless its bounds differ.
            is_counted = op.name == "scf.for" and varying.isdisjoint(list(op.operands)[:3])
            varying.update(value for b in inside for value in list(b.arguments)[is_counted:])
    return varying


def _varies(op: ir.Operation, varying: set[ir.Value]) -> bool:
    inputs = (value for inner in rewrite.find(op) for value in inner.operands)
    return not varying.isdisjoint(inputs) or knows_lanes(op)


def _is_reached_by_all(op: ir.Operation, group: ir.Operation, block: Sizes) -> bool:
    """Whether each thread of the block gets there equally often, as a barrier needs."""
    sizes, groups = sizes_of(group), math.prod(block) // GROUPS[level_of(group) or ""]
    around = list(rewrite.ancestors(op))
    return (
        sizes is not None
        and math.prod(sizes) % groups == 0
        and all(_has_fixed_turns(outer, group) for outer in around[: around.index(group)])
    )


def _has_fixed_turns(op: ir.Operation, group: ir.Operation) -> bool:
    return op.name == "scf.for" and all(
        rewrite.constant_of(bound) is not None or not rewrite.is_inside(bound, group)
        for bound in list(op.operands)[:3]
    )


def _lane_in(group: ir.Operation, block: Sizes) -> Number:
    size = GROUPS[level_of(group) or ""]
    thread, _ = place_among("thread_id", "block_dim", block)
    return thread - thread // size * size


def _spread_in(group: ir.Operation, team: ir.Operation, block: Sizes) -> None:
    with rewrite.before(team):
        spread(team, _lane_in(group, block), Number(GROUPS[level_of(group) or ""]))
    team.erase()


def _leave_to_first(group: ir.Operation, ops: list[ir.Operation], block: Sizes) -> None:
    with rewrite.before(ops[0]):
        mark = first_only(_lane_in(group, block))
    for op in ops:
        op.move_before(mark)
