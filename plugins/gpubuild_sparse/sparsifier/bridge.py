"""Between a sparse tensor's parts and the value that MLIR's sparsifier works on.

That value is buffers with spare capacity. A result is copied out of them, and they are freed.
"""

from __future__ import annotations

from typing import Any

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import is_sparse
from gpubuild_sparse.builders.buffers import buffer_of
from gpubuild_sparse.builders.scalars import Array
from gpubuild_sparse.builders.tensors import copied
from gpubuild_sparse.formats.mlir_layout import arrays_of, as_printed, fields_of
from gpubuild_sparse.formats.parts import empty_like, from_parts, has_parts
from gpubuild_sparse.formats.storage import Storage
from gpubuild_sparse.formats.tensor import SparseTensor
from gpubuild_sparse.formats.validation import require_widths

_GETTERS = {"pos": "positions", "crd": "coordinates", "val": "values"}


def bridge(op: ir.Operation, *, on_host: bool = True) -> None:
    """Give `op` the sparsifier's form of its sparse operands, and take its results back."""
    is_generic = op.name == "linalg.generic"
    sparse = (value.type for value in op.operands if is_sparse(value.type))
    # A loop with one iteration is folded away, and leaves no kernel.
    on_host |= any(type.shape[Storage.of(type).axes[0]] == 1 for type in sparse)
    with rewrite.before(op):
        for index, value in enumerate(op.operands):
            is_output = is_generic and index == len(op.operands) - 1
            if has_parts(value):
                tensor = SparseTensor.of(value).on_host() if on_host else SparseTensor.of(value)
                is_print = op.name == "sparse_tensor.print"
                op.operands[index] = _to_sparsifier(as_printed(tensor) if is_print else tensor)
            elif is_sparse(value.type):  # it is empty, and is filled in place
                op.operands[index] = empty_like(value, value.type)
            elif is_generic and (on_host or is_output or not value.type.rank):
                op.operands[index] = copied(value)
    with rewrite.after(op):
        for result in op.results:
            if is_sparse(result.type):
                uses = rewrite.uses_of(result)
                whole = from_parts(from_sparsifier(result), result.type)
                for user, index in uses:
                    user.operands[index] = whole


def _to_sparsifier(tensor: SparseTensor) -> ir.Value:
    """The sparsifier's value over the buffers of the tensor's arrays.

    `sparse_tensor.assemble` takes only static shapes, and reads the arrays on the host. This is
    what `sparse-tensor-codegen` makes of a value, cast back, so the casts cancel.
    """
    storage, arrays = tensor.storage, arrays_of(tensor)
    type = ir.Type.parse(f"!sparse_tensor.storage_specifier<{storage.type.encoding}>")
    specifier = rewrite.create("sparse_tensor.storage_specifier.init", (), [type]).result
    sizes = [("lvl_sz", n, tensor.level_size(n)) for n in range(len(storage.levels))]
    for (kind, level, _), array in zip(fields_of(storage), arrays, strict=True):
        sizes.append((f"{kind}_mem_sz", level, Array(array).size(array.type.rank - 1)))
    for kind, level, size in sizes:
        specifier = rewrite.create(
            "sparse_tensor.storage_specifier.set",
            [specifier, size.value],
            [type],
            specifierKind=f"#sparse_tensor<kind {kind}>",
            **_at_level(kind, level),
        ).result
    return rewrite.create(
        "builtin.unrealized_conversion_cast", [*map(buffer_of, arrays), specifier], [storage.type]
    ).result


def from_sparsifier(value: ir.Value) -> list[ir.Value]:
    """Copy the parts out of a value of the sparsifier's, and free it."""
    storage = Storage.of(value.type)
    parts = [Array(value).size(axis).value for axis in range(value.type.rank)]
    for kind, level, part in fields_of(storage):
        if part is None:
            continue
        name, attributes = _GETTERS[kind], _at_level(kind, level)
        if kind == "crd" and storage.levels[level].stride > 1:
            name, attributes = "coordinates_buffer", {}
        type = storage.part_types[part]
        memref = ir.MemRefType.get(type.shape, type.element_type)
        buffer = rewrite.create(f"sparse_tensor.{name}", [value], [memref], **attributes).result
        borrowed = rewrite.create("bufferization.to_tensor", [buffer], [type], restrict="unit")
        parts.append(copied(borrowed.result))
    rewrite.create("bufferization.dealloc_tensor", [value])
    require_widths(SparseTensor(storage, parts))
    return parts


def _at_level(kind: str, level: int) -> dict[str, Any]:
    return {} if kind.startswith("val") else {"level": f"{level} : index"}
