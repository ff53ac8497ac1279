"""Whether a number comes from data: from the elements of some tensor or buffer."""

from __future__ import annotations

from mlir import ir

from gpubuild.api.analysis.control.flow import LOOPS, sources
from gpubuild.api.analysis.control.symbols import Symbols
from gpubuild.api.ir.queries import (
    defining_op,
    find,
    is_declaration,
    operand_groups,
    symbol_name,
    symbols_in,
    symbols_used,
)

_SHAPED = (ir.RankedTensorType, ir.UnrankedTensorType, ir.MemRefType, ir.UnrankedMemRefType)
_COMPUTED = ("arith.", "index.", "math.", "complex.", "affine.", "vector.", "ub.", "linalg.index")
_POSITIONS = (
    *("gpu.thread_id", "gpu.block_id", "gpu.block_dim", "gpu.grid_dim", "gpu.global_id"),
    *("gpu.lane_id", "gpu.subgroup_id", "gpu.subgroup_size", "gpu.num_subgroups"),
)
_METADATA = ("tensor.dim", "tensor.rank", "memref.dim", "memref.rank", "memref.extract_strided")
_SIZED_BY_OPERANDS = (
    *("tensor.empty", "tensor.generate", "tensor.cast", "tensor.expand_shape"),
    *("tensor.collapse_shape", "memref.alloc", "memref.alloca", "memref.cast"),
    *("memref.expand_shape", "memref.collapse_shape"),
)
_SLICES = ("tensor.extract_slice", "memref.subview", "memref.reinterpret_cast")
_INDEXED = (*LOOPS, "gpu.launch", "tensor.generate", "tensor.pad")


class Provenance:
    """Traces any value back through control flow and calls.

    What an unknown op gives counts as data, and what comes from outside or into a kernel does not.
    For a tensor or a memref, the question is of its sizes.
    """

    def __init__(self) -> None:
        self._symbols = Symbols()
        self._users: dict[ir.Operation, dict[str, list[ir.Operation]]] = {}
        self._answers: dict[ir.Value, bool] = {}

    def comes_from_data(self, value: ir.Value) -> bool:
        """Whether a loaded element decides `value`, also as a loop's bound or a condition."""
        if value not in self._answers:
            self._solve(value)
        return self._answers[value]

    def _solve(self, value: ir.Value) -> None:
        """Answer for all that `value` depends on, so that no value is visited twice."""
        dependents: dict[ir.Value, list[ir.Value]] = {}
        pending, loaded = [value], []
        self._answers[value] = False
        for each in pending:
            inputs = self._inputs(each)
            if inputs is None or any(map(self._answers.get, inputs)):
                loaded.append(each)
                continue
            for source in inputs:
                dependents.setdefault(source, []).append(each)
                if source not in self._answers:
                    self._answers[source] = False
                    pending.append(source)
        for each in loaded:
            self._answers[each] = True
            loaded += dependents.pop(each, ())

    def _inputs(self, value: ir.Value) -> list[ir.Value] | None:
        """The values that it depends on. None if it is data itself."""
        op = defining_op(value)
        if isinstance(value.type, _SHAPED):
            if op is not None and op.name in _SLICES:
                return operand_groups(op)[2]
            return list(op.operands) if op is not None and op.name in _SIZED_BY_OPERANDS else []
        if (forwarded := sources(value)) is not None:
            return [*forwarded, *_control_inputs(op or value.owner.owner.operation)]
        if op is None:
            return self._of_argument(value.owner, ir.BlockArgument(value).arg_number)
        name, operands = op.name, list(op.operands)
        if name == "func.call":
            if (callee := self._symbols.target_of(op)) is None or is_declaration(callee):
                return None
            number, ends = ir.OpResult(value).result_number, find(callee, "func.return")
            return [*(end.operands[number] for end in ends), *_control_inputs(callee)]
        if name.startswith(_METADATA) or name in _POSITIONS:
            return operands
        reads = any(isinstance(operand.type, _SHAPED) for operand in operands)
        return operands if name.startswith(_COMPUTED) and not (reads or len(op.regions)) else None

    def _of_argument(self, block: ir.Block, number: int) -> list[ir.Value] | None:
        op = block.owner.operation
        if block != block.region.blocks[0]:
            return _control_inputs(op)
        if op.name == "func.func":
            users = self._users_in(op.parent).get(symbol_name(op), ())
            if any(user.name != "func.call" for user in users):
                return None
            return [call.operands[number] for call in users]
        if op.name == "gpu.func":
            return []
        return _control_inputs(op) if op.name in _INDEXED else None

    def _users_in(self, module: ir.Operation) -> dict[str, list[ir.Operation]]:
        if module not in self._users:
            users = self._users[module] = {}
            for function in symbols_in(module).values():
                used = {} if function.name == "gpu.module" else symbols_used(function)
                for name, ops in used.items():
                    users.setdefault(name, []).extend(ops)
        return self._users[module]


def _control_inputs(op: ir.Operation) -> list[ir.Value]:
    """The conditions and bounds that choose how its regions run, and all that its branches pass."""
    ends = [block.operations[-1].operation for region in op.regions for block in region.blocks]
    if op.name == "scf.while":
        return [ends[0].operands[0]]
    carried = len(op.results) if op.name in LOOPS and op.name != "affine.parallel" else 0
    branches = (value for end in ends if len(end.successors) for value in end.operands)
    return [*list(op.operands)[: len(op.operands) - carried], *branches]
