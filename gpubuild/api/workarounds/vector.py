"""Workarounds for the folds and patterns of `vector`, most of which overlook a mask."""

from __future__ import annotations

import math
from itertools import pairwise

from mlir import ir

from gpubuild.api.ir.arithmetic import compute, select
from gpubuild.api.ir.builders import after, before, constant, create, replace_op
from gpubuild.api.ir.queries import body_ops, constant_of, defining_op, operand_groups
from gpubuild.api.ir.types import with_element
from gpubuild.api.tags import Tag
from gpubuild.api.workarounds.values import opaque

_SELECTED = Tag("mask_selected", bool)
_IDENTITIES = {"maximumf": -math.inf, "minimumf": math.inf}
TRANSFERS = ("vector.transfer_read", "vector.transfer_write")


def unwrap_mask(region: ir.Operation) -> None:
    """Take a transfer on a tensor out of its `vector.mask`, and give it the mask as an operand."""
    op, mask = body_ops(region)[0], region.operands[0]
    if op.name in TRANSFERS and _is_on_tensor(op):
        segments = [*list(op.attributes["operandSegmentSizes"])[:3], 1]
        attributes = {name: op.attributes[name] for name in op.attributes}
        attributes["operandSegmentSizes"] = segments
        with before(region):
            new = create(op.name, [*op.operands, mask], [op.result.type], **attributes)
            result = new.result
            if len(region.operands) > 1:
                result = select(_lanes(new), result, region.operands[1])
        replace_op(region, [result])
        repeat_mask(new)


def select_accumulator(op: ir.Operation) -> None:
    """Where each element is reduced by itself, reduce them all, and apply the mask afterwards."""
    region = op.parent
    if region.name == "vector.mask" and len(op.operands) == 2 and _keeps_every_element(op):
        mask = region.operands[0]
        type, bit = op.result.type, mask.type.element_type
        with before(region):
            if isinstance(type, ir.VectorType):
                chosen = create("vector.shape_cast", [mask], [with_element(type, bit)])
            else:
                first = ir.DenseI64ArrayAttr.get([0] * mask.type.rank)
                chosen = create("vector.extract", [mask], [bit], static_position=first)
            result = select(chosen.result, op.clone().operation.result, op.operands[1])
        replace_op(region, [result])


def _keeps_every_element(reduction: ir.Operation) -> bool:
    source, result = reduction.operands[0].type, reduction.result.type
    return math.prod(source.shape) == math.prod(
        getattr(result, "shape", ())
    ) and source.scalable == getattr(result, "scalable", False)


def repeat_mask(transfer: ir.Operation) -> None:
    """Repeat the mask in an `arith.select`, which separates a read from the write of its vector."""
    if not _is_on_tensor(transfer) or _SELECTED.is_on(transfer):
        return
    groups = operand_groups(transfer)
    if not groups[3]:
        return
    _SELECTED.set(transfer)
    vector = _vector_of(transfer)
    if transfer.name == "vector.transfer_write":
        with before(transfer):
            transfer.operands[0] = select(_lanes(transfer), vector, constant(0, vector.type))
    else:
        with after(transfer):
            padding = create("vector.broadcast", groups[2], [vector.type]).result
            chosen = select(_lanes(transfer), vector, padding)
        vector.replace_all_uses_except(chosen, chosen.owner.operation)


def keep_unwritten(write: ir.Operation) -> None:
    """Unless it covers its tensor, hide that a write starts at 0: then the rest is kept."""
    if not _is_on_tensor(write):
        return
    (vector,), (tensor,), indices, mask = operand_groups(write)
    is_whole = vector.type.shape == tensor.type.shape and _axes(write) == list(range(len(indices)))
    is_masked = write.parent.name == "vector.mask"
    if (mask or is_masked or not is_whole) and set(map(constant_of, indices)) == {0}:
        with before(write.parent if is_masked else write):
            write.operands[2] = compute("addi", indices[0], indices[0])


def _axes(transfer: ir.Operation) -> list[int]:
    """The tensor's axis for each of the vector's, or -1 for a broadcast."""
    results = transfer.attributes["permutation_map"].value.results
    return [getattr(result, "position", -1) for result in results]


def _is_on_tensor(transfer: ir.Operation) -> bool:
    base = transfer.operands[TRANSFERS.index(transfer.name)]
    return isinstance(base.type, ir.RankedTensorType)


def _vector_of(transfer: ir.Operation) -> ir.Value:
    return transfer.result if transfer.name == "vector.transfer_read" else transfer.operands[0]


def _lanes(transfer: ir.Operation) -> ir.Value:
    """The mask in the shape of the vector. It is given in the order of the tensor's axes."""
    (mask,), type = operand_groups(transfer)[3], _vector_of(transfer).type
    order = sorted(range(type.rank), key=_axes(transfer).__getitem__)  # broadcast axes first

    def masks(axes: list[int]) -> ir.Type:
        shape, scalable = ([each[n] for n in axes] for each in (type.shape, type.scalable_dims))
        return ir.VectorType.get(shape, mask.type.element_type, scalable=scalable)

    if not order:
        return create("vector.shape_cast", [mask], [masks([])]).result
    whole = create("vector.broadcast", [mask], [masks(order)]).result
    back = ir.DenseI64ArrayAttr.get([order.index(axis) for axis in range(type.rank)])
    return create("vector.transpose", [whole], [masks(sorted(order))], permutation=back).result


def slice_every_axis(op: ir.Operation) -> None:
    """List the trailing axes that an `extract_strided_slice` takes whole."""
    rest = op.result.type.shape[len(op.attributes["sizes"]) :]
    if rest:
        word = ir.IntegerType.get_signless(64)
        for name, more in (
            ("offsets", [0] * len(rest)),
            ("sizes", rest),
            ("strides", [1] * len(rest)),
        ):
            numbers = [ir.IntegerAttr.get(word, number) for number in more]
            op.attributes[name] = ir.ArrayAttr.get([*op.attributes[name], *numbers])


def make_identity_explicit(op: ir.Operation) -> None:
    vector, region, kind = op.operands[0], op.parent, _kind(op)
    attributes = {name: op.attributes[name] for name in op.attributes}
    if region.name == "vector.mask" and kind in _IDENTITIES:
        with before(region):
            operands = [select(region.operands[0], vector, _IDENTITIES[kind]), *op.operands[1:]]
            replace_op(region, create(op.name, operands, [op.result.type], **attributes).results)
    elif kind == "add" and len(op.operands) == 1 and isinstance(op.result.type, ir.FloatType):
        with before(region if region.name == "vector.mask" else op):
            zero = constant(-0.0, op.result.type)
        with before(op):
            replace_op(op, create(op.name, [vector, zero], [zero.type], **attributes).results)


def hide_accumulator(op: ir.Operation) -> None:
    start = op.operands[2]
    if _kind(op) != "add" and not defining_op(start, "arith.select"):
        with before(op.parent if op.parent.name == "vector.mask" else op):
            op.operands[2] = opaque(start, constant(1, start.type))


def stretches_inner_axis(broadcast: ir.Operation) -> bool:
    shape = getattr(broadcast.operands[0].type, "shape", ())
    return any(outer > 1 and inner == 1 for outer, inner in pairwise(shape))


def hide_result(op: ir.Operation) -> None:
    with after(op):
        copy = opaque(op.result, constant(1, op.result.type))
    op.result.replace_all_uses_except(copy, copy.owner.operation)


def _kind(op: ir.Operation) -> str:
    return str(op.attributes["kind"]).removeprefix("#vector.kind<")[:-1]
