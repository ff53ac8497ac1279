"""`scf.forall` loops whose `mapping` gives their iterations to blocks, warps or threads."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import ModuleUnit, rewrite
from gpubuild.api.rewrite import Number
from gpubuild_parallel.control import body_of, move_here, ops_of
from gpubuild_parallel.effects import Effects
from gpubuild_parallel.indices import product
from gpubuild_parallel.lanes import knows_lanes, share_among_lanes
from gpubuild_parallel.levels import (
    GROUPS,
    Sizes,
    block_for,
    by_axis,
    level_of,
    place_among,
    register,
    sizes_of,
)
from gpubuild_parallel.loops import Loop
from gpubuild_parallel.spreading import (
    ALLOCATIONS,
    fills_own,
    first_only,
    spread,
    teams_in,
    writes_for_others,
)

_MOST_BLOCKS = (2**31 - 1, 65535, 65535)


def place(unit: ModuleUnit) -> None:
    module = unit.module.operation
    effects = Effects(rewrite.symbols_in(module))
    for op in [op for op in rewrite.find(module, "scf.forall") if level_of(op) == "block"]:
        if _kernel_of(op) is None and _is_laid_out(op, effects):
            launch_blocks(unit, op, effects)
    for op in rewrite.find(module, "scf.forall"):
        if _is_repeated(op, effects):
            unit.warn(
                "each thread runs this whole loop, and so all of them write the same memory",
                at=op,
                help="in a kernel, only a loop that is mapped to #gpu.block or #gpu.thread and"
                " fills no buffer of a thread's own is shared",
            )
    for op in [op for op in rewrite.find(module, "scf.forall") if _can_be_shared(op)]:
        _share(op, None)


def _kernel_of(op: ir.Operation) -> ir.Operation | None:
    return next((o for o in rewrite.ancestors(op) if o.name in ("gpu.launch", "gpu.func")), None)


def _is_laid_out(root: ir.Operation, effects: Effects) -> bool:
    """Any other is better off as a derived kernel, which suits its shape to the target."""
    ops = rewrite.find(root)
    values = (value for op in ops for value in op.operands if rewrite.is_memref(value.type))
    if any(rewrite.space_of(value.type) in ("workgroup", "private") for value in values):
        return True
    if any(op.name == "gpu.barrier" for op in ops) or knows_lanes(root):
        return True
    teams = teams_in(root)
    return bool(teams) and effects.obstacle(root) is None and _can_team_up(teams, root, effects)


def _can_team_up(teams: list[ir.Operation], root: ir.Operation, effects: Effects) -> bool:
    has_results = any(len(op.results) for op in _writers_beside(teams, root, effects))
    return not has_results and not any(fills_own(team, root) for team in teams)


def _is_repeated(op: ir.Operation, effects: Effects) -> bool:
    """Whether the mapping of an outermost team is lost, where a write may then count twice."""
    if level_of(op) in (None, "block") or (kernel := _kernel_of(op)) is None:
        return False
    is_outermost = all(level_of(outer) in (None, "block") for outer in rewrite.ancestors(op))
    return is_outermost and not _can_be_shared(op) and writes_for_others(op, kernel, effects)


def _can_be_shared(op: ir.Operation) -> bool:
    """Not if it fills a thread's own buffer, or if its threads are already taken."""
    if level_of(op) not in ("block", "thread") or (kernel := _kernel_of(op)) is None:
        return False
    allowed = (None, "block") if level_of(op) == "thread" else (None,)
    is_free = all(level_of(outer) in allowed for outer in rewrite.ancestors(op))
    return is_free and not fills_own(op, kernel)


def launch_blocks(unit: ModuleUnit, root: ir.Operation, effects: Effects) -> None:
    """Replace a loop over blocks with a launch that has the threads of its largest inner loop."""
    _take_buffers(root)
    teams, grid = teams_in(root), sizes_of(root)
    if not _can_team_up(teams, root, effects):
        unit.warn(
            "each block of this loop has one thread, because its threads would not see one"
            " another's results",
            at=root,
            help="keep what the threads share in workgroup memory",
        )
        teams = []
    block = block_for(teams)
    if grid and not all(0 < size <= most for size, most in zip(grid, _MOST_BLOCKS, strict=True)):
        grid = None
    with rewrite.before(root):
        blocks = product(d.extent(root) for d in Loop(root).dimensions)
        sizes = [*(grid or (blocks.at_least(1).at_most(_MOST_BLOCKS[0]), 1, 1)), *block]
        launch = rewrite.create(
            "gpu.launch",
            [Number(size).value for size in sizes],
            regions=1,
            operandSegmentSizes=[0, *[1] * 6, 0, 0, 0, 0],
        )
        with ir.InsertionPoint(launch.regions[0].blocks.append(*[ir.IndexType.get()] * 12)):
            move_here([root])
            rewrite.create("gpu.terminator")
    for op in _writers_beside(teams, root, effects) if teams else ():
        with rewrite.before(op):
            rewrite.create("gpu.barrier")
            mark = first_only(place_among("thread_id", "block_dim", block)[0])
            rewrite.create("gpu.barrier")
        op.move_before(mark)
    for team in teams:
        if level_of(team) in GROUPS:
            share_among_lanes(team, block, effects)
        _share(team, block)
    # What is left is inside a thread's iteration, and runs whole.
    for op in rewrite.find(root, "scf.forall"):
        if op != root and "mapping" in op.attributes:
            del op.attributes["mapping"]
    _share(root, grid)


def _take_buffers(root: ir.Operation) -> None:
    """MLIR's promotion allocates at the function's start, which is on the host."""
    for value in rewrite.captured_by(root):
        op = rewrite.defining_op(value)
        if op is not None and op.name in ALLOCATIONS and rewrite.space_of(value.type) != "global":
            outside = [user for user in rewrite.users(value) if root not in rewrite.ancestors(user)]
            if all(user.name == "memref.dealloc" for user in outside):
                for user in outside:
                    user.erase()
                op.move_before(ops_of(body_of(root))[0])


def _writers_beside(
    teams: list[ir.Operation], outer: ir.Operation, effects: Effects
) -> list[ir.Operation]:
    """What a block does once, outside the loops that its threads share."""
    found = []
    for op in (op for region in outer.regions for block in region for op in ops_of(block)):
        if op in teams or op.name in (*ALLOCATIONS, "memref.dealloc"):
            continue
        if any(inner in teams or inner.name == "gpu.barrier" for inner in rewrite.find(op)):
            found += _writers_beside(teams, op, effects)
        elif effects.writes(op):
            found.append(op)
    return found


def _share(op: ir.Operation, known: Sizes | None) -> None:
    """`known` is the size of the grid or of the block, whichever the loop is mapped to."""
    level = level_of(op) or ""
    names = ("block_id", "grid_dim") if level == "block" else ("thread_id", "block_dim")
    with rewrite.before(op):
        if level != "block":
            rewrite.create("gpu.barrier")
        axes = by_axis(op)
        if known and known == sizes_of(op) and level not in GROUPS and axes.keys() <= set("xyz"):
            for axis, dimension in axes.items():
                dimension.enter(register(names[0], axis).value)
            move_here(ops_of(body_of(op))[:-1])
        else:
            first, step = (n // GROUPS.get(level, 1) for n in place_among(*names, known))
            spread(op, first, step)
        if level != "block":
            rewrite.create("gpu.barrier")
    op.erase()
