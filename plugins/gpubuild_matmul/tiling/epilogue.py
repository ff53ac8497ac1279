"""The epilogue: each accumulator gets its initial value and the elementwise ops, and is stored."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild.api.kernel import Nest
from gpubuild.api.rewrite import Flag, Number, all_of, cast, compute
from gpubuild_matmul.configuration.choice import WIDEST_ACCESS, Tiling
from gpubuild_matmul.recognition.accesses import Access
from gpubuild_matmul.recognition.matmul import Matmul, Point
from gpubuild_matmul.tiling.loop_hints import COLD, hinted_loop
from gpubuild_matmul.tiling.memory import (
    FlatAccess,
    elements_of,
    load_vector,
    store_vector,
    to_vector,
)

_Offsets = dict[ir.Operation, list[Number]]


@frozen
class Fragment:
    """One thread's accumulators: in each of its rows, some runs of neighbouring columns."""

    accumulators: list[ir.Value]
    row: Callable[[Number], Number]
    column: Callable[[Number], Number]
    """Where in the tile each of its rows and columns is."""
    width: int
    """How many columns it has."""
    run: int


class Epilogue:
    def __init__(self, nest: Nest, matmul: Matmul, tiling: Tiling) -> None:
        """`nest` has the scalar code around its reduction loops, which are not used."""
        self._matmul, self._tiling, self._fastest = matmul, tiling, matmul.columns.dimensions[-1]
        self._ops, self._reduction = nest.ops, nest.loops[0]
        self._variables = nest.parallel + nest.reduced
        self._flats: dict[ir.Operation, FlatAccess] = {}
        for op in self._ops:
            if op.name in ("memref.load", "memref.store"):
                access = Access.of_op(op, nest)
                if access is not None and access.stride(self._fastest) == 1:
                    self._flats[op] = FlatAccess(access, len(self._variables))

    def emit(self, fragment: Fragment, batch: Point, origin: tuple[Number, Number]) -> None:
        """A loop takes a row at a time, so that it is compiled a few times and not a hundred.

        Registers cannot be indexed, so each iteration moves the later rows' accumulators up.
        """
        matmul, width = self._matmul, fragment.width

        def iteration(item: ir.Value, accumulators: list[ir.Value]) -> list[ir.Value]:
            row = origin[0] + fragment.row(Number(item))
            is_covered = matmul.rows.is_multiple_of(self._tiling.rows)
            with rewrite.when(is_covered or row.below(matmul.rows.size())):
                point = batch | matmul.rows.at(row) | dict.fromkeys(matmul.units, Number(0))
                self._emit_row(fragment, point, origin[1], accumulators[:width])
            return accumulators[width:] + accumulators[-width:]

        hinted_loop(
            COLD, (0, len(fragment.accumulators) // width, 1), fragment.accumulators, iteration
        )

    def _emit_row(
        self, fragment: Fragment, row: Point, origin: Number, accumulators: list[ir.Value]
    ) -> None:
        """With a vector for each run if all are whole and aligned, and otherwise one by one."""
        columns, run, fastest = self._matmul.columns, fragment.run, self._fastest
        is_covered = columns.is_multiple_of(self._tiling.columns)
        starts = [origin + fragment.column(Number(n)) for n in range(0, fragment.width, run)]
        firsts = [row | columns.at(start) for start in starts]
        offsets = {op: [*map(flat.offset, firsts)] for op, flat in self._flats.items()}
        needs: list[Flag] = [is_covered or (starts[-1] + run).compare("sle", columns.size())]
        if len(columns.dimensions) > 1 and (columns.extents[-1].known or 1) % run:
            needs += [
                (first[fastest] + run).compare("sle", columns.extents[-1]) for first in firsts
            ]
        for op, flat in self._flats.items():
            widest = min(run, WIDEST_ACCESS * 8 // flat.element.width)
            checked = offsets[op] if len(columns.dimensions) > 1 else offsets[op][:1]
            needs.append(flat.strides[fastest].equals(1))
            needs += [flat.is_aligned(offset, widest) for offset in checked]

        def vectorized() -> list[ir.Value]:
            points = [first | {fastest: first[fastest] + n} for first in firsts for n in range(run)]
            self._emit_points(points, accumulators, offsets)
            return []

        def one(item: ir.Value, accumulators: list[ir.Value]) -> list[ir.Value]:
            column = origin + fragment.column(Number(item))
            with rewrite.when(is_covered or column.below(columns.size())):
                self._emit_points([row | columns.at(column)], accumulators[:1], {})
            return accumulators[1:] + accumulators[-1:]

        def scalar() -> list[ir.Value]:
            hinted_loop(COLD, (0, fragment.width, 1), accumulators, one)
            return []

        rewrite.branch(all_of(needs), [], vectorized, scalar)

    def _emit_points(
        self, points: Sequence[Point], accumulators: list[ir.Value], offsets: _Offsets
    ) -> None:
        """The nest's ops for these points in step. An access in `offsets` moves a run at a time."""
        mappings = [{self._variables[d]: n.value for d, n in point.items()} for point in points]
        for op in self._ops:
            if op == self._reduction:
                for mapping, accumulator in zip(mappings, accumulators, strict=True):
                    mapping[op.result] = _add(
                        mapping.get(op.operands[3], op.operands[3]), accumulator
                    )
            elif op in offsets:
                run = len(points) // len(offsets[op])
                for number, offset in enumerate(offsets[op]):
                    self._move(op, offset, mappings[number * run : (number + 1) * run])
            else:
                for mapping in mappings:
                    rewrite.copy_here([op], mapping)

    def _move(
        self, op: ir.Operation, offset: Number, mappings: list[dict[ir.Value, ir.Value]]
    ) -> None:
        row = self._flats[op].view
        if op.name == "memref.store":
            stored = op.operands[0]
            store_vector(to_vector([each.get(stored, stored) for each in mappings]), row, [offset])
        else:
            elements = elements_of(load_vector(row, [offset], len(mappings)))
            for mapping, element in zip(mappings, elements, strict=True):
                mapping[op.result] = element


def _add(initial: ir.Value, accumulator: ir.Value) -> ir.Value:
    if not isinstance(accumulator.type, ir.FloatType):
        return compute("addi", initial, accumulator)
    return cast(
        "truncf",
        compute("addf", cast("extf", initial, accumulator.type), accumulator),
        initial.type,
    )
