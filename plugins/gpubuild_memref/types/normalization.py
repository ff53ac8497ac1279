"""Layout normalization. MLIR's own pass skips `gpu`, and changes signatures by their use."""

from __future__ import annotations

import functools

from mlir import ir

from gpubuild.api import BuildError, Source, rewrite
from gpubuild_memref.ir import accesses, affine, buffers, indices, loops
from gpubuild_memref.types import layout_storage
from gpubuild_memref.types.layout import Layout

_Layouts = dict[ir.Type, Layout]

_COPIES = ("memref.copy", "gpu.memcpy")
_LAYOUT_AGNOSTIC = (
    *("scf.", "cf.", "func.", "async.", "affine.for", "affine.if", "affine.yield", "arith.select"),
    *("gpu.launch", "gpu.return", "gpu.dealloc", "gpu.memset", "memref.dealloc"),
    *("memref.alloca_scope.return", "memref.assume_alignment", "memref.memory_space_cast"),
    *("memref.extract_aligned_pointer_as_index", "memref.reinterpret_cast", *_COPIES),
)
"""Ops that take a memref as a whole, wherever its elements lie."""


def normalize(source: Source, found: dict[ir.Type, ir.Operation]) -> None:
    """`found` has each type with a layout, and an op that uses it."""
    module = source.module.operation
    layouts = {type: Layout(type) for type in found}
    tiled = {type: layout for type, layout in layouts.items() if layout.is_tiled}
    for type, layout in layouts.items():
        if (layout.is_tiled or len(layout.map.results) != 1) and layout.problem:
            raise BuildError(f"the layout of {type} {layout.problem}", at=found[type])

    for op in _users(module, layouts):
        _split(op, tiled)
    origins = _origins(module, layouts)
    users = [
        (op, [tiled.get(value.type) for value in (*op.operands, *op.results)])
        for op in _users(module, tiled)
    ]
    rewrite.retype(module, lambda type: layouts[type].type if type in layouts else type)

    for op, written in users:
        _reindex(source, op, written)
    for op, value, layout in origins:
        if value is None:
            layout_storage.define(op, layout)
        elif op.name.endswith((".alloc", ".alloca")):
            layout_storage.allocate(op, layout)
        else:
            layout_storage.reinterpret(value, layout, op)


def _users(module: ir.Operation, layouts: _Layouts) -> list[ir.Operation]:
    ops = rewrite.find(module) if layouts else []
    return [op for op in ops if any(value.type in layouts for value in op.operands)]


def _origins(
    module: ir.Operation, layouts: _Layouts
) -> list[tuple[ir.Operation, ir.Value | None, Layout]]:
    found: list[tuple[ir.Operation, ir.Value | None, Layout]] = []
    allocations = (*buffers.ALLOCATIONS, "gpu.alloc", "memref.get_global")
    for op in rewrite.find(module, *allocations, "memref.global", "gpu.launch", "gpu.func"):
        if op.name == "memref.global":
            if (type := op.attributes["type"].value) in layouts:
                found.append((op, None, layouts[type]))
        else:
            groups = [[op.results[0]]] if op.name in allocations else rewrite.attributions_of(op)
            found += [(op, v, layouts[v.type]) for g in groups for v in g if v.type in layouts]
    return found


def _split(op: ir.Operation, tiled: _Layouts) -> None:
    """Make an op that takes many elements of a tiled memref take them one by one."""
    memrefs = [value for value in op.operands if rewrite.is_memref(value.type)]
    if not any(value.type in tiled for value in memrefs):
        # Strides cannot say that a vector's lanes lie apart, as a permuted layout has them.
        if op.name in accesses.VECTORS and len(memrefs[0].type.affine_map.results) > 1:
            _scalarize(op)
    elif op.name in accesses.VECTORS:
        _scalarize(op)
    elif op.name.startswith("linalg."):
        loops.expand_linalg(op)
    elif op.name in _COPIES:
        first, second = (value.type for value in memrefs)
        if first != second or tiled[first].map.n_symbols:
            _copy_elements(op, memrefs)


def _scalarize(op: ir.Operation) -> None:
    vector = next(v for v in (*op.results, *op.operands) if isinstance(v.type, ir.VectorType))
    elements = op.operands[accesses.VECTORS[op.name]].type.element_type
    if (
        op.parent.name == "vector.mask"
        or vector.type.scalable
        or isinstance(elements, ir.VectorType)
    ):
        raise _unsupported(op)
    accesses.scalarize(op)


def _copy_elements(op: ir.Operation, memrefs: list[ir.Value]) -> None:
    if not all(isinstance(value.type, ir.MemRefType) for value in memrefs):
        raise _unsupported(op)
    source, target = memrefs if op.name == "memref.copy" else memrefs[::-1]
    with rewrite.before(op):
        sizes, body = (
            indices.sizes_of(source),
            functools.partial(loops.copy_element, source, target),
        )
        token = []
        if op.name == "memref.copy":
            loops.parallel(sizes, body)
        else:
            token = loops.launch(sizes, body, list(op.operands)[:-2], [r.type for r in op.results])
    rewrite.replace_op(op, token)


def _reindex(source: Source, op: ir.Operation, layouts: list[Layout | None]) -> None:
    """`op`'s tiled operands and results have their new types, and `layouts` says what they were."""
    at = accesses.ELEMENTS.get(op.name, 0)
    if (layout := layouts[at]) is None and op.name in accesses.ELEMENTS:
        return  # it stores the memref, not into it
    if layout is None or op.name.startswith(_LAYOUT_AGNOSTIC):
        if not op.name.startswith(_LAYOUT_AGNOSTIC):
            source.report(_unsupported(op))
        return
    memref = op.operands[at]
    with rewrite.before(op):
        if op.name in accesses.ELEMENTS:
            values = list(_access(op, at, layout).results)
        elif op.name == "memref.dim":
            values = [_size(layout.sizes(memref), op.operands[1])]
        elif op.name == "memref.rank":
            values = [rewrite.constant(layout.written.rank)]
        elif op.name.endswith(".prefetch"):
            values = []
        elif op.name == "memref.cast":
            if (cast_to := layouts[-1]) is None:
                return  # an unranked memref shows the tiles
            sizes = [
                size if known is None else known
                for size, known in zip(layout.sizes(memref), cast_to.static[0], strict=True)
            ]
            values = [cast_to.view(memref, sizes, layout.symbols(memref))]
        else:
            source.report(_unsupported(op))
            return
    rewrite.replace_op(op, values)


def _access(op: ir.Operation, at: int, layout: Layout) -> ir.Operation:
    operands = list(op.operands)
    head, logical = operands[: at + 1], operands[at + 1 :]
    if not op.name.startswith("affine."):
        return buffers.recreate(op, [*head, *layout.position(operands[at], logical)])
    old = op.attributes["map"].value
    if layout.map.n_symbols:
        position = layout.position(operands[at], affine.apply(old, logical))
        name, results = op.name.replace("affine", "memref"), [r.type for r in op.results]
        return rewrite.create(name, [*head, *position], results)
    # The access stays affine, so that its loop can still be proved parallel.
    composed = [result.compose(old) for result in layout.map.results]
    zeros = [ir.AffineConstantExpr.get(0)] * layout.leading
    new = ir.AffineMap.get(old.n_dims, old.n_symbols, zeros + composed)
    return buffers.recreate(op, operands, map=ir.AffineMapAttr.get(new))


def _size(sizes: list[indices.Index], axis: ir.Value) -> ir.Value:
    if (known := rewrite.constant_of(axis)) is not None and 0 <= known < len(sizes):
        return rewrite.index_value(sizes[known])
    size = rewrite.index_value(sizes[0])
    for number, other in enumerate(sizes[1:], 1):
        size = rewrite.select(rewrite.compare("eq", axis, number), other, size)
    return size


def _unsupported(op: ir.Operation) -> BuildError:
    return BuildError(
        f"this `{op.name}` cannot take a memref with a tiled or permuted layout",
        at=op,
        help="memref.copy it to a buffer with no layout first",
    )
