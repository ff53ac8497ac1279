"""A user's own C or C++ source: its object file, and the headers that it includes."""

from __future__ import annotations

import os
import re
from pathlib import Path

from gpubuild.model.diagnostics import BuildError, Diagnostic, Position
from gpubuild.planning.jobs import CTask
from gpubuild.toolchain.cc import SystemCompiler
from gpubuild.toolchain.diagnostics import parse_diagnostics
from gpubuild.tracing.tracer import Tracer


def compile_user_source(
    task: CTask, cc: SystemCompiler, diagnostics: list[Diagnostic], tracer: Tracer
) -> bytes:
    root, own = Path(task.root, task.folder), task.path
    if task.folder:
        root, own = Path(os.path.normpath(root)), os.path.relpath(Path(task.root, own), root)
    name, text = task.header
    with cc.folder({f"include/{name}": text}) as folder:
        # `-include` would look in the root first, where an earlier build may have left it.
        given = (f"{folder}/include/{name}" if flag == name else flag for flag in task.flags)
        flags = ["-fPIC", "-pipe", f"-I{folder}/include", *given]
        flags += [f"-ffile-prefix-map={place}=." for place in (root, folder)]
        # The compiler looks beside the source first, where an earlier build may have left it.
        beside = root / os.path.dirname(own) / name
        is_leftover = beside.is_file() and _first_line(beside.read_bytes()) == _first_line(text)
        if is_leftover:
            tracer.writes(str(beside))
            flags += ["-include", f"{folder}/include/{name}"]
        flags += ["-MD", "-MT", "object", "-MF", f"{folder}/object.d", "-o", f"{folder}/object.o"]
        path = f"./{own}" if own.startswith(("-", "@")) else own
        try:
            printed = cc.run(root, task.language, *flags, "-c", path)
        except BuildError as error:
            found = _diagnostics("\n".join(error.diagnostic.notes), folder, task.folder)
            errors = [index for index, each in enumerate(found) if each.severity == "error"]
            if not errors:
                raise
            last = found.pop(errors[-1])
            diagnostics += found
            raise BuildError(last.message, at=last.position, notes=last.notes) from None
        diagnostics += _diagnostics(printed, folder, task.folder)
        # A compiler may be linked statically, or leave the work to a server.
        for path in _prerequisites(os.fsdecode((folder / "object.d").read_bytes())):
            tracer.program_reads(str(root / path))
        for flag in (flag for flag in task.flags if flag.startswith("@")):
            tracer.takes_argument(flag, root)
        return (folder / "object.o").read_bytes()


def _first_line(text: bytes) -> bytes:
    return text.partition(b"\n")[0]


def _prerequisites(rule: str) -> list[str]:
    """Those of the first rule of a depfile."""
    words = re.findall(r"(?:\\[ \t]|\S)+", rule.replace("\\\n", " ").partition("\n")[0])[1:]
    return [re.sub(r"\\([ \t#:])", r"\1", word).replace("$$", "$") for word in words]


def _diagnostics(printed: str, folder: Path, project: str) -> list[Diagnostic]:
    def place(path: str, line: int, column: int) -> Position:
        return Position(os.path.join(project, path), line, column)

    return parse_diagnostics(printed.replace(f"{folder}/include/", ""), place)
