"""The facts about NVIDIA's chips, from the CUDA programming guide and the PTX manual."""

from __future__ import annotations

from typing import NamedTuple

from gpubuild.api.kernel import Feature

KIB = 1024

_TURING = Feature.NATIVE_CODE | Feature.MIN_BLOCKS | Feature.TRAP
_AMPERE = _TURING | Feature.MMA | Feature.ASYNC_COPY
_HOPPER = _AMPERE | Feature.TMA


class Chip(NamedTuple):
    number: int
    features: Feature
    ptx: int
    """The first version of PTX that knows it, times ten."""
    shared: int
    """KiB of shared memory in a multiprocessor."""
    threads: int
    blocks: int
    """Resident threads and blocks of a multiprocessor."""
    suffixes: str = ""
    """`a` for features of this chip alone, `f` for those of its family."""
    specific: Feature = Feature(0)
    """What the suffix `a` adds."""

    @property
    def reserved_shared(self) -> int:
        """The bytes of each block's shared memory that the system keeps."""
        return KIB if self.number >= 80 else 0

    @property
    def cluster(self) -> int:
        """The most blocks in a cluster."""
        return 8 if self.number >= 90 else 0


CHIPS = {
    chip.number: chip
    for chip in (
        Chip(75, _TURING, ptx=63, shared=64, threads=1024, blocks=16),
        Chip(80, _AMPERE, ptx=70, shared=164, threads=2048, blocks=32),
        Chip(86, _AMPERE, ptx=71, shared=100, threads=1536, blocks=16),
        Chip(87, _AMPERE, ptx=74, shared=164, threads=1536, blocks=16),
        Chip(88, _AMPERE, ptx=90, shared=100, threads=1536, blocks=16),
        Chip(89, _AMPERE, ptx=78, shared=100, threads=1536, blocks=24),
        Chip(
            90,
            _HOPPER,
            ptx=78,
            shared=228,
            threads=2048,
            blocks=32,
            suffixes="a",
            specific=Feature.WGMMA,
        ),
        Chip(100, _HOPPER, ptx=86, shared=228, threads=2048, blocks=32, suffixes="af"),
        Chip(103, _HOPPER, ptx=88, shared=228, threads=2048, blocks=32, suffixes="af"),
        Chip(110, _HOPPER, ptx=90, shared=228, threads=1536, blocks=24, suffixes="af"),
        Chip(120, _HOPPER, ptx=87, shared=100, threads=1536, blocks=24, suffixes="af"),
        Chip(121, _HOPPER, ptx=88, shared=100, threads=1536, blocks=24, suffixes="af"),
    )
}

# Every driver since CUDA 12.0 takes PTX 8.0, which has all that MLIR emits for chips up to sm_90a.
_LEAST_PTX = 80
_FAMILY_PTX = 88


class Architecture(NamedTuple):
    """What a name such as `sm_90a` or `compute_80` stands for."""

    virtual: bool
    chip: Chip
    suffix: str

    @property
    def sm(self) -> str:
        return f"sm_{self.chip.number}{self.suffix}"

    @property
    def ptx(self) -> int:
        return max(self.chip.ptx, _FAMILY_PTX if self.suffix == "f" else _LEAST_PTX)

    @property
    def features(self) -> Feature:
        return self.chip.features | self.chip.specific if self.suffix == "a" else self.chip.features

    @property
    def family(self) -> str:
        """A chip before Ampere has no bf16 or async copies, and would hold the newer ones back."""
        return self.sm if self.suffix or self.chip.number < 80 else "nvidia"


ARCHITECTURES = {
    f"{kind}_{chip.number}{suffix}": Architecture(kind == "compute", chip, suffix)
    for chip in CHIPS.values()
    for suffix in ("", *chip.suffixes)
    for kind in ("sm", "compute")
}
"""By `Target.chip`."""


def occupancy(chip: Chip, threads: int, registers: int, shared: int) -> float:
    """The share of a multiprocessor's warps that blocks of this kind keep resident."""

    def round_up(number: int, unit: int) -> int:
        return -(-number // unit) * unit

    warps = round_up(threads, 32) // 32
    # Each quarter of a multiprocessor has 16 Ki registers, which it hands out by 256 for each warp.
    by_registers = 4 * (16 * KIB // round_up(max(registers, 1) * 32, 256)) // warps
    taken = round_up(shared + chip.reserved_shared, 128 if chip.number >= 80 else 256)
    by_shared = chip.shared * KIB // max(taken, 1)
    blocks = min(chip.blocks, chip.threads // 32 // warps, by_registers, by_shared)
    return blocks * warps * 32 / chip.threads
