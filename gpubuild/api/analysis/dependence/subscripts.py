"""Which elements of its base an access touches."""

from __future__ import annotations

from mlir import ir

from gpubuild.api.analysis.indices.bounds import Offset
from gpubuild.api.analysis.indices.polynomials import Forms, Polynomial
from gpubuild.api.analysis.memory.effects import Access
from gpubuild.api.analysis.memory.views import is_confined, view_chain
from gpubuild.api.ir.queries import mixed_operands, operand_groups

_ELEMENTS = ("memref.load", "memref.store", "memref.atomic_rmw", "memref.generic_atomic_rmw")
_ROWS = tuple(f"vector.{name}" for name in ("load", "store", "maskedload", "maskedstore"))
_TRANSFERS = ("vector.transfer_read", "vector.transfer_write")
_AFFINE = ("affine.load", "affine.store", "affine.vector_load", "affine.vector_store")
_SAME_SUBSCRIPTS = ("memref.cast", "memref.assume_alignment", "memref.memory_space_cast")


def subscripts_of(access: Access, scope: ir.Operation, forms: Forms) -> list[Polynomial]:
    """A subscript for each axis of `access.base_in(scope)`. An `Offset` stands for a range."""
    assert access.memref is not None and access.operand is not None
    views = view_chain(access.memref, scope)
    if not all(map(is_confined, views)):
        return _anywhere(views[-1].operands[0])
    found = _own(access.op, access.operand, forms)
    for view in views:
        found = _through(view, found, forms)
    return found or _anywhere(views[-1].operands[0] if views else access.memref)


def is_element_access(op: ir.Operation) -> bool:
    """Whether it touches exactly one element of its memref."""
    return op.name in (*_ELEMENTS, "affine.load", "affine.store")


def _own(op: ir.Operation, operand: int, forms: Forms) -> list[Polynomial] | None:
    type, rest = op.operands[operand].type, list(op.operands)[operand + 1 :]
    if op.name in _AFFINE:
        results = forms.apply(op.attributes["map"].value, rest)
        found = [Polynomial.of(Offset()) if each is None else each for each in results]
    elif op.name in (*_ELEMENTS, *_ROWS, *_TRANSFERS):
        found = [forms(value) for value in rest[: type.rank]]
    else:
        return None
    if is_element_access(op):
        return found
    types = (value.type for value in (*op.results, *op.operands))
    vector = next((each for each in types if isinstance(each, ir.VectorType)), None)
    if vector is None or vector.scalable or isinstance(type.element_type, ir.VectorType):
        return None
    if op.name in _TRANSFERS:
        results = op.attributes["permutation_map"].value.results
        axes = [each.position if isinstance(each, ir.AffineDimExpr) else None for each in results]
    elif vector.rank > type.rank:
        return None
    else:
        axes = list(range(type.rank - vector.rank, type.rank))
    for axis, size in zip(axes, vector.shape, strict=True):
        if axis is None:
            continue
        reach = size + (0 if found[axis].atoms else found[axis].constant)
        if op.name not in _TRANSFERS and not type.is_dynamic_dim(axis) and reach > type.shape[axis]:
            return None  # it runs on into the next row
        found[axis] += Polynomial.of(Offset(Polynomial.of(size)))
    return found


def _through(
    view: ir.Operation, inner: list[Polynomial] | None, forms: Forms
) -> list[Polynomial] | None:
    """The subscripts of the same elements in the view's source. None stands for all of a memref."""
    if view.name in _SAME_SUBSCRIPTS:
        return inner
    if view.name == "memref.transpose" and inner is not None:
        axes = [each.position for each in view.attributes["permutation"].value.results]
        return [inner[axes.index(axis)] for axis in range(len(axes))]
    if view.name != "memref.subview":
        return None
    offsets, sizes, strides = (
        mixed_operands(view, f"static_{key}", given)
        for key, given in zip(
            ("offsets", "sizes", "strides"), operand_groups(view)[1:], strict=True
        )
    )
    # Only axes of size 1 are dropped, and whichever they are, their subscript is 0.
    moving = [axis for axis, size in enumerate(sizes) if not isinstance(size, int) or size != 1]
    kept = [axis for axis, size in enumerate(view.result.type.shape) if size != 1]
    if inner is not None and len(kept) == len(moving):
        at = {axis: inner[own] for axis, own in zip(moving, kept, strict=True)}
    else:
        at = {axis: Polynomial.of(Offset(forms(sizes[axis]))) for axis in moving}
    steps = enumerate(zip(offsets, strides, strict=True))
    return [forms(start) + at.get(n, Polynomial()) * forms(step) for n, (start, step) in steps]


def _anywhere(memref: ir.Value) -> list[Polynomial]:
    return [Polynomial.of(Offset()) for _ in getattr(memref.type, "shape", ())]
