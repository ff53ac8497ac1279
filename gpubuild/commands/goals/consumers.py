"""What another build system must link along with an artifact's code."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpubuild.manifest.request import Goal

SYSTEM_LIBRARIES = ("-lm", "-ldl", "-lpthread")
_FOR_ANY_LINK = ("-l", "-pthread", "-fopenmp")


class LinkNeeds(NamedTuple):
    shared_files: tuple[str, ...]
    """From the project's root. Static ones are already in the artifact."""
    folders: tuple[str, ...]
    libraries: tuple[str, ...]
    """As flags."""
    other_flags: tuple[str, ...]
    """These shape a shared library or a program, so they are not for the users of a static one."""
    has_cxx: bool


def link_needs(goal: Goal) -> LinkNeeds:
    codes = [one.c for one in (goal, *goal.depends)]
    files = (file for code in codes for file in code.libraries if not file.endswith((".a", ".o")))
    flags = [flag for code in codes for flag in _whole_flags(code.link_flags)]
    return LinkNeeds(
        shared_files=tuple(dict.fromkeys(files)),
        folders=tuple(flag[2:] for flag in flags if flag.startswith("-L")),
        libraries=tuple(flag for flag in flags if flag.startswith(_FOR_ANY_LINK)),
        other_flags=tuple(flag for flag in flags if not flag.startswith(("-L", *_FOR_ANY_LINK))),
        has_cxx=any(code.has_cxx for code in codes),
    )


def _whole_flags(flags: Sequence[str]) -> Iterator[str]:
    """With `-L` and `-l` joined to their values, and no path that starts at our build folder."""
    words = iter(flags)
    for word in words:
        if word in ("-L", "-l"):
            yield word + next(words, "")
        elif word != "-Xlinker":
            yield word
        elif not (value := next(words, "")).startswith("-rpath=$ORIGIN/"):
            yield f"-Wl,{value}"
