"""A model of shared memory's banks, by which a permutation of a buffer is chosen."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping

from gpubuild.api import frozen
from gpubuild_schedule.shared_memory.buffers import BANK_ROW

_WORD = 4
_ROW_BITS = BANK_ROW.bit_length() - 1


@frozen
class Swizzle:
    """An XOR of some higher bits of an address into those that pick its bank."""

    low: int
    """The first bit that is flipped. Runs of `2**low` bytes stay together."""
    bits: int
    shift: int
    """How much higher the bits that flip them are."""

    @property
    def mask(self) -> int:
        return (1 << self.bits) - 1 << self.low

    @property
    def period(self) -> int:
        """The bytes after which the pattern repeats."""
        return 1 << self.low + self.bits + self.shift


@frozen
class Phase:
    """The lanes of a warp that the hardware serves together."""

    addresses: frozenset[int]
    width: int

    def wavefronts(self, swizzle: Swizzle) -> int:
        """Vectors are aligned alike, so the bank of each one's first word stands for all."""
        mask, shift, width = swizzle.mask, swizzle.shift, max(self.width, _WORD)
        units = {(address ^ address >> shift & mask) // width for address in self.addresses}
        return max(Counter(unit % (BANK_ROW // width) for unit in units).values())


def phases_of(addresses: list[int], width: int) -> Iterator[Phase]:
    """Accesses of 8 bytes are served by half-warps, and those of 16 by quarters."""
    width = min(width, 16)
    lanes = BANK_ROW // max(width, _WORD)
    for first in range(0, len(addresses), lanes):
        group = addresses[first : first + lanes]
        yield Phase(frozenset(group), width)


def choose(phases: Mapping[Phase, int], size: int, run: int) -> tuple[Swizzle | None, bool]:
    """The best for phases of these weights, if any helps; and whether there were conflicts.

    Runs of `run` bytes are kept whole, and no address leaves the buffer's `size` bytes.
    """

    def cost(swizzle: Swizzle) -> int:
        return sum(weight * phase.wavefronts(swizzle) for phase, weight in phases.items())

    ideal, best, least = sum(phases.values()), None, cost(Swizzle(0, 0, 0))
    had_conflicts = least > ideal
    for swizzle in _swizzles(size, run):
        if least == ideal:
            break
        if (found := cost(swizzle)) < least:
            best, least = swizzle, found
    return best, had_conflicts


def _swizzles(size: int, run: int) -> Iterator[Swizzle]:
    for low in range(max(run, _WORD).bit_length() - 1, _ROW_BITS):
        for bits in range(_ROW_BITS - low, 0, -1):
            if size % (1 << low + bits) == 0:
                for first in range(_ROW_BITS, (size - 1).bit_length()):
                    yield Swizzle(low, bits, first - low)
