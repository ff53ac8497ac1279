"""Size checks: what ops require of dynamic sizes, which their verifiers cannot see."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import Flag
from gpubuild_memref.checks import shapes
from gpubuild_memref.checks.bounds import fits, is_in_buffer, require_inside, unless_empty
from gpubuild_memref.checks.facts import Facts, query
from gpubuild_memref.ir import affine, buffers, indices
from gpubuild_memref.ir.indices import Index

Rule = Callable[[ir.Operation, Facts], None]


def rule_for(op: ir.Operation) -> Rule | None:
    name = op.name
    if name in _RULES:
        return _RULES[name]
    if name.startswith("linalg.") and len(op.regions):
        return _structured
    is_on_tensors = name.startswith(shapes.ELEMENTWISE) and any(map(shapes.is_dynamic, op.operands))
    return _same_shape if is_on_tensors and not shapes.is_whole_select(op) else None


def _agree(op: ir.Operation, facts: Facts, value: ir.Value, wanted: Sequence[Index]) -> None:
    """Require the sizes of an operand, but for those that are None."""
    for axis, (size, needed) in enumerate(zip(facts.sizes(value), wanted, strict=True)):
        if needed is not None:
            _agree_on(op, facts, value, axis, size, needed)


def _agree_on(
    op: ir.Operation, facts: Facts, value: ir.Value, axis: int, size: Index, needed: Index
) -> None:
    if (condition := facts.compare("eq", size, needed)) is not True:
        what = f"size {needed}" if isinstance(needed, int) else "the size of its other operands"
        facts.require(condition, f"{op.name} needs {what} on axis {axis} of its {value.type}")


def _same_shape(op: ir.Operation, facts: Facts) -> None:
    values = [v for v in (*op.operands, *op.results) if shapes.is_shaped(v) and v.type.has_rank]
    operands = [value for value in values if value not in list(op.results)]
    for axis in range(operands[0].type.rank if operands else 0):
        static = [v.type.shape[axis] for v in values if not v.type.is_dynamic_dim(axis)]
        needed = static[0] if static else facts.sizes(operands[0])[axis]
        for value in operands:
            _agree_on(op, facts, value, axis, facts.sizes(value)[axis], needed)


def _structured(op: ir.Operation, facts: Facts) -> None:
    if not (trip_counts := shapes.extents_of(op, facts)):
        return
    for value, layout in zip(op.operands, rewrite.indexing_maps(op), strict=True):
        for axis, expression in enumerate(layout.results):
            size = facts.sizes(value)[axis]
            if isinstance(expression, ir.AffineDimExpr):
                _agree_on(op, facts, value, axis, size, trip_counts[expression.position])
            elif not layout.n_symbols:
                message = f"{op.name} is out of bounds on axis {axis} of its {value.type}"
                _require_subscript(expression, trip_counts, size, facts, message)


def _require_subscript(
    expression: ir.AffineExpr, trip_counts: Sequence[Index], size: Index, facts: Facts, message: str
) -> None:
    ends = (facts.compare("ult", end, size) for end in affine.span(expression, trip_counts, ()))
    inside = unless_empty(facts, facts.all_of(ends), trip_counts)
    if affine.is_linear(expression) or inside is True:
        facts.require(inside, message)
        return
    # Its span may be wider than what it reaches, so where that does not fit, each value is tried.
    loops = affine.dimensions(expression)

    def visit(point: dict[int, Index]) -> list[ir.Value]:
        if len(point) < len(loops):
            loop = loops[len(point)]
            return rewrite.loop(
                (0, trip_counts[loop], 1), [], lambda i, _: visit({**point, loop: i})
            )
        subscript = affine.evaluate(expression, [point.get(n) for n in range(len(trip_counts))], ())
        facts.require(facts.compare("ult", subscript, size), message)
        return []

    with facts.scope():
        rewrite.branch(inside, [], list, lambda: visit({}))


def _cast(op: ir.Operation, facts: Facts) -> None:
    source, type = op.operands[0], op.results[0].type
    if not type.has_rank or (not source.type.has_rank and shapes.has_map(op.results[0])):
        return
    rank = len(facts.sizes(source)) if facts.has_rank(source) else query("rank", source)
    facts.require_equal(rank, type.rank, f"{op.name} to {type} is of a value with another rank")
    if isinstance(rank, int) and rank != type.rank:
        return
    sizes = facts.sizes(source) if facts.has_rank(source) else None
    sizes = sizes or [facts.dim(source, axis) for axis in range(type.rank)]
    for size, needed in zip(sizes, indices.static(type.shape), strict=True):
        if needed is not None:
            facts.require_equal(size, needed, f"{op.name} to {type} is of a value with other sizes")
    if op.name == "memref.cast" and not any(map(shapes.has_map, (source, op.result))):
        _cast_layout(op, sizes, facts)


def _cast_layout(cast: ir.Operation, sizes: Sequence[Index], facts: Facts) -> None:
    source, type = cast.operands[0], cast.result.type
    if not source.type.has_rank:
        unknown = ir.ShapedType.get_dynamic_stride_or_offset()
        layout = ir.StridedLayoutAttr.get(unknown, [unknown] * type.rank)
        open = rewrite.memref_like(type, shape=[unknown] * type.rank, layout=layout)
        source = rewrite.create("memref.cast", [source], [open]).result
    elif not buffers.has_layout(source.type) and not buffers.has_layout(type):
        return
    offset, strides = rewrite.offset_and_strides(source)
    stated, start = type.get_strides_and_offset()
    needed_offset, *needed = indices.static([start, *stated])
    if not buffers.has_layout(type):
        needed = [facts.product(sizes[axis + 1 :]) for axis in range(type.rank)]
    conditions = [True if needed_offset is None else facts.compare("eq", offset, needed_offset)]
    conditions += _strided_as(sizes, strides, needed, facts)
    _require_unless_empty(
        facts, conditions, sizes, f"memref.cast to {type} is of a value with another layout"
    )


def _strided_as(
    sizes: Sequence[Index], strides: Sequence[Index], needed: Sequence[Index], facts: Facts
) -> Iterator[Flag]:
    """The conditions for these strides. That of an axis of size 1 does not matter."""
    for size, stride, wanted in zip(sizes, strides, needed, strict=True):
        if wanted is not None and (is_equal := facts.compare("eq", stride, wanted)) is not True:
            yield facts.any_of([is_equal, facts.compare("eq", size, 1)])


def _require_unless_empty(
    facts: Facts, conditions: Sequence[Flag], sizes: Sequence[Index], message: str
) -> None:
    facts.require(unless_empty(facts, facts.all_of(conditions), sizes), message)


def _claimed(op: ir.Operation, facts: Facts) -> None:
    """The static sizes of the result must be those that the operands give."""
    type = op.result.type
    pairs = zip(shapes.SIZES[op.name](op, facts), indices.static(type.shape), strict=True)
    for axis, (size, claimed) in enumerate(pairs):
        if claimed is not None:
            facts.require_equal(size, claimed, f"{op.name} gives no {type}: axis {axis} differs")


def _expanded(op: ir.Operation, facts: Facts) -> None:
    _claimed(op, facts)
    sizes, groups = shapes.SIZES[op.name](op, facts), shapes.groups_of(op)
    for size, group in zip(facts.sizes(op.operands[0]), groups, strict=False):
        product = facts.product(sizes[axis] for axis in group)
        facts.require_equal(size, product, _changes_count(op))


def _collapsed(op: ir.Operation, facts: Facts) -> None:
    _claimed(op, facts)
    source = op.operands[0]
    if not buffers.has_layout(source.type) or shapes.has_map(source):
        return
    sizes, (_, strides) = facts.sizes(source), rewrite.offset_and_strides(source)
    needed: list[Index] = [None] * len(sizes)
    for group in shapes.groups_of(op):
        axes = [axis for axis in group if source.type.shape[axis] != 1]
        if len(axes) > 1:
            step = rewrite.collapsed_stride([sizes[a] for a in axes], [strides[a] for a in axes])
            for place, axis in enumerate(axes[:-1]):
                needed[axis] = facts.product([step, *(sizes[a] for a in axes[place + 1 :])])
    message = f"{op.name} needs no gaps between the axes that it joins of its {source.type}"
    _require_unless_empty(facts, list(_strided_as(sizes, strides, needed, facts)), sizes, message)


def _reshaped(op: ir.Operation, facts: Facts) -> None:
    (source, shape), type, index = op.operands, op.result.type, ir.IndexType.get()

    def stated(axis: Index) -> ir.Value:
        return rewrite.cast("index_cast", rewrite.load(shape, [axis]), index)

    if facts.has_rank(source):
        count = facts.product(facts.sizes(source))
    else:
        count = _product_over(query("rank", source), lambda axis: query("dim", source, axis))
    if not type.has_rank:
        facts.require_equal(count, _product_over(facts.sizes(shape)[0], stated), _changes_count(op))
        return
    sizes = [stated(axis) for axis in range(type.rank)]
    for size, claimed in zip(sizes, indices.static(type.shape), strict=True):
        if claimed is not None:
            facts.require_equal(size, claimed, f"{op.name} to {type} is given other sizes")
    natural = [facts.compare("sle", 0, size) for size in sizes]
    keeps_count = facts.compare("eq", count, facts.product(sizes))
    facts.require(facts.all_of([*natural, keeps_count]), _changes_count(op))
    facts.define(op.result, sizes)


def _product_over(count: Index, factor: Callable[[ir.Value], ir.Value]) -> ir.Value:
    def step(axis: ir.Value, carried: list[ir.Value]) -> list[ir.Value]:
        return [rewrite.compute("muli", carried[0], factor(axis))]

    return rewrite.loop((0, count, 1), [rewrite.constant(1)], step)[0]


def _changes_count(op: ir.Operation) -> str:
    types = f"{op.operands[0].type} to {op.result.type}"
    return f"{op.name} of {types} would change the number of elements"


def _sliced(op: ir.Operation, facts: Facts) -> None:
    whole = op.operands[shapes.SLICES[op.name]]
    starts, counts, steps = shapes.slice_of(op, facts)
    if shapes.SLICES[op.name]:
        part, dynamic = op.operands[0], rewrite.operand_groups(op)[3]
        _agree(op, facts, part, facts.mixed(part.type.shape, dynamic))
    parts = zip(starts, counts, facts.sizes(whole), steps, strict=True)
    inside = facts.all_of(fits(facts, *part) for part in parts)
    require_inside(op, whole, unless_empty(facts, inside, counts), facts)


def _viewed(op: ir.Operation, facts: Facts) -> None:
    memref, start, *_ = op.operands
    size = rewrite.byte_size(op.result.type.element_type) or 1
    count = facts.product([size, *shapes.SIZES[op.name](op, facts)])
    inside = fits(facts, facts.number(start), count, facts.sizes(memref)[0])
    require_inside(op, memref, unless_empty(facts, inside, [count]), facts)


def _reinterpreted(op: ir.Operation, facts: Facts) -> None:
    """The view may pass the end of its buffer, unless an op uses all of it."""
    users = rewrite.users(op.result)
    if any(u.name.startswith(("linalg.", "memref.copy")) and u.block == op.block for u in users):
        sizes = shapes.SIZES[op.name](op, facts)
        corners = ([0] * len(sizes), [facts.compute("subi", size, 1) for size in sizes])
        inside = facts.all_of(is_in_buffer(op, corner, facts) for corner in corners)
        require_inside(op, op.operands[0], unless_empty(facts, inside, sizes), facts)


def _axis(op: ir.Operation, facts: Facts) -> None:
    shaped, axis = op.operands
    rank = shaped.type.rank if shaped.type.has_rank else query("rank", shaped)
    inside = facts.compare("ult", facts.number(axis), rank)
    facts.require(inside, f"{op.name} is given an axis that its {shaped.type} lacks")


def _concatenated(op: ir.Operation, facts: Facts) -> None:
    joined = op.attributes["dim"].value
    for axis, first in enumerate(facts.sizes(op.operands[0])):
        for part in list(op.operands)[1:] if axis != joined else ():
            message = f"tensor.concat needs parts of one size on axis {axis}"
            facts.require_equal(first, facts.sizes(part)[axis], message)
    _claimed(op, facts)


def _scattered(op: ir.Operation, facts: Facts) -> None:
    parts, whole, positions = op.operands
    axes = op.attributes["scatter_dims"]
    _agree(op, facts, parts, shapes.gathered_sizes(whole, positions, axes, parts, facts))


def _packed(op: ir.Operation, facts: Facts) -> None:
    packs, attributes = op.name == "linalg.pack", op.attributes
    plain, packed = op.operands[not packs], op.operands[packs]
    *_, padding, dynamic = rewrite.operand_groups(op) if packs else ([], list(op.operands)[2:])
    tiles, sizes = facts.mixed(attributes["static_inner_tiles"], dynamic), facts.sizes(plain)
    for axis, tile in zip(attributes["inner_dims_pos"], tiles, strict=True):
        facts.require(facts.compare("sle", 1, tile), f"{op.name} needs tiles of at least 1")
        count = facts.compute("divui", facts.total([sizes[axis], tile, -1]), tile)
        if packs and not padding:
            message = f"linalg.pack needs a padding value, or whole tiles on axis {axis}"
            facts.require_equal(sizes[axis], facts.product([count, tile]), message)
        sizes[axis] = count
    order = list(attributes["outer_dims_perm"]) if "outer_dims_perm" in attributes else []
    _agree(op, facts, packed, [*([sizes[axis] for axis in order] or sizes), *tiles])


_RULES: dict[str, Rule] = {
    **dict.fromkeys(("tensor.cast", "memref.cast", "sparse_tensor.convert"), _cast),
    **dict.fromkeys(("tensor.expand_shape", "memref.expand_shape"), _expanded),
    **dict.fromkeys(("tensor.collapse_shape", "memref.collapse_shape"), _collapsed),
    **dict.fromkeys(("tensor.reshape", "memref.reshape"), _reshaped),
    **dict.fromkeys(("linalg.softmax", "tensor.bitcast", "memref.copy"), _same_shape),
    **dict.fromkeys(("linalg.pack", "linalg.unpack"), _packed),
    **dict.fromkeys(("tensor.dim", "memref.dim"), _axis),
    **dict.fromkeys(shapes.SLICES, _sliced),
    "bufferization.materialize_in_destination": _same_shape,
    "memref.view": _viewed,
    "memref.reinterpret_cast": _reinterpreted,
    "tensor.concat": _concatenated,
    "tensor.pad": _claimed,
    "tensor.scatter": _scattered,
}
