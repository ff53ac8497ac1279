"""Any linalg op, on dense copies of its sparse operands.

Where it matters which entries are stored, each tensor has a mask that says so, and each value in
the body a flag. A value that is not present is zero. Where a semiring op's region is empty, a
dense output keeps its element.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import body_arguments, body_ops, is_sparse, reduction_loops, with_element
from gpubuild_sparse.analysis import semirings
from gpubuild_sparse.builders.scalars import (
    Array,
    Scalar,
    Scalars,
    all_of,
    any_of,
    bits,
    boolean,
    branch,
    scalar,
    select,
    values_of,
)
from gpubuild_sparse.builders.tensors import copied, empty, is_empty, is_zero
from gpubuild_sparse.formats.construction import construct
from gpubuild_sparse.formats.entries import entries_of
from gpubuild_sparse.formats.parts import from_parts, parts_of, sizes_of, zeros_like
from gpubuild_sparse.formats.storage import Storage
from gpubuild_sparse.formats.types import compressed_type, dense_type
from gpubuild_sparse.ops.convert import converted
from gpubuild_sparse.routes import Router

_Side = Callable[[], Scalars]


def compute_densely(op: ir.Operation, router: Router) -> None:
    """Replace `op`, at whose place the insertion point is."""
    first = len(op.operands) - len(op.results)
    if not semirings.has_semiring(op) and not any(map(is_sparse, op.results.types)):
        for index, value in enumerate(op.operands):
            if is_sparse(value.type):
                op.operands[index] = converted(router, op, value, dense_type(value.type))
        return
    operands, maps = list(op.operands), rewrite.indexing_maps(op)
    masked = [index for index, value in enumerate(operands) if is_sparse(value.type)]
    pairs = {index: _with_mask(operands[index], op, router) for index in masked}
    # Each operand, and then each mask, but the inputs of both before the outputs.
    slots = [(n, False) for n in range(len(operands))] + [(n, True) for n in masked]
    slots.sort(key=lambda slot: slot[0] >= first)
    values = [pairs[n][is_mask] if n in pairs else operands[n] for n, is_mask in slots]
    count = sum(n < first for n, _ in slots)
    new = rewrite.create_generic(
        values[:count], values[count:], [maps[n] for n, _ in slots], reduction_loops(op)
    )
    with ir.InsertionPoint(block := rewrite.add_body(new)):
        arguments = dict(zip(slots, map(Scalar, block.arguments), strict=True))
        body = _Body(op, [arguments[index, False] for index in range(first, len(operands))])
        for index, old in enumerate(body_arguments(op)):
            mask = arguments.get((index, True))
            body.define(old, arguments[index, False], None if mask is None else mask.differs(0))
        ends = body.move()
        yielded = [
            ends[n - first][1].to(bits(8)) if is_mask else ends[n - first][0]
            for n, is_mask in slots[count:]
        ]
        rewrite.create("linalg.yield", values_of(*yielded))
    made = dict(zip(slots[count:], new.results, strict=True))
    keeps_zeros = any(index < first or not is_empty(operands[index]) for index in masked)
    results = [
        _sparsified(made[n, False], made[n, True] if keeps_zeros else None, operands[n].type)
        if n in masked
        else made[n, False]
        for n in range(first, len(operands))
    ]
    rewrite.replace_op(op, results)


def _with_mask(tensor: ir.Value, op: ir.Operation, router: Router) -> tuple[ir.Value, ir.Value]:
    type, byte, convert = tensor.type, bits(8), partial(converted, router, op)
    if is_empty(tensor):
        plain = dense_type(type)
        return zeros_like(tensor, plain), zeros_like(tensor, with_element(plain, byte))
    if Storage.of(type).has_repeats:
        tensor = convert(tensor, type := compressed_type(type))
    *indices, stored = parts_of(tensor)
    ones = rewrite.filled(empty([Array(stored).size()], byte), rewrite.constant(1, byte))
    pattern = from_parts([*indices, ones], with_element(type, byte))
    return convert(tensor, dense_type(type)), convert(pattern, dense_type(pattern.type))


def _sparsified(values: ir.Value, mask: ir.Value | None, type: ir.Type) -> ir.Value:
    entries = entries_of(values)
    if mask is None:
        return construct(entries.without_zeros(), sizes_of(values), type)
    flags = Array(copied(mask))
    stored = entries.where(lambda at, _: flags.load(*at).differs(0))
    return construct(stored, sizes_of(values), type)


class _Body:
    """Moves the body of a linalg op to the insertion point, with a flag for each value."""

    def __init__(self, op: ir.Operation, outputs: Scalars) -> None:
        self._op, self._outputs = op, outputs
        self._flags: dict[ir.Value, Scalar] = {}

    def define(self, old: ir.Value, new: Scalar, flag: Scalar | None) -> None:
        old.replace_all_uses_with(new.value)
        if flag is not None:
            self._flags[new.value] = flag

    def move(self) -> list[tuple[Scalar, Scalar]]:
        """The new value of each output, and its flag."""
        *body, end = body_ops(self._op)
        semiring_ops = [rewrite.defining_op(value, *semirings.SEMIRING) for value in end.operands]
        for inner in body:
            if inner.name in semirings.SEMIRING:
                self.define(inner.result, *self._semiring(inner))
            else:
                rewrite.move_here([inner])
                self._plain(inner)
        ends, values = [], map(Scalar, end.operands)
        for value, old, semiring in zip(values, self._outputs, semiring_ops, strict=True):
            flag = self._flag(value)
            keeps_old = old.value not in self._flags or reduction_loops(self._op)
            if semiring is not None and keeps_old:
                value, flag = select(flag, value, old), flag | self._flag(old)
            ends.append((value, flag))
        return ends

    def _flag(self, value: Scalar) -> Scalar:
        return self._flags.get(value.value) or boolean(True)

    def _plain(self, op: ir.Operation) -> None:
        operands = list(op.operands)[op.name == "arith.select" :]
        flags = [self._flags.get(value) for value in operands if not is_zero(value)]
        known = [flag for flag in flags if flag is not None]
        if op.name == "arith.select" or semirings.is_zero_if_all_are(op):
            if known and len(known) == len(flags):
                self._flags[op.result] = any_of(known)
            return
        is_scaled = op.name in semirings.ZERO_IF_FIRST_IS and operands[1] not in self._flags
        if known and (is_scaled or op.name in semirings.ZERO_IF_ANY_IS):
            flag = all_of(known)
            value = select(flag, Scalar(op.result), 0).value
            op.result.replace_all_uses_except(value, value.owner.operation)
            self._flags[value] = flag

    def _semiring(self, op: ir.Operation) -> Scalars:
        type, (x, *others) = op.result.type, map(Scalar, op.operands)

        def either(value: Scalar, then: _Side, otherwise: _Side) -> Scalars:
            return branch(self._flag(value), then, otherwise, [type, bits(1)])

        def nothing() -> Scalars:
            return [scalar(0, type), boolean(False)]

        def run(index: int, *arguments: Scalar, is_identity: bool = False) -> Scalars:
            if is_identity:
                return [arguments[0], boolean(True)]
            if not len(op.regions[index].blocks):
                return nothing()
            block = op.regions[index].blocks[0]
            result = Scalar(rewrite.inline_block(block, values_of(*arguments))[0])
            if op.name == semirings.SELECT:
                return [select(result, x, 0), result]
            return [result, boolean(True)]

        if op.name == semirings.SELECT:
            return either(x, partial(run, 0, x), nothing)
        if op.name == semirings.UNARY:
            return either(x, partial(run, 0, x), partial(run, 1))
        y = others[0]
        if op.name == semirings.REDUCE:  # an output with no entry yet counts as the identity
            x, y = (
                select(self._flag(each), each, others[1]) if each in self._outputs else each
                for each in (x, y)
            )
            return either(x, partial(either, y, partial(run, 0, x, y), nothing), nothing)
        left = partial(run, 1, x, is_identity="left_identity" in op.attributes)
        right = partial(run, 2, y, is_identity="right_identity" in op.attributes)
        both = partial(run, 0, x, y)
        return either(x, partial(either, y, both, left), partial(either, y, right, nothing))
