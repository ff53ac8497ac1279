"""Moves shared memory out of globals, and into memory that each block has to itself."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_cpu.accesses import WIDEST_ACCESS
from gpubuild_cpu.program import Program, alignment_of, is_shared, referent
from gpubuild_cpu.routines import SELF, Routines, cast_pointer, read


def place_shared_memory(program: Program, routines: Routines) -> dict[str, int]:
    """Returns the static bytes of each kernel."""
    uses = {kernel: program.reachable(kernel) for kernel in program.kernels}
    ends = dict.fromkeys(program.kernels, 0)
    offsets: dict[str, int | None] = {}
    for name, variable in program.variables.items():
        if not is_shared(variable):
            continue
        offsets[name] = None
        if (size := program.size_of(variable)) is not None:
            # A function has one body, so a variable has one offset in all kernels that reach it.
            users = [kernel for kernel in program.kernels if name in uses[kernel]]
            start = max((ends[kernel] for kernel in users), default=0)
            start += -start % max(alignment_of(variable), WIDEST_ACCESS)
            offsets[name] = start
            ends.update(dict.fromkeys(users, start + size))
    if offsets:
        for op in rewrite.find(program.module, "llvm.mlir.addressof"):
            if (used := referent(op)) is not None and used in offsets:
                routines.replace(op, _address(offsets[used], op.result.type))
    return ends


def _address(offset: int | None, type: ir.Type) -> str:
    """With no offset, that of the dynamic shared memory."""
    return f"""{SELF}{read("registers")}
        %base.at = getelementptr %gb.registers, ptr %registers, i32 0, i32 {offset is None:d}
        %base = load ptr, ptr %base.at, !invariant.load !{{}}
        %flat = getelementptr i8, ptr %base, i64 {offset or 0}
        {cast_pointer("%r", "%flat", "ptr", type)}
        ret $R %r"""
