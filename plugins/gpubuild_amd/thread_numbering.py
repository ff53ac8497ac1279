"""How a kernel numbers its threads, as far as that shows the width of warp that it expects."""

from __future__ import annotations

import re
from collections.abc import Iterator

from mlir import ir

from gpubuild.api import Kernel, codegen, rewrite

NARROW, WIDE = 32, 64

_THREADS = ("gpu.thread_id", "gpu.global_id", "gpu.block_dim")
_WARPS = ("gpu.subgroup_id", "gpu.num_subgroups")
_ARITHMETIC = ("arith.", "index.", "affine.apply", "affine.linearize_index")
_CASTS = ("arith.index_cast", "arith.ext", "arith.trunci", "index.cast")
_DIVISIONS = ("div", "floordiv", "ceildiv", "rem")
_OPPOSITES = {"ne": "eq", "ge": "lt", "gt": "le"}


class ThreadNumbering:
    def __init__(self, module: ir.Operation, kernel: Kernel) -> None:
        symbols, names = rewrite.symbols_in(module), [kernel.name]
        self._calls: dict[ir.Operation, list[ir.Operation]] = {}
        for name in names:
            for used, users in rewrite.symbols_used(symbols[name]).items():
                self._calls.setdefault(symbols[used], []).extend(users)
                names += [] if used in names else [used]
        self.ops = [op for name in names for op in rewrite.find(symbols[name])]
        """The kernel's own, and those of the functions that it calls."""
        self._blocks = [launch.block for launch in kernel.launches]

    def constants(self, value: ir.Value) -> set[int | None]:
        """What it may be, with None for anything that is not a constant."""
        return {rewrite.constant_of(source) for source in self._sources(value)}

    def grouping(self, size: int, of_lanes: bool = True) -> ir.Operation | None:
        """An op that takes this many threads for a group, if there is one."""
        numbers = (*_THREADS, "gpu.lane_id") if of_lanes else _THREADS
        for names, sizes_in in ((numbers, _divisors), (_WARPS, _multipliers)):
            derived = self._derived_values(names)
            for op in self.ops:
                if not derived.isdisjoint(op.operands) and size in sizes_in(op):
                    return op
        if any(block[0] == size for block in self._blocks):  # each row of the block is a group
            rows = (op for op in self.ops if op.name == "gpu.thread_id" and _axis(op) == "y")
            return next((op for op in rows if rewrite.users(op.result)), None)
        return None

    def is_confined(self, op: ir.Operation, callers: tuple[ir.Operation, ...] = ()) -> bool:
        """Whether conditions keep it to the first 32 lanes, or to a width that it has asked for."""
        for inner in (op, *rewrite.ancestors(op)):
            outer = inner.parent
            if outer.name == "gpu.module":
                calls = [call for call in self._calls.get(inner, ()) if call not in callers]
                return bool(calls) and all(self.is_confined(c, (*callers, c)) for c in calls)
            if outer.name == "scf.if":
                holds = inner.block == outer.regions[0].blocks[0]
                if self._confines(outer.operands[0], holds):
                    return True
        return False

    def _confines(self, condition: ir.Value, holds: bool) -> bool:
        op = rewrite.defining_op(condition)
        if op is not None and op.name == ("arith.andi" if holds else "arith.ori"):
            return any(self._confines(part, holds) for part in op.operands)
        if op is None or op.name != "arith.cmpi":
            return False
        if any(self._is_result_of(side, "gpu.subgroup_size") for side in op.operands):
            return True
        test, bound = rewrite.predicate_of(op)[-2:], rewrite.constant_of(op.operands[1])
        test = test if holds else _OPPOSITES.get(test, "")
        if bound is None or bound < 0 or test not in ("eq", "lt", "le"):
            return False
        number, count = _uncast(op.operands[0]), bound + (test != "lt")
        if (source := rewrite.defining_op(number)) is not None and (by := _quotient(source)):
            number, count = source.operands[0], count * by
        starts_waves = bool(self._blocks) and all(
            (y, z) == (1, 1) or (x or 1) % WIDE == 0 for x, y, z in self._blocks
        )
        return count <= NARROW and (
            self._is_result_of(number, "gpu.lane_id")
            or (starts_waves and self._is_result_of(number, "gpu.thread_id"))
        )

    def _is_result_of(self, value: ir.Value, name: str) -> bool:
        ops = map(rewrite.defining_op, self._sources(value))
        return all(op is not None and op.name == name and _axis(op) == "x" for op in ops)

    def _derived_values(self, names: tuple[str, ...]) -> set[ir.Value]:
        """The results of such ops, and what is computed from them."""
        pending = [op.result for op in self.ops if op.name in names]
        found, callees = set(pending), {c: f for f, calls in self._calls.items() for c in calls}
        while pending:
            for use in pending.pop().uses:
                op = use.owner.operation
                more = list(op.results) if op.name.startswith(_ARITHMETIC) else []
                if op.name == "func.call" and not rewrite.is_declaration(callees[op]):
                    more = [callees[op].regions[0].blocks[0].arguments[use.operand_number]]
                pending += [value for value in more if value not in found]
                found.update(more)
        return found

    def _sources(self, value: ir.Value) -> list[ir.Value]:
        """What it is a cast of, or is passed from."""
        values = [_uncast(value)]
        for each in values:
            values += [
                passed for passed in map(_uncast, self._passed(each)) if passed not in values
            ]
        return [each for each in values if not self._passed(each)]

    def _passed(self, value: ir.Value) -> list[ir.Value]:
        if rewrite.defining_op(value) is not None:
            return []
        block, number = value.owner, ir.BlockArgument(value).arg_number
        calls = (
            self._calls.get(block.owner.operation, []) if block == block.region.blocks[0] else []
        )
        return [call.operands[number] for call in calls if call.name == "func.call"]


def _axis(op: ir.Operation) -> str:
    return codegen.case_of(op, "dimension") if "dimension" in op.attributes else "x"


def _uncast(value: ir.Value) -> ir.Value:
    while (op := rewrite.defining_op(value)) is not None and op.name.startswith(_CASTS):
        value = op.operands[0]
    return value


def _by_constant(op: ir.Operation) -> tuple[str, int]:
    """The short name and the second operand of an op such as `arith.divui %x, %c32`."""
    dialect, _, name = op.name.partition(".")
    by = rewrite.constant_of(op.operands[1]) if len(op.operands) == 2 else None
    return (name, by) if dialect in ("arith", "index") and by and 0 < by <= WIDE else ("", 0)


def _quotient(op: ir.Operation) -> int | None:
    """What it divides by, rounding down."""
    name, by = _by_constant(op)
    if name.startswith("shr"):
        return 1 << by
    return by if name.startswith(("div", "floordiv")) else None


def _divisors(op: ir.Operation) -> Iterator[int]:
    name, by = _by_constant(op)
    if name.startswith((*_DIVISIONS, "shr", "and")):
        yield by + 1 if name.startswith("and") else _quotient(op) or by
    elif op.name == "affine.delinearize_index":
        yield from list(op.attributes["static_basis"])[-1:]
    elif op.name.startswith("affine.") and "map" in op.attributes:
        yield from map(int, re.findall(r"(?:div|mod) (\d+)", str(op.attributes["map"])))


def _multipliers(op: ir.Operation) -> Iterator[int]:
    name, by = _by_constant(op)
    if name.startswith(("mul", "shl")):
        yield 1 << by if name.startswith("shl") else by
    elif op.name.startswith("affine.") and "map" in op.attributes:
        yield from map(int, re.findall(r"\* (\d+)", str(op.attributes["map"])))
