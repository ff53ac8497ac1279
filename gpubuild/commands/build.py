"""`gpubuild build`, and the receipt by which the same command line next finds nothing to do.

A record says what a request gives, but making the request takes most of a build that has nothing to
do. A receipt is filed under the command line instead. It lists all that the build depended on, and
what to print while none of that has changed. `main.py` reads it.
"""

from __future__ import annotations

import contextlib
import io
import marshal
import os
from collections.abc import Callable, Iterator
from os.path import realpath

from gpubuild.cache.limit import chosen_limit, keep_within_limit
from gpubuild.cache.states import contents, matches, stamp, state_of, which
from gpubuild.cache.store import digest
from gpubuild.commands.cli.context import Context, human_reporter
from gpubuild.commands.cli.flags import Parser, add_names
from gpubuild.commands.goals.artifacts import require_artifacts
from gpubuild.engine.records import has_cxx
from gpubuild.engine.results import Built
from gpubuild.manifest.document import MANIFEST
from gpubuild.manifest.project import Project
from gpubuild.manifest.request import Request
from gpubuild.model.events import BuildFinished
from gpubuild.toolchain.environment import CC_VARIABLES, c_programs


def add_flags(parser: Parser) -> None:
    add_names(parser)


def run(context: Context) -> int:
    project, flags = context.project(), context.flags
    request = project.request(require_artifacts(project, flags.names))
    built = context.engine.build(request)
    is_plain = flags.message_format == "human" and not flags.timings and not flags.no_cache
    if context.receipt_key and is_plain:
        _save_receipt(context, context.receipt_key, project, request, built)
    return built.status


def _save_receipt(
    context: Context, key: str, project: Project, request: Request, built: Built
) -> None:
    """A build that has more to report or to check leaves none. Its record serves it."""
    record, store = built.record, context.engine.store
    has_more_to_report = record.diagnostics or record.reporters or record.emitted
    has_steps = any(one.steps for one in request.projects)
    has_more_to_check = has_steps or request.depends_on_devices or has_cxx(request)
    if has_more_to_report or has_more_to_check or str(request.root) != os.getcwd():
        return
    report = human_reporter(context.flags, animate=False)
    with contextlib.redirect_stderr(io.StringIO()) as text:
        for index in range(len(request.goals)):
            report(built.announcement(request, index, changed=False))
        report(BuildFinished(request.profile, True, 0.0, record.jobs, record.jobs))
    folder = os.path.join(context.launched_in, context.flags.directory or ".")
    observed = [(realpath, (folder,), str(request.root)), *_observations(project, request, built)]
    named = [(function.__name__, arguments, was) for function, arguments, was in observed]
    store.remember(key, marshal.dumps((named, text.getvalue())))
    store.hold(key)
    keep_within_limit(store, chosen_limit())


def _observations(
    project: Project, request: Request, built: Built
) -> Iterator[tuple[Callable[..., object], tuple[str, ...], object]]:
    """Each state is the one that the build itself read, so that a change meanwhile is noticed."""
    root, record = str(request.root), built.record

    def at(path: str) -> tuple[str]:
        return (os.path.join(root, path),)

    files: dict[str, str] = {}
    for folder, document in project.dependencies.documents.items():
        files |= {os.path.join(folder, MANIFEST): "", document.path: digest(document.data)}
    yield from ((contents, at(path), was) for path, was in {**files, **built.sources}.items())
    yield from ((realpath, at(path), was) for path, was in project.dependencies.paths.items())
    yield from ((state_of, (root, name), was) for name, was in record.dependencies.items())
    for one in project.projects.values():
        for pattern, found in one.matched.items():
            yield matches, (str(one.root), pattern), found
            paths = [os.path.join(one.root, path) for path in found]
            yield from ((realpath, (path,), realpath(path)) for path in paths)
    for goal, outputs in zip(request.goals, record.outputs, strict=True):
        for role in goal.files.keys() & (outputs or {}).keys():
            yield contents, (str(goal.files[role]),), (outputs or {})[role]
        yield which, (str(goal.files["binary"]),), which(str(goal.files["binary"]))  # can it run?
    for name in ("NO_COLOR", "TERM", "CC", *CC_VARIABLES, *record.variables):
        yield os.getenv, (name,), os.getenv(name)
    yield from ((which, (name,), which(name)) for name in c_programs())
    yield from ((stamp, (path,), was) for path, was in record.installed_files.items())
