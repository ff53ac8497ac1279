"""Tensors that borrow a user's memref, and are still live when that memref changes.

With `restrict`, the user rules that out for the `to_tensor` itself. But a slice borrows the same
memref, and so does whatever folds to the tensor, such as its copy.
"""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild_memref.bufferization.destinations import buffer_keys
from gpubuild_memref.bufferization.tensors import only_reads
from gpubuild_memref.ir.buffers import MATERIALIZE, is_tensor

_TO_BUFFER, _COPY = "bufferization.to_buffer", "bufferization.alloc_tensor"
_TO_TENSOR = "bufferization.to_tensor"
_FORWARDING = ("scf.yield", "scf.condition", "affine.yield", "memref.alloca_scope.return", "cf.")
_ANY, _GLOBAL = object(), object()


class Writes:
    """Where a function writes and frees memrefs. It holds until an op is changed.

    If folds are still to come, a tensor's uses are those of the buffers of all that it goes into.
    """

    def __init__(self, function: ir.Operation, *, may_fold: bool) -> None:
        ops, self._may_fold = rewrite.find(function), may_fold
        self._order = {op: number for number, op in enumerate(ops)}
        self._positions: dict[object, list[int]] = {}
        for access in analysis.Effects().accesses(function):
            for buffer in _written_by(access):
                self._positions.setdefault(buffer, []).append(self._order[access.op])
        self._ends: dict[ir.Value, float] = {}
        """Where the last use is of what may lie in a tensor's buffer."""
        self._destinations: set[ir.Value] = set()
        for op in reversed(ops if self._positions else []):
            for tensor in (result for result in op.results if is_tensor(result.type)):
                self._ends[tensor] = max((self._end(op, use) for use in tensor.uses), default=0)

    def affect(self, to_tensor: ir.Operation) -> bool:
        """Whether a write precedes its last use. A tensor that is materialized in never counts."""
        if "writable" in to_tensor.attributes and to_tensor.result in self._destinations:
            return False
        own = buffer_keys(to_tensor.operands[0])
        buffers: set[object] = {*own, None, *([_ANY] if None in own else [])}
        if any(isinstance(buffer, str) for buffer in own):
            buffers.add(_GLOBAL)
        start, end = self._order[to_tensor], self._ends.get(to_tensor.result, 0)
        lists = (self._positions.get(buffer, []) for buffer in buffers)
        return any(bisect_right(each, start) < bisect_left(each, end) for each in lists)

    def _end(self, producer: ir.Operation, use: ir.OpOperand) -> float:
        user, number = use.owner.operation, use.operand_number
        is_read = only_reads(user, number) or user.name in (_COPY, "func.return")
        users = [] if self._may_fold else [user]
        if user.name == _TO_BUFFER:
            users += analysis.Uses(user.result).users
        ends = [self._after(producer.block, each) for each in users]
        if not is_read or (self._may_fold and user.name != _COPY):
            made = [*user.results, *(rewrite.op_in(producer.block, user) or user).results]
            ends += [self._ends.get(value, 0) for value in made]
            if (user.name == MATERIALIZE and number) or self._destinations.intersection(made):
                self._destinations.add(user.operands[number])
        return max(ends, default=0)

    def _after(self, block: ir.Block, user: ir.Operation) -> float:
        outer = rewrite.op_in(block, user)
        if outer is None or outer.name.startswith(_FORWARDING) or analysis.is_asynchronous(outer):
            return math.inf
        # A callee may write the memref before it reads the tensor.
        return self._order[outer] + int(outer.name != MATERIALIZE)


def protect_read_memrefs(function: ir.Operation) -> None:
    """Drop `writable` from each `to_tensor` whose memref is read again before it is written.

    That read may be of the tensor, since MLIR folds a `to_buffer` of it to the memref, and the
    analysis would not keep an update in place from coming first.
    """
    if not any("writable" in op.attributes for op in rewrite.find(function, _TO_TENSOR)):
        return
    targets = (op.operands[1] for op in rewrite.find(function, MATERIALIZE))
    updated = {alias for each in targets for alias in analysis.tensor_aliases(each, function)}
    pending: dict[ir.Value, list[ir.Operation]] = {}
    for op, _, memref, reads, _ in analysis.Effects().accesses(function):
        given = (
            [v for v in op.operands if rewrite.is_memref(v.type)] if memref is None else [memref]
        )
        for root in (r for v in given for r in analysis.origins(v) or [analysis.root_of(v)]):
            if op.name != _TO_TENSOR:
                for earlier in pending.pop(root, ()):
                    if reads and "writable" in earlier.attributes:
                        del earlier.attributes["writable"]
            elif op.result not in updated:
                pending.setdefault(root, []).append(op)


def _written_by(access: analysis.Access) -> set[object]:
    """A function from elsewhere can affect only what it is given, and globals."""
    if not access.writes:
        return set()
    if access.memref is not None:
        return {_ANY, *buffer_keys(access.memref)}
    given = (value for value in access.op.operands if rewrite.is_memref(value.type))
    found: set[object] = {each for value in given for each in (_ANY, *buffer_keys(value))}
    return found | {_GLOBAL}
