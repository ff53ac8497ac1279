"""Gives registers their places, in a file small enough to stay in the host's cache."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence

from gpubuild_cpu.translator.code import Block, Op, Register

SCRATCH = 256
"""The bytes at the start of the file, which are the interpreter's."""
_BYTES_PER_BIT = 4  # of a register with 32 lanes


class _File:
    def __init__(self) -> None:
        self.size = SCRATCH

    def add(self, bits: int) -> int:
        self.size += bits * _BYTES_PER_BIT
        return self.size - bits * _BYTES_PER_BIT


def _segments(blocks: Sequence[Block]) -> Iterator[list[Op]]:
    """The runs of code during which no other path of the warp can run."""
    for block in blocks:
        segment: list[Op] = []
        for op in block.ops:
            if op.may_wait:
                yield from (segment, [op], [op])  # twice, so that it has no temporaries
                segment = []
            else:
                segment.append(op)
        yield segment


def _mark_temporaries(segments: Sequence[list[Op]]) -> None:
    homes: dict[Register, int] = {}
    for number, segment in enumerate(segments):
        for op in segment:
            for register in op.reads:
                if homes.setdefault(register, -1) != number:
                    homes[register] = -1
            for register in op.writes:
                if homes.setdefault(register, number) != number:
                    homes[register] = -1
    for register, home in homes.items():
        register.is_temporary = home >= 0


def _place_temporaries(segments: Sequence[list[Op]], file: _File) -> None:
    free: dict[int, list[int]] = {32: [], 64: []}
    for segment in segments:
        last = {r: op for op in segment for r in (*op.reads, *op.writes) if r.is_temporary}
        for op in segment if last else ():
            ended = [r for r in dict.fromkeys((*op.reads, *op.writes)) if last.get(r) is op]
            # Arithmetic may work in place, since each lane reads before it writes.
            early = [] if op.is_action else [r for r in ended if r is not op.writes[0]]
            for register in early:
                free[register.bits].append(register.offset)
            for register in op.writes:
                if register.is_temporary and not register.offset:
                    places = free[register.bits]
                    register.offset = places.pop() if places else file.add(register.bits)
            for register in ended:
                if register not in early:
                    free[register.bits].append(register.offset)


def live_registers(blocks: Sequence[Block]) -> dict[Block, set[Register]]:
    """Those that have no place yet, and are live where each block starts."""
    live: dict[Block, set[Register]] = {}
    written: dict[Block, set[Register]] = {}
    predecessors: dict[Block, list[Block]] = {block: [] for block in blocks}
    for block in blocks:
        live[block], written[block] = set(), set()
        reads, writes = live[block], written[block]
        for op in block.ops:
            reads.update(r for r in op.reads if not r.offset and r not in writes)
            writes.update(op.writes)
        for target in block.successors:
            predecessors[target].append(block)
    pending = [(block, set(registers)) for block, registers in live.items()]
    while pending:
        block, added = pending.pop()
        for earlier in predecessors[block]:
            if more := added - written[earlier] - live[earlier]:
                live[earlier] |= more
                pending.append((earlier, more))
    return live


def _place_by_intervals(
    blocks: Sequence[Block], live: dict[Block, set[Register]], file: _File
) -> None:
    starts: dict[Register, int] = {}
    ends: dict[Register, int] = {}
    order = {r: None for block in blocks for op in block.ops for r in (*op.reads, *op.writes)}
    position = 0

    def touch(registers: Sequence[Register] | set[Register]) -> None:
        for register in registers:
            if not register.offset:
                starts.setdefault(register, position)
                ends[register] = position

    for block in blocks:
        touch(live[block])
        for op in block.ops:
            touch(op.reads)
            position += not op.is_action
            touch(op.writes)
            position += 1
        for target in block.successors:
            touch(live[target])
        position += 1
    taken: dict[int, list[tuple[int, int]]] = {32: [], 64: []}
    for register in sorted((r for r in order if r in starts), key=starts.__getitem__):
        places = taken[register.bits]
        is_free = places and places[0][0] < starts[register]
        register.offset = heapq.heappop(places)[1] if is_free else file.add(register.bits)
        heapq.heappush(places, (ends[register], register.offset))


def allocate(
    prologue: list[Op], blocks: Sequence[Block], aliases: dict[Register, Register]
) -> tuple[int, dict[Block, set[Register]]]:
    """Returns the bytes of the file, and what changes and is live where each block starts."""
    for op in (op for block in blocks for op in block.ops):
        op.reads = [aliases.get(register, register) for register in op.reads]
    file, segments = _File(), [prologue, *_segments(blocks)]
    _mark_temporaries(segments)
    for op in prologue:
        if not op.writes[0].is_temporary:
            op.writes[0].offset = file.add(op.writes[0].bits)
    _place_temporaries(segments, file)
    _place_by_intervals(blocks, live := live_registers(blocks), file)
    for register, first in aliases.items():
        register.offset = first.offset
    return file.size, live
