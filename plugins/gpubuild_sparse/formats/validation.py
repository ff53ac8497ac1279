"""Run-time checks of a sparse tensor: its sizes and index widths, and by kernels its index arrays.

The kernels stay inside the arrays whatever those hold. Other kernels and the library trust them.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from itertools import takewhile

from mlir import ir

from gpubuild.api import SparseLevel, frozen, rewrite
from gpubuild.api.rewrite import is_sparse
from gpubuild_sparse.builders.launches import for_each
from gpubuild_sparse.builders.scalars import (
    Array,
    Scalar,
    bits,
    boolean,
    call_runtime,
    loop,
    require,
    scalar,
    select,
    when,
)
from gpubuild_sparse.formats.storage import Storage
from gpubuild_sparse.formats.tensor import SparseTensor, parent_of

_IS_UNCHECKED = "gb_take_unchecked_indices"


def validate_arguments(arguments: Sequence[ir.Value], name: str) -> None:
    """Check them if this is a call from outside, and the runtime could not read their arrays."""
    tensors = {n: value for n, value in enumerate(arguments) if is_sparse(value.type)}
    if not tensors:
        return
    last = [*tensors.values()][-1].owner.operation
    with rewrite.after(last), when(call_runtime(_IS_UNCHECKED, [], [bits(32)])[0].differs(0)):
        for n, value in tensors.items():
            validate(f"{name}{n}", SparseTensor.of(value), f"arg{n}: ")
        wait()


def validate(name: str, tensor: SparseTensor, prefix: str = "") -> None:
    for segment in tensor.storage.segments:
        level = tensor.levels[segment[0]]
        count = tensor.node_count(level)
        positions = None if level.positions is None else tensor.array(level.positions)
        checker = _Segment(tensor, segment, prefix)
        if positions is not None and level.format == "loose":
            checker.check_spans(f"{name}_spans{segment[0]}", positions, count)
            continue
        if positions is not None:
            checker.check_positions(f"{name}_positions{segment[0]}", positions, count)
        with for_each(f"{name}_coordinates{segment[0]}", count) as entry:
            checker.check_range(entry)
            with checker.when_unsorted(entry, count):
                checker.require_sorted(_starts_parent(level, positions, entry + 1))


def wait() -> None:
    """No later kernel may start on arrays that failed. MLIR would drop a wait with no token."""
    token = rewrite.create("ub.poison", (), [ir.Type.parse("!gpu.async.token")])
    rewrite.create("gpu.wait", [token.result])


def _starts_parent(level: SparseLevel, positions: Array | None, entry: Scalar) -> Scalar:
    if positions is not None:
        parent = parent_of(positions, entry, scalar(0), positions.size() - 1)
        return positions.index(parent).equals(entry)
    return (entry % level.kept).equals(0) if level.kept else boolean(False)


@frozen
class _Segment:
    """A level with coordinates, and the singletons below it."""

    tensor: SparseTensor
    indices: range
    prefix: str

    def check_positions(self, name: str, positions: Array, count: Scalar) -> None:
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

    def check_spans(self, name: str, positions: Array, count: Scalar) -> None:
        """For a loose level, whose arrays may hold anything between its spans."""
        with for_each(name, positions.size() // 2) as parent:
            start, end = (positions.index(parent * 2 + side) for side in range(2))
            is_inside = (scalar(0) <= start) & (start <= end) & (end <= count)
            self._require(is_inside, "the positions must not decrease, or pass the last entry")

            def check(entry: Scalar) -> None:
                self.check_range(entry)
                with self.when_unsorted(entry, end):
                    self.require_sorted(boolean(False))

            with when(is_inside):
                loop((start, end, 1), check)

    def check_range(self, entry: Scalar) -> None:
        for index in self.indices:
            coordinate = self.tensor.coordinate(self.tensor.levels[index], entry)
            self._require(
                coordinate.is_below(self.tensor.level_size(index)),
                f"a coordinate of level {index} is out of range",
            )

    def when_unsorted(self, entry: Scalar, end: Scalar) -> AbstractContextManager[None]:
        """If the next entry, which must be before `end`, may not follow `entry` in one parent."""
        levels = (self.tensor.levels[index] for index in self.indices)
        pair = [entry, (entry + 1).at_most(end - 1)]
        is_wrong = boolean(False)
        for level in reversed([*takewhile(lambda level: level.ordered, levels)]):
            this, following = (self.tensor.coordinate(level, each) for each in pair)
            is_wrong |= boolean(level.unique)
            is_wrong = select(this.equals(following), is_wrong, following < this)
        return when(is_wrong & pair[0].differs(pair[1]))

    def require_sorted(self, condition: Scalar) -> None:
        problem = f"the coordinates of level {self.indices[0]} are not sorted, or repeat"
        self._require(condition, problem)

    def _require(self, condition: Scalar, problem: str) -> None:
        require(condition, self.prefix + problem)


def require_whole_blocks(storage: Storage, sizes: Sequence[Scalar]) -> None:
    for level in storage.levels:
        if level.modulus:
            is_whole = (sizes[level.dimension] % level.modulus).equals(0)
            require(is_whole, f"a size of the tensor is not a multiple of {level.modulus}")


def require_widths(tensor: SparseTensor) -> None:
    storage = tensor.storage
    for index, level in enumerate(storage.levels):
        if level.coordinates is not None:
            size, count = tensor.level_size(index), tensor.node_count(level)
            require_width(size, storage.coordinate, "rows or columns for crdWidth")
            if level.format in ("compressed", "loose"):
                require_width(count + 1, storage.position, "entries for posWidth")


def require_width(count: Scalar, type: ir.Type, what: str) -> None:
    """Check that `type` holds each number below `count`. MLIR would wrap them around."""
    if (width := getattr(type, "width", 64)) < 64:
        require(count <= 1 << width, f"the sparse tensor has too many {what} = {width}")
