"""Finds the branches that lead only to arithmetic, as those in libdevice do.

One of them may depend on padding that nothing has written. That is no error by itself: what its
ways compute becomes undefined where they meet.
"""

from __future__ import annotations

from collections.abc import Sequence

from gpubuild_cpu.passes.order import successors_within
from gpubuild_cpu.translator.code import Block, Location, Op, Register, Space

_HARMLESS = ("jump", "load", "parameter", "address_of", "special", "round_towards", "check_index")
_FARTHEST = 256  # blocks


def _is_harmless(op: Op) -> bool:
    place = op.operands[0] if op.name == "store" else None
    is_private = isinstance(place, Location) and place.space is Space.LOCAL
    return not op.is_action or is_private or op.name.startswith(_HARMLESS)


def _is_pure(block: Block) -> bool:
    called = [each for callee in block.callees for each in callee]
    are_leaves = not any(each.callees for each in called)
    return are_leaves and all(_is_harmless(op) for each in (block, *called) for op in each.ops)


def find_joins(blocks: Sequence[Block], live: dict[Block, set[Register]]) -> None:
    numbers = {block: number for number, block in enumerate(blocks)}
    targets = [[numbers[target] for target in successors_within(block)] for block in blocks]
    is_pure = [_is_pure(b) and (b.continuation or b.ops[-1].name == "jump") for b in blocks]
    for number, block in enumerate(blocks):
        if len(block.ops) < 2 or (branch := block.ops[-2]).name != "jump" or block.callees:
            continue
        region: set[int] = set()
        join, pending = number + 1, list(targets[number])
        while pending and len(region) < _FARTHEST:
            join = max(join, *pending)
            if (lowest := min(pending)) == join:
                pending = []
            elif is_pure[lowest]:
                region.add(lowest)
                pending = [each for each in (*pending, *targets[lowest]) if each not in region]
            else:
                break
        if not pending and join < len(blocks):
            written = (r for each in sorted(region) for op in blocks[each].ops for r in op.writes)
            branch.join = (
                blocks[join],
                [r for r in dict.fromkeys(written) if r in live[blocks[join]]],
            )
