"""The jobs that compile an artifact's own C and C++ sources."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from gpubuild.manifest.request import CCode, language_of
from gpubuild.model.units import UserCode
from gpubuild.planning.coroutines import complete, gather
from gpubuild.planning.jobs import CTask, Job, Linked
from gpubuild.planning.journal import Journal
from gpubuild.planning.plan import Plan


class CPart(NamedTuple):
    """The C of an artifact or of another library, with the header that it includes."""

    code: CCode
    interface: Linked
    is_spare: bool = False
    """Whether each of its objects is linked only if it is needed, as by a test."""


async def build_user_code(plan: Plan, journal: Journal, parts: Sequence[CPart]) -> UserCode:
    """The first part is the artifact's own."""
    if plan.request.check_only:
        return UserCode()
    objects, spare = list[bytes](), list[bytes]()
    for number, (code, interface, is_spare) in enumerate(parts):
        works = (_compile(plan, journal, path, code, interface) for path in code.sources)
        compiled = complete(await gather(works))
        (spare if is_spare else objects).extend(compiled)
        prefix = re.sub(r"\W", "_", code.header.removesuffix(".h"), flags=re.ASCII) + "_"
        if number and any(is_spare or prefix.encode() in data for data in compiled):
            spare += interface.objects.values()  # which define what its header declares
    codes = [part.code for part in parts]
    files = dict.fromkeys(path for code in codes for path in code.libraries)
    flags = [flag for code in codes for flag in code.link_flags]
    # A test that links them is in a temporary folder, from which no relative path leads back.
    for path in (path for part in parts if part.is_spare for path in part.code.libraries):
        flags += ["-Xlinker", f"-rpath={(plan.request.root / path).parent}"]
    has_cxx = any(code.has_cxx for code in codes)
    linker = plan.catalog.cxx_tools.values() if has_cxx else ()
    return UserCode(
        objects=tuple(objects),
        spare_objects=tuple(spare),
        libraries=tuple((os.path.basename(path), plan.sources[path]) for path in files),
        link_flags=tuple(flags),
        has_cxx=has_cxx,
        fingerprint=" ".join(linker),
        own_objects=len(codes[0].sources),
        own_libraries=len(set(codes[0].libraries)),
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
    root = str(plan.request.root)
    task = CTask(root, path, plan.sources[path], language, flags, header, code.folder)
    tools = plan.catalog.fingerprints(()) | (plan.catalog.cxx_tools if language == "c++" else {})
    return await journal.result(Job(f"compile {path}", task, (), tools), bytes)
