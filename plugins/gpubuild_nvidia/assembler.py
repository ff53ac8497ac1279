"""From a family's PTX to one target's image: a cubin through ptxas, or PTX for that target."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from typing import Literal

from gpubuild.api import BuildError, Image, Kernel, Position, Usage, codegen, frozen, option
from gpubuild_nvidia import prebuilt
from gpubuild_nvidia.chips import ARCHITECTURES, Architecture, occupancy
from gpubuild_nvidia.ptx import UNOPTIMIZED
from gpubuild_nvidia.ptxas import run_ptxas

HEADER = re.compile(
    rb"\.version[ \t]+(\d+)\.(\d)(\s+\.target\s+(?:\w+\s*,\s*)*?)(?:sm|compute)_(\d+)([af]?)\b"
)
"""The start of PTX with no comments: its version's two numbers, a gap, its chip and its suffix."""
_DEFAULT_STACK = 1024  # which serves printf and the like
_LOSS = re.compile(r"(?m)^ptxas.*?(?:info|warning) *: *(.*(?:serialized|ignored|ignoring).*)")


@frozen
class AssembleOptions:
    opt_level: Literal[0, 1, 2, 3] = option(3, "How hard ptxas optimizes.", debug=0)
    max_registers: int = option(
        0,
        "The most registers that a thread may use; 0 leaves it to ptxas.",
        check=lambda count: None if count == 0 or 24 <= count <= 255 else "0, or from 24 to 255",
    )


def assemble(image: Image, options: AssembleOptions) -> None:
    """Make a cubin for an `sm_` target, and PTX for a `compute_` one."""
    architecture = ARCHITECTURES[image.target.chip]
    if image.code.startswith(prebuilt.MARK):
        image.code, image.data, usages = prebuilt.choose(image.code, image.target)
        if image.data:
            image.usage = {k.name: _with_occupancy(image, k, usages[k.name]) for k in image.kernels}
            return
    ptx = retarget(image.code, architecture)
    if architecture.virtual and not any(kernel.stack for kernel in image.kernels):
        if image.is_oldest:  # or a user's driver would be the first to find it invalid
            _assemble(image, ptx, [f"-arch={architecture.sm}", "-O0"])
        image.data = ptx
        return
    flags = [f"-arch={architecture.sm}", f"-O{options.opt_level}", "-v"]
    if options.max_registers:
        flags.append(f"-maxrregcount={options.max_registers}")
    flags += ["-lineinfo"] if b"\t.loc\t" in ptx else []
    cubin, log = _assemble(image, _unbounded(ptx) if options.max_registers else ptx, flags)
    if options.opt_level and UNOPTIMIZED not in ptx:  # without either optimizer, it serializes
        _report_losses(image, log)
    image.data = ptx if architecture.virtual else cubin
    for kernel in image.kernels:
        image.usage[kernel.name] = _usage(image, kernel, log)


def warm_up_assembler() -> None:
    """Loading the library that packs its cubins costs more than a small job."""
    codegen.cuda_library("nvfatbin").version()


def retarget(ptx: bytes, architecture: Architecture) -> bytes:
    """PTX for an older chip holds for a newer one, under a version that knows the newer."""

    def header(found: re.Match[bytes]) -> bytes:
        version = max(int(found[1] + found[2]), architecture.ptx)
        return b".version %.1f%b%b" % (version / 10, found[3], architecture.sm.encode())

    return HEADER.sub(header, ptx, count=1)


def _unbounded(ptx: bytes) -> bytes:
    """Without the launch bounds that would take a register limit's place. Kernels that use `wgmma`
    keep theirs: it cannot spill, and `setmaxnreg` would wait for ever for missing registers."""
    bounds = re.compile(rb"\.(?:maxntid|minnctapersm|maxnreg)\s+\w+(?:\s*,\s*\w+)*")
    parts = re.split(rb"(?=\.entry\b)", ptx)
    is_fixed = re.compile(rb"\b(?:wgmma|setmaxnreg)\.").search
    return b"".join(part if is_fixed(part) else bounds.sub(b"", part) for part in parts)


def _assemble(image: Image, ptx: bytes, flags: list[str]) -> tuple[bytes, str]:
    cubin, log = run_ptxas(ptx, flags)
    if cubin is None:
        raise _ptxas_error(image, ptx, log)
    return cubin, log


def _report_losses(image: Image, log: str) -> None:
    """What ptxas serializes or ignores is our fault in a derived kernel, and else the user's."""
    for loss in dict.fromkeys(_LOSS.findall(log)):
        kernel = _named_kernel(image, loss)
        message = f"ptxas, for {image.target.name}: {' '.join(loss.split())}"
        suspects = [kernel] if kernel else image.kernels
        if all(suspect.derivation for suspect in suspects):
            if ".minnctapersm" in loss:  # a hint for the whole family, some of which hold fewer
                continue
            help = "this is a fault in gpubuild's schedule; another schedule will avoid it"
            image.report(BuildError(message, kernel=kernel.name if kernel else None, help=help))
        else:
            warning = BuildError(message, kernel=kernel.name if kernel else None).diagnostic
            image.diagnostics.append(replace(warning, severity="warning"))


def _named_kernel(image: Image, text: str) -> Kernel | None:
    words = set(re.findall(r"[\w$]+", text))
    return next((kernel for kernel in image.kernels if kernel.name in words), None)


def _ptxas_error(image: Image, ptx: bytes, log: str) -> BuildError:
    """ptxas's complaint, about the kernel that it names or whose PTX it points into."""
    lines = [line for line in log.splitlines() if line.strip()] or ["no reason given"]
    text, at = log, None
    if place := re.search(r"line (\d+)", log):
        above = b"\n".join(ptx.splitlines()[: int(place[1])]).decode()
        text = " ".join(re.findall(r"\.(?:entry|func)\b[^\n]*", above)[-1:])
        sources = (kernel.source for kernel in image.kernels if kernel.source.endswith(".ptx"))
        at = next((Position(source, int(place[1])) for source in sources), None)
    kernel = _named_kernel(image, text)
    reason = re.sub(r"^.*?\b(error|fatal)\s*: *", "", lines[0])
    message = f"this kernel cannot be assembled for {image.target.name}: {reason}"
    return BuildError(message, at=at, kernel=kernel.name if kernel else None, notes=lines[1:6])


def reported_usage(log: str, kernel: str) -> Usage:
    """What ptxas says of a kernel under `-v`."""
    report = log.partition(f"Function properties for {kernel}\n")[2]
    report = report.partition("Function properties for")[0]

    def figure(pattern: str) -> int:
        return int(found[1]) if (found := re.search(pattern, report)) else 0

    return Usage(
        registers=figure(r"Used (\d+) registers"),
        spills=figure(r"(\d+) bytes spill stores"),
        stack=figure(r"(\d+) bytes stack frame"),
        shared=figure(r"(\d+) bytes smem"),
    )


def _usage(image: Image, kernel: Kernel, log: str) -> Usage:
    usage = _with_occupancy(image, kernel, reported_usage(log, kernel.name))
    return replace(usage, dynamic_stack=_dynamic_stack(image, kernel, log) if kernel.stack else 0)


def _with_occupancy(image: Image, kernel: Kernel, usage: Usage) -> Usage:
    chip = ARCHITECTURES[image.target.chip].chip
    shares = [
        occupancy(chip, threads, usage.registers, usage.shared + launch.dynamic_shared)
        for launch in ([kernel.shape] if kernel.shape else kernel.launches)
        if (threads := math.prod(size or 0 for size in launch.block))
        and launch.dynamic_shared is not None
    ]
    return replace(usage, occupancy=min(shares, default=None))


def _dynamic_stack(image: Image, kernel: Kernel, log: str) -> int:
    # The driver's compiler is another than ours, and may take more.
    margin = 2 if ARCHITECTURES[image.target.chip].virtual else 1
    found = re.findall(r"Function properties for (\S+)\n\D*(\d+) bytes stack frame", log)
    frames = {name: margin * int(size) for name, size in found}
    own = frames[kernel.name] + _DEFAULT_STACK
    return codegen.thread_stack(image, kernel, own, frames, _call_graph(image.code.decode()))


def _call_graph(ptx: str) -> dict[str, set[str | None]]:
    _, *parts = re.split(r"(?m)^(?:\.\w+ )*\.(?:entry|func) +(?:\([^)]*\) *)?([\w$]+)", ptx)
    calls: dict[str, set[str | None]] = {}
    for name, body in zip(parts[::2], parts[1::2], strict=True):
        callees = re.findall(r"\bcall(?:\.uni)?\s+(?:\([^)]*\),\s*)?([%\w$]+)", body)
        calls.setdefault(name, set()).update(None if c[0] == "%" else c for c in callees)
    return calls
