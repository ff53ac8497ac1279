"""Records of whole builds, which let a build that has been done before skip every plugin."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from gpubuild.cache.dependencies import Dependencies, changed
from gpubuild.cache.states import stamps, which
from gpubuild.cache.store import Store, digest
from gpubuild.manifest.request import Request
from gpubuild.model.diagnostics import Diagnostic, ExitStatus, Position
from gpubuild.toolchain.environment import c_programs, cc_environment, find_program, programs_of

_FORMAT = 5


class Record(NamedTuple):
    """What a build made. Contents are named by their digest in the store."""

    outputs: list[dict[str, str] | None]
    """For each goal, by role; None if it failed. `kernels` describes its kernels."""
    kernel_counts: list[int]
    targets: list[list[str]]
    gpu_platforms: list[str]
    emulated: list[str]
    """If the device is cpu, the oldest target of each family that it can run, the newest last."""
    emitted: dict[str, str]
    diagnostics: list[Diagnostic]
    jobs: int
    history: str
    dependencies: Dependencies
    """The files of local plugins and of steps, and all that they and the jobs have read."""
    reporters: list[str]
    """The plugins that have a reporter, as the manifest names them."""
    installed_files: dict[str, list[int]]
    """The size and times of each file of gpubuild, its plugins and its tools."""
    variables: dict[str, str | None]
    """The environment variables by which tools were found."""


def record_key(request: Request, sources: Mapping[str, str]) -> str:
    """`sources` gives the digest of each."""
    projects = request.projects
    has_code = any(one.plugins or one.steps for one in projects)
    facts = [
        *(_FORMAT, request, [one.document.table for one in projects], __file__, sys.path[1:]),
        *(os.environ.get("CC"), [which(name) for name in c_programs()], cc_environment()),
        list(sources.values()),
        _cxx_facts() if has_cxx(request) else None,
        [_commands(one) for one in projects],
        # Or two projects that differ only in what they read would keep replacing one record.
        request.root if has_code or _has_c(request) else None,
        _device_facts() if request.depends_on_devices else None,
    ]
    return digest(repr(facts).encode(errors="backslashreplace"))


def load_record(store: Store, key: str, request: Request) -> Record | None:
    """The record under `key`, unless a tool or a plugin has changed since, or it is not ours."""
    if (data := store.recall(key)) is None:
        return None
    try:
        record = _current(data, request.root)
        return record if record and _is_safe(record, request) else None
    except (AttributeError, LookupError, TypeError, ValueError):
        return None


def _is_safe(record: Record, request: Request) -> bool:
    """Whoever else can write the cache must not choose what we load or where we write."""
    lengths = {len(each) for each in (record.outputs, record.kernel_counts, record.targets)}
    return (
        lengths == {len(request.goals)}
        and set(record.reporters) <= set(request.plugins)
        and all(request.emit and "\0" not in name for name in record.emitted)
    )


def _current(data: bytes, root: Path) -> Record | None:
    fields = json.loads(data)
    if stamps(fields["installed_files"]) != fields["installed_files"]:
        return None
    if any(os.environ.get(name) != value for name, value in fields["variables"].items()):
        return None
    if changed(root, fields["dependencies"]):
        return None
    for diagnostic in fields["diagnostics"]:
        position = diagnostic["position"]
        diagnostic["position"] = position and Position(**position)
        diagnostic["notes"] = tuple(diagnostic["notes"])
        diagnostic["status"] = ExitStatus(diagnostic["status"])
    return Record(**fields | {"diagnostics": [Diagnostic(**d) for d in fields["diagnostics"]]})


def save_record(store: Store, key: str, record: Record) -> None:
    fields = record._asdict() | {"diagnostics": [asdict(d) for d in record.diagnostics]}
    store.remember(key, json.dumps(fields).encode())
    store.hold(key)


def _commands(request: Request) -> list[object]:
    """Which files the manifest's commands name. The record itself knows their contents."""
    commands = [step.get("command") for steps in request.steps.values() for step in steps]
    return [
        (find_program(words[0], request.root), [os.path.isfile(request.root / w) for w in words])
        for words in filter(None, commands)
    ]


def _has_c(request: Request) -> bool:
    codes = (each.c for goal in request.goals for each in goal.with_providers())
    return any(code.sources or code.link_flags for code in codes)


def has_cxx(request: Request) -> bool:
    return any(each.c.has_cxx for goal in request.goals for each in goal.with_providers())


def _cxx_facts() -> object:
    compiler = os.environ.get("CXX", "").split() or ["c++"]
    return compiler, stamps(which(name) or "" for name in programs_of(compiler))


def _device_facts() -> object:
    """What changes when the set of devices may have."""
    steering = ("_VISIBLE_DEVICES", "_DEVICE_ORDER", "LD_LIBRARY_PATH")
    variables = sorted(item for item in os.environ.items() if item[0].endswith(steering))
    return os.uname().nodename, variables, stamps(["/dev", "/etc/ld.so.cache"])
