"""Orders blocks so that divergent lanes reconverge: a loop lies together, and before its exits."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from gpubuild_cpu.translator.code import Block, Program


def successors_within(block: Block) -> list[Block]:
    """In its function, where a call leads to what follows it."""
    return [block.continuation] if block.continuation else block.successors


def _components(starts: list[Block], allowed: set[Block]) -> list[list[Block]]:
    """Tarjan's strongly connected components, in topological order. Each starts with its entry."""
    numbers: dict[Block, int] = {}
    lowest: dict[Block, int] = {}
    stack: list[Block] = []
    found: list[list[Block]] = []
    path: list[tuple[Block | None, Iterator[Block], int]] = [(None, iter(starts), 0)]
    while path:
        block, rest, depth = path[-1]
        if (following := next(rest, None)) is None:
            path.pop()
            if block is not None and lowest[block] == numbers[block]:
                found.append(stack[depth:])
                del stack[depth:]
                for each in found[-1]:
                    del lowest[each]
            elif block is not None and (parent := path[-1][0]) is not None:
                lowest[parent] = min(lowest[parent], lowest[block])
        elif following in allowed and following not in numbers:
            numbers[following] = lowest[following] = len(numbers)
            path.append((following, iter(successors_within(following)), len(stack)))
            stack.append(following)
        elif block is not None and following in lowest:
            lowest[block] = min(lowest[block], numbers[following])
    return found[::-1]


def _ordered(blocks: list[Block]) -> list[Block]:
    order, pending = [], _components(blocks[:1], set(blocks))[::-1]
    while pending:
        entry, *rest = pending.pop()
        order.append(entry)
        if rest:
            pending += _components(successors_within(entry), set(rest))[::-1]
    return order


def order_blocks(program: Program) -> list[Block]:
    """Those that can be reached, with callees first, since lanes in a call are behind the rest."""
    functions = [_ordered(blocks) for blocks in reversed(program.functions)]
    order = [block for blocks in functions for block in blocks]
    reached = set(order)
    for op in (b.ops[-1] for b in order if b.ops[-1].name == "jump_by_key"):
        key, _, *words = op.operands
        cases = [case for case in zip(words[::2], words[1::2], strict=True) if case[1] in reached]
        op.operands = [key, len(cases), *(word for case in cases for word in case)]
    return order


def drop_fallthroughs(blocks: list[Block]) -> None:
    """A jump is where paths merge, so one stays if anything else leads to its target."""
    entries = Counter(target for block in blocks for target in block.successors)
    for block, following in pairwise(blocks):
        if entries[following] != 1 or block.continuation or block.ops[-1].name != "jump":
            continue
        *_, branch, jump = [None, *block.ops]
        assert jump is not None
        if branch and branch.name == "jump" and branch.operands == [following]:
            branch.operands, branch.is_negated = jump.operands, not branch.is_negated
            block.ops.pop()
        elif jump.operands == [following]:
            block.ops.pop()
