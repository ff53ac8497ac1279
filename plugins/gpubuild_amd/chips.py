"""The facts about AMD's chips, from their ISA manuals and LLVM's AMDGPU back end."""

from __future__ import annotations

from typing import NamedTuple

from gpubuild.api.kernel import Feature

KIB = 1024
_SIMDS = 4


class Chip(NamedTuple):
    """A *unit* is what holds a block: a compute unit, or on RDNA a pair of them."""

    lanes: int
    registers: int
    granule: int
    """Vector registers that a SIMD has for each lane, and how many it hands out at a time."""
    waves: int
    """Resident waves of a SIMD."""
    unit_shared: int
    shared: int = 64
    """KiB of LDS in a unit, and the most for a block."""
    scratch: int = 8191 * KIB
    """The most bytes of private memory for a wave."""
    has_lds_barrier: bool = True
    """Whether MLIR lowers `amdgpu.lds_barrier` for it without inline assembly."""
    features: Feature = Feature.NATIVE_CODE


_CDNA = Chip(64, registers=512, granule=8, waves=8, unit_shared=64)
_RDNA = Chip(32, registers=1024, granule=16, waves=16, unit_shared=128)
_LARGE_RDNA = _RDNA._replace(registers=1536, granule=24)
_RDNA4 = _LARGE_RDNA._replace(scratch=(2**18 - 1) * 256)

CHIPS = {
    "gfx908": Chip(64, registers=256, granule=4, waves=10, unit_shared=64, has_lds_barrier=False),
    "gfx90a": _CDNA,
    "gfx942": _CDNA,
    "gfx950": _CDNA._replace(unit_shared=160, shared=160),
    "gfx1030": _RDNA,
    "gfx1031": _RDNA,
    "gfx1032": _RDNA,
    "gfx1100": _LARGE_RDNA,
    "gfx1101": _LARGE_RDNA,
    "gfx1102": _RDNA,
    "gfx1103": _RDNA,
    "gfx1150": _RDNA,
    "gfx1151": _LARGE_RDNA,
    "gfx1200": _RDNA4,
    "gfx1201": _RDNA4,
}


def isa_version(name: str) -> int:
    """As the device libraries number a chip: 9010 for gfx90a."""
    return 1000 * int(name[3:-2]) + 100 * int(name[-2], 16) + int(name[-1], 16)


def occupancy(chip: Chip, threads: int, registers: int, scalars: int, shared: int) -> float:
    """The share of a unit's waves that blocks of this kind keep resident."""
    waves = -(-threads // chip.lanes)
    each = min(chip.waves, chip.registers // chip.granule // -(-max(registers, 1) // chip.granule))
    if chip.lanes == 64:  # RDNA has a full set of scalar registers for every wave.
        each = min(each, 7 + sum(scalars <= most for most in (100, 88, 80)))
    blocks = min(_SIMDS * each // waves, chip.unit_shared * KIB // max(shared, 1))
    if waves > 1:  # Each such block takes one of the unit's barriers.
        blocks = min(blocks, 16 if chip.lanes == 64 else 32)
    return blocks * waves / (_SIMDS * chip.waves)
