"""Branches, loops, launches and assertions. A body function emits ops and gives what to yield."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from mlir import ir

from gpubuild.api.ir.builders import constant, create
from gpubuild.api.ir.indices import Flag, Index, index_value


@contextmanager
def when(condition: Flag) -> Iterator[None]:
    """Build what happens only if `condition` holds."""
    if condition is True:
        yield
        return
    op = create("scf.if", [_bit(condition)], regions=2)
    with ir.InsertionPoint(op.regions[0].blocks.append()):
        yield
        create("scf.yield")
    if condition is False:
        op.erase()


def unless(condition: ir.Value) -> ir.InsertionPoint:
    """An `scf.if`, and the place in it for what happens when `condition` is false."""
    op = create("scf.if", [condition], regions=2)
    for region in op.regions:
        with ir.InsertionPoint(region.blocks.append()):
            end = create("scf.yield")
    return ir.InsertionPoint(end)


def branch(
    condition: Flag,
    types: Sequence[ir.Type],
    then: Callable[[], Sequence[ir.Value]],
    otherwise: Callable[[], Sequence[ir.Value]],
) -> list[ir.Value]:
    """An `scf.if` with results of these types; or one side alone, if the condition is known."""
    if isinstance(condition, bool):
        return list(then() if condition else otherwise())
    op = create("scf.if", [condition], types, regions=2)
    for region, body in zip(op.regions, (then, otherwise), strict=True):
        with ir.InsertionPoint(region.blocks.append()):
            create("scf.yield", body())
    return list(op.results)


def loop(
    bounds: tuple[Index, Index, Index],
    initial: Sequence[ir.Value],
    body: Callable[[ir.Value, list[ir.Value]], Sequence[ir.Value]],
) -> list[ir.Value]:
    """An `scf.for` by start, end and step. `body` takes the index and the carried values."""
    types = [value.type for value in initial]
    op = create("scf.for", [*map(index_value, bounds), *initial], types, regions=1)
    with ir.InsertionPoint(block := op.regions[0].blocks.append(ir.IndexType.get(), *types)):
        index, *carried = block.arguments
        create("scf.yield", body(index, carried))
    return list(op.results)


def repeat(
    initial: Sequence[ir.Value],
    test: Callable[..., ir.Value],
    step: Callable[..., Sequence[ir.Value]],
) -> list[ir.Value]:
    """An `scf.while` that applies `step` to the values for as long as `test` holds of them."""
    types = [value.type for value in initial]
    op = create("scf.while", initial, types, regions=2)
    head, body = (region.blocks.append(*types) for region in op.regions)
    with ir.InsertionPoint(head):
        create("scf.condition", [test(*head.arguments), *head.arguments])
    with ir.InsertionPoint(body):
        create("scf.yield", step(*body.arguments))
    return list(op.results)


@contextmanager
def launch(
    sizes: Sequence[Index],
    *,
    shared: Sequence[ir.Type] = (),
    after: Sequence[ir.Value] = (),
    results: Sequence[ir.Type] = (),
) -> Iterator[ir.Operation]:
    """Build the body of a `gpu.launch`, from the three sizes of its grid and those of its block.

    `shared` are its workgroup buffers. It follows the tokens `after`, and may give one.
    """
    operands, segments = [*after, *map(index_value, sizes)], [len(after), *[1] * 6, *[0] * 4]
    op = create("gpu.launch", operands, results, regions=1, operandSegmentSizes=segments)
    if shared:
        op.attributes["workgroup_attributions"] = ir.Attribute.parse(f"{len(shared)} : i64")
    with ir.InsertionPoint(op.regions[0].blocks.append(*[ir.IndexType.get()] * 12, *shared)):
        yield op
        create("gpu.terminator")


def require(condition: Flag, message: str) -> None:
    """A `cf.assert`, unless the condition is known to hold."""
    if condition is not True:
        create("cf.assert", [_bit(condition)], msg=ir.StringAttr.get(message))


def _bit(flag: Flag) -> ir.Value:
    return constant(flag, ir.IntegerType.get_signless(1)) if isinstance(flag, bool) else flag
