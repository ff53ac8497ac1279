"""The projects that a project depends on, and the libraries that an artifact does."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gpubuild.manifest import schema
from gpubuild.manifest.document import MANIFEST, MANIFESTS, Document, Key, read_document
from gpubuild.model.diagnostics import BuildError, UsageError, suggest
from gpubuild.model.events import Notice
from gpubuild.model.text import without_credentials

DEEPEST = 100
_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


class Library(NamedTuple):
    """An artifact of any of the projects."""

    project: str
    """As in `Document.folder`."""
    key: Key


class _Use(NamedTuple):
    """An entry of a manifest's [dependencies]."""

    user: Document
    name: str

    @property
    def key(self) -> Key:
        return ("dependencies", self.name)

    @property
    def table(self) -> dict[str, str]:
        return self.user.table_at(self.key)

    @property
    def commit(self) -> str:
        return self.table.get("rev", "").lower()

    @property
    def origin(self) -> str:
        return f"the commit {self.commit}" if self.commit else f"the folder {self.table['path']}"

    def error(self, key: str, message: str, help: str | None = None) -> UsageError:
        return self.user.error((*self.key, key) if key else self.key, message, help=help)


class Dependencies:
    def __init__(self, top: Document, report: Callable[[Notice], None] | None) -> None:
        self._top, self._report = top, report
        self.documents = {"": top}
        """Those that have been read, by their folders."""
        self.paths: dict[str, str] = {}
        """Each `path` that has been followed, from the top's root, and where it really led."""
        self._folders: dict[tuple[str, str], str] = {}
        self._uses: dict[str, _Use] = {}
        self._checkouts: dict[str, Path] = {}
        self._is_loaded = False

    def load(self) -> None:
        """Read every dependency's manifest, also of those that no artifact uses."""
        if not self._is_loaded:
            self._visit(self._top, [])
            self._is_loaded = True

    def manifests(self) -> Iterator[str]:
        """The files that are, or would be, the manifest of a dependency by path."""
        return (os.path.join(path, name) for path in self.paths for name in MANIFESTS)

    def libraries(self, key: Key) -> list[Library]:
        """Those that an artifact of the top project depends on, each once, the nearest first."""
        self.load()
        found: dict[Library, None] = {}
        finished: set[Library] = set()

        def visit(library: Library, chain: list[Library]) -> None:
            document, chain = self.documents[library.project], [*chain, library]
            here = (*library.key, "depends")
            names = document.table_at(library.key).get("depends", ())
            named = {name: self._library(document, library.key, name) for name in names}
            found.update(dict.fromkeys(named.values()))
            for name, other in named.items():
                if other in chain:
                    ring = " → ".join(one.key[1] for one in (*chain[chain.index(other) :], other))
                    message = f"libraries depend on each other in a cycle: {ring}"
                    help = "move what they share to a library of its own"
                    raise document.error(here, message, help=help, value=name)
                if len(chain) > DEEPEST:
                    raise document.error(here, f"libraries nest more than {DEEPEST} deep")
                if other not in finished:
                    visit(other, chain)
            finished.add(library)

        visit(Library("", key), [])
        return list(found)

    def _library(self, document: Document, user: Key, name: str) -> Library:
        """What an entry of `depends` names."""

        def error(message: str, help: str) -> UsageError:
            return document.error((*user, "depends"), message, help=help, value=f'"{name}"')

        offered: dict[str, list[Library]] = {}
        for own in document.table_at(("library",)):
            offered[own] = [Library(document.folder, ("library", own))]
        theirs = {}
        for dependency in document.table_at(("dependencies",)):
            folder = self._folders[document.folder, dependency]
            theirs[dependency] = names = list(self.documents[folder].table_at(("library",)))
            for one in names:
                for text in [f"{dependency}.{one}", *([dependency] if len(names) == 1 else [])]:
                    offered.setdefault(text, []).append(Library(folder, ("library", one)))
        found = offered.get(name, [])
        if len(found) > 1 or name in theirs:
            found = [one for one in found if one != Library(document.folder, user)]
        if len(found) == 1:
            return found[0]
        if found:
            message = f"`{name}` names both a library of this project and one of a dependency"
            raise error(message, "write DEPENDENCY.LIBRARY, or rename one of them")
        if name in theirs:
            choices = ", ".join(f"{name}.{one}" for one in theirs[name])
            if not choices:
                raise error(f"the dependency {name} has no library", "give it a [library.NAME]")
            raise error(f"the dependency {name} has several libraries", f"name one: {choices}")
        message = (
            f"{user[1]} depends on `{name}`, which is no library of the project or a dependency"
        )
        raise error(message, suggest(name, offered) if offered else "add it to [dependencies]")

    def _visit(self, document: Document, chain: list[_Use]) -> None:
        for name in document.table_at(("dependencies",)):
            self._check(use := _Use(document, name))
            root = self._check_out(use) if use.commit else self._follow(use)
            folder = "" if root == self._top.root else os.path.relpath(root, self._top.root)
            self._folders[document.folder, name] = folder
            _refuse_cycle([*chain, use], folder)
            if folder not in self.documents:
                self.documents[folder] = self._read(use, root, folder)
                self._visit(self.documents[folder], [*chain, use])

    def _check(self, use: _Use) -> None:
        table = use.table
        if set(table) not in ({"path"}, {"git", "rev"}):
            help = 'write { path = "FOLDER" } or { git = "URL", rev = "FULL-COMMIT-ID" }'
            message = f"the dependency {use.name} needs either `path`, or `git` and `rev`"
            raise use.error("", message, help)
        for key in (key for key, text in table.items() if not text or not text.isprintable()):
            raise use.error(key, f"the `{key}` of {use.name} is empty or has a control character")
        if table.get("git", "").startswith("-"):
            message = f"the address of {use.name} starts with `-`, like a flag"
            raise use.error("git", message, "for a folder of that name, start with ./")
        if "rev" in table and not _COMMIT.fullmatch(use.commit):
            help = "a branch, a tag or a short id could change; `git rev-parse` gives the full id"
            raise use.error("rev", f"the `rev` of {use.name} is not a full commit id", help)
        other = self._uses.setdefault(use.name, use)
        if other.commit != use.commit:
            at = other.user.position(other.key)
            error = use.error(
                "",
                f"{_title(use.user)} wants {use.name} at {use.origin}, "
                f"and {_title(other.user)} at {other.origin}",
                "a build has one version of each dependency, so make the two agree",
            )
            error.diagnostic = replace(error.diagnostic, notes=(f"{at}: the other is here",))
            raise error

    def _follow(self, use: _Use) -> Path:
        written = use.user.root / use.table["path"]
        for checkout in self._checkouts.values():
            if use.user.root.is_relative_to(checkout):
                if not (root := Path(os.path.normpath(written))).is_relative_to(checkout):
                    message = (
                        f"{_title(use.user)} is from git, and {use.name} is outside its repository"
                    )
                    raise use.error("path", message, "it must depend on it by `git` and `rev`")
                return root
        root = Path(os.path.realpath(written))
        self.paths[os.path.join(use.user.folder, use.table["path"])] = str(root)
        return root

    def _check_out(self, use: _Use) -> Path:
        from gpubuild.manifest.git import CHECKOUTS, check_out  # few builds pay for it

        if use.commit in self._checkouts:
            return self._checkouts[use.commit]
        address = use.table["git"]
        folder = self._top.root / "build" / CHECKOUTS / f"{use.name}-{use.commit[:12]}"

        def announce() -> None:
            if self._report:
                self._report(Notice("Fetching", f"{use.name} from {without_credentials(address)}"))

        try:
            check_out(address, use.commit, use.user.root, folder, announce)
        except BuildError as error:
            found = error.diagnostic
            message = f"{_title(use.user)} cannot get its dependency {use.name}: {found.message}"
            kind = UsageError if type(error) is BuildError else type(error)
            at = use.user.position(use.key)
            raise kind(message, at=at, help=found.help, notes=found.notes) from None
        self._checkouts[use.commit] = folder
        return folder

    def _read(self, use: _Use, root: Path, folder: str) -> Document:
        if (document := read_document(root, folder, self._top.root)) is None:
            lack = f"has no {MANIFEST}" if root.is_dir() else "is not there"
            message = f"{_title(use.user)} depends on {use.name}, and {use.origin} {lack}"
            raise use.error("rev" if use.commit else "path", message)
        schema.check(document, document.table)
        return document


def _refuse_cycle(chain: list[_Use], folder: str) -> None:
    """The last of `chain` leads to `folder`."""
    last, users = chain[-1], [use.user.folder for use in chain]
    if folder in users:
        ring = chain[users.index(folder) :]
        names = " → ".join(_title(use.user) for use in (*ring, ring[0]))
        notes = [f"{use.user.position(use.key)}: {use.name} is named here" for use in ring[:-1]]
        at = last.user.position(last.key)
        raise UsageError(f"projects depend on each other in a cycle: {names}", at=at, notes=notes)
    if len(chain) > DEEPEST:
        raise last.error("", f"dependencies nest more than {DEEPEST} deep")


def _title(document: Document) -> str:
    return str(document.table_at(("project",)).get("name", document.root.name))
