"""Moves what is the same in every block to the prologue, which a warp runs once in a launch."""

from __future__ import annotations

from collections import Counter

from gpubuild_cpu.translator.code import Block, Op, Program, Register


def hoist(program: Program, blocks: list[Block]) -> dict[Register, Register]:
    """Returns the registers that have become other names for an earlier one."""
    definitions = Counter(register for b in blocks for op in b.ops for register in op.writes)
    same = {op.writes[0]: op.writes[0] for op in program.prologue}
    known: dict[tuple[object, ...], Register] = {}

    def is_hoisted(op: Op) -> bool:
        if (
            not op.is_movable
            or definitions[op.writes[0]] > 1
            or any(r not in same for r in op.reads)
        ):
            return False
        result, op.reads = op.writes[0], [same[register] for register in op.reads]
        key = op.name, *op.reads, *op.operands[1:]
        same[result] = op.reads[0] if op.name.startswith("mov") else known.setdefault(key, result)
        if same[result] is result:
            program.prologue.append(op)
        return True

    for block in blocks:
        block.ops[:] = [op for op in block.ops if not is_hoisted(op)]
    return {register: first for register, first in same.items() if register is not first}
