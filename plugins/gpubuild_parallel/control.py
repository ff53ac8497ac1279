"""Emitting loops and branches, and copying ops into them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_parallel.indices import Flag, Index, arithmetic, cast

Values = list[ir.Value]
Mapping = dict[ir.Value, ir.Value]


def body_of(op: ir.Operation) -> ir.Block:
    return op.regions[0].blocks[0]


def ops_of(block: ir.Block) -> list[ir.Operation]:
    return [op.operation for op in block.operations]


def loop(
    lower: Index,
    upper: Index,
    step: Index,
    initial: Sequence[ir.Value],
    body: Callable[[Index, Values], Sequence[ir.Value]],
) -> Values:
    op = open_loop([lower.value, upper.value, step.value], initial)
    position, *carried = body_of(op).arguments
    with ir.InsertionPoint(body_of(op)):
        rewrite.create("scf.yield", body(Index(position), carried))
    return list(op.results)


def open_loop(bounds: Sequence[ir.Value], initial: Sequence[ir.Value] = ()) -> ir.Operation:
    """An `scf.for` whose body has no terminator yet."""
    types = [value.type for value in initial]
    op = rewrite.create("scf.for", [*bounds, *initial], types, regions=1)
    op.regions[0].blocks.append(ir.IndexType.get(), *types)
    return op


def branch(
    condition: Flag,
    types: Sequence[ir.Type],
    then: Callable[[], Sequence[ir.Value]],
    otherwise: Callable[[], Sequence[ir.Value]],
) -> Values:
    if isinstance(condition, bool):
        return list(then() if condition else otherwise())
    op = rewrite.create("scf.if", [condition], types, regions=2)
    for region, body in zip(op.regions, (then, otherwise), strict=True):
        with ir.InsertionPoint(region.blocks.append()):
            rewrite.create("scf.yield", body())
    return list(op.results)


@contextmanager
def when(condition: Flag) -> Iterator[None]:
    """Build what happens only if `condition` holds."""
    if condition is True:
        yield
        return
    bit = ir.IntegerType.get_signless(1)
    test = rewrite.constant(0, bit) if condition is False else condition
    op = rewrite.create("scf.if", [test], regions=2)
    with ir.InsertionPoint(op.regions[0].blocks.append()):
        yield
        rewrite.create("scf.yield")
    if condition is False:
        op.erase()


def move_here(ops: Iterable[ir.Operation]) -> None:
    for op in ops:
        ir.InsertionPoint.current.insert(op.detach_from_parent())


def copy_here(ops: Iterable[ir.Operation], mapping: Mapping) -> list[ir.Operation]:
    """Clone `ops` with other operands, and add their results to `mapping`."""
    copies = []
    for op in ops:
        copy = op.clone(ir.InsertionPoint.current).operation
        for inner in rewrite.find(copy) if len(copy.regions) else [copy]:
            for position, operand in enumerate(inner.operands):
                if operand in mapping:
                    inner.operands[position] = mapping[operand]
        mapping.update(zip(op.results, copy.results, strict=True))
        copies.append(copy)
    return copies


def is_inside(value: ir.Value, outer: ir.Operation) -> bool:
    """Whether `value` is defined in one of the regions of `outer`."""
    owner = value.owner
    home = owner.owner.operation if isinstance(owner, ir.Block) else owner.operation.parent
    return home == outer or outer in rewrite.ancestors(home)


def captured_by(op: ir.Operation) -> Values:
    """The operands of `op`, and the values from outside it that its regions use."""
    used = dict.fromkeys(value for inner in rewrite.find(op) for value in inner.operands)
    return [value for value in used if not is_inside(value, op)]


def load(memref: ir.Value, indices: Sequence[Index] = ()) -> ir.Value:
    operands = [memref, *(index.value for index in indices)]
    return rewrite.create("memref.load", operands, [memref.type.element_type]).result


def store(value: ir.Value, memref: ir.Value, indices: Sequence[Index] = ()) -> None:
    rewrite.create("memref.store", [value, memref, *(index.value for index in indices)])


def coordinates(position: Index, extents: Sequence[Index], is_small: Flag) -> list[Index]:
    """Take a row-major position apart. A GPU divides several times faster in 32 bits."""
    moving = [n for n, extent in enumerate(extents) if extent.known != 1]
    index = ir.IndexType.get()

    def divide(type: ir.Type) -> Values:
        rest, found = cast("index_castui", position.value, type), []
        for n in reversed(moving[1:]):
            extent = cast("index_castui", extents[n].value, type)
            found.append(arithmetic("arith.remui", rest, extent))
            rest = arithmetic("arith.divui", rest, extent)
        return [cast("index_castui", value, index) for value in (rest, *reversed(found))]

    values = [position.value for _ in moving]
    if len(moving) > 1:
        word, types = ir.IntegerType.get_signless(32), [index] * len(moving)
        values = branch(is_small, types, lambda: divide(word), lambda: divide(index))
    by_dimension = dict(zip(moving, values, strict=True))
    return [Index(by_dimension.get(n, 0)) for n in range(len(extents))]


def linearized(indices: Sequence[Index], extents: Sequence[Index]) -> Index:
    position = Index(0)
    for index, extent in zip(indices, extents, strict=True):
        position = position * extent + index
    return position
