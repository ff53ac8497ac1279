"""A checked manifest, and the requests that commands make of it."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from gpubuild.cache import states
from gpubuild.manifest import linkage, schema
from gpubuild.manifest.dependencies import Dependencies
from gpubuild.manifest.document import MANIFEST, Document, Key, find_document
from gpubuild.manifest.request import Goal, GoalKind, Layer, Request, language_of
from gpubuild.manifest.variants import SourceVariant, combinations
from gpubuild.model.diagnostics import UsageError, suggest
from gpubuild.model.events import Notice
from gpubuild.model.weights import weights_file

DEFAULT_TARGETS = ("sm_80", "compute_80", "cpu")
_PROFILES = ("release", "debug")
_KEPT_NAMES = {"emit": "--emit", "timings.json": "--timings"}


class Choices(NamedTuple):
    """What the command line adds to the manifest."""

    profile: str = "release"
    targets: tuple[str, ...] = ()
    assignments: tuple[str, ...] = ()
    emit: tuple[str, ...] = ()
    report: Callable[[Notice], None] | None = None
    """Is told of each dependency that has to be fetched."""


def require_files(files: Sequence[str]) -> None:
    for file in files:
        if not os.path.isfile(file):
            raise UsageError(f"{file} {'is a folder' if os.path.isdir(file) else 'does not exist'}")


class Project:
    def __init__(self, document: Document, choices: Choices, user: Project | None = None) -> None:
        """A dependency has a `user`, the project that is being built, and gets its profile."""
        if user is None:
            for assignment in choices.assignments:
                document.override(assignment)
            schema.check(document, document.table)
        self.document = document
        self.choices = choices
        self.root = document.root
        self.folder = document.top / "build" / choices.profile
        self.matched: dict[str, list[str]] = {}
        """The files that each pattern has given."""
        self.dependencies = Dependencies(document, choices.report)
        self.projects: dict[str, Project] = {"": self}
        """Itself, and each dependency that a goal has come from, by its folder."""
        self._user = user
        self._profiles: list[str] = user._profiles if user else self._lineage(choices.profile)
        self._variants: dict[str, SourceVariant] = {}
        self._libraries: dict[Key, Goal] = {}

    @classmethod
    def find(cls, choices: Choices, *, required: bool = True) -> Project:
        """The project that the current folder is in."""
        document = find_document(Path.cwd())
        if document is None and required:
            raise UsageError(
                f"there is no {MANIFEST} in this folder or above it",
                help="start a project with `gpubuild init`, or use `gpubuild compile FILE -o OUT`",
            )
        return cls(document or Document(Path.cwd()), choices)

    def setting(self, table: str, key: str, default: Any = None) -> Any:
        return self.document.table.get(table, {}).get(key, default)

    def request(self, goals: Sequence[Goal], *, device: str | None = None) -> Request:
        targets = self.choices.targets or tuple(self.setting("project", "targets", DEFAULT_TARGETS))
        if not targets:
            raise self.document.error(("project", "targets"), "`targets` is empty")
        used = {each.project for goal in goals for each in goal.with_providers()} - {""}
        return Request(
            document=self.document,
            profile=self.choices.profile,
            debug="debug" in self._profiles,
            targets=targets,
            targets_key=None if self.choices.targets else ("project", "targets"),
            device=device,
            plugins=self.document.plugins,
            steps=self.document.steps,
            goals=tuple(goals),
            emit=self.choices.emit,
            job_timeout=self.setting("project", "job-timeout", 600),
            dependencies={folder: self.projects[folder].document for folder in sorted(used)},
        )

    def artifacts(self, names: Sequence[str] = (), table: str | None = None) -> list[Goal]:
        """The libraries and executables with these names, or all of them."""
        keys = [key for key in self._artifact_keys() if table in (None, key[0])]
        known = [name for _, name in keys]
        for name in names:
            if name not in known:
                message = f"the project has no {table or 'artifact'} `{name}`"
                raise UsageError(message, help=suggest(name, known))
        goals = [self._artifact(key) for key in keys if not names or key[1] in names]
        files = [file for goal in goals for file in goal.files.values()]
        for file in files:
            if files.count(file) > 1:
                raise self.document.error((), f"two artifacts would both write {file.name}")
        return goals

    def tests(self) -> list[str]:
        return self.expand(("test", "sources"), self.setting("test", "sources", ()))

    def goal(
        self,
        name: str,
        kind: GoalKind,
        sources: Sequence[str],
        files: dict[str, Path],
        *,
        key: Key = (),
        libraries: Sequence[Goal] = (),
        is_depended_on: bool = False,
    ) -> Goal:
        """A goal with the settings of the table at `key`."""
        table = self.document.table_at(key)
        exports = table.get("exports")
        mlir = tuple(source for source in sources if not language_of(source))
        variants = {source: self._variants[source] for source in mlir if source in self._variants}
        header = files["header"].name if "header" in files else f"{name}.h"
        binary = files["binary"]
        depends = () if is_depended_on or len(key) != 2 else self._depends(key)
        c = linkage.read_c_code(self.document, key, table, sources, binary, header)
        theirs = [file for one in depends for file in one.c.libraries]
        search = linkage.search_path_flags(self.document.top, theirs, binary)
        return Goal(
            name=name,
            kind=kind,
            sources=mlir,
            file_name=binary.name,
            files=files | {"weights": binary.parent / weights_file(binary.name)},
            entry=table.get("entry", "main"),
            exports=None if exports is None else tuple(exports),
            renames=linkage.read_renames(self.document, key, table, mlir, variants, self._place),
            names=linkage.read_names(self.document, key, table),
            c=c._replace(link_flags=(*c.link_flags, *search)),
            layers=self.layers(key),
            libraries=tuple(libraries),
            budgets=self._budgets(key),
            key=key,
            variants=variants,
            depends=depends,
            project=self.document.folder,
        )

    def with_options(self, goal: Goal, key: Key) -> Goal:
        """An artifact and its `depends`, with the options of our table at `key` on their own."""
        owner = self.projects[goal.project]
        layers = owner.layers(goal.key, key) if owner is self else owner.layers(goal.key)
        if owner is not self and key:
            layers += (Layer((*key, "stage"), self.document.table_at((*key, "stage"))),)
        depends = tuple(self.with_options(one, key) for one in goal.depends)
        return replace(goal, layers=layers, depends=depends)

    def owners_of(self, file: str) -> list[Goal]:
        """The artifacts that list the file. Another's fault is no concern of this file's."""

        def lists(key: Key) -> bool:
            table = self.document.table_at(key)
            patterns = [
                *table.get("sources", ()),
                *(v["source"] for v in table.get("variants", ())),
            ]
            found = (match for one in patterns for match in states.matches(str(self.root), one))
            return file in map(self._place, found)

        return [self._artifact(key) for key in self._artifact_keys() if lists(key)]

    def sources_of(self, file: str) -> list[str]:
        """A file that is built by itself: its variants, if an artifact gives it any."""
        for key in self._artifact_keys():
            if found := [one.name for one in self._variants_at(key) if one.file == file]:
                return found
        return [file]

    def source(self, file: str) -> str:
        """A file named on the command line, as sources are named: by its path from the root."""
        require_files([file])
        return self._from_root(os.path.join(os.getcwd(), file))

    def _from_root(self, path: str) -> str:
        folder, name = os.path.split(path)
        return os.path.relpath(os.path.join(os.path.realpath(folder), name), self.document.top)

    def _place(self, path: str) -> str:
        """A path of the manifest, as sources are named."""
        if os.path.isabs(path) or ".." in Path(path).parts:
            return self._from_root(str(self.root / path))
        return os.path.normpath(os.path.join(self.document.folder, path))

    def _depends(self, key: Key) -> tuple[Goal, ...]:
        goals = []
        for folder, library in self.dependencies.libraries(key):
            if folder not in self.projects:
                document = self.dependencies.documents[folder]
                self.projects[folder] = Project(document, self.choices, self)
            if library not in (owner := self.projects[folder])._libraries:
                sources, files = (
                    owner._sources(library),
                    {"binary": self.folder / f"lib{library[1]}.a"},
                )
                goal = owner.goal(
                    library[1], "static", sources, files, key=library, is_depended_on=True
                )
                owner._libraries[library] = replace(goal, files={}, budgets=())
            goals.append(owner._libraries[library])
        return tuple(goals)

    def _artifact_keys(self) -> list[tuple[str, str]]:
        tables = ("library", "executable")
        return [(kind, name) for kind in tables for name in self.document.table.get(kind, {})]

    def _variants_at(self, key: Key) -> list[SourceVariant]:
        found = []
        for index, table in enumerate(self.document.table_at(key).get("variants", ())):
            here = (*key, "variants", str(index))
            matrix = combinations(self.document, (*here, "matrix"), table.get("matrix", {}))
            for file in self.expand((*here, "source"), [table["source"]]):
                if language_of(file):
                    message, help = f"{file} cannot have variants", "C and C++ have macros"
                    raise self.document.error((*here, "source"), message, help=help)
                found += [SourceVariant(file, values) for values in matrix]
        self._variants |= {variant.name: variant for variant in found}
        return found

    def _sources(self, key: Key) -> list[str]:
        """A file with variants is not built by itself."""
        files = self.expand((*key, "sources"), self.document.table_at(key).get("sources", ()))
        variants = self._variants_at(key)
        if varied := {os.path.realpath(self.document.top / one.file) for one in variants}:
            files = [f for f in files if os.path.realpath(self.document.top / f) not in varied]
        return [*files, *dict.fromkeys(variant.name for variant in variants)]

    def _artifact(self, key: tuple[str, str]) -> Goal:
        table, name = self.document.table[key[0]][key[1]], key[1]
        sources = self._sources(key)
        if key[0] == "executable":
            if name in _KEPT_NAMES:
                help = f"{_KEPT_NAMES[name]} writes build/PROFILE/{name}; choose another name"
                raise self.document.error(key, f"`{name}` cannot name an executable", help=help)
            return self.goal(name, "executable", sources, {"binary": self.folder / name}, key=key)
        kind = table.get("kind", "shared")
        binary = self.folder / f"lib{name}.{'so' if kind == 'shared' else 'a'}"
        files = {"binary": binary, "header": self.folder / f"{name}.h"}
        if kind == "shared":
            files["python"] = self.folder / (re.sub(r"\W|^(?=\d)", "_", name) + ".py")
        return self.goal(name, kind, sources, files, key=key)

    def expand(self, key: Key, patterns: Sequence[str]) -> list[str]:
        """The files that the patterns at `key` match, from the root."""
        found: dict[str, str] = {}
        for pattern in patterns:
            self.matched[pattern] = matches = states.matches(str(self.root), pattern)
            if not matches:
                nearby = glob.glob("**/*.mlir", root_dir=self.root, recursive=True)
                help = suggest(pattern, sorted(nearby)) if nearby else None
                message = f"`{pattern}` matches no file"
                raise self.document.error(key, message, help=help, value=pattern)
            for match in matches:
                found.setdefault(os.path.realpath(self.root / match), self._place(match))
        return list(found.values())

    def layers(self, *keys: Key) -> tuple[Layer, ...]:
        """Tables of options, the weakest first: project, each of `keys`, profiles, `--set`.

        Those of a function come right after those of its artifact.
        """
        at = self.document.table_at
        stages = at(("stage",))
        shared = {s: {k: v for k, v in t.items() if k != "steps"} for s, t in stages.items()}
        layers = [Layer(("stage",), shared)]
        for key in filter(None, keys):
            layers.append(Layer((*key, "stage"), at((*key, "stage"))))
            for function, table in at((*key, "function")).items():
                if stages := table.get("stage"):
                    layers.append(Layer((*key, "function", function, "stage"), stages, function))
        owners = {layer.key: layer.function for layer in layers}
        layers += [Layer(key, at(key)) for key in (("profile", p, "stage") for p in self._profiles)]
        if user := self._user:
            layers += [layer for layer in user.layers() if layer.key[0] == "profile"]
        for assigned, value in self.document.overrides.items():
            owner, stage, option = assigned[:-2], *("", "", *assigned)[-2:]
            if owner in owners and option != "steps":
                layers.append(Layer(owner, {stage: {option: value}}, owners[owner]))
        return tuple(layers)

    def _budgets(self, key: Key) -> tuple[Key, ...]:
        """Budgets are for artifacts, and not for tests or other files that run in the project."""
        top = self.document.table
        profiles = [self.document.table_at(("profile", name)) for name in reversed(self._profiles)]
        enabled = next((table["budgets"] for table in profiles if "budgets" in table), True)
        if enabled and len(key) == 2:
            wanted = "budget" in top or "budget" in top[key[0]][key[1]]
            return (("budget",), (*key, "budget")) if wanted else ()
        return (("budget",),) if enabled and "budget" in top and not self.document.name else ()

    def _lineage(self, name: str) -> list[str]:
        """The profiles that `name` is made of, the built-in one first."""
        profiles = self.document.table.get("profile", {})
        known = [*_PROFILES, *profiles]
        if name not in known:
            raise UsageError(f"unknown profile `{name}`", help=suggest(name, known))
        lineage = [name]
        while name not in _PROFILES or "inherits" in profiles.get(name, {}):
            key = ("profile", name, "inherits")
            if name in _PROFILES:
                raise self.document.error(key, f"the {name} profile cannot inherit from another")
            name = profiles[name].get("inherits", "release")
            if name not in known:
                raise self.document.error(
                    key, f"unknown profile `{name}`", help=suggest(name, known)
                )
            if name in lineage:
                raise self.document.error(key, f"the profile `{name}` inherits from itself")
            lineage.insert(0, name)
        return lineage
