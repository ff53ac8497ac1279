"""What a nest does around its sum: the initial value, the elementwise tail, and the stores."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild.api.rewrite import Flag, Number, all_of, cast, compute
from gpubuild_matmul.configuration.choice import WIDEST_ACCESS, Plan
from gpubuild_matmul.nests import ops_in
from gpubuild_matmul.recognition.accesses import (
    Access,
    Flat,
    load_vector,
    pack,
    store_vector,
    unpack,
)
from gpubuild_matmul.recognition.matmul import Product
from gpubuild_matmul.tiling.loop_hints import COLD, hinted_loop

_Point = dict[ir.Value, Number]
_Offsets = dict[ir.Operation, list[Number]]


@frozen
class Share:
    """The sums that one thread holds: in each of its rows, some runs of neighbouring columns."""

    sums: list[ir.Value]
    row: Callable[[Number], Number]
    column: Callable[[Number], Number]
    """Where in the tile each of its rows and columns is."""
    width: int
    """How many columns it has."""
    run: int


class Finisher:
    def __init__(self, product: Product, plan: Plan) -> None:
        self._product, self._plan, nest = product, plan, product.nest
        self._ops, self._fastest = ops_in(nest.root)[:-1], product.columns.variables[-1]
        self._flats: dict[ir.Operation, Flat] = {}
        for op in self._ops:
            if op.name in ("memref.load", "memref.store"):
                access = Access.of(op, nest.root, nest.variables)
                if access is not None and access.pace(self._fastest) == 1:
                    self._flats[op] = Flat(access, nest.variables)

    def finish(self, share: Share, batch: _Point, corner: tuple[Number, Number]) -> None:
        """A loop takes a row at a time, so that the tail is compiled a few times and not a hundred.

        Registers cannot be indexed, so each turn moves the later rows' sums up.
        """
        product, width = self._product, share.width

        def turn(item: ir.Value, sums: list[ir.Value]) -> list[ir.Value]:
            row = corner[0] + share.row(Number(item))
            is_covered = product.rows.is_covered_by(self._plan.rows)
            with rewrite.when(is_covered or row.below(product.rows.size())):
                point = batch | product.rows.at(row) | dict.fromkeys(product.units, Number(0))
                self._finish_row(share, point, corner[1], sums[:width])
            return sums[width:] + sums[-width:]

        hinted_loop(COLD, (0, len(share.sums) // width, 1), share.sums, turn)

    def _finish_row(self, share: Share, row: _Point, corner: Number, sums: list[ir.Value]) -> None:
        """With a vector for each run if all are whole and aligned, and otherwise one by one."""
        columns, run, fastest = self._product.columns, share.run, self._fastest
        is_covered = columns.is_covered_by(self._plan.columns)
        starts = [corner + share.column(Number(n)) for n in range(0, share.width, run)]
        firsts = [row | columns.at(start) for start in starts]
        offsets = {op: [*map(flat.offset, firsts)] for op, flat in self._flats.items()}
        needs: list[Flag] = [is_covered or (starts[-1] + run).compare("sle", columns.size())]
        if len(columns.variables) > 1 and (columns.sizes[-1].known or 1) % run:
            needs += [
                (first[fastest] + run).compare("sle", columns.extents[-1]) for first in firsts
            ]
        for op, flat in self._flats.items():
            widest = min(run, WIDEST_ACCESS * 8 // flat.element.width)
            checked = offsets[op] if len(columns.variables) > 1 else offsets[op][:1]
            needs.append(flat.steps[fastest].equals(1))
            needs += [flat.is_aligned(offset, widest) for offset in checked]

        def together() -> list[ir.Value]:
            points = [first | {fastest: first[fastest] + n} for first in firsts for n in range(run)]
            self._emit(points, sums, offsets)
            return []

        def alone(item: ir.Value, sums: list[ir.Value]) -> list[ir.Value]:
            column = corner + share.column(Number(item))
            with rewrite.when(is_covered or column.below(columns.size())):
                self._emit([row | columns.at(column)], sums[:1], {})
            return sums[1:] + sums[-1:]

        def apart() -> list[ir.Value]:
            hinted_loop(COLD, (0, share.width, 1), sums, alone)
            return []

        rewrite.branch(all_of(needs), [], together, apart)

    def _emit(self, points: Sequence[_Point], sums: list[ir.Value], offsets: _Offsets) -> None:
        """The nest's ops for these points in step. An access in `offsets` moves a run at a time."""
        mappings = [{variable: n.value for variable, n in point.items()} for point in points]
        for op in self._ops:
            if op == self._product.nest.loops[0]:
                for mapping, sum in zip(mappings, sums, strict=True):
                    mapping[op.result] = _add(mapping.get(op.operands[3], op.operands[3]), sum)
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
        row = self._flats[op].row
        if op.name == "memref.store":
            stored = op.operands[0]
            store_vector(pack([each.get(stored, stored) for each in mappings]), row, [offset])
        else:
            elements = unpack(load_vector(row, [offset], len(mappings)))
            for mapping, element in zip(mappings, elements, strict=True):
                mapping[op.result] = element


def _add(initial: ir.Value, sum: ir.Value) -> ir.Value:
    if not isinstance(sum.type, ir.FloatType):
        return compute("addi", initial, sum)
    return cast("truncf", compute("addf", cast("extf", initial, sum.type), sum), initial.type)
