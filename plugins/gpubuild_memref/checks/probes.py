"""Checks that are hoisted out of a parallel loop, so that the host makes them and not the kernel.

A probe is a copy of the loop with only its branches, its index arithmetic and its checks. It runs
the first and the last iteration of each dimension, where a subscript that rises or falls with the
loop has its extremes. Those iterations do run, so a probe fails no valid program.
"""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TypeAlias

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.analysis import AffineBound, inductions_of
from gpubuild_memref.checks import monotonicity
from gpubuild_memref.checks.monotonicity import Slopes
from gpubuild_memref.ir import affine
from gpubuild_memref.ir.indices import Index

_Bound: TypeAlias = "int | ir.Value | AffineBound"
_Range: TypeAlias = tuple[_Bound, _Bound, _Bound]
_SCALAR_OPS = (
    *("arith.", "index.", "affine.apply", "affine.min", "affine.max", "affine.linearize_index"),
    *("affine.delinearize_index", "tensor.dim", "tensor.rank", "memref.dim", "memref.rank"),
    "memref.extract_strided_metadata",
)


def is_index_computation(op: ir.Operation) -> bool:
    """Whether it touches no element of any tensor or buffer."""
    if op.name.startswith(_SCALAR_OPS):
        return not any(isinstance(type, ir.RankedTensorType) for type in op.results.types)
    is_view = len(op.results) == 1 and rewrite.view_source(op.result) is not None
    return is_view and op.name != "memref.reshape"


class Probe:
    def __init__(self, root: ir.Operation, extents: Mapping[ir.Operation, Sequence[Index]]) -> None:
        """`extents` has the trip counts of linalg ops and `tensor.generate`."""
        self._root, self._extents = root, extents
        self._unknown: set[ir.Value] = set()  # to the host
        self._slopes: dict[ir.Value, Slopes] = {}
        self._ops: set[ir.Operation] = set()
        self.covered: set[ir.Operation] = set()
        """The assertions that the host can make."""
        self.varying: set[ir.Operation] = set()
        """Those of them whose condition depends on the iteration."""
        self.sampled: set[ir.Operation] = set()
        """Those of them that may hold in the probed iterations, and fail in another."""
        self._analyze(root, is_sampled=False)

    def _ranges(self, op: ir.Operation) -> list[_Range] | None:
        if op in self._extents:
            return [(0, extent, 1) for extent in self._extents[op]]
        inductions = inductions_of(op)
        return None if inductions is None else [(i.lower, i.upper, i.step) for i in inductions]

    def _inputs(self, op: ir.Operation) -> list[ir.Value]:
        ranges = self._ranges(op)
        return list(op.operands if ranges is None else _values_in(ranges))

    def _slopes_of(self, bound: _Bound) -> Slopes:
        if not isinstance(bound, AffineBound):
            return {} if isinstance(bound, int) else self._slopes.get(bound, {})
        dims, symbols = (list(map(self._slopes_of, side)) for side in (bound.dims, bound.symbols))
        return monotonicity.extreme(bound.expressions, dims, symbols)

    def _analyze(self, op: ir.Operation, is_sampled: bool) -> None:
        ranges, inputs = self._ranges(op), self._inputs(op)
        is_known, slopes = self._unknown.isdisjoint(inputs), list(map(self._slopes_of, inputs))
        varies = any(each != {} for each in slopes)
        if is_known and op.name == "cf.assert":
            self.covered.add(op)
            self.varying.update([op] if varies else ())
            self.sampled.update([op] if is_sampled or None in slopes else ())
        elif op.name == "linalg.index":
            self._ops.add(op)
            self._slopes[op.result] = monotonicity.rising(dimension_of(op))
        elif is_known and is_index_computation(op):
            self._ops.add(op)
            self._slopes.update(dict.fromkeys(op.results, monotonicity.slopes_of(op, slopes)))
        else:
            self._unknown.update(op.results)
        if is_known and (ranges is not None or op.name == "scf.if"):
            count = 0 if op.name.startswith("linalg.") else len(ranges or ())
            is_sampled |= varies and (ranges is None or not all(map(self._is_regular, ranges)))
            for block in (r.blocks[0] for r in op.regions if len(r.blocks) == 1):
                self._slopes.update(
                    (i, monotonicity.rising(i)) for i in list(block.arguments)[:count]
                )
                self._unknown.update(list(block.arguments)[count:])
                for inner in rewrite.body_ops(block):
                    self._analyze(inner, is_sampled)

    def _is_regular(self, range: _Range) -> bool:
        lower, upper, step = map(self._slopes_of, range)
        return step == {} and monotonicity.covers_a_tile(lower, upper)

    def emit(self, checks: Collection[ir.Operation]) -> None:
        """Emit a probe with these of the covered checks, before the loop."""
        self._around = {outer for check in checks for outer in rewrite.ancestors(check)}
        self._around -= set(rewrite.ancestors(self._root))
        self._needed, self._used = set(checks), set[tuple[ir.Operation, int]]()
        pending = [*checks, *self._around]
        for value in (value for op in pending for value in self._inputs(op)):
            if (op := rewrite.defining_op(value)) is None:
                self._used.add((value.owner.owner.operation, ir.BlockArgument(value).arg_number))
            elif op in self._ops and op not in self._needed:
                self._needed.add(op)
                pending.append(op)
                self._used.update([dimension_of(op)] if op.name == "linalg.index" else ())
        self._copies: dict[ir.Value, ir.Value] = {}
        self._positions: dict[tuple[ir.Operation, int], ir.Value] = {}
        with rewrite.before(self._root):
            self._copy(self._root)

    def _copy(self, op: ir.Operation) -> None:
        if op in self._needed and op.name == "linalg.index":
            self._copies[op.result] = self._positions[dimension_of(op)]
        elif op in self._needed:
            rewrite.copy_here([op], self._copies)
        elif op in self._around and op.name == "scf.if":
            sides = [functools.partial(self._copy_region, region) for region in op.regions]
            rewrite.branch(self._copies.get(op.operands[0], op.operands[0]), [], *sides)
        elif op in self._around:
            self._copy_loops(op, 0)

    def _copy_region(self, region: ir.Region) -> list[ir.Value]:
        for block in region.blocks:
            for inner in block.operations:
                self._copy(inner.operation)
        return []

    def _copy_loops(self, op: ir.Operation, number: int) -> None:
        """Emit the dimensions of `op` from this one on, and then its body."""
        if number == len(ranges := self._ranges(op) or []):
            self._copy_region(op.regions[0])
            return
        lower, upper, step = map(self._bound, ranges[number], ("maxsi", "minsi", "maxsi"))
        if (op, number) not in self._used:
            with rewrite.when(rewrite.compare("slt", lower, upper)):
                self._copy_loops(op, number + 1)
            return
        span = rewrite.compute("subi", rewrite.compute("subi", upper, lower), 1)
        span = rewrite.compute("maxsi", span, step)
        probe_step = rewrite.compute("subi", span, rewrite.compute("remui", span, step))

        def iteration(position: ir.Value, _: list[ir.Value]) -> list[ir.Value]:
            self._positions[op, number] = position
            if not op.name.startswith("linalg."):
                variable = op.regions[0].blocks[0].arguments[number]
                self._copies[variable] = rewrite.cast("index_cast", position, variable.type)
            self._copy_loops(op, number + 1)
            return []

        rewrite.loop((lower, upper, probe_step), [], iteration)

    def _bound(self, bound: _Bound, choice: str) -> ir.Value:
        if isinstance(bound, int):
            return rewrite.constant(bound)
        if not isinstance(bound, AffineBound):
            return rewrite.cast("index_cast", self._copies.get(bound, bound), ir.IndexType.get())
        dims, symbols = ([self._copies.get(v, v) for v in s] for s in (bound.dims, bound.symbols))
        values = (affine.evaluate(expression, dims, symbols) for expression in bound.expressions)
        choose = functools.partial(rewrite.compute_index, choice)
        return rewrite.index_value(functools.reduce(choose, values))


def dimension_of(index: ir.Operation) -> tuple[ir.Operation, int]:
    """The op and the loop that a `linalg.index` counts."""
    owner = next(op for op in rewrite.ancestors(index) if op.name.startswith("linalg."))
    return owner, index.attributes["dim"].value


def _values_in(ranges: Sequence[_Range]) -> Iterator[ir.Value]:
    for bound in (bound for each in ranges for bound in each):
        if isinstance(bound, AffineBound):
            yield from (*bound.dims, *bound.symbols)
        elif not isinstance(bound, int):
            yield bound
