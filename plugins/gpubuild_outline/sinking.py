"""Recomputing cheap values inside a launch, instead of passing them to its kernel."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import Source, frozen, option, rewrite

_CONSTANTS = frozenset(
    [
        "arith.constant",
        "func.constant",
        "index.constant",
        "complex.constant",
        *(f"llvm.mlir.{name}" for name in ("constant", "zero", "undef", "poison")),
        "ub.poison",
    ]
)
# Division is left out: once on the host is cheaper than once in each thread.
_ARITHMETIC = frozenset(
    [
        *(f"arith.{name}" for name in ("addi", "subi", "muli", "shli", "shrui", "andi", "ori")),
        *(f"arith.{name}" for name in ("minsi", "minui", "maxsi", "maxui", "cmpi", "select")),
        *(f"index.{name}" for name in ("add", "sub", "mul", "mins", "maxs", "casts", "castu")),
        *("arith.index_cast", "arith.index_castui", "affine.apply", "affine.min", "affine.max"),
        "memref.dim",
    ]
)
_DEEPEST = 16


@frozen
class SinkOptions:
    sink_constants: bool = option(True, "Copy constants into kernels instead of passing them.")
    sink_arithmetic: bool = option(
        True, "Redo index arithmetic in a kernel when that takes no further arguments."
    )


def sink(source: Source, options: SinkOptions) -> None:
    """Copy constants, index arithmetic and shared-memory globals into each launch."""
    for launch in rewrite.find(source.module.operation, "gpu.launch"):
        _Sinker(launch, options).run()


class _Sinker:
    def __init__(self, launch: ir.Operation, options: SinkOptions) -> None:
        self._options = options
        self._ops = rewrite.find(launch)[:-1]
        inside = {result for op in self._ops for result in op.results}
        for op in (launch, *self._ops):
            inside.update(a for region in op.regions for b in region.blocks for a in b.arguments)
        used = (operand for op in self._ops for operand in op.operands)
        self._captured = dict.fromkeys(value for value in used if value not in inside)
        self._start = launch.regions[0].blocks[0].operations[0]
        self._copies: dict[ir.Value, ir.Value] = {}
        self._sinkable: dict[ir.Value, bool] = {}

    def run(self) -> None:
        for value in self._captured:
            self._copy(value)
        for op in self._ops:
            for index, operand in enumerate(op.operands):
                if operand in self._copies:
                    op.operands[index] = self._copies[operand]
        # The host's code must not change when only a kernel's constant does.
        for value in reversed(list(self._copies)):
            if not any(value.uses):
                value.owner.erase()

    def _can_sink(self, value: ir.Value, depth: int = 0) -> bool:
        if value not in self._sinkable:
            self._sinkable[value] = depth < _DEEPEST and self._judge(value, depth)
        return self._sinkable[value]

    def _judge(self, value: ir.Value, depth: int) -> bool:
        op = rewrite.defining_op(value)
        if op is None or len(op.results) != 1:
            return False
        if rewrite.is_memref(value.type):  # on-chip memory has no address on the host
            is_view = op.name == "memref.get_global" or rewrite.view_source(value) is not None
            return is_view and rewrite.space_of(value.type) == "workgroup"
        if op.name == "llvm.mlir.addressof":  # A kernel can have its own copy of a constant.
            symbols = ir.SymbolTable(rewrite.function_of(op).parent)
            return "constant" in symbols[op.attributes["global_name"].value].attributes
        if op.name in _CONSTANTS:
            return (
                self._options.sink_constants or rewrite.describe_type(value.type).kind == "opaque"
            )
        return (
            self._options.sink_arithmetic
            and op.name in _ARITHMETIC
            and all(v in self._captured or self._can_sink(v, depth + 1) for v in op.operands)
        )

    def _copy(self, value: ir.Value) -> ir.Value:
        if value not in self._copies and self._can_sink(value):
            op = value.owner.operation
            operands = [self._copy(operand) for operand in op.operands]
            copy = op.clone(ir.InsertionPoint(self._start))
            for index, operand in enumerate(operands):
                copy.operands[index] = operand
            self._copies[value] = copy.result
        return self._copies.get(value, value)
