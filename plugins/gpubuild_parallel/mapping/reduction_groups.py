"""Combining the states of a reduction group: by shuffles, and then through shared memory."""

from __future__ import annotations

from functools import partial

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild.api.kernel import DerivedKernel
from gpubuild.api.rewrite import Number, branch, cast, compute, when
from gpubuild_parallel.builders import Values, load, loop, store
from gpubuild_parallel.reductions.recognition import Reduction


@frozen
class Block:
    """The threads of one block of a kernel."""

    kernel: DerivedKernel
    size: int
    subgroup: int
    thread: Number


def combine_group(
    block: Block,
    group_size: Number,
    lane: Number,
    reduction: Reduction,
    state: Values,
    for_all: bool = False,
) -> Values:
    """Leave each group's state with its lane 0, or `for_all`. The whole block must get here."""

    def exchanged(mine: Values, distance: int) -> Values:
        return reduction.combine(mine, [shuffle(v, distance, block.subgroup) for v in mine])

    for level in range(block.subgroup.bit_length() - 1):
        exchange = partial(exchanged, state, 1 << level)
        state = branch(Number(1 << level).below(group_size), reduction.types, exchange, state.copy)
    if block.size <= block.subgroup:
        return state
    gather = partial(_across_subgroups, block, group_size, lane, reduction, state, for_all)
    return branch(Number(block.subgroup).below(group_size), reduction.types, gather, state.copy)


def _across_subgroups(
    block: Block,
    group_size: Number,
    lane: Number,
    reduction: Reduction,
    state: Values,
    for_all: bool,
) -> Values:
    slots = [block.kernel.add_shared_buffer([block.size // block.subgroup], v.type) for v in state]
    mine = block.thread // block.subgroup
    with when((mine * block.subgroup).equals(block.thread)):
        for value, slot in zip(state, slots, strict=True):
            store(value, slot, [mine])
    rewrite.create("gpu.barrier")

    def add(other: Number, total: Values) -> Values:
        return reduction.combine(total, [load(slot, [other]) for slot in slots])

    def gather() -> Values:
        count = group_size // block.subgroup
        first = Number(compute("andi", mine.value, (Number(0) - count).value))
        return loop(first + 1, first + count, Number(1), [load(s, [first]) for s in slots], add)

    total = branch(for_all or lane.equals(0), reduction.types, gather, state.copy)
    rewrite.create("gpu.barrier")  # the block may go on to further outputs
    return total


def shuffle(value: ir.Value, distance: int, width: int) -> ir.Value:
    """The value of the lane at that XOR distance. The step `expand` splits it into 32-bit words."""
    type = value.type
    if isinstance(type, ir.ComplexType):
        halves = (
            rewrite.create(f"complex.{h}", [value], [type.element_type]) for h in ("re", "im")
        )
        moved = [shuffle(half.result, distance, width) for half in halves]
        return rewrite.create("complex.create", moved, [type]).result
    word, bit, long = map(ir.IntegerType.get_signless, (32, 1, 64))
    sent = cast("index_cast", value, long) if isinstance(type, ir.IndexType) else value
    operands = [sent, rewrite.constant(distance, word), rewrite.constant(width, word)]
    op = rewrite.create("gpu.shuffle", operands, [sent.type, bit], mode="#gpu<shuffle_mode xor>")
    return cast("index_cast", op.results[0], type)
