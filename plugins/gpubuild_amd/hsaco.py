"""Code objects: linking one, and reading its metadata."""

from __future__ import annotations

import math
import re
import struct
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from gpubuild.api import BuildError, Image, Kernel, Usage, codegen
from gpubuild_amd.chips import CHIPS, Chip, occupancy
from gpubuild_amd.tools import find_linker

_NOTE_SEGMENT, _METADATA_NOTE = 4, 32
_ABI_VERSION, _VERSION_4 = 8, 2  # a byte of the ELF header, and a value of it


def link(image: Image, opt_level: int) -> None:
    from llvmlite import binding as llvm

    from gpubuild_amd.target_machine import machine_for

    (linker,) = find_linker().files

    def parse() -> llvm.ModuleRef:
        return llvm.parse_assembly(image.code.decode(), llvm.create_context())

    compiled = machine_for(image.target, opt_level).emit_object(parse())
    with tempfile.TemporaryDirectory(prefix="gpubuild-") as folder:
        # Version 5 links just as 4 does, but lld 14, which many systems have, refuses its number.
        Path(folder, "k.o").write_bytes(_with_abi_version(compiled, _VERSION_4))
        command = [str(linker), "-shared", "--no-undefined", "--threads=1", "k.o", "-o", "k.hsaco"]
        done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
        if done.returncode:
            notes = done.stderr.decode(errors="replace").splitlines()[:6]
            raise BuildError(f"{linker} cannot link kernels for {image.target.name}", notes=notes)
        image.data = _with_abi_version(Path(folder, "k.hsaco").read_bytes(), compiled[_ABI_VERSION])
    described = {kernel[".name"]: kernel for kernel in metadata(image.data)["amdhsa.kernels"]}
    frames, calls = {}, {}
    if any(facts[".uses_dynamic_stack"] for facts in described.values()):
        # The metadata leaves out what is called indirectly or in a cycle. The assembly has all.
        listing = machine_for(image.target, opt_level).emit_assembly(parse())
        found = re.findall(r'\.set "?(?:\.L)?(\S+)\.private_seg_size"?, (\d+)', listing)
        frames, calls = {name: int(size) for name, size in found}, _call_graph(parse())
    for kernel in image.kernels:
        facts = described[kernel.name]
        usage = _usage(kernel, CHIPS[image.target.chip], facts)
        if facts[".uses_dynamic_stack"]:
            stack = codegen.thread_stack(image, kernel, usage.stack, frames, calls)
            usage = replace(usage, dynamic_stack=stack)
        image.usage[kernel.name] = usage


def _call_graph(module: Any) -> dict[str, set[str | None]]:
    calls: dict[str, set[str | None]] = {}
    for function in module.functions:
        ops = (op for block in function.blocks for op in block.instructions if op.opcode == "call")
        callees = [list(op.operands)[-1] for op in ops]
        callees = [callee for callee in callees if callee.value_kind.name != "inline_asm"]
        calls[function.name] = {
            c.name if c.value_kind.name == "function" else None for c in callees
        }
    return calls


def _with_abi_version(elf: bytes, version: int) -> bytes:
    return elf[:_ABI_VERSION] + bytes([version]) + elf[_ABI_VERSION + 1 :]


def metadata(elf: bytes) -> Any:
    """The note by which HIP knows the kernels and their arguments."""
    table, size, count = struct.unpack_from("<Q14xHH", elf, 32)
    for entry in range(table, table + size * count, size):
        kind, at, length = struct.unpack_from("<I4xQ16xQ", elf, entry)
        end = at + length if kind == _NOTE_SEGMENT else at
        while at < end:
            name, text, type = struct.unpack_from("<III", elf, at)
            at += 12 + _round_up(name, 4)
            if type == _METADATA_NOTE:
                return msgspec.msgpack.decode(elf[at : at + text])
            at += _round_up(text, 4)
    raise BuildError("the linker has left the code object without its metadata")


def _round_up(number: int, unit: int) -> int:
    return -(-number // unit) * unit


def _usage(kernel: Kernel, chip: Chip, facts: dict[str, Any]) -> Usage:
    """`registers` counts vector and accumulation registers, and `shared` static LDS."""
    registers, shared = facts[".vgpr_count"], facts[".group_segment_fixed_size"]
    shares = [
        occupancy(chip, threads, registers, facts[".sgpr_count"], shared + launch.dynamic_shared)
        for launch in ([kernel.shape] if kernel.shape else kernel.launches)
        if (threads := math.prod(size or 0 for size in launch.block))
        if launch.dynamic_shared is not None
    ]
    # Scalar registers spill into vector ones, and so are not counted.
    spills, stack = 4 * facts[".vgpr_spill_count"], facts[".private_segment_fixed_size"]
    return Usage(registers, spills, stack, shared, min(shares, default=None))
