"""Constant folding of the transposes and reshapes of weights.

Casts stay: an `f16` weight keeps its size, and its matmul can use tensor cores.
"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_weights.constants import Constant, weight_of
from gpubuild_weights.raw_data import raw_bytes, raw_size

_LOADS = ("ml_program.global_load", "ml_program.global_load_const")
_RESHAPES = ("tensor.expand_shape", "tensor.collapse_shape", "tensor.reshape", "tensor.cast")
_MAX_SERIAL_REDUCTION = 128  # up to here, one thread does a whole reduction


class _LayoutChange(NamedTuple):
    axes: tuple[int, ...] | None
    """The input's axis for each of the result's; None for a reshape."""
    type: ir.Type


def fold(module: ir.Operation) -> None:
    constants: dict[object, list[Constant]] = {}
    for op in rewrite.find(module, "arith.constant"):
        if isinstance(op.result.type, ir.RankedTensorType) and (found := weight_of(op)):
            constants.setdefault(op if found.value is None else found.value, []).append(found)
    for duplicates in constants.values():
        _fold_one(duplicates)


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


def _fold_one(duplicates: list[Constant]) -> None:
    """Fold only what all users do: a weight with two layouts would be stored twice."""
    changes: list[_LayoutChange] = []
    dead, last = [], [constant.op for constant in duplicates]
    while True:
        uses = [use for op in last for use in rewrite.uses_of(op.result)]
        found = {_layout_change_of(user) if number == 0 else None for user, number in uses}
        if len(found) != 1 or (change := found.pop()) is None:
            break
        changes.append(change)
        dead += last
        last = [user for user, _ in uses]
    is_transposed = [change.axes for change in changes] == [(1, 0)]
    if not changes or (is_transposed and all(_feeds_only_matvecs(op.result) for op in last)):
        return
    folded = _folded_value(duplicates[0], changes)
    for op in last:
        with rewrite.before(op):
            rewrite.replace_op(op, [_constant(folded)])
    for op in reversed(dead):
        op.erase()


def _feeds_only_matvecs(matrix: ir.Value) -> bool:
    """Whether it is only the right operand of matmuls with one row and a long reduction.

    Those, as at batch size 1, read through a transpose. They take one kernel if the reduced axis is
    contiguous, and two if it is not.
    """
    for user, number in rewrite.uses_of(matrix):
        if user.name == "linalg.matmul" and number == 1:
            *rows, length = user.operands[0].type.shape or [0]
            if rows != [1] or length <= _MAX_SERIAL_REDUCTION:
                return False
        elif not (number == 0 and _is_extension(user) and _feeds_only_matvecs(user.result)):
            return False
    return True


def _is_extension(op: ir.Operation) -> bool:
    if op.name != "linalg.generic" or len(op.operands) != 2 or len(op.results) != 1:
        return False
    return [inner.name for inner in rewrite.find(op)[:-1]] == ["arith.extf", "linalg.yield"]


def _layout_change_of(op: ir.Operation) -> _LayoutChange | None:
    if len(op.results) != 1 or not isinstance(type := op.result.type, ir.RankedTensorType):
        return None
    if not type.has_static_shape or type.encoding is not None:
        return None
    if op.name in _RESHAPES:
        return _LayoutChange(None, type)
    if op.name == "linalg.transpose":
        return _LayoutChange(tuple(op.attributes["permutation"]), type)
    if op.name == "linalg.generic" and len(op.operands) == 2:
        body, maps = op.regions[0].blocks[0], rewrite.indexing_maps(op)
        copies = len(body.operations) == 1 and body.operations[0].operands[0] == body.arguments[0]
        if copies and all(map.is_permutation for map in maps):
            inputs, outputs = ([result.position for result in map.results] for map in maps)
            return _LayoutChange(tuple(inputs.index(loop) for loop in outputs), type)
    return None


def _folded_value(constant: Constant, changes: Sequence[_LayoutChange]) -> ir.Attribute:
    import numpy

    size = raw_size(constant.type.element_type)
    kind = f"u{size}" if size in (1, 2, 4, 8) else f"V{size}"
    array = numpy.frombuffer(raw_bytes(constant), kind).reshape(constant.type.shape)
    name = constant.resource or "constant"
    for axes, type in changes:
        array = array.reshape(type.shape) if axes is None else array.transpose(axes)
        if axes is not None:
            name += ".T" if axes == (1, 0) else f".T{'_'.join(map(str, axes))}"
    data = numpy.ascontiguousarray(array).reshape(-1).view(numpy.uint8)
    name += "" if any(change.axes is not None for change in changes) else ".reshaped"
    return ir.DenseResourceElementsAttr.get_from_buffer(data, name, changes[-1].type, alignment=1)


def _constant(value: ir.Attribute) -> ir.Value:
    return rewrite.create("arith.constant", (), [value.type], value=value).result
