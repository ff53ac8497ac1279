"""The engine: from a request to its files, by the record of an equal build or else job by job."""

from __future__ import annotations

import copy
import os
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from gpubuild.cache.dependencies import files_read, of_kind
from gpubuild.cache.history import history_key, set_history
from gpubuild.cache.limit import chosen_limit, keep_within_limit
from gpubuild.cache.store import Store, digest
from gpubuild.engine.clashes import File, identity, project_files, refuse_clashes
from gpubuild.engine.outputs import BuildFolder, Output, write_together
from gpubuild.engine.records import Record, load_record, record_key, save_record
from gpubuild.engine.results import Built, warnings_denied
from gpubuild.execution.cores import usable_cores
from gpubuild.manifest.request import Request
from gpubuild.model.diagnostics import BuildError, Diagnostic, ExitStatus, UsageError
from gpubuild.model.events import BuildFinished
from gpubuild.model.text import LARGEST_SOURCE, read_limited
from gpubuild.reporting.diagnostics import from_here
from gpubuild.reporting.reporters import Reporters

if TYPE_CHECKING:  # a recorded build imports none of these
    from gpubuild.engine.session import Session
    from gpubuild.execution.jobserver import Jobserver
    from gpubuild.loading.catalog import Catalog


class Observer(Protocol):
    def before_build(self, request: Request) -> None: ...
    def after_build(self, built: Built) -> None: ...


class Engine:
    def __init__(self, store: Store, report: Reporters, jobs: int | None = None) -> None:
        """With no number of `jobs`, it runs one a core, as far as Make's jobserver allows."""
        self.store, self.report = store, report
        self.jobs, self._obeys_make = jobs or usable_cores(), not jobs
        self.outputs: list[str] = []
        """The files that the caller writes itself. No build may read or write one."""
        self.observer: Observer | None = None
        self.denies_warnings = False
        self._inputs: list[str] = []
        self._session: Session | None = None

    def load(self, request: Request) -> Catalog:
        """What the request's plugins offer. It needs no tool."""
        from gpubuild.loading.catalog import Catalog

        return Catalog(request)

    def open_session(self, request: Request) -> Session:
        """Load the plugins once for all later builds, whose workers stay until it is closed."""
        from gpubuild.engine.session import Session

        self._session = Session(request, self.store, self.jobs, keeps_workers=True)
        return self._session

    def build(
        self,
        request: Request,
        *,
        announce: bool = True,
        approve: Callable[[Built], object] = lambda built: None,
    ) -> Built:
        """Build every goal, and write the files of each that succeeds, unless `approve` raises.

        One artifact may link another's file or include its header. Then it is built again.
        """
        for _ in range(len(request.goals) + 1):
            began, limit = time.perf_counter(), chosen_limit()
            if self.observer:
                self.observer.before_build(request)
            built, ran = self._make(request)
            if self.observer:
                self.observer.after_build(built)
            if self.denies_warnings and (denial := warnings_denied(built.record.diagnostics)):
                self.report(denial)
                built = built.failed_by(denial)
            read = (*built.sources, *files_read(built.record.dependencies))
            inputs = [request.root / path for path in read]
            self._refuse_overwriting(request, built, inputs)
            approve(built)
            written = self._install(request, built, announce)
            self._tend_cache(limit)
            seconds, jobs = time.perf_counter() - began, built.record.jobs
            self.report(BuildFinished(request.profile, not built.status, seconds, jobs, jobs - ran))
            outdated = set(map(identity, written)).intersection(map(identity, written and inputs))
            if built.status or not outdated:
                return built
        raise UsageError("the artifacts are built from each other's files, in a circle")

    def reserve(
        self, outputs: Iterable[str | None], inputs: Iterable[str], artifacts: Sequence[str] = ()
    ) -> None:
        """Refuse, now and in each build, an output that would replace an input or a project's file.

        The caller writes `outputs` and reads `inputs` itself. A build will write `artifacts`.
        """
        named = [path for path in outputs if path is not None]
        if named or artifacts:
            self._inputs += [*inputs, *map(str, project_files())]
            refuse_clashes([*self.outputs, *artifacts, *named], self._inputs)
            self.outputs += named

    def silent(self) -> Engine:
        """The same engine with no reporter, for builds that are only tried."""
        silent = copy.copy(self)
        silent.report, silent.denies_warnings = Reporters([], plugins=[]), False
        return silent

    def jobserver(self) -> Jobserver | None:
        if not self._obeys_make or "--jobserver-" not in os.environ.get("MAKEFLAGS", ""):
            return None
        from gpubuild.execution.jobserver import find_jobserver

        return find_jobserver(self.report)

    def _make(self, request: Request) -> tuple[Built, int]:
        """Also returns how many jobs ran."""
        store = self.store
        paths = dict.fromkeys(path for goal in request.goals for path in goal.all_sources())
        sources = {path: _read_source(request, path) for path in paths}
        digests = {path: digest(data) for path, data in sources.items()}
        key = record_key(request, digests)
        record, ran = load_record(store, key, request), 0
        if record and (contents := _recorded_contents(store, request, record)) is not None:
            built = Built(record, contents.get, digests)
            self._replay(request, record)
        else:
            from gpubuild.loading.prefetch import prefetching_mlir

            with prefetching_mlir():
                from gpubuild.engine.session import Session

            session = self._session or Session(request, store, self.jobs, keeps_workers=False)
            record, made, ran = session.run(request, sources, self.report, self.jobserver)
            built = Built(record, made.get, digests)
            if built.status == ExitStatus.DONE:
                save_record(store, key, record)
        set_history(store, history_key(request.root, request.profile), record.history)
        return built, ran

    def _replay(self, request: Request, record: Record) -> None:
        """Report a recorded build's warnings. Only the plugins that have a reporter are loaded."""
        if record.reporters and self.report.plugins is None:
            from gpubuild.loading.discovery import load_named
            from gpubuild.loading.hooks import Hooks

            self.report.plugins = Hooks(load_named(request.document, record.reporters)).reporters()
        for diagnostic in record.diagnostics:
            self.report(from_here(diagnostic, request.root))

    def _refuse_overwriting(self, request: Request, built: Built, inputs: Sequence[Path]) -> None:
        root, name = request.root, request.document.name
        theirs: list[File] = [*self._inputs, *inputs, *([root / name] if name else [])]
        theirs += of_kind(built.record.dependencies, "stamp")
        flagged: list[File] = [_emitted_path(request, name) for name in built.record.emitted]
        flagged += self.outputs
        everything = list(flagged)
        for goal, outputs in zip(request.goals, built.record.outputs, strict=True):
            files = [path for role, path in goal.files.items() if role in (outputs or ())]
            own = [root / path for path in goal.own_files()]
            refuse_clashes(files, own if name else theirs)
            everything += files
        refuse_clashes(everything, ())
        refuse_clashes(flagged, theirs)

    def _install(self, request: Request, built: Built, announce: bool) -> list[Path]:
        """Returns the artifacts' files that have changed."""
        folder, written = BuildFolder(request.root), []
        for name, blob in built.record.emitted.items():
            folder.write(_emitted_path(request, name), built.contents(blob) or b"")
        if "all" in request.emit:
            folder.remove_other_steps({_emitted_path(request, n) for n in built.record.emitted})
        for index, goal in enumerate(request.goals):
            made = goal.files.keys() & (built.record.outputs[index] or {}).keys()
            runs = goal.kind in ("executable", "shared")
            # The binary comes last, so that whoever waits for it finds the rest.
            files = [
                Output(goal.files[role], built.output(index, role), runs and role == "binary")
                for role in sorted(made, key=lambda role: role == "binary")
            ]
            changed = write_together(files, folder if request.document.name else None)
            written += [file.path for file in changed]
            if "binary" in made and announce:
                self.report(built.announcement(request, index, changed=files[-1] in changed))
        return written

    def _tend_cache(self, limit: int) -> None:
        keep_within_limit(store := self.store, limit)
        if store.failure:
            message = f"cannot write to the cache in {store.folder}: {store.failure.strerror}"
            help = "builds stay slow until it can be written; GPUBUILD_CACHE_DIR moves it"
            self.report(Diagnostic("warning", message, help=help))


def _read_source(request: Request, path: str) -> bytes:
    try:
        path.encode()
        return read_limited(request.root / path, path, LARGEST_SOURCE)
    except UnicodeEncodeError:
        raise UsageError(f"the name of the source {path!r} is not valid UTF-8") from None
    except OSError as error:
        raise BuildError(f"cannot read {path}: {error.strerror}") from None


def _recorded_contents(
    store: Store, request: Request, record: Record
) -> dict[str, bytes | None] | None:
    """What a recorded build made, if all of it is still in place or in the store."""
    contents: dict[str, bytes | None] = {}
    for goal, outputs in zip(request.goals, record.outputs, strict=True):
        for role, name in (outputs or {}).items():
            in_place = _read_output(goal.files.get(role))
            contents[name] = in_place if digest(in_place) == name else store.get(name)
    contents |= {name: store.get(name) for name in record.emitted.values()}
    return None if None in contents.values() else contents


def _read_output(path: Path | None) -> bytes:
    try:
        return path.read_bytes() if path and path.is_file() else b""
    except OSError:
        return b""


def _emitted_path(request: Request, name: str) -> Path:
    parts = ("__" if part == ".." else part for part in Path(name.lstrip("/")).parts)
    return BuildFolder(request.root).path.joinpath(request.profile, "emit", *parts)
