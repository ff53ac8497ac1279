"""Pads and concatenations as one `linalg.generic` that selects the source of each element.

That is one launch, or none if it fuses, where inserting slices takes one for each operand.
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import (
    Index,
    compare_indices,
    compute_index,
    create_slice,
    empty_tensor,
    generate,
    size_of,
)

_MOST_PARTS = 16  # each is an argument of the kernel


def _pad(op: ir.Operation) -> ir.Value | None:
    """None unless the padding is one value."""
    *others, end = rewrite.body_ops(op)
    is_subscript = end.operands[0] in rewrite.body_arguments(op)
    if is_subscript or any(other.name != "arith.constant" for other in others):
        return None
    for constant in others:
        constant.move_before(op)
    return _pad_with(op, end.operands[0])


def _is_computed(part: ir.Value) -> bool:
    """Whether a linalg op gives it, which can then write into its slice of the result."""
    producer = rewrite.defining_op(part)
    return producer is not None and producer.name.startswith("linalg.")


def _pad_with(op: ir.Operation, padding: ir.Value) -> ir.Value:
    """A negative amount cuts the source short, as it does in PyTorch."""
    (source,), *groups = rewrite.operand_groups(op)
    lows, highs = (
        rewrite.mixed_operands(op, f"static_{side}", group)
        for side, group in zip(("low", "high"), groups, strict=True)
    )
    sizes = [size_of(source, axis) for axis in range(source.type.rank)]

    def size(axis: int) -> Index:
        return compute_index("addi", sizes[axis], compute_index("addi", lows[axis], highs[axis]))

    def element(at: list[ir.Value]) -> ir.Value:
        point = [compute_index("subi", index, low) for index, low in zip(at, lows, strict=True)]
        inside = rewrite.all_of(
            compare_indices("ult", index, size)
            for index, size, *amounts in zip(point, sizes, lows, highs, strict=True)
            if not all(isinstance(amount, int) and amount <= 0 for amount in amounts)
        )
        sides = (lambda: [rewrite.load(source, point)], lambda: [padding])
        return rewrite.branch(inside, [padding.type], *sides)[0]

    return generate(empty_tensor(op.result.type, size), element)


def _concat(op: ir.Operation) -> ir.Value:
    """As inserted slices, if each operand can be computed in place or there are too many."""
    parts, type, along = list(op.operands), op.result.type, op.attributes["dim"].value
    starts: list[Index] = [0]
    for part in parts:
        starts.append(compute_index("addi", starts[-1], size_of(part, along)))
    whole = empty_tensor(type, lambda a: starts[-1] if a == along else size_of(parts[0], a))

    def search(low: int, high: int, at: list[ir.Value]) -> list[ir.Value]:
        if high - low == 1:
            within = compute_index("subi", at[along], starts[low])
            return [rewrite.load(parts[low], [*at[:along], within, *at[along + 1 :]])]
        middle = (low + high) // 2
        sides = (lambda: search(low, middle, at), lambda: search(middle, high, at))
        is_left = compare_indices("ult", at[along], starts[middle])
        return rewrite.branch(is_left, [type.element_type], *sides)

    needs_no_copy = len(set(parts)) == len(parts) and all(map(_is_computed, parts))
    if not needs_no_copy and len(parts) <= _MOST_PARTS:
        return generate(whole, lambda at: search(0, len(parts), at)[0])
    for part, start in zip(parts, starts, strict=False):
        # Not static: MLIR refuses a static offset at the very end, where an empty part may be.
        offsets = [rewrite.index_value(start) if axis == along else 0 for axis in range(type.rank)]
        sizes = [size_of(part, axis) for axis in range(type.rank)]
        whole = create_slice("tensor.insert_slice", [part, whole], [type], offsets, sizes).result
    return whole


REWRITES = {"tensor.concat": _concat, "tensor.pad": _pad}
