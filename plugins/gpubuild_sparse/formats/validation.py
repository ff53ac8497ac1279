"""Kernels that check a sparse tensor's index arrays, whose lengths are known to be right.

They stay inside the arrays whatever those hold. All other kernels, and the library, trust them.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from itertools import takewhile

from mlir import ir

from gpubuild.api import SparseLevel, frozen, rewrite
from gpubuild_sparse.builders.launches import for_each
from gpubuild_sparse.builders.scalars import (
    Array,
    Number,
    bits,
    call_runtime,
    choose,
    loop,
    number,
    require,
    when,
)
from gpubuild_sparse.formats.matrices import coordinate_of, parent_of
from gpubuild_sparse.formats.parts import level_size, parts_of
from gpubuild_sparse.formats.storage import Storage, is_sparse

_IS_UNCHECKED = "gb_take_unchecked_indices"


def validate_arguments(arguments: Sequence[ir.Value], name: str) -> None:
    """Check them if this is a call from outside, and the runtime could not read their arrays."""
    tensors = {n: value for n, value in enumerate(arguments) if is_sparse(value.type)}
    if not tensors:
        return
    last = [*tensors.values()][-1].owner.operation
    with rewrite.after(last), when(call_runtime(_IS_UNCHECKED, [], [bits(32)])[0].differs(0)):
        for n, value in tensors.items():
            validate(f"{name}{n}", Storage.of(value.type), parts_of(value), f"arg{n}: ")
        wait()


def validate(name: str, storage: Storage, parts: Sequence[ir.Value], prefix: str = "") -> None:
    for run in storage.runs:
        level = storage.levels[run[0]]
        count = Array(parts[level.coordinates or 0]).size() // level.stride
        positions = None if level.positions is None else Array(parts[level.positions])
        checker = _Run(storage, parts, run, prefix)
        if positions is not None and level.format == "loose":
            checker.check_spans(f"{name}_spans{run[0]}", positions, count)
            continue
        if positions is not None:
            checker.check_positions(f"{name}_positions{run[0]}", positions, count)
        with for_each(f"{name}_coordinates{run[0]}", count) as entry:
            checker.check_range(entry)
            with checker.when_unsorted(entry, count):
                checker.require_sorted(_starts_parent(level, positions, entry + 1))


def wait() -> None:
    """No later kernel may start on arrays that failed. MLIR would drop a wait with no token."""
    token = rewrite.create("ub.poison", (), [ir.Type.parse("!gpu.async.token")])
    rewrite.create("gpu.wait", [token.result])


def _starts_parent(level: SparseLevel, positions: Array | None, entry: Number) -> Number:
    if positions is not None:
        parent = parent_of(positions, entry, number(0), positions.size() - 1)
        return positions.index(parent).equals(entry)
    return (entry % level.kept).equals(0) if level.kept else number(0, bits(1))


@frozen
class _Run:
    """A level with coordinates, and the singletons below it."""

    storage: Storage
    parts: Sequence[ir.Value]
    indices: range
    prefix: str

    def check_positions(self, name: str, positions: Array, count: Number) -> None:
        with for_each(name, positions.size()) as at:
            start, last = positions.index(at), positions.size() - 1
            self._require(at.differs(0) | start.equals(0), "the positions must start at 0")
            self._require(
                start <= positions.index((at + 1).at_most(last)), "the positions must not decrease"
            )
            self._require(
                at.differs(last) | start.equals(count),
                "the positions must end at the number of entries",
            )

    def check_spans(self, name: str, positions: Array, count: Number) -> None:
        """Of a loose level, whose arrays may hold anything between them."""
        with for_each(name, positions.size() // 2) as parent:
            start, end = (positions.index(parent * 2 + side) for side in range(2))
            is_inside = (number(0) <= start) & (start <= end) & (end <= count)
            self._require(is_inside, "the positions must not decrease, or pass the last entry")

            def check(entry: Number) -> None:
                self.check_range(entry)
                with self.when_unsorted(entry, end):
                    self.require_sorted(number(0, bits(1)))

            with when(is_inside):
                loop((start, end, 1), check)

    def check_range(self, entry: Number) -> None:
        for index in self.indices:
            coordinate = coordinate_of(self.parts, self.storage.levels[index], entry)
            self._require(
                coordinate.is_below(level_size(self.storage, self.parts, index)),
                f"a coordinate of level {index} is out of range",
            )

    def when_unsorted(self, entry: Number, end: Number) -> AbstractContextManager[None]:
        """If the next entry, which must be before `end`, may not follow `entry` in one parent."""
        levels = (self.storage.levels[index] for index in self.indices)
        pair = [entry, (entry + 1).at_most(end - 1)]
        is_wrong = number(0, bits(1))
        for level in reversed([*takewhile(lambda level: level.ordered, levels)]):
            this, following = (coordinate_of(self.parts, level, each) for each in pair)
            is_wrong |= number(int(level.unique), bits(1))
            is_wrong = choose(this.equals(following), is_wrong, following < this)
        return when(is_wrong & pair[0].differs(pair[1]))

    def require_sorted(self, condition: Number) -> None:
        problem = f"the coordinates of level {self.indices[0]} are not sorted, or repeat"
        self._require(condition, problem)

    def _require(self, condition: Number, problem: str) -> None:
        require(condition, self.prefix + problem)
