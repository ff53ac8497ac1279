"""The headers that a `.cu` source may include.

NVRTC cannot list what it reads. So it sees only a copy of the files that are found here, and no
file that is not tracked can reach its output.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gpubuild.api import BuildError, ForeignCode, Position
from gpubuild_nvidia.foreign.text import read_text

_NAME = r"""["<]([^">\n\0]{1,1024})[">]"""
_INCLUDE = re.compile(rf"(?:#\s*include(?:_next)?|__has_include(?:_next)?\s*\()\s*{_NAME}")
_COMPUTED_INCLUDE = re.compile(r"(?:#\s*include[ \t]|__has_include\s*\()[ \t]*\w")
_MACRO = re.compile(rf"(?:#\s*define[ \t]+\w+[ \t]+|-D\w+=){_NAME}")
_MOST_HEADERS = 10_000
_ROOT, _CUDA, _LIBC = ".root", ".cuda", ".libc"

# NVRTC has no C library, but has most of its functions built in, and libcu++ has the rest.
_STANDARD = {
    "assert": "",
    "stdio": "",
    "stdlib": "",
    "string": "",
    "float": "#include <cuda/std/cfloat>",
    "limits": "#include <cuda/std/climits>",
    "stddef": "namespace std { using ::size_t; using ::ptrdiff_t; }",
    "stdint": "#include <cuda/std/cstdint>\nnamespace std { using ::intptr_t; using ::uintptr_t; "
    + "".join(f"using ::int{n}_t; using ::uint{n}_t; " for n in (8, 16, 32, 64))
    + "}",
    "math": "".join(
        f"#ifndef {name}\n#define {name} {value}\n#endif\n"
        for name, value in {
            "INFINITY": "__builtin_bit_cast(float, 0x7f800000)",
            "NAN": "__builtin_bit_cast(float, 0x7fc00000)",
            "M_E": "2.7182818284590452354",
            "M_LOG2E": "1.4426950408889634074",
            "M_LN2": "0.69314718055994530942",
            "M_PI": "3.14159265358979323846",
            "M_2_SQRTPI": "1.12837916709551257390",
            "M_SQRT2": "1.41421356237309504880",
            "M_SQRT1_2": "0.70710678118654752440",
        }.items()
    ),
}


class Files(NamedTuple):
    """A source's surroundings, by paths from the project's root."""

    texts: dict[str, str]
    """A path is as the compiler will spell it, with any `..` inside."""
    include: tuple[str, ...]

    def copy_to(self, scratch: Path, cuda: Sequence[Path]) -> tuple[Path, list[str]]:
        """Returns the folder to compile in, and the flags that name the folders of headers."""
        depth = max(
            os.path.normpath(p).split("/").count("..") for p in (*self.texts, *self.include)
        )
        root = scratch.joinpath(*["_"] * depth)
        texts = {_place(path): text for path, text in self.texts.items()}
        for name, text in _STANDARD.items():
            texts[f"{_LIBC}/{name}.h"] = texts[f"{_LIBC}/c{name}"] = f"{text}\n"
        for place, text in texts.items():
            os.makedirs(os.path.dirname(root / place), exist_ok=True)
            (root / place).write_text(text, encoding="utf-8")
        folders = [*map(_place, self.include)]
        for number, folder in enumerate(
            cuda
        ):  # through links, so that `__FILE__` is the same anywhere
            (root / f"{_CUDA}{number}").symlink_to(folder)
            folders.append(f"{_CUDA}{number}")
        return root, [f"--include-path={folder}" for folder in (*folders, _LIBC)]


def find_files(foreign: ForeignCode, text: str, flags: Sequence[str]) -> Files:
    """Every file that an `#include` names, whichever way each `#if` goes."""
    searched = (os.path.dirname(foreign.path), *foreign.include)
    texts, pending = {foreign.path: text}, [foreign.path]
    known, tried = {os.path.normpath(foreign.path): text}, {foreign.path}
    macros = [name for flag in flags for name in _MACRO.findall(flag)]
    computing: list[str] = []  # the folders of files that include a macro
    for path in pending:  # which grows
        macros += _MACRO.findall(texts[path])
        computing += [os.path.dirname(path)] if _COMPUTED_INCLUDE.search(texts[path]) else []
        wanted = [(os.path.dirname(path), name) for name in _INCLUDE.findall(texts[path])]
        wanted += [(folder, name) for folder in dict.fromkeys(computing) for name in macros]
        for found in (os.path.join(f, name) for own, name in wanted for f in (own, *searched)):
            data = None if found in tried else foreign.read(found)
            tried.add(found)
            if data is None:
                continue
            texts[found], plain = read_text(data, Position(found)), os.path.normpath(found)
            pending += [] if plain in known else [found]
            if known.setdefault(plain, texts[found]) != texts[found]:
                message = f"a symbolic link makes {found} another file than {plain}"
                raise BuildError(message, at=Position(path), help="include it by its real path")
        if len(known) > _MOST_HEADERS:
            message = f"this source has more than {_MOST_HEADERS:,} headers"
            raise BuildError(message, at=Position(foreign.path))
    return Files(texts, foreign.include)


def original_path(place: str) -> str:
    """What a path in the copy stands for. NVIDIA's headers are `<cuda>/NAME`."""
    plain = re.sub(rf"^{re.escape(_ROOT)}(?=/)", "", os.path.normpath(place))
    return re.sub(rf"^({re.escape(_CUDA)}\d+|{re.escape(_LIBC)})/", "<cuda>/", plain)


def _place(path: str) -> str:
    return _ROOT + path if os.path.isabs(path) else path
