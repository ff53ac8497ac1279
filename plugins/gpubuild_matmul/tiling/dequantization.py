"""A block's threads compute an operand's tile from what they load, as from packed weights.

Each thread runs the operand's own scalar code for some neighbouring elements, and loads in whole
vectors what those read side by side. Past an edge it repeats the last elements, so that it only
ever does what the program does.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild.api.kernel import Nest
from gpubuild.api.rewrite import Flag, Number, all_of, cast, compute
from gpubuild_matmul.configuration.choice import WIDEST_ACCESS, Tiling
from gpubuild_matmul.recognition.accesses import Access, Scope
from gpubuild_matmul.recognition.matmul import Group, Point, multiplicands
from gpubuild_matmul.recognition.operands import Computation, backward_slice
from gpubuild_matmul.tiling.contiguity import Contiguity, steps_of_group
from gpubuild_matmul.tiling.loop_hints import BY_FOUR, hinted_loop
from gpubuild_matmul.tiling.memory import (
    FlatAccess,
    elements_of,
    load_vector,
    store_vector,
    to_vector,
)
from gpubuild_matmul.tiling.tiles import Tile

_WIDEST, _USUAL = 32, 16  # elements at a time. The first fills one access with 4 bits each.


@frozen
class _Run:
    """What one load reads for neighbouring elements, which lies side by side along an axis."""

    axis: int
    places: list[int]
    """Of each element's, from the run's start."""
    width: int
    """Of each vector in which it is loaded."""

    @property
    def starts(self) -> range:
        return range(0, max(self.places) + 1, self.width)


class ScalarCode:
    """That of an operand, in the kernel's nest."""

    def __init__(self, nest: Nest, computation: Computation, factor: int) -> None:
        self.root, self.variables = nest.root, nest.parallel + nest.reduced
        self.casts, inner = computation.casts, nest.loops[-1]
        step = rewrite.body_ops(inner)[-1].operands[0]
        self.result = (multiplicands(rewrite.body_arguments(inner)[1], step) or ())[factor][0]
        values = backward_slice(self.result, Scope.of_nest(nest), math.inf)
        assert values is not None, "it was recognised before it was lowered"
        self.loads = [op for v in values if (op := rewrite.defining_op(v, "memref.load"))]
        self.flats: dict[ir.Operation, FlatAccess] = {}
        for op in self.loads:
            access = Access.of_memref(op.operands[0])
            assert access is not None
            self.flats[op] = FlatAccess(access, len(access.subscripts))

    def is_k_major(self, side: Group, depth: Group) -> bool:
        """Whether elements take fewer loads along the depth."""
        along, across = (
            min(self.loads_each(group, 1 << n) for n in range(_WIDEST.bit_length()))
            for group in (depth, side)
        )
        return along <= across

    def along(self, group: Group, width: int) -> Contiguity | None:
        if (steps := steps_of_group([n.known for n in group.extents], width)) is None:
            return None
        moving = (self.variables[n] for n in group.dimensions)
        return Contiguity(self.root, dict(zip(moving, steps, strict=True)), width)

    def loads_each(self, group: Group, width: int) -> float:
        """How many loads an element takes, in vectors of this width."""
        if (contiguity := self.along(group, width)) is None:
            return math.inf
        count = 0
        for op in self.loads:
            steps = [*map(contiguity, list(op.operands)[1:])]
            if (run := self.run_of(op, contiguity)) is not None:
                count += len(run.starts)
            elif all(steps):
                count += len({*zip(*(each.offsets for each in steps if each), strict=True)})
            else:
                count += width
        return count / width

    def run_of(self, load: ir.Operation, contiguity: Contiguity) -> _Run | None:
        steps = enumerate(map(contiguity, list(load.operands)[1:]))
        moving = [(axis, each) for axis, each in steps if each is None or not each.is_uniform]
        if len(moving) != 1:
            return None
        (axis, own), strides = moving[0], [n.known for n in self.flats[load].strides]
        is_last = axis == len(strides) - 1 and 1 not in strides
        if own is None or not (strides[axis] == 1 or (strides[axis] is None and is_last)):
            return None
        low, count = min(own.offsets), len(set(own.offsets))
        width = math.gcd(count, WIDEST_ACCESS * 8 // load.result.type.width, own.divisor, low)
        if width == 1 or max(own.offsets) - low >= count:
            return None
        return _Run(axis, [offset - low for offset in own.offsets], width)


class ComputedCopy:
    """One thread's share of one tile, like a `TileCopy`."""

    def __init__(
        self,
        code: ScalarCode,
        tile: Tile,
        depth: Group,
        tiling: Tiling,
        thread: Number,
        batch: Point,
        origin: Number,
        held_at: Callable[[Number], Number],
    ) -> None:
        self._tile, self._code, self._depth, self._tiling = tile, code, depth, tiling
        self._thread, self._batch, self._origin, self._held_at = thread, batch, origin, held_at
        self._inner = inner = depth if tile.k_major else tile.side
        height, length = tile.buffer.type.shape
        self._each = height * length // tiling.threads
        most = math.gcd(self._each, length, inner.known or _USUAL, _WIDEST)
        widths = [1 << n for n in range(most.bit_length())]
        self._stored = WIDEST_ACCESS // tile.operand.access.element_size
        self._width = min(widths, key=lambda n: (code.loads_each(inner, n), -min(n, self._stored)))
        contiguity = code.along(inner, self._width)
        needs: list[Flag] = [self._width > 1, inner.size().is_multiple_of(self._width)]
        for op, flat in code.flats.items():
            if contiguity is not None and (run := code.run_of(op, contiguity)) is not None:
                needs.append(flat.is_aligned(flat.start, run.width))
                needs += [
                    stride.equals(1) if axis == run.axis else stride.is_multiple_of(run.width)
                    for axis, stride in enumerate(flat.strides)
                ]
        self.is_direct = all_of(needs)
        """Whether it can load whole vectors. All threads of the block agree on that."""

    def emit(self, start: Number, is_direct: Flag, is_whole: bool) -> bool:
        """The tile from this depth on. Nothing is asynchronous."""
        is_whole = is_whole or self._depth.is_multiple_of(self._tiling.depth)

        def vectors() -> list[ir.Value]:
            for number in range(self._each // self._width):
                self._fill(start, Number(number), self._width, is_whole)
            return []

        def one(number: ir.Value, _: list[ir.Value]) -> list[ir.Value]:
            self._fill(start, Number(number), 1, is_whole)
            return []

        bounds = 0, self._each, 1
        rewrite.branch(is_direct, [], vectors, lambda: hinted_loop(BY_FOUR, bounds, [], one))
        return False

    def _fill(self, start: Number, number: Number, width: int, is_whole: bool) -> None:
        tile, depth, code = self._tile, self._depth, self._code
        row, column = tile.place(self._thread, self._tiling.threads, number, width)
        side, deep = tile.at(row, column)
        side, deep = self._origin + self._held_at(side), start + deep
        point = dict.fromkeys(range(len(code.variables)), Number(0)) | self._batch
        is_covered = tile.side.is_multiple_of(tile.length)
        for group, at, fits in ((tile.side, side, is_covered), (depth, deep, is_whole)):
            step = width if group is self._inner else 1
            if not fits:
                at = (at // step).at_most(group.size() // step - 1) * step
            point |= group.at(at)
        contiguity = code.along(self._inner, width)
        assert contiguity is not None
        values = _Elements(code, contiguity, point)
        elements = [values.converted(step) for step in range(width)]
        if not is_whole:
            is_inside = rewrite.compare("slt", deep.value, depth.size().value)
            elements = [rewrite.select(is_inside, element, 0) for element in elements]
        if width == 1:
            rewrite.store(elements[0], tile.buffer, [row.folded, column.folded])
            return
        for first in range(0, width, self._stored):
            vector = to_vector(elements[first : first + self._stored])
            store_vector(vector, tile.buffer, [row, column + first])


class _Elements:
    """Emits the scalar code for the elements from a point on, and once what they share."""

    def __init__(self, code: ScalarCode, contiguity: Contiguity, point: Point) -> None:
        self._code, self._contiguity = code, contiguity
        self._known: dict[Hashable, ir.Value] = {
            (code.variables[n], 0): index.value for n, index in point.items()
        }
        self._runs: dict[ir.Operation, list[ir.Value]] = {}

    def converted(self, step: int) -> ir.Value:
        element = self._at(self._code.result, step)
        for name, type, attributes in self._code.casts.casts:
            cheap = _cheaper(name, [element], type)
            element = cheap or rewrite.create(name, [element], [type], **attributes).result
        return element

    def _at(self, value: ir.Value, step: int) -> ir.Value:
        if not rewrite.is_inside(value, self._code.root):
            return value
        if (steps := self._contiguity(value)) is not None:
            step = steps.offsets.index(steps.offsets[step])
        if (value, step) not in self._known:
            if steps is not None and step:
                distance = steps.offsets[step] - steps.offsets[0]
                self._known[value, step] = compute("addi", self._at(value, 0), distance)
            else:
                self._known[value, step] = self._compute(value, step)
        return self._known[value, step]

    def _compute(self, value: ir.Value, step: int) -> ir.Value:
        op = value.owner.operation
        if op in self._code.flats and (run := self._code.run_of(op, self._contiguity)):
            if op not in self._runs:
                self._runs[op] = self._load(op, run)
            return self._runs[op][run.places[step]]
        operands = [self._at(operand, step) for operand in op.operands]
        if (key := (value, tuple(operands))) not in self._known:
            mapping = dict(zip(op.operands, operands, strict=True))
            if (cheap := _cheaper(op.name, operands, value.type)) is None:
                rewrite.copy_here([op], mapping)
            self._known[key] = cheap or mapping[value]
        return self._known[key]

    def _load(self, op: ir.Operation, run: _Run) -> list[ir.Value]:
        flat, indices = self._code.flats[op], list(op.operands)[1:]
        first = flat.offset({n: Number(self._at(index, 0)) for n, index in enumerate(indices)})
        offsets = (first + (start - run.places[0]) for start in run.starts)
        return [e for at in offsets for e in elements_of(load_vector(flat.view, [at], run.width))]


def _cheaper(name: str, operands: list[ir.Value], type: ir.Type) -> ir.Value | None:
    """The same result as that op's, by instructions that run at the full rate."""
    if name == "arith.floordivsi":
        divisor = rewrite.constant_of(operands[1]) or 0
        if divisor > 0 and divisor.bit_count() == 1:
            return compute("shrsi", operands[0], divisor.bit_length() - 1)
    is_of_byte = name in ("arith.sitofp", "arith.uitofp") and operands[0].type.width == 8
    if is_of_byte and isinstance(type, ir.F16Type):
        # From 1024 (0x6400) on, the low bits of an f16 count the units.
        bias = 128 * (name == "arith.sitofp")
        bits = cast("extui", operands[0], ir.IntegerType.get_signless(16))
        return compute(
            "subf", cast("bitcast", compute("xori", bits, 0x6400 + bias), type), 1024 + bias
        )
    return None
