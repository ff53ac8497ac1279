"""`gpubuild doctor`: the tools and devices of this machine, and what to do about a missing one."""

from __future__ import annotations

import os
import platform
from collections.abc import Callable
from pathlib import Path

import gpubuild
from gpubuild.commands.cli.context import Context
from gpubuild.execution.devices import probe
from gpubuild.model.diagnostics import BuildError, ExitStatus, MissingError
from gpubuild.toolchain.cc import SystemCompiler, cc_tool
from gpubuild.toolchain.file_check import find_file_check


def run(context: Context) -> int:
    catalog = context.catalog()
    tools = {"gpubuild": gpubuild.__version__, "python": platform.python_version()}
    tools |= {tool.name: tool.version for tool in catalog.python_tools}
    problems = []
    checks: dict[str, Callable[[], str]] = {
        "cc": lambda: _working_cc(context),
        "FileCheck": lambda: str(find_file_check()),
        "cache": lambda: _writable_cache(context),
    }
    for name, check in checks.items():
        try:
            tools[name] = check()
        except MissingError as error:
            tools[name] = "missing"
            problems.append(error.diagnostic)
    for optional in catalog.optional_tools.tools:
        try:
            tools[optional.name] = optional.find().version
        except MissingError as error:  # no fault of the machine, since most targets do without
            tools[optional.name] = f"{error}; {error.diagnostic.help}"
    context.show("tool", [{"tool": name, "found": found} for name, found in tools.items()])

    rows: list[dict[str, object]] = []
    for name, known in catalog.platforms.items():
        devices, reason = probe(known)
        for device in devices:
            label = f"{name}:{device.ordinal}" if known.is_gpu else name
            rows.append({"device": label, "target": device.target, "found": device.model})
        if not devices:
            rows.append({"device": name, "target": None, "found": f"none: {reason}"})
    context.show("device", rows)
    platforms = catalog.platforms.values()
    context.show(
        "platform",
        [{"platform": p.name, "targets": " ".join(t.name for t in p.targets)} for p in platforms],
    )
    for problem in problems:
        context.report(problem)
    return ExitStatus.MISSING if problems else ExitStatus.DONE


def _working_cc(context: Context) -> str:
    version = cc_tool().version
    cc = SystemCompiler({}, context.engine.store, version)
    try:
        with cc.folder({"probe.c": b"#include <pthread.h>\nint main(void) { return 0; }\n"}) as at:
            cc.run(at, "cc", "probe.c", "-o", "probe", "-lm")
    except BuildError as error:
        help = "install the C library's headers and binutils (on Debian: build-essential)"
        notes = error.diagnostic.notes
        raise MissingError(
            "the C compiler cannot build a program", notes=notes, help=help
        ) from None
    return version


def _writable_cache(context: Context) -> str:
    folder = Path(context.engine.store.folder)
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    writable = nearest.is_dir() and os.access(nearest, os.W_OK)
    return str(folder) if writable else f"{folder} (cannot be written, so builds will be slow)"
