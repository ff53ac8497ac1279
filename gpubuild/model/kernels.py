"""The kernel descriptor: all that the rest of a build and the runtime know about a kernel."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from gpubuild.model.diagnostics import Position, origin_of, position_of
from gpubuild.model.interface import ValueType, identifier
from gpubuild.model.targets import Feature
from gpubuild.model.values import frozen

Extents = tuple[int | None, int | None, int | None]
"""Sizes along x, y and z. None is known only at run time."""


@frozen
class Argument:
    """An argument of a kernel. `reads` and `writes` tell the runtime which buffers to copy."""

    type: ValueType
    reads: bool = False
    writes: bool = False
    reaches_past: bool = False
    """Whether the kernel may use more of the buffer than this memref covers."""
    needs_alignment: bool = False
    """Whether tile ops or wide vectors reach it, which need an alignment of 32 bytes."""


@frozen
class Launch:
    """One place where the host launches a kernel."""

    grid: Extents
    block: Extents
    cluster: Extents | None
    dynamic_shared: int | None
    position: Position | None = None


@frozen
class Axis:
    """The blocks along one axis: the product of some index arguments, divided and rounded up."""

    arguments: tuple[int, ...] = ()
    per_block: int = 1
    most: int = 65535


@frozen
class TensorMap:
    """A TMA descriptor that each launch makes of a memref argument. It is passed after all else."""

    argument: int
    box: tuple[int, ...]
    """The elements that one copy moves along each axis. Those past an edge load as zeros."""
    swizzle: Literal[0, 32, 64, 128] = 0
    """The bytes of a box's row that are swizzled together in shared memory."""
    axes: tuple[tuple[int, ...], ...] = ()
    """The memref's axes that make up each of its own. Several must follow each other in memory."""


@frozen
class Shape:
    """How a launch follows from the problem size. It replaces the sizes that the host gives."""

    grid: tuple[Axis, Axis, Axis]
    block: tuple[int, int, int]
    dynamic_shared: int = 0
    cluster: tuple[int, int, int] | None = None
    """The blocks of a cluster. The grid is rounded up to whole ones."""
    tensor_maps: tuple[TensorMap, ...] = ()
    is_persistent: bool = False
    """Whether the grid's blocks are laid along x, and cut down to one for each multiprocessor."""


Role = Literal["whole", "parts", "total", "rows"]


@frozen
class Derivation:
    """A derived kernel's `Work` as plain data. A size that is None is known only at run time."""

    role: Role
    extents: tuple[int | None, ...]
    lengths: tuple[int | None, ...]
    shares: tuple[int | None, ...]
    """The size of a reduction group, and the number of splits."""
    arguments: tuple[int, ...]
    """Those of the kernel that hold these sizes, in this order, and then its scratch buffers."""
    is_ordered: bool = False
    variant: str = ""

    @property
    def scratch(self) -> tuple[int, ...]:
        """The arguments that are scratch buffers."""
        return self.arguments[len(self.extents) + len(self.lengths) + len(self.shares) :]


@frozen
class Configuration:
    """What a schedule chose for a kernel. With the target's features, it decides the code."""

    schedule: str
    """The schedule's name, such as "matmul"."""
    threads: int
    tile: tuple[int, ...] = ()
    """What a block works on at a time: for a matmul, rows, columns and depth."""
    subtile: tuple[int, ...] = ()
    """What one warp or one thread does of that."""
    stages: int = 1
    """The depth of its pipeline through shared memory."""
    instruction: str = ""
    """What its main loop computes with, such as "mma" or "fma"."""


@frozen
class Assertion:
    """A `cf.assert`, as it is reported when it fails."""

    place: str
    message: str

    @classmethod
    def of(cls, op: Any) -> Assertion:
        """From a `cf.assert`. Its place is a file, a line and a function."""
        location, function = origin_of(op.location) or op.location, op.parent
        while location.is_a_callsite():
            location = location.callee
        while "sym_name" not in function.attributes and function.parent is not None:
            function = function.parent
        name = function.attributes["sym_name"].value if "sym_name" in function.attributes else ""
        position = position_of(location)
        line = f"{position.path}:{position.line}: " if position else ""
        own = position_of(op)
        if own and own.line and own.origin and not own.origin.path.endswith(".mlir"):
            line = f"{own.path}:{own.line}: {line}"  # the source's own line, then PyTorch's, say
        name = location.name_str if location.is_a_name() else name
        return cls(line + name, op.attributes["msg"].value_bytes.decode(errors="replace"))


@frozen
class Stack:
    """What a thread's assertions allow it for recursion and for buffers with no bound."""

    size: int
    depth: int
    """Recursive calls within one another. Each takes an equal part of `size`."""

    def reserve(self, own: int, callees: Sequence[int]) -> int:
        """The most bytes that a thread takes, given the real frames of a kernel and its callees."""
        return own + sum(callees) + max(self.size, self.depth * max(callees, default=0))


@frozen
class Kernel:
    """Outlining describes a kernel; `schedule` adds what depends on the target."""

    name: str
    arguments: tuple[Argument, ...]
    launches: tuple[Launch, ...] = ()
    assertions: tuple[Assertion, ...] = ()
    position: Position | None = None
    shared: int = 0
    """Bytes of static shared memory."""
    private: int = 0
    """Bytes of fixed-size buffers that each thread has to itself."""
    shape: Shape | None = None
    schedule: str = ""
    """Its configuration in words, or why it has no better one, for `inspect`."""
    stack: Stack | None = None
    """None if its stack has a fixed size."""
    has_tiles: bool = False
    """Whether it loads or stores `subgroup_mma` tiles, whose memory must be aligned to 32 bytes."""
    may_print: bool = False
    derivation: Derivation | None = None
    """What a derived kernel has to do. None for one that was written by hand."""
    configuration: Configuration | None = None
    source: str = ""
    """For a foreign kernel, its `.cu` or `.ptx` file, or the source that has its `gpu.binary`."""
    symbol: str = ""
    """What the host's code calls a foreign kernel, whose name another module may have too."""
    by_address: bool = False
    """Whether it takes each memref as the address of its first element, and not as a descriptor."""
    fallback: str = ""
    """The kernel whose launches this one takes, whenever its own tensor maps can be made."""
    gains_from: Feature | None = None
    """What its targets lack for a better schedule."""

    @property
    def tensor_maps(self) -> tuple[TensorMap, ...]:
        """Those that its schedule has added."""
        return self.shape.tensor_maps if self.shape else ()

    def without_positions(self) -> Kernel:
        """The descriptor less all that changes when lines move, so that it can be in a key."""
        launches = tuple(replace(launch, position=None) for launch in self.launches)
        return replace(self, launches=launches, assertions=(), position=None)


@frozen
class ForeignModule:
    """Kernels that MLIR only declares and launches, and that another compiler has made."""

    name: str
    """The stem of their `.cu` or `.ptx` source, or the name of their `gpu.binary`."""
    kernels: tuple[Kernel, ...]
    """One for each declaration."""
    position: Position | None
    objects: tuple[bytes, ...] | None = None
    """Those of a `gpu.binary`."""


def dynamic_shared_of(kernel: Kernel) -> int:
    """The most that a launch is known to ask for."""
    if kernel.shape:
        return kernel.shape.dynamic_shared
    return max((launch.dynamic_shared or 0 for launch in kernel.launches), default=0)


@frozen
class Usage:
    """What a kernel takes on one target, as its assembler reports. Memory is in bytes."""

    registers: int
    spills: int
    stack: int
    shared: int
    occupancy: float | None = None
    """The share of a multiprocessor's threads that it can keep resident, if its block is known."""
    dynamic_stack: int = 0
    """The whole stack that the driver must give each thread; 0 if it can tell by itself."""


@frozen
class Variant:
    """A kernel as built for one target."""

    target: str
    kernel: Kernel
    blob: str
    """The symbol of the blob that holds it."""
    usage: Usage | None = None


@frozen
class BuiltKernel:
    """A kernel as outlining described it, and as it was built for each target."""

    kernel: Kernel
    variants: tuple[Variant, ...]


def scoped_symbol(kind: str, source: str, name: str) -> str:
    """An object-file symbol for something whose name is unique only within its source."""
    return f"gb_{kind}_{hashlib.sha256(source.encode()).hexdigest()[:10]}_{identifier(name)}"


def kernel_symbol(source: str, name: str) -> str:
    """The symbol of a kernel's `gb_kernel`: host code refers to it, and `link` defines it."""
    return scoped_symbol("kernel", source, name)


@frozen
class Route:
    """Where a computation runs that can be built in several ways, for `inspect` to show."""

    operation: str
    route: str
    reason: str
    """Why not in another way; empty if it is what was asked for."""
    position: Position | None
