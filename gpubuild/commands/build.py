"""What the receipt of a `gpubuild build` lists."""

from __future__ import annotations

import os
from collections.abc import Iterator

from gpubuild.cache.states import (
    Sighting,
    contents,
    issue,
    matches,
    place,
    sight,
    stamp,
    variable,
    which,
)
from gpubuild.cache.store import Store, digest
from gpubuild.commands.cli.context import Counter
from gpubuild.engine.records import CC_VARIABLES, c_programs, has_cxx
from gpubuild.engine.results import Built
from gpubuild.manifest.document import MANIFEST
from gpubuild.manifest.project import Project
from gpubuild.manifest.request import Request
from gpubuild.model.events import BuildFinished


def leave_receipt(
    store: Store, counter: Counter, project: Project, request: Request, built: Built
) -> None:
    """None for a build that has more to say or to look at; its record serves it."""
    record = built.record
    has_more_to_say = record.diagnostics or record.reporters or record.emitted
    has_more_to_see = request.steps or request.depends_on_devices or has_cxx(request)
    if has_more_to_say or has_more_to_see or str(request.root) != os.getcwd():
        return
    ready = [built.announcement(request, n, changed=False) for n in range(len(request.goals))]
    finished = BuildFinished(request.profile, True, 0.0, record.jobs, record.jobs)
    sightings = [
        (place, (counter.folder,), str(request.root)),
        *_sightings(project, request, built),
    ]
    issue(store, counter.key, sightings, counter.word([*ready, finished]))


def _sightings(project: Project, request: Request, built: Built) -> Iterator[Sighting]:
    """Each is what the build itself saw, so that a change during the build is not missed."""
    root, record, document = str(request.root), built.record, request.document

    def at(path: str) -> tuple[str]:
        return (os.path.join(root, path),)

    manifests = {MANIFEST: "", str(document.name): digest(document.data)}
    for path, seen in {**manifests, **built.sources}.items():
        yield contents, at(path), seen
    yield from ((sight, (root, name), seen) for name, seen in record.seen.items())
    for pattern, found in project.matched.items():
        yield matches, (root, pattern), found
        yield from ((place, at(path), place(*at(path))) for path in found)
    for goal, outputs in zip(request.goals, record.outputs, strict=True):
        for role in goal.files.keys() & (outputs or {}).keys():
            yield contents, (str(goal.files[role]),), (outputs or {})[role]
        yield which, (str(goal.files["binary"]),), which(str(goal.files["binary"]))  # can it run?
    for name in ("NO_COLOR", "TERM", "CC", *CC_VARIABLES, *record.variables):
        yield variable, (name,), variable(name)
    yield from ((which, (name,), which(name)) for name in c_programs())
    yield from ((stamp, (path,), seen) for path, seen in record.installed_files.items())
