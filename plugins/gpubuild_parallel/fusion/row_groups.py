"""Finding row groups: consecutive linalg ops that reduce along rows and then use the results.

A softmax is one, and so is a layer norm. No row of a group depends on another, so one kernel can do
it all, and nothing between its ops has to be in memory.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild.api.analysis import ALLOCATIONS, Effect, may_overlap
from gpubuild.api.kernel import FUSED_MATMUL, StructuredOp, dimension_of, is_structured
from gpubuild.api.rewrite import Number
from gpubuild_parallel.buffers import RESHAPES
from gpubuild_parallel.regions import is_passable

_BETWEEN = Effect.ALLOCATE | Effect.FREE | Effect.FAIL
_MOST_PASSES, _MOST_MEMBERS = 4, 32  # each pass recomputes what it needs of earlier members
_FEW_ROWS, _LONG_ROW = 64, 1 << 16  # rows that are better distributed over many blocks each


@frozen
class Use:
    """A memref operand. Axes and dimensions of size 1 are left out throughout."""

    buffer: ir.Value
    axes: tuple[int | None, ...]
    """For each axis, which of the member's dimensions indexes it, if just one does."""


class Member:
    def __init__(self, structured: StructuredOp) -> None:
        self.structured, self.op = structured, structured.op
        operands = list(zip(self.op.operands, structured.maps, strict=True))
        shaped = {n: pair for n, pair in enumerate(operands) if rewrite.is_memref(pair[0].type)}
        axes = {
            n: [(dimension_of(e), size) for e, size in zip(m.results, v.type.shape, strict=True)]
            for n, (v, m) in shaped.items()
        }
        units = {dimension for found in axes.values() for dimension, size in found if size == 1}
        self.dimensions = [n for n in range(structured.maps[0].n_dims) if n not in units]
        roles: dict[int | None, int] = {d: n for n, d in enumerate(self.dimensions)}
        self.uses = {
            n: Use(buffer_of(shaped[n][0]), tuple(roles.get(d) for d, size in found if size != 1))
            for n, found in axes.items()
        }
        self.outputs = range(structured.inputs, len(operands))
        self.reduced = [roles[n] for n in structured.reduced if n in roles]
        self.writes = {self.uses[n].buffer for n in self.outputs}
        self.reads = {use.buffer for n, use in self.uses.items() if structured.is_read(n)}


@frozen
class RowGroup:
    members: Sequence[Member]
    rank: int
    """The dimensions that number the rows. A member has these, and may have one along the row."""


def buffer_of(memref: ir.Value) -> ir.Value:
    """Through the reshapes that only add or drop axes of size 1."""
    op = rewrite.defining_op(memref)
    if op is not None and op.name in RESHAPES and _shape(op.operands[0]) == _shape(memref):
        return buffer_of(op.operands[0])
    return memref


def find_row_groups(regions: Sequence[ir.Operation]) -> list[RowGroup]:
    """Those that start among these ops of the host."""
    reducers = [op for op in regions if is_structured(op) and StructuredOp(op).reduced]
    blocks = dict.fromkeys(op.block for op in reducers)
    return [group for b in blocks for members in _fusable_runs(b) for group in _groups_in(members)]


def as_row_group(ops: Sequence[ir.Operation]) -> RowGroup | None:
    """The group that these ops make, if it takes them all."""
    structured = [*map(StructuredOp, ops)]
    members = [*map(Member, structured)] if all(s.is_regular() for s in structured) else []
    return next((group for group in _groups_in(members) if len(group.members) == len(ops)), None)


def _shape(memref: ir.Value) -> list[int]:
    return [size for size in memref.type.shape if size != 1]


def _fusable_runs(block: ir.Block) -> Iterator[list[Member]]:
    """Ops that only compute, with nothing between them that touches memory."""
    run: list[StructuredOp] = []
    ops = rewrite.body_ops(block)
    for op in ops:
        is_free = is_structured(op) and not FUSED_MATMUL.is_on(op)
        if is_free and all(is_passable(o, Effect.NONE) for o in rewrite.body_ops(op)):
            structured = StructuredOp(op)
            if structured.is_regular() and structured.inputs < len(op.operands):
                run.append(structured)
                continue
        if op == ops[-1] or not is_passable(op, _BETWEEN):
            if any(structured.reduced for structured in run[:-1]):
                yield [*map(Member, run)]
            run = []


class _Sizes:
    """Which dimensions are as long as which, since linalg ops demand it of their operands."""

    def __init__(self, members: Sequence[Member]) -> None:
        self._parents: dict[Hashable, Hashable] = {}
        for member in members:
            for use in member.uses.values():
                for axis, role in enumerate(use.axes):
                    if role is not None:
                        size = self._find(_size_of(use.buffer, axis))
                        self._parents[self._find((member, role))] = size

    def of(self, member: Member) -> list[Hashable]:
        return [self._find((member, role)) for role in range(len(member.dimensions))]

    def _find(self, key: Hashable) -> Hashable:
        while self._parents.get(key, key) != key:
            key = self._parents[key]
        return key


def _size_of(buffer: ir.Value, axis: int) -> Hashable:
    """A number, a value, or else the axis itself."""
    type = buffer.type
    actual = [n for n, size in enumerate(type.shape) if size != 1][axis]
    if not type.is_dynamic_dim(actual):
        return int(type.shape[actual])
    if (op := rewrite.defining_op(buffer)) is None or op.name not in ALLOCATIONS:
        return (buffer, actual)
    size = op.operands[sum(map(type.is_dynamic_dim, range(actual)))]
    if (op := rewrite.defining_op(size)) is not None and op.name == "memref.dim":
        return (op.operands[0], Number(op.operands[1]).folded)
    return (size,)


def _groups_in(members: list[Member]) -> Iterator[RowGroup]:
    sizes, taken = _Sizes(members), 0
    for seed, member in enumerate(members):
        if seed < taken or not _starts_a_group(member):
            continue
        whole = sizes.of(member)
        first = max(taken, seed - _MOST_MEMBERS // 2)
        fits = {
            n: other.reduced in ([], member.reduced) and sizes.of(other) in (whole, whole[:-1])
            for n, other in enumerate(members[first : seed + _MOST_MEMBERS], first)
        }
        start, end = seed, None
        while (
            start > first
            and fits[start - 1]
            and _feeds(members[start - 1], members[start : seed + 1])
        ):
            start -= 1
        found, is_used = set(member.writes), False
        for last in range(seed + 1, min(len(members), start + _MOST_MEMBERS)):
            passes = sum(bool(other.reduced) for other in members[seed : last + 1])
            if not fits[last] or passes > _MOST_PASSES:
                break
            if members[last].reads & found:
                is_used |= len(members[last].dimensions) == len(whole)
                end = last if is_used and _is_sound(members[start : last + 1]) else end
            if members[last].reads & found or members[last].reduced:
                found |= members[last].writes
            else:
                found -= members[last].writes
        if end is not None:
            yield RowGroup(members[start : end + 1], len(whole) - 1)
            taken = end + 1


def _feeds(member: Member, later: Sequence[Member]) -> bool:
    is_needed = not member.reduced and any(member.writes & other.reads for other in later)
    return is_needed and _is_sound([member, *later], is_whole=False)


def _starts_a_group(member: Member) -> bool:
    """Whether it reduces rows that lie along memory, and that are short enough for one block."""
    rank = len(member.dimensions) - 1
    inputs = (use for n, use in member.uses.items() if n not in member.outputs)
    source = next((use.buffer for use in inputs if use.axes == tuple(range(rank + 1))), None)
    if member.reduced != [rank] or source is None:
        return False
    layout = rewrite.describe_type(source.type)
    axes = zip(layout.shape or (), layout.strides or [1] * source.type.rank, strict=True)
    *rows, (length, stride) = (axis for axis in axes if axis[0] != 1)
    count = math.prod(_FEW_ROWS if size is None else size for size, _ in rows)
    is_long = count == 1 if length is None else count < _FEW_ROWS and length > _LONG_ROW
    return stride in (1, None) and not is_long and count != 0 and length != 0


def _is_sound(members: Sequence[Member], is_whole: bool = True) -> bool:
    """Whether each element that is written belongs to one row, and to one place in it.

    What only the last member uses may overlap what is only read: the host tests for that.
    """
    written = set().union(*(member.writes for member in members))
    uses = {use for member in members for use in member.uses.values()}
    earlier = {
        use.buffer for member in members[: -1 if is_whole else None] for use in member.uses.values()
    }
    for own in (use for use in uses if use.buffer in written):
        if None in own.axes:
            return False
        for other in uses - {own}:
            is_tested = own.buffer not in earlier and other.buffer not in written
            if not is_tested and may_overlap(own.buffer, other.buffer):
                return False
    return True
