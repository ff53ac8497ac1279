"""What a command wants built, before any plugin is loaded."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

from gpubuild.manifest.document import Document, Key
from gpubuild.manifest.variants import SourceVariant
from gpubuild.model.values import frozen

GoalKind = Literal["executable", "shared", "static", "object", "kernels"]


class Layer(NamedTuple):
    """Options by stage, and where in the manifest they stand."""

    key: Key
    stages: Mapping[str, Mapping[str, Any]]
    function: str | None = None
    """The only one that they are for."""


def is_foreign(source: str) -> bool:
    """Whether it is device code that MLIR only declares and launches."""
    return source.endswith((".cu", ".ptx"))


def language_of(path: str) -> Literal["c", "c++"] | None:
    """None for a source that goes through the stages."""
    if path.endswith((".cc", ".cpp", ".cxx")):
        return "c++"
    return "c" if path.endswith(".c") else None


class CCode(NamedTuple):
    """An artifact's own C and C++, and the libraries that it links."""

    sources: tuple[str, ...]
    header: str
    """The name by which they include the artifact's header."""
    include: tuple[str, ...]
    c_flags: tuple[str, ...]
    cxx_flags: tuple[str, ...]
    libraries: tuple[str, ...]
    """Files. Those that the linker finds by name are among `link_flags`."""
    link_flags: tuple[str, ...]
    folder: str = ""
    """Where it is compiled, and where `include` starts: the root of its project."""

    @property
    def has_cxx(self) -> bool:
        return any(language_of(source) == "c++" for source in self.sources)


@frozen
class Goal:
    """One artifact. For `kernels`, the suffix of `file_name` picks the format."""

    name: str
    kind: GoalKind
    sources: tuple[str, ...]
    file_name: str
    files: Mapping[str, Path] = field(repr=False)
    """Where each output goes, by role."""
    entry: str
    exports: tuple[str, ...] | None
    renames: Mapping[str, dict[str, str]]
    """The new names of functions, by their source."""
    names: dict[str, dict[str, tuple[str, ...]]]
    """The names of `arguments` and `results`, by function."""
    c: CCode
    layers: tuple[Layer, ...]
    libraries: tuple[Goal, ...]
    """Each of their sources joins the artifact if it defines something that the artifact needs."""
    budgets: tuple[Key, ...] = ()
    """The manifest's tables of budgets that hold for it, the widest first."""
    key: Key = ()
    """The manifest's table that has its settings."""
    variants: Mapping[str, SourceVariant] = field(default_factory=dict)
    """Those of `sources` that are variants."""
    depends: tuple[Goal, ...] = ()
    """The libraries that it depends on, however indirectly. They list none themselves."""

    project: str = ""
    """The folder of the dependency that it belongs to."""

    def with_providers(self) -> Iterator[Goal]:
        """Itself, and each goal whose sources may join it."""
        for goal in (self, *self.libraries):
            yield from (goal, *goal.depends)

    def with_layers(self, first: Sequence[Layer] = (), last: Sequence[Layer] = ()) -> Goal:
        """It and all that it links, with options under and over their own."""
        libraries = tuple(one.with_layers(first, last) for one in self.libraries)
        depends = tuple(one.with_layers(first, last) for one in self.depends)
        layers = (*first, *self.layers, *last)
        return replace(self, layers=layers, libraries=libraries, depends=depends)

    def own_files(self) -> Iterator[str]:
        yield from (self.variants[s].file if s in self.variants else s for s in self.sources)
        yield from (*self.c.sources, *self.c.libraries)

    def all_sources(self) -> Iterator[str]:
        return (file for goal in self.with_providers() for file in goal.own_files())


@frozen
class Request:
    """Its repr has all that decides the outputs, but for the contents of files."""

    document: Document = field(repr=False)
    profile: str
    debug: bool
    targets: tuple[str, ...]
    targets_key: Key | None = field(repr=False)
    device: str | None
    """A value of GPUBUILD_DEVICE, whose target is added."""
    plugins: tuple[str, ...]
    steps: Mapping[str, list[dict[str, Any]]]
    goals: tuple[Goal, ...]
    emit: tuple[str, ...]
    job_timeout: int = field(repr=False)
    check_only: bool = False
    plain: tuple[str, ...] = ()
    """For `verify`, the identities of the steps that are left out or run in their plainest form."""
    borrowed: tuple[str, ...] = ()
    """And of those that run whatever their `only` says."""
    emulated: str = ""
    """The oldest target of the family whose code the cpu device gets, if not the newest."""
    dependencies: Mapping[str, Document] = field(default_factory=dict, repr=False)
    """The manifests of the other projects that the goals use, by their folders."""

    def of_project(self, folder: str) -> Request:
        """With that project's manifest, plugins and steps."""
        if not folder:
            return self
        its = self.dependencies[folder]
        return replace(self, document=its, plugins=its.plugins, steps=its.steps, dependencies={})

    @property
    def projects(self) -> list[Request]:
        return [self.of_project(folder) for folder in ("", *self.dependencies)]

    @property
    def root(self) -> Path:
        return self.document.root

    @cached_property
    def variants(self) -> dict[str, SourceVariant]:
        goals = (each for goal in self.goals for each in goal.with_providers())
        return {name: variant for goal in goals for name, variant in goal.variants.items()}

    @property
    def depends_on_devices(self) -> bool:
        native = any(target.lower() == "native" for target in self.targets)
        return native or self.device not in (None, "cpu")
