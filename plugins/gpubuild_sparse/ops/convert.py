"""`sparse_tensor.convert`: as kernels where the result's size is known, and else entry by entry."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import cast_tensor, is_sparse, with_element
from gpubuild_sparse.builders.buffers import tensor_of, writable
from gpubuild_sparse.builders.launches import for_each
from gpubuild_sparse.builders.scalars import Scalar, emit, scalar, values_of
from gpubuild_sparse.builders.tensors import empty, flattened, zeroed
from gpubuild_sparse.formats.construction import construct
from gpubuild_sparse.formats.entries import literal_of, nonzeros_of
from gpubuild_sparse.formats.parts import from_parts, parts_of, sizes_of
from gpubuild_sparse.formats.storage import Storage
from gpubuild_sparse.formats.tensor import SparseTensor, stores_only_entries
from gpubuild_sparse.formats.types import compressed_type, dense_type
from gpubuild_sparse.formats.validation import require_whole_blocks
from gpubuild_sparse.matmul.placeholders import Placeholder, create_placeholder
from gpubuild_sparse.routes import Router

_HALVES = ("complex.re", "complex.im")


def compute_as(result: ir.Value, type: ir.Type) -> ir.Operation:
    """Give an op's result another type, and its users a conversion back, which is returned."""
    return rewrite.retype_value(result, type, "sparse_tensor.convert")


def converted(router: Router, op: ir.Operation, value: ir.Value, type: ir.Type) -> ir.Value:
    """`value` as `type`. Kernels and diagnostics are named after `op`."""
    element = value.type.element_type
    if element == type.element_type:
        return _reformatted(router, op, value, type)
    if all(is_sparse(each) and Storage.of(each).has_repeats for each in (value.type, type)):
        value = _reformatted(router, op, value, compressed_type(value.type))
    value = _reformatted(router, op, value, with_element(type, element))
    if not is_sparse(type):
        return _cast_elements(value, type.element_type)
    *parts, values = parts_of(value)
    return from_parts([*parts, _cast_elements(values, type.element_type)], type)


def _reformatted(router: Router, op: ir.Operation, value: ir.Value, type: ir.Type) -> ir.Value:
    source = value.type
    if str(source.encoding) == str(type.encoding):
        return from_parts(parts_of(value), type) if is_sparse(type) else cast_tensor(value, type)
    if not is_sparse(type):
        is_ordered = router.keeps_order and Storage.of(source).has_repeats
        if can_densify(source) and not is_ordered:
            return cast_tensor(_densified(router.name(op, "densify"), value), type)
        return construct(nonzeros_of(value), sizes_of(value), type)
    storage = Storage.of(type, op)
    if storage.format == "2:4" and isinstance(type.element_type, ir.IntegerType | ir.FloatType):
        require_whole_blocks(storage, sizes_of(value))
        return _compressed(router, op, _reformatted(router, op, value, dense_type(source)), storage)
    is_row_major = [level.dimension for level in storage.levels] == [*range(type.rank)]
    if is_row_major and not storage.segments and not is_sparse(source) and not literal_of(value):
        return from_parts([*values_of(*sizes_of(value)), flattened(value)], type)
    return construct(nonzeros_of(value), sizes_of(value), type)


def _compressed(router: Router, op: ir.Operation, dense: ir.Value, storage: Storage) -> ir.Value:
    """A conversion of a dense matrix to 2:4."""
    sizes = sizes_of(dense)
    router.record(op, "convert 2:4", "kernels")
    name, count = router.name(op, "compress"), sizes[0] * sizes[1] // 2
    placeholder = Placeholder("compress", name, storage.about.text, prunes=router.options.prune)
    arrays = [empty([count], type.element_type) for type in storage.part_types[2:]]
    arrays = create_placeholder(placeholder, [dense], arrays)
    return from_parts([*values_of(*sizes), *arrays], storage.type)


def has_atomics(type: ir.Type) -> bool:
    return getattr(type.element_type, "width", 0) in (16, 32, 64)


def can_densify(type: ir.Type) -> bool:
    return stores_only_entries(type) and (has_atomics(type) or not Storage.of(type).has_repeats)


def _densified(name: str, value: ir.Value) -> ir.Value:
    type, tensor = value.type, SparseTensor.of(value)
    dense = writable(zeroed(empty(tensor.sizes, type.element_type)))
    with for_each(name, tensor.values.size()) as at:
        write = dense.add_atomically if tensor.storage.has_repeats else dense.store
        write(tensor.values.load(at), *tensor.indices_of(at))
    return cast_tensor(tensor_of(dense), dense_type(type))


def _cast_elements(tensor: ir.Value, element: ir.Type) -> ir.Value:
    type = with_element(tensor.type, element)
    return rewrite.map_elements(lambda x: _as_element(Scalar(x), element).value, [tensor], type)


def _as_element(value: Scalar, element: ir.Type) -> Scalar:
    """Integers are signed, and a complex number that becomes real loses its imaginary part."""
    if value.type == element:
        return value
    if isinstance(value.type, ir.ComplexType):
        real, imaginary = (emit(name, [value], value.type.element_type) for name in _HALVES)
        if not isinstance(element, ir.ComplexType):
            return _as_element(real, element)
        halves = [_as_element(half, element.element_type) for half in (real, imaginary)]
        return emit("complex.create", halves, element)
    if isinstance(element, ir.ComplexType):
        real = _as_element(value, element.element_type)
        return emit("complex.create", [real, scalar(0, real.type)], element)
    return value.to(element, signed=True)
