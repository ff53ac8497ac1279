"""Jobs: pure functions of named inputs, and what they give back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, TypeVar

import msgspec

from gpubuild.cache.store import digest
from gpubuild.model.diagnostics import Diagnostic
from gpubuild.model.interface import Symbol
from gpubuild.model.kernels import Kernel, Usage
from gpubuild.model.targets import Target
from gpubuild.model.units import ArtifactKind, BuiltSource

T = TypeVar("T")
encode = msgspec.msgpack.encode


@dataclass(frozen=True)
class Bytecode:
    """A module with its source locations, and without them, which stays the same as lines move."""

    located: bytes
    bare: bytes


@dataclass(frozen=True)
class OutlinedModule:
    code: Bytecode
    kernels: tuple[Kernel, ...]


@dataclass(frozen=True)
class Outlined:
    host: Bytecode
    symbols: tuple[Symbol, ...]
    modules: tuple[OutlinedModule, ...]


@dataclass(frozen=True)
class Lowered:
    code: bytes
    kernels: tuple[Kernel, ...]


@dataclass(frozen=True)
class Serialized:
    data: bytes
    usage: dict[str, Usage]


@dataclass(frozen=True)
class Linked:
    objects: dict[str, bytes]
    outputs: dict[str, bytes]


@dataclass(frozen=True)
class OutlineTask:
    path: str
    source: bytes


@dataclass(frozen=True)
class LowerTask:
    code: tuple[bytes, ...]
    kernels: tuple[tuple[Kernel, ...], ...]
    targets: tuple[Target, ...]


@dataclass(frozen=True)
class SerializeTask:
    code: bytes
    kernels: tuple[Kernel, ...]
    target: Target
    symbol: str


@dataclass(frozen=True)
class PackTask:
    images: tuple[tuple[Target, bytes], ...]


@dataclass(frozen=True)
class HostTask:
    path: str
    code: bytes
    symbols: tuple[Symbol, ...]
    foreign: tuple[str, ...]


@dataclass(frozen=True)
class RuntimeTask:
    path: str
    source: bytes
    headers: dict[str, bytes]


@dataclass(frozen=True)
class InterfaceTask:
    name: str
    kind: ArtifactKind
    entry: str
    exports: tuple[str, ...] | None
    symbols: dict[str, tuple[Symbol, ...]]
    headers: dict[str, bytes]


@dataclass(frozen=True)
class LinkTask:
    name: str
    kind: ArtifactKind
    file_name: str
    targets: tuple[Target, ...]
    sources: tuple[BuiltSource, ...]
    interface: Linked
    runtime: dict[str, bytes]
    headers: dict[str, bytes]


Task = (
    OutlineTask
    | LowerTask
    | SerializeTask
    | PackTask
    | HostTask
    | RuntimeTask
    | InterfaceTask
    | LinkTask
)


@dataclass(frozen=True)
class Phase:
    name: str
    steps: tuple[str, ...]
    options: Mapping[str, Any]
    emit: bool


@dataclass(frozen=True)
class Job:
    label: str
    """What it does, the same from one build to the next: a verb, then its subject."""
    task: Task
    phases: tuple[Phase, ...]
    tools: Mapping[str, str]
    """The version of each tool, and the digest of the code of gpubuild and of its plugins."""

    @cached_property
    def ingredients(self) -> dict[str, str]:
        """A digest of each thing that the result depends on, under the name that --explain uses."""
        named = {f.name.replace("_", " "): getattr(self.task, f.name) for f in fields(self.task)}
        for phase in self.phases:
            named[f"steps of {phase.name}"] = phase.steps
            named[f"--emit {phase.name}"] = phase.emit
            named |= {f"option {phase.name}.{key}": value for key, value in phase.options.items()}
        return {name: digest(encode(value)) for name, value in named.items()} | dict(self.tools)

    @cached_property
    def key(self) -> str:
        return digest(encode([type(self.task).__name__, self.ingredients]))


@dataclass(frozen=True)
class Outcome:
    result: bytes | None
    """The encoded result, or None if the job failed."""
    diagnostics: tuple[Diagnostic, ...] = ()
    emitted: dict[str, bytes] = field(default_factory=dict)
    """What --emit keeps, by the end of its file name."""


def decode(data: bytes, type: type[T]) -> T:
    return msgspec.msgpack.decode(data, type=type)
