"""Workarounds for slices and subviews: above all those that drop dimensions, by MLIR's guess."""

from __future__ import annotations

from mlir import ir

from gpubuild.api.ir.builders import after, before, constant, create, replace_op
from gpubuild.api.ir.indices import create_slice
from gpubuild.api.ir.queries import constant_of, mixed_operands, operand_groups
from gpubuild.api.workarounds.values import opaque

SLICES = (
    *("memref.subview", "tensor.extract_slice"),
    *("tensor.insert_slice", "tensor.parallel_insert_slice"),
)
_STATICS = ("static_offsets", "static_sizes", "static_strides")


def extract_at_full_rank(op: ir.Operation) -> None:
    type = op.result.type
    if len(op.operands) == 1 or not (kept := _kept_if_ambiguous(op, op.operands[0].type, type)):
        return
    op.result.set_type(_full_rank(op, type))
    with after(op):
        groups = _reassociation(kept, op.result.type.rank)
        collapse = create("tensor.collapse_shape", [op.result], [type], reassociation=groups)
    op.result.replace_all_uses_except(collapse.result, collapse)


def insert_at_full_rank(op: ir.Operation) -> None:
    source, whole = op.operands[0], op.operands[1].type
    if len(op.operands) == 2 or not (kept := _kept_if_ambiguous(op, whole, source.type)):
        return
    with before(op.parent if op.parent.name == "scf.forall.in_parallel" else op):
        op.operands[0] = create(
            "tensor.expand_shape",
            [source, *operand_groups(op)[3]],
            [_full_rank(op, source.type)],
            reassociation=_reassociation(kept, whole.rank),
            static_output_shape=op.attributes["static_sizes"],
        ).result


def reset_unit_strides(op: ir.Operation) -> None:
    steps = list(op.attributes["static_strides"])
    pairs = zip(op.attributes["static_sizes"], steps, strict=True)
    needed = [1 if size == 1 and not _is_dynamic(step) else step for size, step in pairs]
    if needed != steps:
        op.attributes["static_strides"] = ir.DenseI64ArrayAttr.get(needed)


def hide_empty_offsets(op: ir.Operation) -> None:
    """The verifier holds a static offset to its axis, even if the slice may have no elements."""
    sizes = list(op.attributes["static_sizes"])
    if not any(size == 0 or _is_dynamic(size) for size in sizes):
        return
    sources = list(op.operands)[: 2 if "insert" in op.name else 1]
    starts, steps = (op.attributes[key] for key in ("static_offsets", "static_strides"))
    axes = zip(sources[-1].type.shape, starts, sizes, steps, strict=True)
    if not (outside := [number for number, axis in enumerate(axes) if _seems_outside(*axis)]):
        return
    groups = zip(_STATICS, operand_groups(op)[-3:], strict=True)
    offsets, *others = (list(mixed_operands(op, name, group)) for name, group in groups)
    with before(op.parent if op.parent.name == "scf.forall.in_parallel" else op):
        for axis in outside:
            offsets[axis] = opaque(constant(starts[axis]), constant(starts[axis] + 1))
    types = list(op.results.types)
    with before(op):
        if op.name == "memref.subview":
            (type,), unknown = types, ir.ShapedType.get_dynamic_stride_or_offset()
            layout = ir.StridedLayoutAttr.get(unknown, type.get_strides_and_offset()[0])
            loose = ir.MemRefType.get(type.shape, type.element_type, layout, type.memory_space)
            view = create_slice(op.name, sources, [loose], offsets, *others).result
            new = create("memref.cast", [view], types)
        else:
            new = create_slice(op.name, sources, types, offsets, *others)
    replace_op(op, list(new.results))


def _seems_outside(length: int, start: int, size: int, step: int) -> bool:
    if _is_dynamic(length) or _is_dynamic(start):
        return False
    is_static = not _is_dynamic(size) and not _is_dynamic(step)
    return start >= length or (is_static and start + (size - 1) * step >= length)


def drop_leading_dimensions(op: ir.Operation) -> None:
    """Transpose the source so that the dropped dimensions come first, as MLIR guesses."""
    source, type = op.operands[0], op.result.type
    whole = source.type
    if type.rank == whole.rank or not any(n == 1 or _is_dynamic(n) for n in type.shape):
        return
    if set(op.attributes["static_strides"]) != {1}:
        drop_leading_dimensions(_split_off_strides(op))
        return
    if not (kept := _kept_if_ambiguous(op, whole, type)):
        return
    dropped = [axis for axis in range(whole.rank) if axis not in kept]
    strides, offset = whole.get_strides_and_offset()
    if not any(strides[k] == strides[d] for k in kept[:-1] for d in dropped if k < d):
        return
    order = [*dropped, *kept]
    layout = ir.StridedLayoutAttr.get(offset, [strides[axis] for axis in order])
    shape = [whole.shape[axis] for axis in order]
    moved = ir.MemRefType.get(shape, whole.element_type, layout, whole.memory_space)
    groups = zip(_STATICS, operand_groups(op)[1:], strict=True)
    entries = [mixed_operands(op, name, group) for name, group in groups]
    with before(op):
        permutation = ir.AffineMapAttr.get(ir.AffineMap.get_permutation(order))
        view = create("memref.transpose", [source], [moved], permutation=permutation).result
        new = create_slice(op.name, [view], [type], *([each[n] for n in order] for each in entries))
    replace_op(op, [new.result])


def _split_off_strides(op: ir.Operation) -> ir.Operation:
    """MLIR compares the strides of source and result, so a subview with strides keeps its rank."""
    whole, type, sizes = op.operands[0].type, op.result.type, op.attributes["static_sizes"]
    offset, steps = type.get_strides_and_offset()[1], op.attributes["static_strides"]
    every = [
        _times(stride, step)
        for stride, step in zip(whole.get_strides_and_offset()[0], steps, strict=True)
    ]
    layout = ir.StridedLayoutAttr.get(offset, every)
    with after(op):
        op.result.set_type(
            ir.MemRefType.get(list(sizes), type.element_type, layout, type.memory_space)
        )
        entries = mixed_operands(op, "static_sizes", operand_groups(op)[2])
        new = create_slice(op.name, [op.result], [type], [0] * whole.rank, entries)
    op.result.replace_all_uses_except(new.result, new)
    return new


def _times(left: int, right: int) -> int:
    dynamic = [number for number in (left, right) if _is_dynamic(number)]
    return dynamic[0] if dynamic and left and right else left * right


def _kept_if_ambiguous(op: ir.Operation, whole: ir.ShapedType, part: ir.ShapedType) -> list[int]:
    """The axes that `part` keeps, if dropping an earlier one of size 1 would give another shape."""
    if part.rank == whole.rank or part.rank < 2:
        return []
    sizes, shape = list(op.attributes["static_sizes"]), part.shape
    kept: list[int] = []
    for axis in reversed(range(len(sizes))):
        if len(kept) < len(shape) and sizes[axis] == shape[-1 - len(kept)]:
            kept.append(axis)
    kept.reverse()
    last_dropped = max(axis for axis in range(len(sizes)) if axis not in kept)
    earlier = [sizes[axis] for axis in kept if axis < last_dropped]
    units = [n for n, size in enumerate(earlier) if size == 1 or _is_dynamic(size)]
    return kept if units and any(size != 1 for size in earlier[units[0] + 1 :]) else []


def _is_dynamic(number: int) -> bool:
    return bool(ir.ShapedType.is_dynamic_size(number))


def _full_rank(op: ir.Operation, type: ir.RankedTensorType) -> ir.RankedTensorType:
    sizes = list(op.attributes["static_sizes"])
    return ir.RankedTensorType.get(sizes, type.element_type, type.encoding, op.location)


def _reassociation(kept: list[int], rank: int) -> str:
    starts = [0, *kept[1:], rank]
    return str([list(range(starts[n], starts[n + 1])) for n in range(len(kept))])


def may_be_strided(op: ir.Operation) -> bool:
    return any(stride != 1 for stride in op.attributes["static_strides"])


def may_crop(pad: ir.Operation) -> bool:
    amounts = [*pad.attributes["static_low"], *pad.attributes["static_high"]]
    amounts += [constant_of(value) or 0 for value in list(pad.operands)[1:]]
    return any(amount < 0 and not _is_dynamic(amount) for amount in amounts)
