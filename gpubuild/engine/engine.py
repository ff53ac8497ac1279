"""Building: from the record of an equal build if there is one, and else job by job."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from gpubuild.cache.dependencies import files_read, looked_at
from gpubuild.cache.history import point_history
from gpubuild.cache.limit import chosen_limit, keep_within_limit
from gpubuild.cache.store import digest
from gpubuild.commands.build import leave_receipt
from gpubuild.commands.cli.context import Session
from gpubuild.commands.goals.artifacts import require_artifacts, unwritten_goals
from gpubuild.engine.clashes import File, identity, refuse_clashes
from gpubuild.engine.outputs import BuildFolder, Output, write_together
from gpubuild.engine.records import Record, load_record, record_key, save_record
from gpubuild.engine.results import Built
from gpubuild.manifest.project import Project
from gpubuild.manifest.request import Request
from gpubuild.model.diagnostics import BuildError, Diagnostic, ExitStatus, UsageError
from gpubuild.model.events import BuildFinished
from gpubuild.model.text import LARGEST_SOURCE, read_limited
from gpubuild.reporting.diagnostics import from_here


def build_project(session: Session, names: Sequence[str]) -> ExitStatus:
    project = Project.find(session.choices)
    request = project.request(require_artifacts(project, names))
    built = build(session, request)
    if session.counter:
        leave_receipt(session.store, session.counter, project, request, built)
        keep_within_limit(session.store, chosen_limit())
    return built.status


def check(session: Session, names: Sequence[str]) -> ExitStatus:
    project, goals = unwritten_goals(session.choices, names)
    return build(session, replace(project.request(goals), check_only=True)).status


def build(
    session: Session,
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
        built, ran = _make(session, request)
        inputs = [request.root / path for path in (*built.sources, *files_read(built.record.seen))]
        _refuse_overwriting(session, request, built, inputs)
        approve(built)
        written = _install(session, request, built, announce)
        _conclude(session, request, built, ran, began, limit)
        outdated = set(map(identity, written)).intersection(map(identity, written and inputs))
        if built.status or not outdated:
            return built
    raise UsageError("the artifacts are built from each other's files, in a circle")


def _make(session: Session, request: Request) -> tuple[Built, int]:
    """Also returns how many jobs ran."""
    store = session.store
    paths = dict.fromkeys(path for goal in request.goals for path in goal.all_sources())
    sources = {path: _read(request, path) for path in paths}
    digests = {path: digest(data) for path, data in sources.items()}
    key = record_key(request, digests)
    record, ran = load_record(store, key, request), 0
    if record and (contents := _recall(session, request, record)) is not None:
        built = Built(record, contents.get, digests)
        if built.record.reporters and session.report.plugins is None:
            _add_reporters(session, request, built.record.reporters)
        for diagnostic in built.record.diagnostics:
            session.report(from_here(diagnostic, request.root))
    else:
        from gpubuild.loading.prefetch import mlir_loading

        with mlir_loading():
            from gpubuild.engine.session import run_jobs

        record, made, ran = run_jobs(session, request, sources)
        built = Built(record, made.get, digests)
        if built.status == ExitStatus.DONE:
            save_record(store, key, record)
    point_history(store, request, built.record.history)
    return built, ran


def _refuse_overwriting(
    session: Session, request: Request, built: Built, inputs: Sequence[Path]
) -> None:
    root, name = request.root, request.document.name
    theirs: list[File] = [*session.inputs, *inputs, *([root / name] if name else [])]
    theirs += looked_at(built.record.seen, "stamp")
    flagged: list[File] = [_emitted_path(request, name) for name in built.record.emitted]
    flagged += session.outputs
    everything = list(flagged)
    for goal, outputs in zip(request.goals, built.record.outputs, strict=True):
        files = [path for role, path in goal.files.items() if role in (outputs or ())]
        own = [root / path for path in (*goal.sources, *goal.c.sources, *goal.c.libraries)]
        refuse_clashes(files, own if name else theirs)
        everything += files
    refuse_clashes(everything, ())
    refuse_clashes(flagged, theirs)


def _conclude(
    session: Session, request: Request, built: Built, ran: int, began: float, limit: int
) -> None:
    keep_within_limit(store := session.store, limit)
    if store.failure:
        message = f"cannot write to the cache in {store.folder}: {store.failure.strerror}"
        help = "builds stay slow until it can be written; GPUBUILD_CACHE_DIR moves it"
        session.report(Diagnostic("warning", message, help=help))
    seconds, jobs = time.perf_counter() - began, built.record.jobs
    session.report(BuildFinished(request.profile, not built.status, seconds, jobs, jobs - ran))


def _add_reporters(session: Session, request: Request, plugins: Sequence[str]) -> None:
    from gpubuild.loading.discovery import load_named
    from gpubuild.loading.hooks import Hooks

    session.report.plugins = Hooks(load_named(request.document, plugins)).reporters()


def _read(request: Request, path: str) -> bytes:
    try:
        path.encode()
        return read_limited(request.root / path, path, LARGEST_SOURCE)
    except UnicodeEncodeError:
        raise UsageError(f"the name of the source {path!r} is not valid UTF-8") from None
    except OSError as error:
        raise BuildError(f"cannot read {path}: {error.strerror}") from None


def _recall(session: Session, request: Request, record: Record) -> dict[str, bytes | None] | None:
    """What a recorded build made, if all of it is still in place or in the store."""
    contents: dict[str, bytes | None] = {}
    for goal, outputs in zip(request.goals, record.outputs, strict=True):
        for role, name in (outputs or {}).items():
            in_place = _file(goal.files.get(role))
            contents[name] = in_place if digest(in_place) == name else session.store.get(name)
    contents |= {name: session.store.get(name) for name in record.emitted.values()}
    return None if None in contents.values() else contents


def _file(path: Path | None) -> bytes:
    try:
        return path.read_bytes() if path and path.is_file() else b""
    except OSError:
        return b""


def _emitted_path(request: Request, name: str) -> Path:
    parts = ("__" if part == ".." else part for part in Path(name.lstrip("/")).parts)
    return BuildFolder(request.root).path.joinpath(request.profile, "emit", *parts)


def _install(session: Session, request: Request, built: Built, announce: bool) -> list[Path]:
    """Returns the artifacts' files that have changed."""
    record, folder, written = built.record, BuildFolder(request.root), []
    for name, blob in record.emitted.items():
        folder.write(_emitted_path(request, name), built.contents(blob) or b"")
    for index, goal in enumerate(request.goals):
        outputs = record.outputs[index] or {}
        runs = goal.kind in ("executable", "shared")
        # The binary comes last, so that whoever waits for it finds the rest.
        roles = sorted(goal.files.keys() & outputs.keys(), key=lambda role: role == "binary")
        files = [
            Output(goal.files[r], built.contents(outputs[r]) or b"", runs and r == "binary")
            for r in roles
        ]
        changed = write_together(files, folder if request.document.name else None)
        written += [file.path for file in changed]
        if "binary" in roles and announce:
            session.report(built.announcement(request, index, changed=files[-1] in changed))
    return written
