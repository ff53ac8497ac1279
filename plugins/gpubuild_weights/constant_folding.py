"""Transposes and reshapes of weights, done once.

Casts stay: an `f16` weight keeps its size, and its product can use tensor cores.
"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_weights.constants import Constant, weight_of
from gpubuild_weights.raw_data import written_bytes, written_size

_LOADS = ("ml_program.global_load", "ml_program.global_load_const")
_RESHAPES = ("tensor.expand_shape", "tensor.collapse_shape", "tensor.reshape", "tensor.cast")
_LONGEST_SERIAL_SUM = 128  # up to here, one thread takes a whole sum


class _Move(NamedTuple):
    axes: tuple[int, ...] | None
    """The input's axis for each of the result's; None for a reshape."""
    type: ir.Type


def fold(module: ir.Operation) -> None:
    constants: dict[object, list[Constant]] = {}
    for op in rewrite.find(module, "arith.constant"):
        if isinstance(op.result.type, ir.RankedTensorType) and (found := weight_of(op)):
            constants.setdefault(op if found.value is None else found.value, []).append(found)
    for equals in constants.values():
        _fold_one(equals)


def inline_constant_globals(module: ir.Operation) -> None:
    """A load would be a copy in each call."""
    values = {
        name: found.value
        for name, op in rewrite.symbols_in(module).items()
        if op.name == "ml_program.global" and "is_mutable" not in op.attributes
        if (found := weight_of(op) or _small_value(op)) and found.value is not None
    }
    if not values:
        return
    for load in rewrite.find(module, *_LOADS):
        value = values.get(load.attributes["global"].value)
        if value is not None and value.type == load.result.type:
            with rewrite.before(load):
                rewrite.replace_op(load, [_constant(value)])
    rewrite.run_passes(module, "symbol-dce")


def _small_value(variable: ir.Operation) -> Constant | None:
    with contextlib.suppress(KeyError, TypeError):  # it has none, or one of complex numbers
        if isinstance(value := variable.attributes["value"], ir.DenseElementsAttr):
            return Constant(variable, value.type, value, None)
    return None


def _fold_one(equals: list[Constant]) -> None:
    """Only a move that all users make: a weight with two layouts would be stored twice."""
    moves: list[_Move] = []
    spent, last = [], [constant.op for constant in equals]
    while True:
        uses = [use for op in last for use in op.result.uses]
        found = {_move_of(use.owner.operation) if use.operand_number == 0 else None for use in uses}
        if len(found) != 1 or (move := found.pop()) is None:
            break
        moves.append(move)
        spent += last
        last = [use.owner.operation for use in uses]
    is_turned = [move.axes for move in moves] == [(1, 0)]
    if not moves or (is_turned and all(_only_meets_one_row(op.result) for op in last)):
        return
    moved = _moved(equals[0], moves)
    for op in last:
        with rewrite.before(op):
            rewrite.replace_op(op, [_constant(moved)])
    for op in reversed(spent):
        op.erase()


def _only_meets_one_row(matrix: ir.Value) -> bool:
    """Whether it is only the right side of long products with one row, as at batch size 1.

    Those read through a transpose, and take one kernel when each sum lies along memory, not two.
    """
    for user, number in ((use.owner.operation, use.operand_number) for use in matrix.uses):
        if user.name == "linalg.matmul" and number == 1:
            *rows, length = user.operands[0].type.shape or [0]
            if rows != [1] or length <= _LONGEST_SERIAL_SUM:
                return False
        elif not (number == 0 and _widens(user) and _only_meets_one_row(user.result)):
            return False
    return True


def _widens(op: ir.Operation) -> bool:
    if op.name != "linalg.generic" or len(op.operands) != 2 or len(op.results) != 1:
        return False
    return [inner.name for inner in rewrite.find(op)[:-1]] == ["arith.extf", "linalg.yield"]


def _move_of(op: ir.Operation) -> _Move | None:
    if len(op.results) != 1 or not isinstance(type := op.result.type, ir.RankedTensorType):
        return None
    if not type.has_static_shape or type.encoding is not None:
        return None
    if op.name in _RESHAPES:
        return _Move(None, type)
    if op.name == "linalg.transpose":
        return _Move(tuple(op.attributes["permutation"]), type)
    if op.name == "linalg.generic" and len(op.operands) == 2:
        body, maps = op.regions[0].blocks[0], rewrite.indexing_maps(op)
        copies = len(body.operations) == 1 and body.operations[0].operands[0] == body.arguments[0]
        if copies and all(map.is_permutation for map in maps):
            given, made = ([result.position for result in map.results] for map in maps)
            return _Move(tuple(given.index(loop) for loop in made), type)
    return None


def _moved(constant: Constant, moves: Sequence[_Move]) -> ir.Attribute:
    import numpy

    size = written_size(constant.type.element_type)
    kind = f"u{size}" if size in (1, 2, 4, 8) else f"V{size}"
    array = numpy.frombuffer(written_bytes(constant), kind).reshape(constant.type.shape)
    name = constant.resource or "constant"
    for axes, type in moves:
        array = array.reshape(type.shape) if axes is None else array.transpose(axes)
        if axes is not None:
            name += ".T" if axes == (1, 0) else f".T{'_'.join(map(str, axes))}"
    data = numpy.ascontiguousarray(array).reshape(-1).view(numpy.uint8)
    name += "" if any(move.axes is not None for move in moves) else ".reshaped"
    return ir.DenseResourceElementsAttr.get_from_buffer(data, name, moves[-1].type, alignment=1)


def _constant(value: ir.Attribute) -> ir.Value:
    return rewrite.create("arith.constant", (), [value.type], value=value).result
