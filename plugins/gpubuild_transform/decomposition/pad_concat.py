"""Pads and concatenations as one op that chooses the source of each element.

That is one launch, or none if it fuses, where filling in slices takes one for each part.
"""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import Index, compare_indices, compute_index, size_of
from gpubuild_transform.decomposition.data_movement import empty, generate

_MOST_PARTS = 16  # each is an argument of the kernel


def choose_elements(op: ir.Operation) -> ir.Value | None:
    """The result of a `tensor.pad` or a `tensor.concat`; None if slices do as well."""
    if op.name == "tensor.pad":
        *others, end = (inner.operation for inner in op.regions[0].blocks[0].operations)
        if any(o.name != "arith.constant" for o in others) or _is_argument_of(end.operands[0], op):
            return None
        for constant in others:
            constant.move_before(op)
        return _pad(op, end.operands[0])
    parts = list(op.operands)
    needs_no_copy = len(set(parts)) == len(parts) and all(map(_is_computed, parts))
    if needs_no_copy or len(parts) > _MOST_PARTS:
        return None
    return _concat(parts, op.result.type, op.attributes["dim"].value)


def _is_argument_of(value: ir.Value, op: ir.Operation) -> bool:
    return value in list(op.regions[0].blocks[0].arguments)


def _is_computed(part: ir.Value) -> bool:
    """Then it can be computed in its slice of the whole."""
    origin = rewrite.defining_op(part)
    return origin is not None and origin.name.startswith("linalg.")


def _pad(op: ir.Operation, padding: ir.Value) -> ir.Value:
    """A negative amount cuts the source short, as it does in PyTorch."""
    (source,), *groups = rewrite.operand_groups(op)
    lows, highs = (
        _mixed(op.attributes[f"static_{side}"], group)
        for side, group in zip(("low", "high"), groups, strict=True)
    )
    sizes = [size_of(source, axis) for axis in range(source.type.rank)]

    def size(axis: int) -> ir.Value:
        added = compute_index("addi", lows[axis], highs[axis])
        return rewrite.index_value(compute_index("addi", sizes[axis], added))

    def element(at: list[ir.Value]) -> ir.Value:
        place = [compute_index("subi", index, low) for index, low in zip(at, lows, strict=True)]
        inside = rewrite.all_of(
            compare_indices("ult", index, size)
            for index, size, *amounts in zip(place, sizes, lows, highs, strict=True)
            if not all(isinstance(amount, int) and amount <= 0 for amount in amounts)
        )
        sides = (lambda: [rewrite.load(source, place)], lambda: [padding])
        return rewrite.branch(inside, [padding.type], *sides)[0]

    return generate(empty(op.result.type, size), element)


def _mixed(static: Sequence[int], dynamic: Sequence[ir.Value]) -> list[Index]:
    given, unknown = iter(dynamic), ir.ShapedType.get_dynamic_size()
    return [next(given) if number == unknown else number for number in static]


def _concat(parts: list[ir.Value], type: ir.Type, joined: int) -> ir.Value:
    starts: list[Index] = [0]
    for part in parts:
        starts.append(compute_index("addi", starts[-1], size_of(part, joined)))

    def size(axis: int) -> ir.Value:
        return rewrite.index_value(starts[-1] if axis == joined else size_of(parts[0], axis))

    def among(low: int, high: int, at: list[ir.Value]) -> list[ir.Value]:
        if high - low == 1:
            within = compute_index("subi", at[joined], starts[low])
            return [rewrite.load(parts[low], [*at[:joined], within, *at[joined + 1 :]])]
        middle = (low + high) // 2
        sides = (lambda: among(low, middle, at), lambda: among(middle, high, at))
        is_early = compare_indices("ult", at[joined], starts[middle])
        return rewrite.branch(is_early, [type.element_type], *sides)

    return generate(empty(type, size), lambda at: among(0, len(parts), at)[0])
