"""Inlining a producer: computing one element of its result from its operands, through reshapes."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_transform.fusion.op_kinds import is_elementwise

_EXTENSIONS = ("arith.extf", "arith.extsi", "arith.extui")
_VIEWS = ("tensor.expand_shape", "tensor.cast")
_RESHAPES_AND_SLICES = (*_VIEWS, "tensor.collapse_shape", "tensor.extract_slice")

_Point = Sequence[ir.Value]
_Reader = Callable[[ir.Value, _Point], ir.Value]


def _is_view(op: ir.Operation) -> bool:
    """Whether subscripts pass through it with no division, as they do at batch size 1."""
    if op.name != "tensor.collapse_shape":
        return op.name in _VIEWS
    shape = op.operands[0].type.shape
    groups = op.attributes["reassociation"]
    return all(sum(shape[axis.value] != 1 for axis in group) <= 1 for group in groups)


def views_of(value: ir.Value) -> list[ir.Operation]:
    views = []
    while (op := rewrite.defining_op(value)) is not None and _is_view(op):
        if not isinstance(op.operands[0].type, ir.RankedTensorType):
            break
        views.append(op)
        value = op.operands[0]
    return views


def under_views(value: ir.Value) -> ir.Value:
    return views[-1].operands[0] if (views := views_of(value)) else value


def is_rearranged(value: ir.Value) -> bool:
    """Whether it is a transpose, a broadcast or a copy of another tensor, perhaps extended."""
    op = rewrite.defining_op(value, "linalg.generic")
    if op is None or (len(op.operands), len(op.results)) != (2, 1):
        return False
    if not is_elementwise(op) or not isinstance(op.operands[0].type, ir.RankedTensorType):
        return False
    (element, _), (*casts, end) = rewrite.body_arguments(op), rewrite.body_ops(op)
    for cast in casts:
        if cast.name not in _EXTENSIONS or cast.operands[0] != element:
            return False
        element = cast.result
    return bool(end.operands[0] == element)


def apply_map(map: ir.AffineMap, point: _Point) -> list[ir.Value]:
    def value(result: ir.AffineExpr) -> ir.Value:
        if isinstance(result, ir.AffineDimExpr):
            return point[result.position]
        single = ir.AffineMapAttr.get(ir.AffineMap.get(len(point), 0, [result]))
        return rewrite.create("affine.apply", point, [ir.IndexType.get()], map=single).result

    return [value(result) for result in map.results]


def through_views(tensor: ir.Value, at: _Point) -> _Point:
    """The subscripts of the same element in the tensor under its views."""
    for view in views_of(tensor):
        if view.name == "tensor.expand_shape":
            sizes = rewrite.mixed_operands(view, "static_output_shape", list(view.operands)[1:])
            merged = []
            for group in view.attributes["reassociation"]:
                position: rewrite.Index = 0
                for axis in (axis.value for axis in group):
                    position = rewrite.compute_index("muli", position, sizes[axis])
                    position = rewrite.compute_index("addi", position, at[axis])
                merged.append(rewrite.index_value(position))
            at = merged
        elif view.name == "tensor.collapse_shape":
            shape, groups = view.operands[0].type.shape, view.attributes["reassociation"]
            kept = {axis.value: i for group, i in zip(groups, at, strict=True) for axis in group}
            at = [rewrite.constant(0) if n == 1 else kept[axis] for axis, n in enumerate(shape)]
    return at


def read_at_source(tensor: ir.Value, at: _Point) -> ir.Value:
    """Read an element from the source of any transposes, broadcasts and extensions."""
    if is_rearranged(source := under_views(tensor)):
        return element_of(source.owner.operation, through_views(tensor, at), read_at_source)
    if is_extended(tensor):
        return rewrite.cast("extf", rewrite.load(unextended(tensor), at), tensor.type.element_type)
    return rewrite.load(tensor, at)


def is_extended(tensor: ir.Value) -> bool:
    """Whether it is an `extf` of a narrower tensor, in whatever shape and order."""
    op = rewrite.defining_op(tensor)
    if op is None or not isinstance(tensor.type, ir.RankedTensorType):
        return False
    if op.name in _RESHAPES_AND_SLICES:
        return is_extended(op.operands[0])
    if not is_rearranged(tensor) or not isinstance(op.operands[0].type.element_type, ir.FloatType):
        return False
    return len(rewrite.body_ops(op)) > 1 or is_extended(op.operands[0])


def unextended(tensor: ir.Value) -> ir.Value:
    """A tensor that `is_extended`, rebuilt without the extension."""
    op = tensor.owner.operation
    source = unextended(op.operands[0]) if is_extended(op.operands[0]) else op.operands[0]
    type = rewrite.with_element(tensor.type, source.type.element_type)
    with rewrite.before(op):
        if op.name in _RESHAPES_AND_SLICES:
            (copy,) = rewrite.copy_here([op], {op.operands[0]: source})
            copy.result.set_type(type)
            return copy.result
        maps = rewrite.indexing_maps(op)
        if maps[0] == maps[1] and source.type == type:
            return source
        moved = rewrite.create_generic([source], [rewrite.empty_like(op.operands[1], type)], maps)
        with ir.InsertionPoint(body := rewrite.add_body(moved)):
            rewrite.create("linalg.yield", [body.arguments[0]])
    return moved.result


def element_of(op: ir.Operation, at: _Point, read: _Reader) -> ir.Value:
    """Compute one element of an elementwise op's result."""
    loops = (result.position for result in rewrite.indexing_maps(op)[-1].results)
    point = [index for _, index in sorted(zip(loops, at, strict=True), key=lambda pair: pair[0])]
    arguments, (*ops, end) = rewrite.body_arguments(op), rewrite.body_ops(op)
    mapping = {}
    for argument, operand, map in zip(
        arguments, op.operands, rewrite.indexing_maps(op), strict=True
    ):
        if rewrite.users(argument):
            is_tensor = isinstance(operand.type, ir.RankedTensorType)
            mapping[argument] = read(operand, apply_map(map, point)) if is_tensor else operand
    for index in rewrite.find(op, "linalg.index"):
        mapping[index.result] = point[index.attributes["dim"].value]
    for copy in rewrite.copy_here([o for o in ops if o.name != "linalg.index"], mapping):
        for index in rewrite.find(copy, "linalg.index"):
            rewrite.replace_op(index, [point[index.attributes["dim"].value]])
    return mapping.get(end.operands[0], end.operands[0])
