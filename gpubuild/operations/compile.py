"""`gpubuild compile`: one artifact with no manifest, for other build systems."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from gpubuild.manifest.document import Document
from gpubuild.manifest.project import Project
from gpubuild.model.diagnostics import ExitStatus, UsageError
from gpubuild.operations.build import build
from gpubuild.operations.outputs import write_output
from gpubuild.operations.session import Session
from gpubuild.planning.request import GoalKind

_KINDS: dict[str, GoalKind] = {"": "executable", ".so": "shared", ".a": "static", ".o": "object"}


def compile_files(
    session: Session, files: Sequence[str], output: str, header: str | None, depfile: str | None
) -> ExitStatus:
    project = Project(Document(Path.cwd()), session.choices)
    sources = list(dict.fromkeys(map(project.source, files)))
    binary = Path(output).absolute()
    kind = _KINDS.get(binary.suffix, "kernels")
    if header and kind in ("executable", "kernels"):
        raise UsageError("--header is for a library: an output that ends in .so, .a or .o")
    paths = [path for path in (output, header, depfile) if path is not None]
    places = [os.path.realpath(path) for path in paths]
    for path, place in zip(paths, places, strict=True):
        if os.path.isdir(place) or path.endswith(os.sep):
            raise UsageError(f"the output {path or '.'} is a folder")
        if places.count(place) > 1 and place != os.devnull:
            raise UsageError(f"two outputs would both be written to {path}")
        if os.path.exists(path) and any(os.path.samefile(path, file) for file in files):
            raise UsageError(f"the output {path} is also a source")

    name = binary.stem.removeprefix("lib") if kind in ("shared", "static") else binary.stem
    outputs = {"binary": binary} | ({"header": Path(header).absolute()} if header else {})
    built = build(session, project.request([project.goal(name or "lib", kind, sources, outputs)]))
    if built.status == ExitStatus.DONE:
        for written in outputs.values():
            with contextlib.suppress(OSError):
                written.touch()  # Make goes by time, even when the bytes are the same
        if depfile:
            needs = list(map(_escape, [*files, *built.record.local_files]))
            # With a rule of its own, an input that has since been removed does not stop Make.
            rules = [f"{_escape(output)}: {' '.join(needs)}", *(f"{need}:" for need in needs)]
            write_output(Path(depfile), "".join(f"{rule}\n" for rule in rules).encode())
    return built.status


def _escape(path: str) -> str:
    """A path as Make and Ninja both read it."""
    if "\n" in path:
        raise UsageError(f"a depfile cannot name {path!r}, which has a line break in it")
    escaped = re.sub(r"(\\*)([ \t#:])", lambda m: f"{m[1] * 2}\\{m[2]}", path)
    return escaped.replace("$", "$$")
