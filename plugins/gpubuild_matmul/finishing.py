"""What a nest does around its sum: the initial value, the elementwise tail, and the stores."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import Flag, all_of, cast, compute
from gpubuild_matmul.accesses import Access, Flat, load_vector, pack, store_vector, unpack
from gpubuild_matmul.nests import ops_in
from gpubuild_matmul.numbers import Number
from gpubuild_matmul.plans import WIDEST_ACCESS, Plan
from gpubuild_matmul.products import Product

_Point = dict[ir.Value, Number]


@dataclass(frozen=True)
class Share:
    """The sums that one thread holds: in each of its rows, some runs of neighbouring columns."""

    sums: list[ir.Value]
    row: Callable[[Number], Number]
    """Where in the tile each of its rows is."""
    columns: list[Number]
    """Where each run starts."""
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
        product, count = self._product, share.run * len(share.columns)

        def turn(item: ir.Value, sums: list[ir.Value]) -> list[ir.Value]:
            row = corner[0] + share.row(Number(item))
            is_covered = product.rows.is_covered_by(self._plan.rows)
            with rewrite.when(is_covered or row.test("slt", product.rows.size())):
                point = batch | product.rows.at(row) | dict.fromkeys(product.units, Number(0))
                for first, column in zip(range(0, count, share.run), share.columns, strict=True):
                    self._finish_run(point, corner[1] + column, sums[first : first + share.run])
            return sums[count:] + sums[-count:]

        rewrite.loop((0, len(share.sums) // count, 1), share.sums, turn)

    def _finish_run(self, point: _Point, column: Number, sums: list[ir.Value]) -> None:
        columns, count = self._product.columns, len(sums)
        is_covered = columns.is_covered_by(self._plan.columns)

        def together() -> list[ir.Value]:
            points = [first | {self._fastest: first[self._fastest] + n} for n in range(count)]
            self._emit(points, sums, offsets)
            return []

        def alone(step: ir.Value, sums: list[ir.Value]) -> list[ir.Value]:
            position = column + step
            with rewrite.when(is_covered or position.test("slt", columns.size())):
                self._emit([point | columns.at(position)], sums[:1], {})
            return sums[1:] + sums[-1:]

        def apart() -> list[ir.Value]:
            rewrite.loop((0, count, 1), sums, alone)
            return []

        first = point | columns.at(column)
        offsets = {op: flat.offset(first) for op, flat in self._flats.items()}
        needs: list[Flag] = [is_covered or (column + count).test("sle", columns.size())]
        if len(columns.variables) > 1 and (columns.sizes[-1].known or 1) % count:
            needs.append((first[self._fastest] + count).test("sle", columns.extents[-1]))
        for op, flat in self._flats.items():
            widest = min(count, WIDEST_ACCESS * 8 // flat.element.width)
            needs += [flat.steps[self._fastest].test("eq", 1), flat.is_aligned(offsets[op], widest)]
        rewrite.branch(all_of(needs), [], together, apart)

    def _emit(
        self, points: Sequence[_Point], sums: list[ir.Value], offsets: dict[ir.Operation, Number]
    ) -> None:
        """The nest's ops for these points in step, with one access for all at each of `offsets`."""
        mappings = [{variable: n.value for variable, n in point.items()} for point in points]
        for op in self._ops:
            if op == self._product.nest.loops[0]:
                for mapping, sum in zip(mappings, sums, strict=True):
                    mapping[op.result] = _add(mapping.get(op.operands[3], op.operands[3]), sum)
            elif op not in offsets:
                for mapping in mappings:
                    rewrite.copy_here([op], mapping)
            elif op.name == "memref.load":
                vector = load_vector(self._flats[op].row, [offsets[op]], len(points))
                for mapping, element in zip(mappings, unpack(vector), strict=True):
                    mapping[op.result] = element
            else:
                vector = pack([mapping.get(op.operands[0], op.operands[0]) for mapping in mappings])
                store_vector(vector, self._flats[op].row, [offsets[op]])


def _add(initial: ir.Value, sum: ir.Value) -> ir.Value:
    if not isinstance(sum.type, ir.FloatType):
        return compute("addi", initial, sum)
    return cast("truncf", compute("addf", cast("extf", initial, sum.type), sum), initial.type)
