"""From CUDA C++ to PTX."""

from __future__ import annotations

import codecs
import contextlib
import hashlib
import json
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gpubuild.api import BuildError, ForeignCode, MissingError, Position, codegen
from gpubuild_nvidia.chips import Architecture
from gpubuild_nvidia.foreign import signatures, tools
from gpubuild_nvidia.foreign.headers import Files, find_files, original_path
from gpubuild_nvidia.foreign.text import read_text

_MESSAGE = re.compile(
    r"(?m)^(?:(\S.*?)\((\d+)\): |nvrtc: |(At end of source): |(?=error|warning))"
    r"[a-z -]*?(error|warning)(?: #\S+)?: (.*)((?:\n .*)*)"
)
_FILE = re.compile(r'(?m)^(\s*\.file\s+\d+\s+)"((?:[^"\\]|\\.)*)".*')
# NVRTC refuses to even declare a host function, as cuda.h does, so all are the device's.
_FLAGS = ("-lineinfo", "-no-cache", "-frandom-seed=0", "-default-device")
_HELP = {
    "kernel launch": "a .cu source holds only device code, and MLIR launches its kernels",
    "cannot open source file": "`include` names folders of headers; for <vector>, <type_traits> "
    "and the like there is <cuda/std/…>",
}


class _Message(NamedTuple):
    is_error: bool
    text: str
    position: Position | None
    notes: tuple[str, ...]


def compile_cuda(
    foreign: ForeignCode, architecture: Architecture, flags: Sequence[str]
) -> tuple[str, dict[str, tuple[str, ...]]]:
    """PTX with line tables, and the C++ types of the parameters of each declared kernel.

    It has them even if the build does not, so that one compile serves `build` and `test`.
    """
    files = find_files(foreign, read_text(foreign.objects[0], Position(foreign.path)), flags)
    chip = architecture.sm.replace("sm_", "compute_")
    flags = [f"-arch={chip}", *_FLAGS, *flags]
    names = sorted({kernel.name for kernel in foreign.kernels if kernel.name.isidentifier()})
    key = hashlib.sha256(json.dumps([foreign.path, files, flags, names]).encode()).hexdigest()
    result = foreign.cached(
        f"nvrtc {key}", lambda: json.dumps(_compile(foreign.path, files, flags, names)).encode()
    )
    ptx, log = json.loads(result)
    end = Position(foreign.path, files.texts[foreign.path].rstrip().count("\n") + 1)
    messages = list(_messages(log, end))
    for message in messages:
        at, notes = message.position or Position(foreign.path), message.notes
        if at.path.startswith("<"):
            at, notes = Position(foreign.path), (f"{at}: it is reported here", *notes)
        help = next((help for words, help in _HELP.items() if words in message.text), None)
        if message.is_error:
            foreign.report(BuildError(message.text, at=at, help=help, notes=notes))
        else:
            foreign.warn(message.text, at=at, notes=notes)
    if not ptx and not any(message.is_error for message in messages):
        notes = log.splitlines()[:20]
        raise BuildError("NVRTC cannot compile this", at=Position(foreign.path), notes=notes)
    return signatures.take_from(ptx)


def _compile(path: str, files: Files, flags: Sequence[str], names: list[str]) -> tuple[str, str]:
    """The PTX, which is empty after an error, and the log."""
    text = files.texts[path]
    with tempfile.TemporaryDirectory() as scratch:
        root, searched = files.copy_to(Path(scratch), _header_folders())
        with contextlib.chdir(root):
            while True:
                ptx, log = _run(path, text + signatures.probe(names), [*flags, *searched])
                places = [message.position for message in _messages(log) if message.is_error]
                if ptx or (fewer := signatures.still_to_probe(names, places)) == names:
                    return _FILE.sub(_relative_file, ptx), log
                names = fewer


def _header_folders() -> list[Path]:
    found = [tool.find().files for tool in tools.HEADERS]
    for tool in (tool for tool, files in zip(tools.HEADERS, found, strict=True) if len(files) < 2):
        raise MissingError("CUDA's headers are missing", help=f"install {tool.name} again")
    return list(dict.fromkeys([*(files[0].parent for files in found), found[-1][0]]))


def _run(path: str, text: str, flags: Sequence[str]) -> tuple[str, str]:
    nvrtc = codegen.cuda_library("nvrtc")

    def fetch(what: str) -> str:
        status, size = getattr(nvrtc, f"nvrtcGet{what}Size")(program)
        data = bytearray(0 if status else size)
        if data:
            getattr(nvrtc, f"nvrtcGet{what}")(program, data)
        return data.rstrip(b"\0").decode(errors="replace")

    _, program = nvrtc.nvrtcCreateProgram(text.encode(), os.fsencode(path), 0, [], [])
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(flags), list(map(os.fsencode, flags)))
        return "" if status else fetch("PTX"), fetch("ProgramLog")
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _relative_file(found: re.Match[str]) -> str:
    """A `.file` directive with the path from the project's root, which is the current folder."""
    path = os.fsdecode(codecs.decode(found[2], "unicode_escape").encode("latin-1"))
    is_copy = not os.path.isabs(path) or path.startswith(os.getcwd() + "/")
    plain = os.fsencode(original_path(os.path.relpath(path) if is_copy else path))
    escaped = re.sub(rb'[^ -~]|["\\]', lambda byte: b"\\%03o" % ord(byte[0]), plain)
    return f'{found[1]}"{escaped.decode()}"'


def _messages(log: str, end: Position | None = None) -> Iterator[_Message]:
    for path, line, is_at_end, severity, text, below in _MESSAGE.findall(log):
        lines = below.split("\n")[1:]
        caret = next((n for n, one in enumerate(lines) if one.strip() == "^"), None)
        column = 0 if caret is None else lines[caret].index("^") - 1
        notes = [one.strip() for n, one in enumerate(lines) if caret not in (n, n + 1)]
        position = Position(original_path(path), int(line), column) if path else None
        position = end if is_at_end else position
        yield _Message(severity == "error", text, position, tuple(filter(None, notes))[:10])
