"""What the definitions of a register tell about the accesses that use it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from gpubuild_cpu.translator.code import Kind, Location, Op, Register, Space

_COPIES = ("mov", "low", "zext", "sext", "select")
_OFFSETS = ("add", "sub", "or", "xor", "and")


def _stem(op: Op) -> str:
    return "" if op.is_action else op.name[:-2]


def _sources(op: Op) -> list[Register]:
    """Those operands of which the result may be a copy, or an offset."""
    return op.reads[:2] if _stem(op) in (*_COPIES, *_OFFSETS) else []


def bound_accesses(ops: Sequence[Op], variables: dict[Register, tuple[int, int]]) -> None:
    """Keep an address that can only come from one variable inside that variable."""
    users: defaultdict[Register, list[Op]] = defaultdict(list)
    for op in ops if variables else ():
        for register in _sources(op):
            users[register].append(op)
    roots: dict[Register, Register | None] = {register: register for register in variables}

    def spread(pending: list[Register]) -> None:
        for register in pending:  # which grows; None stands for several variables, or none
            for result in (op.writes[0] for op in users[register]):
                root = (
                    roots[register]
                    if roots.get(result, roots[register]) is roots[register]
                    else None
                )
                if result not in roots or roots[result] is not root:
                    roots[result] = root
                    pending.append(result)

    def is_derived(op: Op) -> bool:
        found = [register in roots for register in _sources(op)]
        if _stem(op) in _COPIES:
            return all(found)
        return found == [True, False] or (found == [False, True] and _stem(op) != "sub")

    spread(list(variables))
    mixed = [
        r
        for op in ops
        for r in op.writes
        if r in roots and r not in variables and not is_derived(op)
    ]
    roots.update(dict.fromkeys(mixed))
    spread(mixed)
    for location in (word for op in ops for word in op.operands if isinstance(word, Location)):
        if (root := roots.get(location.base)) and location.space in (Space.SHARED, Space.LOCAL):
            location.bounds = variables[root]


def mark_first_guesses(ops: Sequence[Op]) -> None:
    """A compare-and-swap loop starts from a plain load, which is as good as atomic: if its value is
    stale, the swap fails."""
    swaps = [op for op in ops if op.name == "atomic" and op.operands[6] is not None]
    definitions: defaultdict[Register, list[Op]] = defaultdict(list)
    for op in ops if swaps else ():
        for register in op.writes:
            definitions[register].append(op)
    pending = [word for op in swaps if isinstance(word := op.operands[6], Register)]
    seen = set(pending)
    for register in pending:  # which grows
        for op in definitions[register]:
            if op.name == "load" and isinstance(kind := op.operands[1], int):
                op.operands[1] = kind | Kind.STRONG | Kind.WHOLE_WORD * (op.operands[2:4] == [4, 1])
            elif _stem(op) in ("mov", "and", "or", "select"):
                pending += [each for each in op.reads[:2] if each not in seen]
                seen.update(op.reads[:2])


def drop_unused_results(ops: Sequence[Op]) -> None:
    """An atomic whose old value nothing uses tells its thread nothing, so it acquires nothing."""
    atomics = [op for op in ops if op.name == "atomic" and op.writes]
    copies: defaultdict[Register, list[Register]] = defaultdict(list)
    for op in ops if atomics else ():
        if not op.is_action:
            copies[op.writes[0]] += op.reads
    pending = [r for op in (ops if atomics else ()) if op.is_action for r in op.reads]
    used = set(pending)
    for register in pending:  # which grows
        pending += set(copies[register]) - used
        used.update(copies[register])
    for op in atomics:
        if op.writes[0] not in used:
            op.operands[7] = None
