"""`sparse_tensor.convert`: as kernels where the result's size is known, and else entry by entry."""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_sparse.builders.scalars import Number, make, number
from gpubuild_sparse.builders.tensors import cast, empty_of, flattened, selection
from gpubuild_sparse.formats.construction import built
from gpubuild_sparse.formats.entries import literal_of, nonzeros_of
from gpubuild_sparse.formats.parts import joined, parts_of, require_whole_blocks, sizes_of
from gpubuild_sparse.formats.storage import (
    Storage,
    compressed_type,
    dense_type,
    is_sparse,
    with_element,
)
from gpubuild_sparse.linalg.scatter import can_densify, densified
from gpubuild_sparse.routes import Router

Converter = Callable[[ir.Value, ir.Type], ir.Value]


def compute_as(result: ir.Value, type: ir.Type) -> ir.Operation:
    """Give an op's result another type, and its users a conversion back, which is returned."""
    declared = result.type
    result.set_type(type)
    with rewrite.after(result.owner.operation):
        back = rewrite.create("sparse_tensor.convert", [result], [declared])
    result.replace_all_uses_except(back.result, back)
    return back


def converted(router: Router, op: ir.Operation, value: ir.Value, type: ir.Type) -> ir.Value:
    """`value` as `type`, for the sake of `op`."""
    element = value.type.element_type
    if element == type.element_type:
        return _reformatted(router, op, value, type)
    if all(is_sparse(each) and Storage.of(each).has_repeats for each in (value.type, type)):
        value = _reformatted(router, op, value, compressed_type(value.type))
    value = _reformatted(router, op, value, with_element(type, element))
    if not is_sparse(type):
        return _recast(value, type.element_type)
    *parts, values = parts_of(value)
    return joined([*parts, _recast(values, type.element_type)], type)


def _reformatted(router: Router, op: ir.Operation, value: ir.Value, type: ir.Type) -> ir.Value:
    source = value.type
    if str(source.encoding) == str(type.encoding):
        return joined(parts_of(value), type) if is_sparse(type) else cast(value, type)
    if not is_sparse(type):
        is_ordered = router.keeps_order and Storage.of(source).has_repeats
        if can_densify(source) and not is_ordered:
            return cast(densified(router.name(op, "densify"), value), type)
        return built(nonzeros_of(value), sizes_of(value), type)
    storage = Storage.of(type, op)
    if storage.about.format == "2:4" and isinstance(
        type.element_type, ir.IntegerType | ir.FloatType
    ):
        require_whole_blocks(storage, sizes_of(value))
        return router.compress(op, _reformatted(router, op, value, dense_type(source)), storage)
    is_row_major = [level.dimension for level in storage.levels] == [*range(type.rank)]
    if is_row_major and not storage.runs and not is_sparse(source) and not literal_of(value):
        return joined([*(size.value for size in sizes_of(value)), flattened(value)], type)
    return built(nonzeros_of(value), sizes_of(value), type)


def _recast(tensor: ir.Value, element: ir.Type) -> ir.Value:
    type = with_element(tensor.type, element)
    out, whole = empty_of(sizes_of(tensor), type), selection(type.rank, range(type.rank))
    op = rewrite.create_generic([tensor], [out], [whole] * 2)
    with ir.InsertionPoint(body := rewrite.add_body(op)):
        rewrite.create("linalg.yield", [_as_element(Number(body.arguments[0]), element).value])
    return op.result


def _as_element(value: Number, element: ir.Type) -> Number:
    """Integers are signed, and a complex number that becomes real loses its imaginary part."""
    if value.type == element:
        return value
    if isinstance(value.type, ir.ComplexType):
        halves = [
            make(f"complex.{half}", [value], value.type.element_type) for half in ("re", "im")
        ]
        if not isinstance(element, ir.ComplexType):
            return _as_element(halves[0], element)
        return make(
            "complex.create", [_as_element(h, element.element_type) for h in halves], element
        )
    if isinstance(element, ir.ComplexType):
        real = _as_element(value, element.element_type)
        return make("complex.create", [real, number(0, real.type)], element)
    word = ir.IntegerType.get_signless(64)
    if isinstance(value.type, ir.IndexType):
        return _as_element(value.to(word), element)
    if isinstance(element, ir.IndexType):
        return _as_element(value, word).to(element)
    from_float, to_float = (isinstance(each, ir.FloatType) for each in (value.type, element))
    if from_float != to_float:
        return make("arith.sitofp" if to_float else "arith.fptosi", [value], element)
    if to_float and value.type.width == element.width:  # f16 and bf16
        value = value.to(ir.F32Type.get())
    return value.to(element, signed=True)
