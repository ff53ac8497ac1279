"""`dma_start` and `dma_wait`, of `affine` and of `memref`, as plain copies.

The thread that starts a transfer does all of it at once, so there is nothing left to wait for.
"""

from __future__ import annotations

import functools
from itertools import islice

from mlir import ir

from gpubuild.api import BuildError, rewrite
from gpubuild.api.rewrite import Index, compute_index

_Place = tuple[ir.Value, list[ir.Value]]
"""A memref, and the indices of an element."""


def expand(ops: list[ir.Operation]) -> None:
    tags = []
    for op in ops:
        with rewrite.before(op):
            if op.name.endswith("start"):
                tags.append(_copy(op))
        op.erase()
    for tag in dict.fromkeys(tags):
        alloc, users = rewrite.defining_op(tag, "memref.alloc", "memref.alloca"), rewrite.users(tag)
        if alloc is not None and all(user.name == "memref.dealloc" for user in users):
            for op in (*users, alloc):
                op.erase()


def _copy(op: ir.Operation) -> ir.Value:
    """Returns the tag."""
    operands, is_affine = iter(op.operands), op.name.startswith("affine.")

    def place(key: str) -> _Place:
        memref = next(operands)
        if not is_affine:
            return memref, list(islice(operands, memref.type.rank))
        map = op.attributes[key].value
        inputs = list(islice(operands, map.n_inputs))
        return memref, [_apply(map.get_submap([n]), inputs) for n in range(len(map.results))]

    source, target = place("src_map"), place("dst_map")
    if is_affine:
        tag, count = place("tag_map")[0], next(operands)
    else:
        count, tag = next(operands), place("tag_map")[0]
    types = [memref.type.element_type for memref, _ in (source, target)]
    if types[0] != types[1]:
        message = f"this transfer is from a buffer of {types[0]} to one of {types[1]}"
        raise BuildError(message, at=op, help="copy between buffers of one element type")
    strided = list(operands)
    # A stride applies to the side in global memory, or else to the source.
    spaces = [rewrite.space_of(memref.type) for memref, _ in (source, target)]
    scatters = spaces[1] == "global" and spaces[0] != "global"

    def copy_element(number: ir.Value, _: list[ir.Value]) -> list[ir.Value]:
        offset: Index = number
        if strided:
            stride, run = strided
            row = compute_index("muli", compute_index("divui", number, run), stride)
            offset = compute_index("addi", row, compute_index("remui", number, run))
        value = rewrite.load(*_element(source, number if scatters else offset))
        rewrite.store(value, *_element(target, offset if scatters else number))
        return []

    rewrite.loop((0, count, 1), [], copy_element)
    return tag


def _apply(map: ir.AffineMap, inputs: list[ir.Value]) -> ir.Value:
    attribute = ir.AffineMapAttr.get(map)
    return rewrite.create("affine.apply", inputs, [ir.IndexType.get()], map=attribute).result


def _element(start: _Place, distance: Index) -> tuple[ir.Value, list[Index]]:
    """The element that comes this many after `start`, going row by row."""
    memref, first = start
    indices: list[Index] = list(first)
    add = functools.partial(compute_index, "addi")
    for axis in reversed(range(1, len(indices))):
        size, total = rewrite.size_of(memref, axis), add(indices[axis], distance)
        indices[axis], distance = (compute_index(name, total, size) for name in ("remui", "divui"))
    if indices:
        indices[0] = add(indices[0], distance)
    return memref, indices
