"""A buffer with a layout is allocated row-major, and used through a view."""

from __future__ import annotations

import itertools

from mlir import ir

from gpubuild.api import BuildError, rewrite
from gpubuild_memref.ir import affine, buffers, indices
from gpubuild_memref.ir.indices import Index
from gpubuild_memref.ir.literals import Elements
from gpubuild_memref.types.layout import Layout


def _storage_type(layout: Layout) -> ir.Type:
    if not buffers.has_layout(layout.type):
        return layout.type
    shape = rewrite.static_entries([layout.elements(*layout.static)])
    return rewrite.memref_like(layout.type, shape=shape, layout=None)


def _check(layout: Layout, op: ir.Operation, *, takes_symbols: bool = False) -> None:
    problem = layout.problem
    if not takes_symbols and (None in layout.static[0] or layout.static[1]):
        problem = "depends on numbers that are known only at run time"
    if problem:
        raise BuildError(f"a {layout.written} cannot be allocated: its layout {problem}", at=op)


def allocate(op: ir.Operation, layout: Layout) -> None:
    """Rewrite a `memref.alloc`, a `memref.alloca` or a `gpu.alloc`."""
    _check(layout, op, takes_symbols=True)
    *tokens, dynamic, given = rewrite.operand_groups(op)
    sizes, type = indices.mixed(layout.written.shape, dynamic), _storage_type(layout)
    symbols = [indices.folded(symbol) for symbol in given]
    with rewrite.before(op):
        is_plain = type == layout.type
        shape = layout.extents(sizes, symbols) if is_plain else [layout.elements(sizes, symbols)]
        if not is_plain:
            type = rewrite.memref_like(type, shape=rewrite.static_entries(shape))
        known = indices.static(type.shape)
        operands = [rewrite.index_value(n) for n, k in zip(shape, known, strict=True) if k is None]
        groups = [*tokens, operands, []]
        new = buffers.recreate(
            op,
            list(itertools.chain(*groups)),
            [type, *(result.type for result in list(op.results)[1:])],
            operandSegmentSizes=[len(group) for group in groups],
        )
        buffer, *token = new.results
        memref = buffer if is_plain else layout.view(buffer, sizes, symbols)
    rewrite.replace_op(op, [memref, *token])


def reinterpret(buffer: ir.Value, layout: Layout, op: ir.Operation) -> None:
    """Rewrite an attribution of `op`, or the result of a `memref.get_global`."""
    _check(layout, op)
    if (type := _storage_type(layout)) != layout.type:
        buffer.set_type(type)
        with rewrite.after_definition(buffer):
            view = layout.view(buffer, *layout.static)
        buffer.replace_all_uses_except(view, view.owner.operation)


def define(op: ir.Operation, layout: Layout) -> None:
    """Rewrite a `memref.global`."""
    _check(layout, op)
    type = _storage_type(layout)
    op.attributes["type"] = ir.TypeAttr.get(type)
    value = op.attributes.get("initial_value")
    if isinstance(value, ir.UnitAttr | None):
        return
    if not isinstance(value, ir.DenseElementsAttr):
        raise BuildError(
            f"the initial value of this global cannot be laid out as a {layout.written}",
            at=op,
            help="give the global no layout, and memref.copy it to a buffer that has one",
        )
    elements = Elements.of(value)
    if len(elements.literals) > 1:
        placed = elements.literals[:1] * indices.product(type.shape)
        for literal, offset in zip(elements.literals, _offsets(layout), strict=True):
            placed[offset] = literal
        elements = Elements(placed, elements.in_hex)
    op.attributes["initial_value"] = elements.attribute(type.shape, type.element_type)


def _offsets(layout: Layout) -> list[Index]:
    """Where each element lies in the buffer, in logical order."""
    shape = layout.written.shape
    steps = indices.row_major(layout.extents(shape, ()))
    terms = (result * step for result, step in zip(layout.map.results, steps, strict=True))
    offset = affine.compiled(sum(terms, ir.AffineConstantExpr.get(0)))
    return [offset(at) for at in itertools.product(*map(range, shape))]
