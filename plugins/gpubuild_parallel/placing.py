"""`scf.forall` loops whose `mapping` gives their iterations to blocks, warps or threads."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import ModuleUnit, rewrite
from gpubuild.api.rewrite import when
from gpubuild_parallel.control import body_of, coordinates, loop, move_here, ops_of
from gpubuild_parallel.effects import Effects, base_of
from gpubuild_parallel.indices import Index, product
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

_ALLOCATIONS = ("memref.alloc", "memref.alloca")
_MOST_BLOCKS = (2**31 - 1, 65535, 65535)
_TEAMS = ("thread", "lane", *GROUPS)
_FOR_ALL_LANES = ("gpu.thread_id", "gpu.lane_id", "gpu.shuffle", "gpu.subgroup_", "nvgpu.", "nvvm.")


def place(unit: ModuleUnit) -> None:
    module = unit.module.operation
    effects = Effects(rewrite.symbols_in(module))
    for op in [op for op in rewrite.find(module, "scf.forall") if level_of(op) == "block"]:
        if _kernel_of(op) is None and _is_laid_out(op, effects):
            launch_blocks(unit, op, effects)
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
    if any(op.name == "gpu.barrier" or op.name.startswith(_FOR_ALL_LANES) for op in ops):
        return True
    teams = _teams_in(root)
    return bool(teams) and effects.obstacle(root) is None and _can_team_up(teams, root, effects)


def _teams_in(outer: ir.Operation) -> list[ir.Operation]:
    """The outermost loops inside it that are mapped to warps or threads."""
    found = [op for op in rewrite.find(outer, "scf.forall") if level_of(op) in _TEAMS]
    found = [op for op in found if op != outer]
    return [op for op in found if not any(each in found for each in rewrite.ancestors(op))]


def _can_team_up(teams: list[ir.Operation], root: ir.Operation, effects: Effects) -> bool:
    has_results = any(len(op.results) for op in _writers_beside(teams, root, effects))
    return not has_results and not any(_fills_own(team, root) for team in teams)


def _can_be_shared(op: ir.Operation) -> bool:
    """Not if it fills a thread's own buffer, or if its threads are already taken."""
    if level_of(op) not in ("block", "thread") or (kernel := _kernel_of(op)) is None:
        return False
    allowed = (None, "block") if level_of(op) == "thread" else (None,)
    is_free = all(level_of(outer) in allowed for outer in rewrite.ancestors(op))
    return is_free and not _fills_own(op, kernel)


def _fills_own(op: ir.Operation, kernel: ir.Operation) -> bool:
    return any(
        rewrite.is_memref(value.type)
        and rewrite.access_of(inner, number)[1]
        and _is_own(base_of(value, kernel), op, kernel)
        for inner in rewrite.find(op)
        for number, value in enumerate(inner.operands)
    )


def _is_own(buffer: ir.Value, forall: ir.Operation, kernel: ir.Operation) -> bool:
    """Whether each thread has one that outlives an iteration."""
    space, maker = rewrite.space_of(buffer.type), rewrite.defining_op(buffer)
    if maker is None or maker.name not in _ALLOCATIONS:
        return space == "private"
    around = list(rewrite.ancestors(maker))
    return space != "workgroup" and kernel in around and forall not in around


def launch_blocks(unit: ModuleUnit, root: ir.Operation, effects: Effects) -> None:
    """Replace a loop over blocks with a launch that has the threads of its largest inner loop."""
    _take_buffers(root)
    teams, grid = _teams_in(root), sizes_of(root)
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
            [Index(size).value for size in sizes],
            regions=1,
            operandSegmentSizes=[0, *[1] * 6, 0, 0, 0, 0],
        )
        with ir.InsertionPoint(launch.regions[0].blocks.append(*[ir.IndexType.get()] * 12)):
            move_here([root])
            rewrite.create("gpu.terminator")
    for op in _writers_beside(teams, root, effects) if teams else ():
        with rewrite.before(op):
            rewrite.create("gpu.barrier")
            mark = _first_only(place_among("thread_id", "block_dim", block)[0])
            rewrite.create("gpu.barrier")
        op.move_before(mark)
    for team in teams:
        if level_of(team) in GROUPS:
            _share_among_lanes(team, block, effects)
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
        if op is not None and op.name in _ALLOCATIONS and rewrite.space_of(value.type) != "global":
            outside = [user for user in rewrite.users(value) if root not in rewrite.ancestors(user)]
            if all(user.name == "memref.dealloc" for user in outside):
                for user in outside:
                    user.erase()
                op.move_before(ops_of(body_of(root))[0])


def _first_only(number: Index) -> ir.Operation:
    """An op before which to put what only number 0 does."""
    with when(number.equals(0)):
        return rewrite.constant(0).owner.operation


def _writers_beside(
    teams: list[ir.Operation], outer: ir.Operation, effects: Effects
) -> list[ir.Operation]:
    """What a block does once, outside the loops that its threads share."""
    found = []
    for op in (op for region in outer.regions for block in region for op in ops_of(block)):
        if op in teams or op.name in (*_ALLOCATIONS, "memref.dealloc"):
            continue
        if any(inner in teams or inner.name == "gpu.barrier" for inner in rewrite.find(op)):
            found += _writers_beside(teams, op, effects)
        elif effects.writes(op):
            found.append(op)
    return found


def _share_among_lanes(group: ir.Operation, block: Sizes, effects: Effects) -> None:
    """Code that knows of lanes runs in them all. Other work is shared by them, or left to one."""
    if any(op.name.startswith(_FOR_ALL_LANES) for op in rewrite.find(group)):
        return
    size, ops = GROUPS[level_of(group) or ""], ops_of(body_of(group))[:-1]
    writers = [op for op in ops if effects.writes(op)]
    if not writers:
        return
    with rewrite.before(ops[0]):
        thread, _ = place_among("thread_id", "block_dim", block)
        lane = thread - thread // size * size
    (team, *others), readers = writers, [op for op in ops if effects.accesses(op, group)]
    is_alone = not others and len(readers) == 1 and level_of(team) in ("thread", "lane")
    if is_alone and not _fills_own(team, group):
        with rewrite.before(team):
            _spread(team, lane, Index(size))
        team.erase()
    else:
        with rewrite.before(ops[0]):
            mark = _first_only(lane)
        for op in ops:
            op.move_before(mark)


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
            _spread(op, first, step)
        if level != "block":
            rewrite.create("gpu.barrier")
    op.erase()


def _spread(op: ir.Operation, first: Index, step: Index) -> None:
    dimensions = list(by_axis(op).values())
    counts = [dimension.count for dimension in dimensions]
    # The block's next iteration uses the same workgroup memory.
    needs_barrier = level_of(op) == "block" and bool(rewrite.find(op, "gpu.barrier"))

    def iteration(number: Index, _: list[ir.Value]) -> list[ir.Value]:
        for dimension, at in zip(dimensions, coordinates(number, counts, False), strict=True):
            dimension.enter(at.value)
        move_here(ops_of(body_of(op))[:-1])
        if needs_barrier:
            rewrite.create("gpu.barrier")
        return []

    loop(first, product(counts), step, [], iteration)
