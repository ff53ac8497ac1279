"""A generator: a Python program that prints MLIR. It runs, traced, in a process of its own."""

from __future__ import annotations

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from gpubuild.api import BuildError, Position, Source, decode_text
from gpubuild_read.source_kinds.mlir_bytecode import MAGIC

_LARGEST_OUTPUT = 2 << 30
_MOST_FRAMES, _MOST_LINES, _LONGEST_LINE = 12, 8, 400
_STEERING = ("PYTHONPATH", "PYTHONHOME", "PYTHONNOUSERSITE", "PYTHONUSERBASE", "PYTHONOPTIMIZE")
# The order of a set of strings, and so the output, would otherwise differ from run to run.
_ENVIRONMENT = {"PYTHONHASHSEED": "0", "PYTHONIOENCODING": "utf-8", "PYTHONINSPECT": ""}


def generate(source: Source) -> None:
    if source.is_parsed or source.data != source.original:  # an earlier step has translated it
        return
    with tempfile.TemporaryDirectory(prefix="gpubuild-") as name:
        folder = Path(name)
        output, status = _run(source, folder)
        stderr = (folder / "stderr").read_bytes()[-1 << 16 :].decode(errors="replace")
        report = _read_report(folder / "report")
    for variable in (*_STEERING, *report.get("variables", ())):
        source.reads_variable(variable)
    last = [line[:_LONGEST_LINE] for line in stderr.splitlines() if line.strip()][-_MOST_LINES:]
    if failure := report.get("failure"):
        raise _raised(source, failure, last)
    if status or not output.strip():
        help = None if status else "a `.py` source prints MLIR; leave its modules out of `sources`"
        message = f"this generator {_ending(status)}"
        raise BuildError(message, at=Position(source.path), notes=last, help=help)
    print(stderr, end="", file=sys.stderr)
    source.printed = output if b"CHECK" in output and not output.startswith(MAGIC) else b""
    source.data = output if output.startswith(MAGIC) else _with_plain_paths(source, output)
    if source.keeps_lines and not output.startswith(MAGIC):  # by chance: they are not its lines
        source.data += b"\n//"


def _run(source: Source, folder: Path) -> tuple[bytes, int]:
    is_wide = not json.detect_encoding(source.data).startswith("utf-8")
    (folder / "code").write_bytes(decode_text(source.data).encode() if is_wide else source.data)
    launcher = Path(__file__).with_name("python_launcher.py").read_text(encoding="utf-8")
    with (
        open(folder / "stderr", "wb") as stderr,
        subprocess.Popen(
            [sys.executable, "-P", "-X", "utf8", "-c", launcher, folder, source.file],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            cwd=_project_folder(source),
            env={**os.environ, **_ENVIRONMENT},
        ) as process,
    ):
        chunks, size = [], 0
        while process.stdout and (chunk := process.stdout.read(1 << 20)):
            chunks.append(chunk)
            if (size := size + len(chunk)) > _LARGEST_OUTPUT:
                process.kill()
                message = f"this generator prints more than {_LARGEST_OUTPUT >> 30} GiB"
                raise BuildError(message, at=Position(source.path))
        return b"".join(chunks), process.wait()


def _project_folder(source: Source) -> Path:
    """That of its own manifest, also when another project or another build system builds it."""
    for folder in source.file.parents:
        pyproject = folder / "pyproject.toml"
        has_table = pyproject.is_file() and b"tool.gpubuild" in pyproject.read_bytes()
        if has_table or (folder / "gpubuild.toml").is_file():
            return folder
    return source.root


def _read_report(path: Path) -> dict[str, Any]:
    """A line for each variable, so that a program that ends abruptly leaves those so far."""
    lines = path.read_text(encoding="utf-8").split("\n")[:-1] if path.exists() else []
    entries = [json.loads(line) for line in lines]
    failures = [entry for entry in entries if isinstance(entry, dict)]
    variables = [entry for entry in entries if isinstance(entry, str)]
    return {"variables": variables, "failure": failures[-1] if failures else None}


def _raised(source: Source, failure: dict[str, Any], stderr: list[str]) -> BuildError:
    """At the innermost frame that is the user's own code, with the calls that led there."""
    frames = [(_position(source, *place), name) for *place, name in failure["frames"]]
    own = [index for index, (at, _) in enumerate(frames) if _is_users(at.path)]
    notes = [f"{at}: raised in {name}" for at, name in frames[own[-1] + 1 :][-1:]] if own else []
    callers = list(dict.fromkeys(frames[index] for index in reversed(own[:-1])))
    shown = callers if len(callers) <= _MOST_FRAMES else [*callers[:_MOST_FRAMES], callers[-1]]
    notes += [f"{at}: called from {name}" for at, name in shown]
    first, *rest = failure["message"].splitlines() or [""]
    details = [line[:_LONGEST_LINE] for line in (*rest[:_MOST_LINES], *failure["causes"])]
    at = frames[own[-1]][0] if own else Position(source.path)
    message = f"the generator {source.path} failed: {first[:_LONGEST_LINE]}"
    return BuildError(message, at=at, notes=[*details, *notes, *stderr])


def _position(source: Source, file: str, line: int, column: int) -> Position:
    if file == str(source.file):
        return Position(source.path, line, column)
    is_near = Path(file).is_relative_to(_project_folder(source)) and _is_users(file)
    return Position(os.path.relpath(file, source.root) if is_near else file, line, column)


def _is_users(path: str) -> bool:
    is_installed = re.search("/(site|dist)-packages/", path)
    return not is_installed and not path.startswith(("<", os.path.dirname(os.__file__) + os.sep))


def _ending(status: int) -> str:
    if status < 0:
        return f"crashed ({signal.Signals(-status).name})"
    return f"exited with status {status}" if status else "printed nothing"


def _with_plain_paths(source: Source, text: bytes) -> bytes:
    """Python knows its files by their whole paths, which must not end up in the artifact."""

    def plain(found: re.Match[bytes]) -> bytes:
        return b'"%s":' % os.fsencode(_position(source, os.fsdecode(found[1]), 0, 0).path)

    return re.sub(rb'"(/[^"\n]*\.py)":(?=\d)', plain, text) if b'.py":' in text else text
