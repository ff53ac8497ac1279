"""Joining dimensions that lie one behind the other in memory, so that threads need not divide."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.kernel import Nest
from gpubuild.api.rewrite import Number
from gpubuild_parallel.indices import size_of
from gpubuild_parallel.mapping.vectorization import MEMREF_AT, subscripts_of


def collapse(
    nest: Nest, variables: Sequence[ir.Value], extents: Sequence[Number], covers: bool
) -> list[Number]:
    """Returns new extents for the variables, which go from the slowest to the fastest.

    The nest `covers` its memrefs if a variable's extent is the size of each axis that it indexes.
    """
    result = list(extents)
    moving = [n for n, extent in enumerate(extents) if extent.known != 1]
    runs = [moving[:1]]
    for outer, inner in itertools.pairwise(moving):
        if _are_one(nest, variables[outer], variables[inner], extents[inner], covers):
            runs[-1].append(inner)
        else:
            runs.append([inner])
    for *outers, inner in (run for run in runs if len(run) > 1):
        for outer in outers:
            result[inner], result[outer] = result[inner] * result[outer], Number(1)
        for access in rewrite.users(variables[inner]):
            at = subscripts_of(access)
            sizes = {at.index(variables[n]): result[n] for n in (*outers, inner)}
            number = MEMREF_AT[access.name]
            access.operands[number] = _resized(access.operands[number], sizes)
    return result


def _are_one(nest: Nest, outer: ir.Value, inner: ir.Value, extent: Number, covers: bool) -> bool:
    accesses = rewrite.users(inner)
    if set(accesses) != set(rewrite.users(outer)):
        return False
    for access in accesses:
        if access.name not in MEMREF_AT:
            return False
        memref, at = access.operands[MEMREF_AT[access.name]], subscripts_of(access)
        uses = [value for value in access.operands if value in (outer, inner)]
        if rewrite.is_inside(memref, nest.root) or len(uses) != 2 or not {outer, inner} <= set(at):
            return False
        slow, fast = at.index(outer), at.index(inner)
        layout = rewrite.describe_type(memref.type)
        if layout.strides is None:
            sizes = layout.shape or ()
            is_whole = covers or (extent.known is not None and sizes[fast] == extent.known)
            if not (is_whole and slow < fast and set(sizes[slow + 1 : fast]) <= {1}):
                return False
        elif (
            (step := layout.strides[fast]) is None
            or extent.known is None
            or layout.strides[slow] != step * extent.known
        ):
            return False
    return True


def _resized(memref: ir.Value, changed: dict[int, Number]) -> ir.Value:
    type, unknown = memref.type, ir.ShapedType.get_dynamic_size()
    sizes = [changed.get(axis) or size_of(memref, axis) for axis in range(type.rank)]
    static_strides, static_offset = type.get_strides_and_offset()
    resized = ir.MemRefType.get(
        [unknown if size.known is None else size.known for size in sizes],
        type.element_type,
        ir.StridedLayoutAttr.get(static_offset, static_strides),
        type.memory_space,
    )
    offset, strides = rewrite.offset_and_strides(memref)
    return rewrite.reinterpret(memref, resized, offset, [size.folded for size in sizes], strides)
