"""The log of the files that a program reads, kept by a library that is preloaded into it."""

from __future__ import annotations

import functools
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from gpubuild.cache.store import Store, cache_folder, digest
from gpubuild.toolchain.cc import SystemCompiler, libc_version


class ProgramLog:
    """Where the programs that are started with `environment` log their paths."""

    def __init__(self) -> None:
        # By a name that is never used again, since a server may outlive the job that started it.
        self._file = tempfile.NamedTemporaryFile(prefix="gpubuild-reads-")  # noqa: SIM115

    def environment(self, given: Mapping[str, str]) -> dict[str, str]:
        """The variables to add to `given`."""
        ours = {
            "LD_PRELOAD": _library(os.getpid()),
            "ASAN_OPTIONS": "verify_asan_link_order=0",  # or a sanitized program refuses to start
        }
        return {
            **{name: ":".join(filter(None, [given.get(name), v])) for name, v in ours.items()},
            "GPUBUILD_READS": self._file.name,
            # Python would go by a module's size and its time in seconds, and so miss a quick edit.
            "PYTHONDONTWRITEBYTECODE": "1",
        }

    def close(self) -> list[tuple[str, str]]:
        """Returns each record of preload.c: its letter and its path."""
        with self._file:
            records = os.fsdecode(self._file.read()).split("\0")
        return [(record[0], record[1:]) for record in dict.fromkeys(records) if record]


@functools.cache
def _library(process: int) -> str:
    source, store = Path(__file__).with_suffix(".c").read_bytes(), Store(cache_folder())
    key = digest(repr((source, os.uname().machine, libc_version())).encode())
    if (library := store.recall(key)) is None:
        cc = SystemCompiler({}, store, "")
        with cc.folder({"preload.c": source}) as folder:
            # It takes its C library from the program, which may have another than $CC's.
            flags = ["-shared", "-nostdlib", "-fPIC", "-O1", "-w", "-std=c11"]
            flags += ["-fno-sanitize=all", "-fvisibility=default"]
            cc.run(folder, "cc", *flags, "preload.c", "-ldl", "-o", "preload.so")
            store.remember(key, library := (folder / "preload.so").read_bytes())
    with open(descriptor := os.memfd_create("gpubuild-preload"), "wb", closefd=False) as file:
        file.write(library)
    # Unlike a temporary folder, this has no space in its name and allows execution.
    return f"/proc/{process}/fd/{descriptor}"
