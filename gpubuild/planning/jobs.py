"""Jobs: pure functions of named inputs and of their dynamic dependencies, and what they give back.

Here and elsewhere in the driver, values are named tuples: each dataclass adds a millisecond to the
start of every build.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import msgspec

from gpubuild.cache.dependencies import Dependencies
from gpubuild.cache.store import digest
from gpubuild.model.diagnostics import Diagnostic, Position
from gpubuild.model.interface import Symbol
from gpubuild.model.kernels import ForeignModule, Kernel, Route, Usage
from gpubuild.model.linkage import Linkage, Summary
from gpubuild.model.targets import Target
from gpubuild.model.units import ArtifactKind, BuiltSource, UserCode
from gpubuild.model.values import frozen
from gpubuild.model.weights import Weight

T = TypeVar("T")
encode = msgspec.msgpack.encode


class Bytecode(NamedTuple):
    """A module with its source locations, and without them, which stays the same as lines move."""

    located: bytes
    bare: bytes


class ForeignSource(NamedTuple):
    """As in `ForeignCode`."""

    path: str
    binary: str
    objects: tuple[bytes, ...]
    include: tuple[str, ...] = ()
    position: Position | None = None


class OutlinedModule(NamedTuple):
    code: Bytecode
    kernels: tuple[Kernel, ...]
    has_imports: bool = False
    """Whether it has code from another source."""
    foreign: ForeignSource | None = None
    """What stands in the place of `code`."""


class Outlined(NamedTuple):
    host: Bytecode
    symbols: tuple[Symbol, ...]
    modules: tuple[OutlinedModule, ...]
    routes: tuple[Route, ...]
    weights: tuple[Weight, ...]
    summary: Summary = Summary()
    is_stopped: bool = False
    """Then it has only its summary."""
    foreign: tuple[ForeignModule, ...] = ()
    printed: bytes = b""


class Lowered(NamedTuple):
    code: bytes
    kernels: tuple[Kernel, ...]


class Serialized(NamedTuple):
    data: bytes
    usage: dict[str, Usage]


class Linked(NamedTuple):
    objects: dict[str, bytes]
    outputs: dict[str, bytes]


class OutlineTask(NamedTuple):
    path: str
    source: bytes
    renames: dict[str, str]
    linkage: Linkage = Linkage()


class LowerTask(NamedTuple):
    code: tuple[bytes, ...]
    kernels: tuple[tuple[Kernel, ...], ...]
    targets: tuple[Target, ...]


class ForeignTask(NamedTuple):
    source: ForeignSource
    kernels: tuple[Kernel, ...]
    targets: tuple[Target, ...]
    is_emulated: bool


class SerializeTask(NamedTuple):
    code: bytes
    kernels: tuple[Kernel, ...]
    target: Target
    symbol: str
    is_oldest: bool


class PackTask(NamedTuple):
    images: tuple[tuple[Target, bytes], ...]


class HostTask(NamedTuple):
    path: str
    code: bytes
    symbols: tuple[Symbol, ...]
    foreign: tuple[str, ...]
    source: str
    """It differs from `path`, which scopes its symbols, in a part of a source."""


class RuntimeTask(NamedTuple):
    path: str
    source: bytes
    headers: dict[str, bytes]


class CTask(NamedTuple):
    root: str
    path: str
    source: bytes
    language: str
    flags: tuple[str, ...]
    header: tuple[str, bytes]
    folder: str
    """That of its project, from `root`."""


class InterfaceTask(NamedTuple):
    name: str
    kind: ArtifactKind
    file_name: str
    entry: str
    exports: tuple[str, ...] | None
    names: dict[str, dict[str, tuple[str, ...]]]
    has_c: bool
    symbols: dict[str, tuple[Symbol, ...]]
    headers: dict[str, bytes]
    borrowed: tuple[str, ...]


class LinkTask(NamedTuple):
    name: str
    kind: ArtifactKind
    file_name: str
    targets: tuple[Target, ...]
    sources: tuple[BuiltSource, ...]
    interface: Linked
    user_code: UserCode
    runtime: dict[str, bytes]
    headers: dict[str, bytes]

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickle takes several times as long as MessagePack over the descriptors of many kernels.
        return _link_task, (tuple(self._replace(sources=())), encode(self.sources))


def _link_task(fields: tuple[Any, ...], sources: bytes) -> LinkTask:
    return LinkTask(*fields)._replace(sources=decode(sources, tuple[BuiltSource, ...]))


Task = (
    OutlineTask
    | LowerTask
    | ForeignTask
    | SerializeTask
    | PackTask
    | HostTask
    | RuntimeTask
    | CTask
    | InterfaceTask
    | LinkTask
)


class Phase(NamedTuple):
    name: str
    steps: tuple[str, ...]
    options: Mapping[str, Any]
    emit: bool
    plain: tuple[str, ...] = ()
    """As in a request."""
    emits_steps: bool = False


@frozen
class Job:
    label: str
    """What it does, the same from one build to the next: a verb, then its subject."""
    task: Task
    phases: tuple[Phase, ...]
    tools: Mapping[str, str]
    """The version of each tool, and the digest of the code of gpubuild and of its plugins."""
    project: str = ""
    """The folder of the dependency whose plugins and steps it runs with."""

    @cached_property
    def key_parts(self) -> dict[str, str]:
        """A digest of each thing that the result depends on, under the name that --explain uses."""
        named = {name.replace("_", " "): value for name, value in self.task._asdict().items()}
        named["project"] = self.project
        for phase in self.phases:
            named[f"steps of {phase.name}"] = phase.steps
            named[f"plain steps of {phase.name}"] = phase.plain
            named[f"--emit {phase.name}"] = phase.emit, phase.emits_steps
            named |= {f"option {phase.name}.{key}": value for key, value in phase.options.items()}
        return {name: _summary(encode(value)) for name, value in named.items()} | dict(self.tools)

    @cached_property
    def key(self) -> str:
        return digest(encode([type(self.task).__name__, self.key_parts]))


class Outcome(NamedTuple):
    result: bytes | None
    """The encoded result, or None if the job failed."""
    diagnostics: tuple[Diagnostic, ...]
    emitted: dict[str, bytes]
    """What --emit keeps, by the end of its file name; for a step's IR, by `/` and its name."""
    encoded_dependencies: bytes = b"{}"
    """What it has read besides its inputs, as JSON, which can hold a name that is not UTF-8."""

    @property
    def dependencies(self) -> Dependencies:
        return dict(json.loads(self.encoded_dependencies))

    def with_dependencies(self, states: Dependencies) -> Outcome:
        return self._replace(encoded_dependencies=json.dumps(states, sort_keys=True).encode())


def _summary(data: bytes) -> str:
    return data.hex() if len(data) < 16 else digest(data)


def decode(data: bytes, type: type[T]) -> T:
    return msgspec.msgpack.decode(data, type=type)
