"""`scf.forall` loops whose `mapping` gives their iterations to blocks or to threads."""

from __future__ import annotations

import re

from mlir import ir

from gpubuild.api import Source, rewrite
from gpubuild.api.rewrite import when
from gpubuild_parallel.control import body_of, coordinates, loop, move_here, ops_of
from gpubuild_parallel.effects import Effects, base_of
from gpubuild_parallel.indices import Index, product
from gpubuild_parallel.loops import Loop

_MAPPING = re.compile(r"#gpu\.(\w+)<(\w+)>")
_ALLOCATIONS = ("memref.alloc", "memref.alloca")
_MOST_THREADS, _USUAL_THREADS, _MOST_BLOCKS = 1024, 256, 2**31 - 1


def place(source: Source) -> None:
    module = source.module.operation
    effects = Effects(rewrite.symbols_in(module))
    for op in rewrite.find(module, "scf.forall"):
        if _level(op) == "block" and _kernel_of(op) is None and _needs_a_block(op):
            _launch(source, op, effects)
    shared = [op for op in rewrite.find(module, "scf.forall") if _can_be_shared(op)]
    for op in shared:
        with rewrite.before(op):
            _share(op)


def _mapping(op: ir.Operation) -> list[tuple[str, str]]:
    is_mapped = op.name == "scf.forall" and "mapping" in op.attributes
    return _MAPPING.findall(str(op.attributes["mapping"])) if is_mapped else []


def _level(op: ir.Operation) -> str | None:
    return next((level for level, _ in _mapping(op)), None)


def _kernel_of(op: ir.Operation) -> ir.Operation | None:
    return next((o for o in rewrite.ancestors(op) if o.name in ("gpu.launch", "gpu.func")), None)


def _space(op: ir.Operation) -> str | None:
    memrefs = [value for value in op.results if rewrite.is_memref(value.type)]
    return rewrite.space_of(memrefs[0].type) if memrefs else None


def _needs_a_block(root: ir.Operation) -> bool:
    """Any other is better off as a derived kernel, which suits its shape to the target."""
    return any(
        op.name == "gpu.barrier" or _space(op) in ("workgroup", "private")
        for op in rewrite.find(root)
    )


def _can_be_shared(op: ir.Operation) -> bool:
    """Not if it fills a thread's own buffer, or if its threads are already taken."""
    if _level(op) not in ("block", "thread") or (kernel := _kernel_of(op)) is None:
        return False
    allowed = (None, "block") if _level(op) == "thread" else (None,)
    if any(_level(outer) not in allowed for outer in rewrite.ancestors(op)):
        return False
    return not any(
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


def _launch(source: Source, root: ir.Operation, effects: Effects) -> None:
    teams = [op for op in rewrite.find(root, "scf.forall") if _level(op) == "thread"]
    with rewrite.before(root):
        blocks = product(d.extent(root) for d in Loop(root).dimensions)
        launch = rewrite.create(
            "gpu.launch",
            [blocks.at_least(1).at_most(_MOST_BLOCKS).value, *[rewrite.constant(1)] * 5],
            regions=1,
            operandSegmentSizes=[0, *[1] * 6, 0, 0, 0, 0],
        )
        with ir.InsertionPoint(launch.regions[0].blocks.append(*[ir.IndexType.get()] * 12)):
            move_here([root])
            rewrite.create("gpu.terminator")
    writers = _writers_beside(teams, root, effects)
    if any(len(op.results) for op in writers) or not all(map(_is_whole_or_nested, teams)):
        source.warn(
            "each block of this loop has one thread, because its threads would not see one"
            " another's results",
            at=root,
            help="keep what the threads share in workgroup memory",
        )
        return
    with rewrite.before(launch):
        launch.operands[3] = rewrite.constant(max(map(_threads_for, teams), default=1))
    for op in writers:
        with rewrite.before(op):
            rewrite.create("gpu.barrier")
            with when(_place_among("thread_id", "block_dim")[0].equals(0)):
                mark = rewrite.constant(0).owner.operation
            rewrite.create("gpu.barrier")
        op.move_before(mark)


def _is_whole_or_nested(team: ir.Operation) -> bool:
    is_nested = any(_level(outer) == "thread" for outer in rewrite.ancestors(team))
    return is_nested or _can_be_shared(team)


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


def _threads_for(team: ir.Operation) -> int:
    dimensions = Loop(team).dimensions
    if any(None in (d.lower.known, d.upper.known, d.step.known) for d in dimensions):
        return _USUAL_THREADS
    return min(max(product(d.count for d in dimensions).known or 1, 1), _MOST_THREADS)


def _place_among(position: str, size: str) -> tuple[Index, Index]:
    """The number of this thread or block, with x counting fastest, and how many there are."""

    def ask(name: str, axis: str) -> Index:
        dimension = f"#gpu<dim {axis}>"
        return Index(
            rewrite.create(f"gpu.{name}", (), [ir.IndexType.get()], dimension=dimension).result
        )

    number, count = Index(0), Index(1)
    for axis in "zyx":
        number, count = number * ask(size, axis) + ask(position, axis), count * ask(size, axis)
    return number, count


def _share(op: ir.Operation) -> None:
    is_team = _level(op) == "thread"
    # Slowest first: z, y, x, and likewise down to linear_dim_0.
    axes = zip((axis for _, axis in _mapping(op)), Loop(op).dimensions, strict=True)
    dimensions = [d for _, d in sorted(axes, key=lambda pair: pair[0], reverse=True)]
    counts = [dimension.count for dimension in dimensions]

    def iteration(number: Index, _: list[ir.Value]) -> list[ir.Value]:
        for dimension, at in zip(dimensions, coordinates(number, counts, False), strict=True):
            dimension.enter(at.value)
        move_here(ops_of(body_of(op))[:-1])
        # The block's next iteration uses the same workgroup memory.
        if not is_team and has_barriers:
            rewrite.create("gpu.barrier")
        return []

    has_barriers = bool(rewrite.find(op, "gpu.barrier"))
    names = ("thread_id", "block_dim") if is_team else ("block_id", "grid_dim")
    first, step = _place_among(*names)
    if is_team:
        rewrite.create("gpu.barrier")
    loop(first, product(counts), step, [], iteration)
    if is_team:
        rewrite.create("gpu.barrier")
    op.erase()
