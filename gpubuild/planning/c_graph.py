"""The jobs that compile an artifact's own C and C++ sources."""

from __future__ import annotations

import os
from collections.abc import Sequence

from gpubuild.manifest.request import CCode, language_of
from gpubuild.model.units import UserCode
from gpubuild.planning.coroutines import complete, gather
from gpubuild.planning.jobs import CTask, Job, Linked
from gpubuild.planning.journal import Journal
from gpubuild.planning.plan import Plan


async def build_user_code(
    plan: Plan, journal: Journal, parts: Sequence[tuple[CCode, Linked]]
) -> UserCode:
    """The first part is the artifact's own, and it may link objects of the others."""
    if plan.request.check_only:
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
    # A program that links them is in a temporary folder, from which no relative path leads back.
    for path in (path for code in codes[1:] for path in code.libraries):
        flags += ["-Xlinker", f"-rpath={(plan.request.root / path).parent}"]
    has_cxx = any(code.has_cxx for code in codes)
    linker = plan.catalog.cxx_tools.values() if has_cxx else ()
    return UserCode(
        objects=tuple(objects[0]),
        spare_objects=tuple(data for listed in objects[1:] for data in listed),
        libraries=tuple((os.path.basename(path), plan.sources[path]) for path in files),
        link_flags=tuple(flags),
        has_cxx=has_cxx,
        fingerprint=" ".join(linker),
    )


async def _compile(
    plan: Plan, journal: Journal, path: str, code: CCode, interface: Linked
) -> bytes:
    language = "c++" if language_of(path) == "c++" else "cc"
    flags = (
        *(("-O0", "-g") if plan.request.debug else ("-O2",)),
        *(f"-I{folder}" for folder in code.include),
        *(code.cxx_flags if language == "c++" else code.c_flags),
    )
    header = (code.header, interface.outputs["header"])
    task = CTask(str(plan.request.root), path, plan.sources[path], language, flags, header)
    tools = plan.catalog.fingerprints(()) | (plan.catalog.cxx_tools if language == "c++" else {})
    return await journal.result(Job(f"compile {path}", task, (), tools), bytes)
