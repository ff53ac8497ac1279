"""Cubins and fatbins, read by cuobjdump, since NVIDIA documents neither format."""

from __future__ import annotations

import math
import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from gpubuild.api import BuildError, ForeignCode, Usage
from gpubuild_nvidia.chips import KIB
from gpubuild_nvidia.foreign import tools
from gpubuild_nvidia.foreign.entries import Entry, Parameter

FATBIN = bytes.fromhex("50ed55ba")
_CUDA_MACHINE = (190).to_bytes(2, "little")


class Cubin(NamedTuple):
    data: bytes
    sm: str
    entries: dict[str, Entry]


def is_cubin(data: bytes) -> bool:
    return data.startswith(b"\x7fELF") and data[18:20] == _CUDA_MACHINE


def unpack(foreign: ForeignCode | None, fatbin: bytes) -> list[bytes]:
    """Its cubins and its PTX, decompressed."""
    return [data for flag in ("-xelf", "-xptx") for data in _dump(foreign, fatbin, flag, "all")[1]]


def read_cubin(foreign: ForeignCode | None, data: bytes) -> Cubin:
    sections, usage = (_dump(foreign, data, flag)[0] for flag in ("-elf", "-res-usage"))
    if not (chip := re.search(r"\bsm ?= ?(\d+[af]?)\b", sections)):
        raise _damaged(foreign, sections)
    # From sm_90 on, a kernel's section includes the shared memory that the system keeps.
    kept = KIB if ".nv.reservedSmem" in sections else 0
    figures = r"Function (\S+):\s+REG:(\d+) STACK:(\w+) SHARED:(\d+)"
    entries = {}
    for name, registers, stack, shared in re.findall(figures, usage):
        # A blank line may follow an attribute, so only the next section's name ends them.
        attributes = sections.partition(f"\n.nv.info.{name}\n")[2].partition("\n.")[0]
        sizes = re.findall(r"Ordinal *: *(\w+)\s+Offset *: *\w+\s+Size *: *(\w+)", attributes)
        ordered = sorted((int(ordinal, 16), int(size, 16)) for ordinal, size in sizes)
        frame = int(stack) if stack.isdecimal() else 0
        entries[name] = Entry(
            tuple(Parameter(size, f"{size} bytes") for _, size in ordered),
            # It does not record spills, so the whole frame counts.
            Usage(int(registers), frame, frame, max(int(shared) - kept, 0)),
            block=_extents(attributes, "REQNTID"),
            threads=math.prod(_extents(attributes, "MAX_THREADS") or [0]),
            cluster=_extents(attributes, "CTA_PER_CLUSTER"),
            may_print="vprintf" in attributes,
        )
    return Cubin(data, f"sm_{chip[1]}", entries)


def list_kernels(data: bytes) -> list[dict[str, str | int]]:
    """Those of a cubin or a fatbin. What PTX takes is not known until it is assembled."""
    found: list[dict[str, str | int]] = []
    for part in [data] if is_cubin(data) else unpack(None, data):
        if is_cubin(part):
            cubin = read_cubin(None, part)
            for name, entry in cubin.entries.items():
                usage = entry.usage
                memory = {"spills": usage.spills, "shared": usage.shared, "private": usage.stack}
                found += [
                    {"kernel": name, "target": cubin.sm, "registers": usage.registers, **memory}
                ]
        elif chip := re.search(r"(?m)^\s*\.target\s+sm_(\w+)", ptx := part.decode("latin-1")):
            names = re.findall(r"(?m)^[.\w \t]*\.entry\s+([\w$]+)", ptx)
            found += [{"kernel": name, "target": f"compute_{chip[1]}"} for name in names]
    return found


def _extents(attributes: str, name: str) -> tuple[int, ...]:
    found = re.search(rf"EIATTR_{name}\n.*\n\s*Value:(.*)", attributes)
    return tuple(int(size, 16) for size in found[1].split()) if found else ()


def _dump(foreign: ForeignCode | None, data: bytes, *flags: str) -> tuple[str, list[bytes]]:
    """What cuobjdump prints, and the files that it extracts."""
    program = tools.CUOBJDUMP.find().files[0]
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "object").write_bytes(data)
        (folder := Path(scratch, "parts")).mkdir()
        command = [str(program), *flags, "../object"]
        done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
        if done.returncode:
            raise _damaged(foreign, done.stderr.decode(errors="replace").replace(scratch, ""))
        files = [file.read_bytes() for file in sorted(folder.iterdir())]
    return done.stdout.decode(errors="replace"), files


def _damaged(foreign: ForeignCode | None, said: str) -> BuildError:
    owner = f"the gpu.binary @{foreign.binary} has" if foreign else "this is"
    at, notes = foreign and foreign.position, said.strip().splitlines()[:3]
    return BuildError(f"{owner} a damaged cubin or fatbin", at=at, notes=notes)
