"""The units that steps work on. A step changes its unit in place."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from gpubuild.model.diagnostics import BuildError, Diagnostic, Position, position_of
from gpubuild.model.interface import Export, Symbol
from gpubuild.model.inventory import encode_inventory
from gpubuild.model.kernels import BuiltKernel, Derivation, ForeignModule, Kernel, Route, Usage
from gpubuild.model.linkage import Linkage, Summary
from gpubuild.model.targets import Target
from gpubuild.model.values import frozen
from gpubuild.model.weights import Weight, weights_file

if TYPE_CHECKING:
    from mlir import ir

    from gpubuild.model.compiler import CCompiler

ArtifactKind = Literal["executable", "shared", "static", "object"]


@dataclass(kw_only=True, eq=False)
class Unit:
    """What every step is handed. To fail, a step raises a `BuildError`."""

    diagnostics: list[Diagnostic] = field(default_factory=list, repr=False)
    """What `warn` and `report` have collected during this step."""
    cached: Callable[[str, Callable[[], bytes]], bytes] = field(init=False, repr=False)
    """`cached(name, compute)` keeps bytes between builds, for as long as no tool or plugin changes.
    They must follow from `name` and from the files that `compute` reads."""

    def warn(
        self, message: str, *, at: Any = None, help: str | None = None, notes: Iterable[str] = ()
    ) -> None:
        """Warn the user, also each time that the result comes from the cache."""
        self.diagnostics.append(Diagnostic("warning", message, position_of(at), help, tuple(notes)))

    def reads_file(self, path: str | os.PathLike[str]) -> None:
        """Have the step run again once this file changes, though gpubuild saw nothing open it."""
        sys.audit("gpubuild.file", os.fspath(path))

    def reads_variable(self, name: str) -> None:
        """The same for an environment variable, such as one that a program has read."""
        sys.audit("gpubuild.variable", name)

    def report(self, error: BuildError) -> None:
        """Fail the build once this step ends, so that the step can go on to find more errors."""
        self.diagnostics.append(error.diagnostic)


@dataclass(kw_only=True, eq=False)
class ModuleUnit(Unit):
    """A unit that holds IR. Its context is current while a step runs."""

    module: ir.Module


@frozen
class DeviceModule:
    """A self-contained module of kernels, taken out of its source."""

    module: ir.Module
    kernels: tuple[Kernel, ...]


@dataclass(kw_only=True, eq=False)
class Source(ModuleUnit):
    """One source file, from `read` to `outline`. `module` is empty until `read` parses `data`."""

    path: str
    """From the project's root. A variant's has its values in front, as in `[T=f16] axpy.mlir`."""
    data: bytes
    """What is left to parse. A step before `parse` can put MLIR text here, in which `loc(…)` gives
    the lines of `path`. Or it can build `module` itself."""
    original: bytes = field(init=False, repr=False)
    """The file as the user wrote it."""
    printed: bytes = field(default=b"", repr=False)
    """A generator's output, if that has `CHECK` lines for `gpubuild test`."""
    root: Path = field(default=Path(), repr=False)
    """The project's folder. A result that holds it would differ between checkouts."""
    renames: Mapping[str, str] = field(default_factory=dict)
    """The new names that the manifest gives its functions. They take effect in `memref`."""
    symbols: list[Symbol] = field(default_factory=list)
    """What it defines and needs, from `memref` on."""
    device_modules: list[DeviceModule] = field(default_factory=list)
    """Its kernels, once the step `detach` has taken them out of `module`."""
    foreign_modules: list[ForeignModule] = field(default_factory=list)
    """The kernels that it only declares, and those of each `gpu.binary`."""
    derivations: dict[str, Derivation] = field(default_factory=dict)
    """By the name of each derived kernel, from the step `keep-markers` until `detach`."""
    routes: list[Route] = field(default_factory=list)
    """How each sparse product runs, for `inspect`."""
    weights: list[Weight] = field(default_factory=list)
    """Its large constants, once the step `take-weights` has taken them out of `module`."""
    noalias: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """By public function, the arguments that it takes to alias no other, from `note-restricted`."""
    keeps_order: bool = False
    """Whether floating-point sums and products must give a sequential loop's bits, from the step
    `order-reductions` on: no reassociation, no atomics in parallel, and no fma of our own."""
    linkage: Linkage = field(default=Linkage(), repr=False)
    """What the step `link-modules` knows of the artifact's other sources."""
    summary: Summary = field(default_factory=Summary)
    """What that step tells them."""
    is_stopped: bool = False
    """Whether the job is to end with its `summary`, and run no further step."""

    def __post_init__(self) -> None:
        self.original = self.data

    @property
    def file(self) -> Path:
        """Its whole path; for a variant, that of the file with the placeholders."""
        whole = self.root / self.path
        ends = [found.end() for found in re.finditer(r"\] ", self.path) if self.path[0] == "["]
        files = (whole, *(self.root / self.path[end:] for end in ends))
        return Path(os.path.normpath(next((file for file in files if file.is_file()), whole)))

    @property
    def is_parsed(self) -> bool:
        """Whether steps now work on `module`, and no longer on `data`."""
        is_used_up = not self.data and bool(self.original)
        return is_used_up or len(self.module.body.operations) > 0

    @property
    def keeps_lines(self) -> bool:
        """Whether `data` has as many lines as `original`, and so needs no `loc(…)`."""
        return self.data.rstrip().count(b"\n") == self.original.rstrip().count(b"\n")


@dataclass(kw_only=True, eq=False)
class DeviceCode(ModuleUnit):
    """Kernels for one family: one device module in `schedule`, a group of them in `lower`."""

    targets: tuple[Target, ...]
    """The family's oldest, and then any other whose limits may be too tight for the kernels."""
    kernels: list[Kernel]
    """Their descriptors. To change one, put a `dataclasses.replace` of it in its place."""
    code: bytes = b""
    """What `lower` produces."""
    suffix: str = ".txt"
    """The suffix of the file that `--emit` writes `code` to."""


@dataclass(kw_only=True, eq=False)
class ForeignCode(Unit):
    """A `.cu` or `.ptx` source, or a `gpu.binary`, on its way to the code of one family."""

    path: str
    """The source, from the project's root."""
    binary: str
    """The name of the `gpu.binary` in it; empty if it is no MLIR."""
    objects: tuple[bytes, ...]
    """Those of the `gpu.binary`, or else the file."""
    include: tuple[str, ...]
    """The artifact's folders of headers."""
    read: Callable[[str], bytes | None] = field(repr=False)
    """Gives a file, or None if there is none. The job runs again once that changes."""
    position: Position | None
    """Where MLIR declares it."""
    targets: tuple[Target, ...]
    """The whole family, the oldest first."""
    is_emulated: bool
    """Whether a device that is no GPU must run its code too."""
    kernels: list[Kernel]
    """One for each declaration. The step that sets `code` leaves one for each name, and if nothing
    is declared, one for each kernel that there is."""
    code: bytes = b""
    """What `serialize` gets."""
    suffix: str = ".txt"
    """The suffix of the file that `--emit` writes `code` to."""


@dataclass(kw_only=True, eq=False)
class Image(Unit):
    """A group's code on its way to a binary for one target."""

    target: Target
    kernels: tuple[Kernel, ...]
    code: bytes
    symbol: str
    """The name that the artifact's tables give to the blob."""
    is_oldest: bool = True
    """Whether it is the family's first target. Code that is valid for that one is for all."""
    data: bytes = b""
    """What `serialize` produces."""
    usage: dict[str, Usage] = field(default_factory=dict)
    """By the name of the kernel, for `inspect` and for budgets."""


@dataclass(kw_only=True, eq=False)
class Blob(Unit):
    """A group's images for all targets of a platform, on their way into one."""

    images: tuple[tuple[Target, bytes], ...]
    data: bytes = b""
    """What `packing` produces."""


@dataclass(kw_only=True, eq=False)
class HostCode(ModuleUnit):
    """What is left of a source once its kernels are out."""

    path: str
    symbols: tuple[Symbol, ...]
    foreign: frozenset[str]
    """The names that it declares and that no source of the artifact defines."""
    object: bytes = b""
    """What `runtime-calls` produces."""


@frozen
class BuiltBlob:
    """A group of kernels, packed for one platform."""

    symbol: str
    section: str | None
    """None if `data` is an object file that defines `symbol`."""
    data: bytes


@frozen
class BuiltSource:
    """All that has been made of one source: its host's `object`, and its kernels' `blobs`."""

    path: str
    symbols: tuple[Symbol, ...]
    object: bytes
    kernels: tuple[BuiltKernel, ...]
    blobs: tuple[BuiltBlob, ...]
    weights: tuple[Weight, ...] = ()


class UserCode(NamedTuple):
    """What the manifest adds to an artifact from C and C++."""

    objects: tuple[bytes, ...] = ()
    spare_objects: tuple[bytes, ...] = ()
    """Those of other artifacts, each to be linked only if this one needs it."""
    libraries: tuple[tuple[str, bytes], ...] = ()
    """The name and contents of each file."""
    link_flags: tuple[str, ...] = ()
    has_cxx: bool = False
    fingerprint: str = ""
    """Changes with `$CXX`."""
    own_objects: int = 0
    own_libraries: int = 0
    """So many of `objects` and of `libraries` are the artifact's own, and come first."""


class Embedding(NamedTuple):
    """How the blobs get into an artifact. The linker's output is cached without their contents."""

    objects: tuple[bytes, ...] = ()
    """The blobs that are object files."""
    assembly: str = ""
    """Assembler source that defines `gb_blobs`, and reserves space for the other blobs."""
    fill: Callable[[bytes], bytes] = bytes
    """Writes those into the linker's output."""


@dataclass(kw_only=True, eq=False)
class LinkUnit(Unit):
    name: str
    kind: ArtifactKind
    file_name: str
    cc: CCompiler
    objects: dict[str, bytes] = field(default_factory=dict)
    """The object files to link, by name."""
    outputs: dict[str, bytes] = field(default_factory=dict)
    """The artifact's files, by role: `binary`, `weights`, and a library's `header` and `python`."""


@dataclass(kw_only=True, eq=False)
class Interface(LinkUnit):
    """What an artifact's sources define and declare, before any of their code is compiled."""

    entry: str
    """The function that an executable starts in."""
    exports: tuple[str, ...] | None
    """None for every public function."""
    symbols: Mapping[str, tuple[Symbol, ...]]
    """By the path of their source."""
    names: Mapping[str, Mapping[str, tuple[str, ...]]]
    """The names that the manifest gives to `arguments` and `results`, by function."""
    has_c: bool
    """Whether it has C or C++ sources, which can call it and can define `main`."""
    borrowed: tuple[str, ...] = ()
    """The sources that come from its `depends`. Only `exports` exports their functions."""
    exported: list[Export] = field(default_factory=list)
    """What the step `choose-exports` makes of the above."""
    c_code: list[str] = field(default_factory=list)
    """C for the step `entry-points` to compile. In it, `gb_exports[n]` describes `exported[n]`."""


@dataclass(kw_only=True, eq=False)
class Artifact(LinkUnit):
    """An executable or a library. `objects` starts with the runtime's and the interface's."""

    targets: tuple[Target, ...]
    sources: tuple[BuiltSource, ...]
    user_code: UserCode
    embedding: Embedding = field(default_factory=Embedding)
    """What the step `embed-blobs` leaves for the step `link`."""

    @property
    def blobs(self) -> list[BuiltBlob]:
        """Those of all its sources, in the order of the table `gb_blobs`."""
        return [blob for source in self.sources for blob in source.blobs]

    @property
    def inventory(self) -> bytes:
        """The list of its kernels that `gpubuild inspect` looks for anywhere in the binary."""
        kernels = [(source.path, kernel) for source in self.sources for kernel in source.kernels]
        return encode_inventory(self.name, kernels)

    @property
    def weights_file(self) -> str:
        """The name that the output `weights` gets, beside the binary."""
        return weights_file(self.file_name)
