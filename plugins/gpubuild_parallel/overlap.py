"""The host's tests for memrefs that share memory, where the analysis cannot rule that out."""

from __future__ import annotations

from collections.abc import Iterable

from mlir import ir

from gpubuild.api import analysis, frozen, rewrite
from gpubuild.api.analysis import Assumption, Injective
from gpubuild.api.rewrite import Flag, Number, branch, compute, product, when
from gpubuild_parallel import buffers
from gpubuild_parallel.builders import Values
from gpubuild_parallel.indices import both, choose, either, negated, size_of


@frozen
class _View:
    """The layout of a ranked memref, in elements."""

    memref: ir.Value
    is_plain: bool
    offset: Number
    sizes: list[Number]
    strides: list[Number]

    @classmethod
    def of(cls, memref: ir.Value) -> _View:
        type = memref.type
        sizes = [size_of(memref, n) for n in range(type.rank)]
        if rewrite.describe_type(type).strides is None:
            strides = [product(sizes[n + 1 :]) for n in range(type.rank)]
            return cls(memref, True, Number(0), sizes, strides)
        offset, steps = rewrite.offset_and_strides(memref)
        return cls(memref, False, Number(offset), sizes, [*map(Number, steps)])

    def reach(self) -> tuple[Number, Number]:
        """From its lowest element to past its highest, counted from its first."""
        if self.is_plain:
            return Number(0), product(self.sizes)
        return rewrite.reach_of(self.sizes, self.strides)

    @property
    def is_strided(self) -> bool:
        return not self.is_plain and bool(self.sizes)

    def row_bytes(self) -> tuple[Number, Number]:
        """The reach of one step along its first axis."""
        low, high = rewrite.reach_of(self.sizes[1:], self.strides[1:])
        return low * self.element_size, high * self.element_size

    def addresses(self) -> tuple[Number, Number, Number]:
        """Those of its first element, of its lowest, and past its highest."""
        size = self.element_size
        first = rewrite.address_of(self.memref) + self.offset * size
        low, high = self.reach()
        return first, first + low * size, first + high * size

    @property
    def element_size(self) -> int:
        return rewrite.byte_size(self.memref.type.element_type) or 1


def may_share_memory(first: ir.Value, second: ir.Value, in_step: bool) -> Flag:
    """Emit a test for shared memory. If the two are used `in_step`, they may be the same view."""
    if not analysis.may_overlap(first, second) or (in_step and first == second):
        return False
    if first == second or any(isinstance(v.type, ir.UnrankedMemRefType) for v in (first, second)):
        return True
    one, other = _View.of(first), _View.of(second)
    (start, low, high), (other_start, other_low, other_high) = one.addresses(), other.addresses()
    overlaps = both(low.below(other_high), other_low.below(high))
    if one.is_strided and other.is_strided:
        overlaps = both(overlaps, negated(_interleave(one, other, other_start - start)))
    if not in_step or (one.element_size, len(one.sizes)) != (other.element_size, len(other.sizes)):
        return overlaps
    same = start.equals(other_start)
    for stride, other_stride in zip(one.strides, other.strides, strict=True):
        same = both(same, stride.equals(other_stride))
    return both(overlaps, negated(same))


def may_overlap_itself(memref: ir.Value) -> Flag:
    """Emit a test for two elements with one address.

    There are none if each stride steps over all that the smaller ones reach, which is quick to see.
    """
    if (verdict := analysis.overlaps_itself(memref)) is not None:
        return verdict
    view = _View.of(memref)
    steps = [stride.at_least(Number(0) - stride) for stride in view.strides]
    reaches = [(size - 1) * step for size, step in zip(view.sizes, steps, strict=True)]
    found = []
    for axis, (size, step) in enumerate(zip(view.sizes, steps, strict=True)):
        others = (n for n in range(len(steps)) if n != axis)
        reach = sum((choose(step.below(steps[n]), 0, reaches[n]) for n in others), Number(0))
        found.append(both(Number(1).below(size), negated(reach.below(step))))
    tangled = both(rewrite.any_of(found), Number(0).below(product(view.sizes)))
    if tangled is False or len(steps) < 2:
        return tangled
    bit = ir.IntegerType.get_signless(1)
    no = [rewrite.constant(0, bit)]
    return branch(tangled, [bit], lambda: _search_for_overlap(view.sizes, steps, no), lambda: no)[0]


def _search_for_overlap(sizes: list[Number], steps: list[Number], no: Values) -> Values:
    """Try each difference of two positions along the outer axes, for one that the last undoes."""
    widths = [size * 2 - 1 for size in sizes[:-1]]
    count, last, reach = product(widths), steps[-1].at_least(1), (sizes[-1] - 1) * steps[-1]
    middle = count // 2  # no difference, with the opposites of the later ones before it

    def attempt(index: ir.Value, found: Values) -> Values:
        rest, distance = Number(index), Number(0)
        for width, size, step in zip(widths, sizes, steps, strict=False):
            rest, distance = rest // width, distance + (rest % width - (size - 1)) * step
        distance = distance.at_least(Number(0) - distance)
        meets = both(distance.is_multiple_of(last), negated(reach.below(distance)))
        repeats = both(steps[-1].equals(0), Number(1).below(sizes[-1]))
        meets = both(meets, either(middle.below(index), repeats))
        return [compute("ori", found[0], meets)]

    return rewrite.loop((middle.folded, count.folded, 1), no, attempt)


def may_fail(assumptions: Iterable[Assumption]) -> Flag:
    """Emit a test for any of them that does not hold."""
    return rewrite.any_of(
        may_overlap_itself(*each) if isinstance(each, Injective) else may_share_memory(*each)
        for each in dict.fromkeys(assumptions)
    )


def require_injective(outputs: Iterable[ir.Value]) -> None:
    """Emit an assertion that no two elements of an output have one address."""
    overlaps = rewrite.any_of(map(may_overlap_itself, outputs))
    rewrite.require(negated(overlaps), "the strides of this op's output make its elements overlap")


def _interleave(one: _View, other: _View, bytes_apart: Number) -> Flag:
    """Whether the rows of each lie in the gaps of the other, like two columns of a matrix."""
    period = (one.strides[0] * one.element_size).at_least(1)
    apart = period.equals(one.strides[0] * one.element_size)
    apart = both(apart, period.equals(other.strides[0] * other.element_size))
    (low, high), (other_low, other_high) = (view.row_bytes() for view in (one, other))
    gap = Number(compute("remsi", (bytes_apart + other_low - low).value, period.value))
    gap = choose(gap.below(0), gap + period, gap)
    apart = both(apart, negated(gap.below(high - low)))
    return both(apart, negated(period.below(gap + other_high - other_low)))


def copy_if(memref: ir.Value, needed: Flag) -> ir.Value:
    """Emit a memref of the same type that is a copy of this one if `needed`, and else this one."""

    def copied() -> Values:
        view = _View.of(memref)
        copy = buffers.allocate_as(memref.type, view.sizes) if view.is_plain else _strided(view)
        buffers.copy(memref, copy)
        return [copy]

    return branch(needed, [memref.type], copied, lambda: [memref])[0]


def _strided(view: _View) -> ir.Value:
    """New memory with the same strides, and the same offset if that is static."""
    type, (low, high) = view.memref.type, view.reach()
    unknown = ir.ShapedType.get_dynamic_stride_or_offset()
    flat = ir.MemRefType.get([unknown], type.element_type, memory_space=type.memory_space)
    static_offset = type.get_strides_and_offset()[1]
    offset = Number(0) - low if static_offset == unknown else Number(static_offset)
    sizes, strides = ([index.folded for index in group] for group in (view.sizes, view.strides))
    memory = buffers.allocate_as(flat, [offset + high])
    return rewrite.reinterpret(memory, type, offset.folded, sizes, strides)


def release(copy: ir.Value, needed: Flag, copy_to: ir.Value | None) -> None:
    """Emit the end of what `copy_if` gave."""
    with when(needed):
        if copy_to is not None:
            buffers.copy(copy, copy_to)
        buffers.free(copy)
