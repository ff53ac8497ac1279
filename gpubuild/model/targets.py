"""What plugins tell the core about chips, devices and tools."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from dataclasses import field
from pathlib import Path
from typing import NamedTuple

from gpubuild.model.values import frozen


@frozen
class Limits:
    """The most that one launch may ask for. Memory is in bytes."""

    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    threads: int
    subgroup: int
    static_shared: int
    shared: int
    """Static and dynamic shared memory together."""
    private: int
    cluster: int
    """Blocks in a cluster; 0 if there are no clusters."""
    span: int = 2**63 - 1
    """Threads along one axis of the whole grid."""


class Feature(enum.Flag):
    """What a target can do. A schedule asks `Feature.MMA in target.features`, never for a name."""

    MMA = enum.auto()
    """`nvgpu.mma.sync` of the shape m16n8k16 for f16 and bf16, and of m16n8k8 for tf32, with
    `nvgpu.ldmatrix` to load its operands."""
    ASYNC_COPY = enum.auto()
    """`nvgpu.device_async_copy`, which is PTX's `cp.async`."""
    TMA = enum.auto()
    """Copies by tensor map, and the mbarriers that count their bytes."""
    WGMMA = enum.auto()
    """`nvgpu.warpgroup.mma`."""
    TRAP = enum.auto()
    """`llvm.intr.trap` in a kernel fails its launch."""
    MIN_BLOCKS = enum.auto()
    """Its assembler limits registers so that `nvvm.minctasm` blocks fit a multiprocessor."""
    NATIVE_CODE = enum.auto()
    """The build compiles its kernels to a GPU's machine code, which gains from unrolled loops."""


@frozen
class Target:
    """Something to build for, as `targets` and `--target` name it."""

    name: str
    platform: str
    family: str
    """The targets of a family are scheduled and lowered once, together."""
    limits: Limits
    traits: tuple[str, ...] = ()
    """With the platform's name, what a step's `only` can ask for. The same across a family."""
    chip: str = ""
    """The name that the platform's tools and driver know it by. By default, `name`."""
    features: Feature = Feature(0)
    """Those of a family's oldest target hold for the whole family."""
    specific: str = ""
    """A target with more features for the very same devices, as sm_90a is to sm_90. Kernels that
    gain from those are built for it instead."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "chip", self.chip or self.name)


@frozen
class Device:
    """A device of this machine."""

    ordinal: int
    model: str
    target: str


@frozen
class KernelFormat:
    """A kind of file that holds kernels alone, which `compile` picks by its suffix."""

    suffix: str
    packed: bool
    """True for the platform's blob of all targets, False for the image of a single target."""
    target_for: Callable[[Target], str | None]
    """The target to build when the user names this one; None if the format cannot hold it."""
    read: Callable[[bytes], Sequence[dict[str, str | int]]] | None = None
    """For each kernel in such a file, `kernel`, `target` and any other columns of `inspect`."""


@frozen
class Platform:
    """A kind of device, named as GPUBUILD_DEVICE names it.

    Its runtime sources define the driver table `gb_driver_NAME`.
    """

    name: str
    targets: tuple[Target, ...]
    devices: Callable[[], Sequence[Device]]
    """Lists this machine's devices, or raises MissingError with the reason that there are none."""
    is_gpu: bool = True
    is_native: bool = field(default=True, kw_only=True)
    """False if it is built for only when named, and never for `native` or the device `auto`."""
    section: str | None = ".rodata"
    """The section for its blobs. None if each is an object file that defines `Image.symbol`."""
    formats: tuple[KernelFormat, ...] = ()
    emulates: tuple[str, ...] = field(default=(), kw_only=True)
    """Targets of another platform, whose lowered code this one serializes. It takes the code of an
    artifact's newest family of that platform, or else of the first of these that can serve."""


@frozen
class RuntimeSources:
    """A part of the C runtime: each `.c` file under `folder`, for one platform or for all."""

    folder: Path
    platform: str | None = None
    include: Path | None = None
    """A folder of headers that every part and all generated C can include."""
    on_demand: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """Subfolders, or `.` for all, that only some artifacts need, each with parts of symbols' names.
    One is compiled and linked only if the artifact's host code or C has such a name."""


@frozen
class Tool:
    """Something outside a plugin whose version can change what the plugin produces."""

    name: str
    version: str
    files: tuple[Path, ...] = ()
    """Files that change whenever the version does."""


class OptionalTool(NamedTuple):
    """A tool of one step. A build that does not run that step never looks for it."""

    name: str
    step: str
    find: Callable[[], Tool]
    """Or raises MissingError, whose help says how to get the tool."""
    places: Callable[[], Sequence[Path]]
    """Files and folders, present or not, one of which changes when the tool is installed."""
    variables: tuple[str, ...] = ()
    """The environment variables that steer the search."""
