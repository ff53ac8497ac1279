"""A view's root buffer, and what kind of buffer that is."""

from __future__ import annotations

import math
from itertools import combinations, starmap

from mlir import ir

from gpubuild.api.analysis.control.flow import sources
from gpubuild.api.ir.operands import view_source
from gpubuild.api.ir.queries import defining_op, is_inside
from gpubuild.api.ir.types import describe_type

ALLOCATIONS = ("memref.alloc", "memref.alloca", "gpu.alloc")
"""The ops whose first result is a new buffer."""

_MAX_SOURCES = 32
_UNCONFINED = ("memref.reinterpret_cast", "memref.extract_strided_metadata")
_SAME_ELEMENTS = tuple(
    f"memref.{name}" for name in ("assume_alignment", "cast", "memory_space_cast", "transpose")
)


def root_of(memref: ir.Value, within: ir.Operation | None = None) -> ir.Value:
    """The buffer under all of its views, or under those that are defined in `within`."""
    return views[-1].operands[0] if (views := view_chain(memref, within)) else memref


def view_chain(memref: ir.Value, within: ir.Operation | None = None) -> list[ir.Operation]:
    """The view ops that lead to it from `root_of(memref, within)`, the last one first."""
    views = []
    while (source := view_source(memref)) is not None:
        if within is not None and not is_inside(memref, within):
            break
        views.append(memref.owner.operation)
        memref = source
    return views


def is_confined(view: ir.Operation) -> bool:
    """Whether a view has only elements of its source, unlike a `memref.reinterpret_cast`."""
    return view.name not in _UNCONFINED


def is_allocation(memref: ir.Value) -> bool:
    """Whether it is the result of one of `ALLOCATIONS`."""
    return defining_op(memref, *ALLOCATIONS) is not None


def is_whole(memref: ir.Value) -> bool:
    """Whether it is all of its buffer, so that no view of it can reach further."""
    is_buffer = defining_op(memref, *ALLOCATIONS, "memref.get_global") is not None
    return is_buffer and describe_type(memref.type).strides is None


def overlaps_itself(memref: ir.Value) -> bool | None:
    """Whether two of its elements may have one address. None if only the run time can tell."""
    if (verdict := _layout_overlaps(memref.type)) is not None:
        return verdict
    pending = [memref]
    for each in pending:  # the list grows
        if (verdict := _layout_overlaps(each.type)) is False:
            continue
        op = defining_op(each)
        more = [op.operands[0]] if op is not None and _is_injective(op) else sources(each)
        if verdict or more is None or len(pending) > _MAX_SOURCES:
            return None
        pending += [value for value in more if value not in pending]
    return False


def _is_injective(view: ir.Operation) -> bool:
    if view.name == "memref.subview":
        strides = list(view.attributes["static_strides"])
        return 0 not in strides and ir.ShapedType.get_dynamic_size() not in strides
    return view.name in (*_SAME_ELEMENTS, "memref.collapse_shape", "memref.expand_shape")


def _layout_overlaps(type: ir.Type) -> bool | None:
    """Elements are distinct if each stride exceeds the extent of all smaller ones."""
    layout = describe_type(type)
    if layout.shape is None or layout.kind != "memref":
        return None
    if layout.strides is None or 0 in layout.shape:
        return False
    axes = [pair for pair in zip(layout.strides, layout.shape, strict=True) if pair[1] != 1]
    known = sorted(((abs(s), n) for s, n in axes if s is not None), key=lambda axis: axis[0])
    if any(stride == 0 for stride, _ in known) or any(starmap(_meet, combinations(known, 2))):
        return True
    extent, is_certain = 0, len(known) == len(axes)
    for number, (stride, size) in enumerate(known):
        is_certain &= stride > extent and (size is not None or number == len(known) - 1)
        extent += stride * ((size or 2) - 1)
    is_static_pair = len(known) == len(axes) == 2 and None not in layout.shape
    return False if is_certain or is_static_pair else None


def _meet(one: tuple[int, int | None], other: tuple[int, int | None]) -> bool:
    """Whether two axes, each a stride and a size, both reach a common multiple of their strides."""
    common = math.lcm(one[0], other[0])
    return all(common // stride < (size or 2) for stride, size in (one, other))
