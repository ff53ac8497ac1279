"""Keeps what would kill a host process from doing so: a division, a trap, a stack overflow."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import BuildError, rewrite
from gpubuild_cpu.accesses import WIDEST_ACCESS
from gpubuild_cpu.nvvm import Lowering
from gpubuild_cpu.program import Program, alignment_of, referent
from gpubuild_cpu.routines import Routines, number
from gpubuild_cpu.target import LIMITS
from gpubuild_cpu.types import integer, llvm_type

_TRAP = "call void @gb_cpu_trap()\nret void"

# Space for the argument buffers of printf and the like, which no limit counts.
_TEMPORARIES = 16 * 1024


def _divide(routines: Routines, op: ir.Operation) -> None:
    """A GPU gives an unspecified value where the host would trap. Here the divisor becomes 1."""
    if rewrite.constant_of(op.operands[1]) not in (None, 0, -1):
        return
    type = op.result.type
    element = getattr(type, "element_type", type)
    is_vector = isinstance(type, ir.VectorType)
    flags = f"<{type.shape[0]} x i1>" if is_vector else "i1"
    one, minus_one, lowest = (
        f"splat ({llvm_type(element)} {value})" if is_vector else str(value)
        for value in (1, -1, -(2 ** (element.width - 1)))
    )
    body = f"""
        %zero = icmp eq $B %b, zeroinitializer
        %negates = icmp eq $B %b, {minus_one}
        %lowest = icmp eq $A %a, {lowest}
        %overflows = and {flags} %negates, {"%lowest" if "llvm.s" in op.name else "zeroinitializer"}
        %traps = or {flags} %zero, %overflows
        %r = select {flags} %traps, $B {one}, $B %b
        ret $R %r"""
    with rewrite.before(op):
        (op.operands[1],) = routines.call(body, list(op.operands), [type])


def _trap(routines: Routines, op: ir.Operation) -> None:
    routines.replace(op, _TRAP)


def _unreachable(routines: Routines, op: ir.Operation) -> None:
    with rewrite.before(op):
        routines.call(_TRAP)


def lowerings() -> dict[str, Lowering]:
    return {
        **{f"llvm.{name}": _divide for name in ("sdiv", "srem", "udiv", "urem")},
        **{f"llvm.intr.{name}": _trap for name in ("trap", "debugtrap", "ubsantrap")},
        "llvm.unreachable": _unreachable,
    }


def bound_stacks(program: Program, routines: Routines) -> None:
    """Check fixed use of the stack now, and have the rest checked as it happens."""
    frames = {name: _place_allocas(program, routines, name) for name in program.bodies}
    needs = {
        name: sum(frames.get(used, 0) for used in program.reachable(name) | {name})
        for name in program.bodies
    }
    for name in program.kernels:
        if needs[name] > LIMITS.private + _TEMPORARIES:
            raise BuildError(
                f"kernel {name} needs {needs[name]:,} bytes of private memory; "
                f"the cpu device allows {LIMITS.private:,}",
                at=program.symbols[name],
                kernel=name,
            )
    for name, ops in program.bodies.items():
        for call in (op for op in ops if op.name == "llvm.call"):
            callee = referent(call)
            if callee is None or name in program.reachable(callee):
                with rewrite.before(call):
                    _need_stack(routines, number(1), frames.get(callee or "", 0))


def _place_allocas(program: Program, routines: Routines, function: str) -> int:
    """Returns the bytes of those with a fixed size."""
    entry = program.symbols[function].regions[0].blocks[0]
    total = 0
    for op in (op for op in program.bodies[function] if op.name == "llvm.alloca"):
        element = program.layouts[op.attributes["elem_type"].value]
        alignment = max(alignment_of(op), element.alignment, WIDEST_ACCESS)
        op.attributes["alignment"] = ir.IntegerAttr.get(integer(64), alignment)
        count = rewrite.constant_of(op.operands[0])
        if count is None:
            with rewrite.before(op):
                _need_stack(routines, op.operands[0], element.size)
            continue
        # NVPTX does the same, so one in a loop takes no more stack with each iteration.
        if (first := entry.operations[0].operation) != op:
            op.move_before(first)
        with rewrite.before(op):
            op.operands[0] = number(count, 64)
        total += count * element.size
    return total


def _need_stack(routines: Routines, count: ir.Value, size: int) -> None:
    widen = "bitcast" if count.type == integer(64) else "zext"
    check = f"call void @gb_cpu_need_stack(i64 %count, i64 {size})"
    routines.call(f"%count = {widen} $A %a to i64\n{check}\nret void", [count])
