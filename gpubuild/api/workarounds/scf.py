"""Workarounds for the patterns and the lowering of `scf`."""

from __future__ import annotations

from mlir import ir

from gpubuild.api.ir.arithmetic import cast, compare, compute, select
from gpubuild.api.ir.builders import before, constant, retype_value
from gpubuild.api.ir.linalg import indexing_maps
from gpubuild.api.ir.queries import body_arguments, body_ops, constant_of, defining_op, users
from gpubuild.api.ir.tensors import empty_like
from gpubuild.api.workarounds.values import bits_of, opaque
from gpubuild.model.diagnostics import BuildError

_NARROWEST_INDUCTION = 32
_MAX_DEPTH = 8
_FOR_BOUNDS = 3
_UPDATES = ("tensor.insert", "tensor.insert_slice", "vector.transfer_write")
_FORALL_BOUNDS = ("LowerBound", "UpperBound", "Step")


def widen_induction_variable(loop: ir.Operation) -> None:
    """Count in a wider type, unless the trip count and the last increment fit in the loop's."""
    bounds = [loop.operands[n] for n in range(_FOR_BOUNDS)]
    type, is_unsigned = bounds[0].type, "unsignedCmp" in loop.attributes
    if not _may_overflow(bounds, bits_of(type), is_unsigned):
        return
    wide = ir.IntegerType.get_signless(max(2 * bits_of(type), _NARROWEST_INDUCTION))
    if isinstance(type, ir.IndexType):
        widen = narrow = "index_castui" if is_unsigned else "index_cast"
    else:
        widen, narrow = "extui" if is_unsigned else "extsi", "trunci"
    with before(loop):
        for position, bound in enumerate(bounds):
            loop.operands[position] = cast(widen, bound, wide)
    if is_unsigned:
        del loop.attributes["unsignedCmp"]
    retype_value(body_arguments(loop)[0], wide, f"arith.{narrow}")


def _may_overflow(bounds: list[ir.Value], bits: int, is_unsigned: bool) -> bool:
    """A dynamic loop of 32 bits or more is left alone: a wider type would cost registers."""
    low, high, step = map(constant_of, bounds)
    if low is None or high is None or step is None:
        if bits < _NARROWEST_INDUCTION:
            return True
        if bits > _NARROWEST_INDUCTION or (not is_unsigned and low is not None and low >= 0):
            return False
        return all(map(_may_fold, bounds))
    if is_unsigned:
        low, high, step = (number % 2**bits for number in (low, high, step))
    if step <= 0 or high <= low:
        return False
    last = high - 1 - (high - 1 - low) % step
    half = 1 << bits - 1
    return max(high - low, step) >= half or last + step >= half << is_unsigned


def _may_fold(value: ir.Value, depth: int = 0) -> bool:
    """Whether it is computed from constants alone, as far as a few ops show."""
    op = defining_op(value)
    if op is None or op.name.startswith(("gpu.", "memref.load", "func.call")):
        return False
    return depth == _MAX_DEPTH or all(_may_fold(each, depth + 1) for each in op.operands)


def may_resize(loop: ir.Operation) -> bool:
    return bool(_resized(loop))


def hide_shapes(loop: ir.Operation) -> None:
    for position in _resized(loop):
        start = loop.operands[_FOR_BOUNDS + position]
        if start.type.encoding is not None:
            continue  # MLIR cannot lower a select between sparse tensors
        with before(loop):
            loop.operands[_FOR_BOUNDS + position] = opaque(start, empty_like(start))


def _resized(loop: ir.Operation) -> list[int]:
    """The results that are tensors of dynamic sizes, unless each iteration only updates them."""
    body = loop.regions[0].blocks[0]
    return [
        position
        for position, type in enumerate(loop.results.types)
        if isinstance(type, ir.RankedTensorType)
        and not type.has_static_shape
        and _destination(body_ops(body)[-1].operands[position]) != body.arguments[1 + position]
    ]


def _destination(tensor: ir.Value) -> ir.Value:
    """The first of a chain of tensors that are each an update of the one before."""
    while (op := defining_op(tensor)) is not None:
        if op.name in _UPDATES:
            tensor = op.operands[1]
        elif op.name in ("scf.for", "scf.forall") or indexing_maps(op):
            tensor = op.operands[list(op.results).index(tensor) - len(op.results)]
        else:
            break
    return tensor


def sort_insertions(loop: ir.Operation) -> None:
    """Put the insertions in the order of the results."""
    written = _insertions(loop)
    if written != (ordered := sorted(written, key=lambda pair: pair[0])):
        for _, op in ordered:
            op.block.append(op)


def is_irregular(loop: ir.Operation) -> bool:
    """Whether some result has no insertion, or several."""
    return [position for position, _ in _insertions(loop)] != list(range(len(loop.results)))


def refuse_irregular(loop: ir.Operation) -> None:
    """With several iterations and no cast, the patterns leave it alone."""
    spans = zip(*(loop.attributes[f"static{key}"] for key in _FORALL_BOUNDS), strict=True)
    repeats = any(low >= 0 and high - low > step > 0 for low, high, step in spans)
    is_cast = any(defining_op(output, "tensor.cast") for output in loop.operands)
    if is_cast or not repeats:
        raise BuildError(
            "MLIR would canonicalize this `scf.forall` wrongly, since a result of it is not "
            "written exactly once",
            at=loop,
            help='canonicalize in a step with `passes = ["canonicalize"]`, and not in the script',
        )


def _insertions(loop: ir.Operation) -> list[tuple[int, ir.Operation]]:
    """Each `parallel_insert_slice` of an `scf.forall`, after the number of its result."""
    body = loop.regions[0].blocks[0]
    outputs = list(body.arguments)[len(body.arguments) - len(loop.results) :]
    return [(outputs.index(op.operands[1]), op) for op in body_ops(body_ops(body)[-1])]


def forward_once(loop: ir.Operation) -> bool:
    """Leave unused all but the first copy of a value that `scf.condition` forwards."""
    head, body = (region.blocks[0] for region in loop.regions)
    first: dict[ir.Value, int] = {}
    forwarded = list(body_ops(head)[-1].operands)[1:]
    for position, value in enumerate(forwarded):
        if (earlier := first.setdefault(value, position)) != position:
            body.arguments[position].replace_all_uses_with(body.arguments[earlier])
            loop.results[position].replace_all_uses_with(loop.results[earlier])
    return True


def hide_condition(loop: ir.Operation) -> None:
    end = body_ops(loop)[-1]
    condition = end.operands[0]
    if any(user.name == "scf.if" for user in users(condition)):
        with before(end):
            end.operands[0] = opaque(condition, compute("xori", condition, 1))


def narrow_cases(switch: ir.Operation) -> None:
    """Make the index fit in 32 bits, and still choose the same case."""
    index, cases = switch.operands[0], list(switch.attributes["cases"])
    low, high = min(cases, default=0) - 1, max(cases, default=0) + 1
    with before(switch):
        if max(-low, high) < 2**31:
            switch.operands[0] = compute("minsi", compute("maxsi", index, low), high)
            return
        chosen = constant(len(cases))
        for number, case in enumerate(cases):
            chosen = select(compare("eq", index, case), number, chosen)
    switch.operands[0] = chosen
    switch.attributes["cases"] = ir.DenseI64ArrayAttr.get(range(len(cases)))
