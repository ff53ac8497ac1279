"""The jobs that compile an artifact's own C and C++ sources."""

from __future__ import annotations

import os
from collections.abc import Sequence
from itertools import pairwise

from gpubuild.cache.records import local_digests
from gpubuild.model.units import UserCode
from gpubuild.planning.jobs import CompiledC, CTask, Job, Linked, decode
from gpubuild.planning.journal import Journal
from gpubuild.planning.plan import Plan
from gpubuild.planning.request import CCode, language_of
from gpubuild.planning.work import complete, gather, outcome_of


async def build_user_code(
    plan: Plan, journal: Journal, parts: Sequence[tuple[CCode, Linked]]
) -> UserCode:
    """The first part is the artifact's own, and it may borrow from the others."""
    if plan.check_only:
        return UserCode()
    objects: list[list[bytes]] = []
    for code, interface in parts:
        works = (_compile(plan, journal, path, code, interface) for path in code.sources)
        objects.append(complete(await gather(works)))
        if len(objects) > 1 and code.sources:
            objects[-1] += interface.objects.values()
    codes = [code for code, _ in parts]
    files = dict.fromkeys(path for code in codes for path in code.libraries)
    flags = [flag for code in codes for flag in code.link_flags]
    # A program that borrows is in a temporary folder, from which no relative path leads back.
    for path in (path for code in codes[1:] for path in code.libraries):
        flags += ["-Xlinker", f"-rpath={(plan.root / path).parent}"]
    journal.included |= (found := local_digests(plan.root, _found_by_linker(flags)))
    has_cxx = any(code.has_cxx for code in codes)
    linker = plan.catalog.cxx_tools.values() if has_cxx else ()
    return UserCode(
        objects=tuple(objects[0]),
        spare_objects=tuple(data for listed in objects[1:] for data in listed),
        libraries=tuple((os.path.basename(path), plan.sources[path]) for path in files),
        link_flags=tuple(flags),
        has_cxx=has_cxx,
        fingerprint=" ".join([*found.values(), *linker]),
    )


def _found_by_linker(flags: Sequence[str]) -> list[str]:
    """The files outside the system's folders that these flags may have the linker read.

    Those that do not exist are among them, since one that appears may be preferred.
    """
    words = [word for flag in flags for word in flag.split(",")]
    folders = [b if a == "-L" else a[2:] for a, b in pairwise([*words, ""]) if a.startswith("-L")]
    folders += os.environ.get("LIBRARY_PATH", "").split(os.pathsep)
    names = [word[3:] for word in words if word.startswith("-l:")]
    names += [f"lib{word[2:]}{end}" for word in words if word[:2] == "-l" for end in (".so", ".a")]
    paths = [os.path.join(folder, name) for folder in folders for name in names]
    paths += [word.rpartition("=")[2] for word in words]
    # The linker runs in a temporary folder, so a relative path finds nothing of the user's.
    return [path for path in paths if os.path.isabs(path)]


async def _compile(
    plan: Plan, journal: Journal, path: str, code: CCode, interface: Linked
) -> bytes:
    """A source's headers are known only once it has been compiled.

    So a cached result is checked against them, and if they have changed, they name the next job.
    """
    language = "c++" if language_of(path) == "c++" else "cc"
    flags = (
        *(("-O0", "-g") if plan.debug else ("-O2",)),
        *(f"-I{folder}" for folder in code.include),
        *(code.cxx_flags if language == "c++" else code.c_flags),
    )
    header = (code.header, interface.outputs["header"])
    task = CTask(str(plan.root), path, plan.sources[path], language, flags, header, ())
    tools = plan.catalog.fingerprints(()) | (plan.catalog.cxx_tools if language == "c++" else {})
    while True:
        job = Job(f"compile {path}", task, (), tools)
        if (result := (await outcome_of(job)).result) is None:
            break
        files = decode(result, CompiledC).files
        if (current := local_digests(plan.root, files)) == files:
            break
        task = task._replace(included_files=(*task.included_files, current))
    compiled = await journal.result(job, CompiledC)
    journal.included |= compiled.files
    return compiled.object
