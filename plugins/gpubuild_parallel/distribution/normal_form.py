"""Mapped loops in the form that is distributed: out of calls, one level each, nested by size."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import BuildError, analysis, rewrite
from gpubuild.api.rewrite import move_here
from gpubuild_parallel.builders import body_of
from gpubuild_parallel.distribution.levels import (
    BLOCK_IDS,
    LANE_OPS,
    THREADS,
    level_of,
    loops_in,
    mapping_of,
    unmap,
)
from gpubuild_parallel.inliner import inline_calls
from gpubuild_parallel.loops.scf import Dimension, Loop

_Axis = tuple[tuple[str, str], Dimension]


def has_mapped_loops(op: ir.Operation, symbols: analysis.Symbols) -> bool:
    return any(map(level_of, symbols.reached(op, "scf.forall")))


def normalize(root: ir.Operation, symbols: analysis.Symbols) -> None:
    """For all that `root` holds."""
    if (call := inline_calls(root, symbols, _hides_work)) is not None:
        message = "a kernel with mapped loops cannot make this call, which cannot be inlined"
        raise BuildError(message, at=call, help="write the function without recursion")
    for loop in rewrite.find(root, "scf.forall"):
        if loop != root:
            split_levels(loop)
    for loop in loops_in(root):
        _nest(loop, symbols)


def _hides_work(call: ir.Operation, symbols: analysis.Symbols) -> bool:
    """Whether the threads of a block can neither all make it, nor leave it to one."""
    if has_mapped_loops(call, symbols):
        return True
    is_mapped = any(map(level_of, rewrite.ancestors(call)))
    gives_buffer = any(map(rewrite.is_memref, call.results.types))
    return is_mapped and (gives_buffer or bool(symbols.reached(call, "gpu.barrier")))


def split_levels(loop: ir.Operation) -> ir.Operation:
    """Make a nest of a loop that names several levels, and one loop of a nest that names one."""
    axes, body = _axes(loop), loop
    while axes and (inner := _continuation(body, loop, axes)) is not None:
        with rewrite.before(rewrite.body_ops(inner)[0]):
            move_here(rewrite.body_ops(body)[:-2])
        axes, body = axes + _axes(inner), inner
    levels = sorted({level for (level, _), _ in axes}, key=lambda level: -THREADS[level])
    if body == loop and len(levels) < 2:
        return loop
    made, place = [], ir.InsertionPoint(loop)
    for level in levels:
        with place, loop.location:
            made.append(create_forall([axis for axis in axes if axis[0][0] == level]))
        place = ir.InsertionPoint.at_block_begin(body_of(made[-1]))
    with ir.InsertionPoint.at_block_terminator(body_of(made[-1])):
        move_here(rewrite.body_ops(body)[:-1])
    loop.erase()
    return made[0]


def _axes(loop: ir.Operation) -> list[_Axis]:
    return list(zip(mapping_of(loop), Loop(loop).dimensions, strict=False))


def _continuation(loop: ir.Operation, root: ir.Operation, axes: list[_Axis]) -> ir.Operation | None:
    """The loop that ends this one, if it goes on with other axes of the same level."""
    *before, inner = rewrite.body_ops(loop)[:-1] or [loop]
    if inner == loop or level_of(inner) != level_of(loop):
        return None
    is_new = set(mapping_of(inner)).isdisjoint(name for name, _ in axes)
    is_fixed = not any(rewrite.is_inside(bound, root) for bound in inner.operands)
    return inner if is_new and is_fixed and all(map(analysis.can_speculate, before)) else None


def create_forall(axes: Sequence[_Axis]) -> ir.Operation:
    """An empty loop, whose variables take the place of those of the dimensions."""
    dimensions = [dimension for _, dimension in axes]
    bounds = [getattr(d, key).value for key in ("lower", "upper", "step") for d in dimensions]
    unknown = ir.DenseI64ArrayAttr.get([ir.ShapedType.get_dynamic_size()] * len(axes))
    loop = rewrite.create(
        "scf.forall",
        bounds,
        regions=1,
        operandSegmentSizes=[*[len(axes)] * 3, 0],
        mapping=f"[{', '.join(f'#gpu.{level}<{axis}>' for (level, axis), _ in axes)}]",
        staticLowerBound=unknown,
        staticUpperBound=unknown,
        staticStep=unknown,
    )
    body = loop.regions[0].blocks.append(*[ir.IndexType.get()] * len(axes))
    with ir.InsertionPoint(body):
        rewrite.create("scf.forall.in_parallel", regions=1).regions[0].blocks.append()
    for dimension, variable in zip(dimensions, body.arguments, strict=True):
        dimension.variable.replace_all_uses_with(variable)
    return loop


def _nest(loop: ir.Operation, symbols: analysis.Symbols) -> None:
    """A loop whose threads are taken by a loop around it runs in order."""
    level = level_of(loop) or ""
    outer = next(filter(None, map(level_of, rewrite.ancestors(loop))), None)
    if outer is not None and THREADS[level] >= THREADS[outer]:
        if symbols.reached(loop, *(BLOCK_IDS if level == "block" else ("gpu.barrier", *LANE_OPS))):
            raise BuildError(
                f"this loop needs a {level} for each iteration, but is within one {outer}'s",
                at=loop,
                help="nest the loops as blocks, warpgroups, warps and threads, each at most once",
            )
        unmap(loop)
    for inner in loops_in(loop):
        _nest(inner, symbols)
