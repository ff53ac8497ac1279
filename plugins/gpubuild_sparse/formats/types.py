"""Sparse tensor types: which ops have them, and the same type in another format."""

from __future__ import annotations

from collections.abc import Iterable

from mlir import ir

from gpubuild.api.rewrite import is_sparse
from gpubuild_sparse.formats.storage import Storage

_DENSE, _BATCH = 0x01 << 16, 0x02 << 16  # of MLIR's `LevelType`


def touches_sparse(op: ir.Operation) -> bool:
    """Whether `op` takes or gives a sparse tensor, or is a function that does."""
    types = [value.type for value in (*op.operands, *op.results)]
    if "function_type" in op.attributes:
        types.append(op.attributes["function_type"].value)
    for type in types:  # the list grows
        if isinstance(type, ir.FunctionType):
            types += [*type.inputs, *type.results]
    return any(map(is_sparse, types))


def is_sparse_op(op: ir.Operation) -> bool:
    return op.name.startswith("sparse_tensor.") or touches_sparse(op)


def batch_depth(type: ir.Type) -> int:
    return str(type).count(" : batch")


def dense_type(type: ir.Type) -> ir.Type:
    return ir.RankedTensorType.get(type.shape, type.element_type)


def with_levels(type: ir.Type, axes: Iterable[int], formats: Iterable[str]) -> ir.Type:
    dimensions = ", ".join(f"d{axis}" for axis in range(type.rank))
    levels = ", ".join(f"d{axis} : {format}" for axis, format in zip(axes, formats, strict=True))
    encoding = f"#sparse_tensor.encoding<{{map = ({dimensions}) -> ({levels})}}>"
    return ir.RankedTensorType.get(type.shape, type.element_type, ir.Attribute.parse(encoding))


def compressed_type(type: ir.Type, axes: Iterable[int] | None = None) -> ir.Type:
    """With every level compressed, it stores just the entries that it is given."""
    return with_levels(type, axes or Storage.of(type).axes, ["compressed"] * type.rank)


def coo_type(type: ir.Type, *, is_unsorted: bool = False) -> ir.Type:
    """COO with one array of coordinates: sorted with no repeats, or else in any order."""
    *outer, last = "compressed", *["singleton"] * (type.rank - 1)
    properties = "(nonunique, nonordered)" if is_unsorted else "(nonunique)"
    formats = [*(each + properties for each in outer), last + properties * is_unsorted]
    return with_levels(type, range(type.rank), formats)


def plain_type(type: ir.Type) -> ir.Type:
    """With no slice, no promise about its values, and `dense` for `batch`."""
    from mlir._mlir_libs._mlirDialectsSparseTensor import EncodingAttr

    old = EncodingAttr(type.encoding)
    levels = [_DENSE if level == _BATCH else level for level in map(int, old.lvl_types)]
    new = EncodingAttr.get(levels, old.dim_to_lvl, old.lvl_to_dim, old.pos_width, old.crd_width)
    return ir.RankedTensorType.get(type.shape, type.element_type, new)
