"""Routines: small functions in LLVM's own syntax, which take the place of ops and are inlined.

This is the compiler's half of c/core/kernel.h.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from string import Template, ascii_lowercase

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_cpu.types import integer, llvm_type

# Atomic and volatile accesses that a thread makes before it lets the rest of its block run.
PATIENCE = 128

_PRELUDE = """
%gb.kernel = type { ptr, ptr, i32, i32 }
%gb.global = type { ptr, i64, i64 }
%gb.module = type { ptr, ptr, i32, i32, i32, i32, ptr }
%gb.span = type { i64, i64, i64 }
%gb.registers = type { ptr, ptr, [26 x i32] }
%gb.context = type { ptr, ptr, ptr, i32, i32, i32 }

declare hidden ptr @gb_cpu_self() memory(none) nounwind willreturn speculatable
declare hidden void @gb_cpu_miss(ptr, ptr, i64, i32, i32) cold nounwind
declare hidden i64 @gb_cpu_reach(ptr, i64, i32) nounwind
declare hidden void @gb_cpu_need_stack(i64, i64) nounwind
declare hidden void @gb_cpu_overrun(i64, i64, i64, i32) cold noreturn nounwind
declare hidden void @gb_cpu_exit() cold noreturn nounwind
declare hidden void @gb_cpu_trap() cold noreturn nounwind
declare hidden void @gb_cpu_yield() cold nounwind
declare hidden i64 @gb_cpu_clock() nounwind
declare hidden i32 @gb_cpu_barrier(i32, i32, i32, i32) nounwind
declare hidden void @gb_cpu_barrier_arrive(i32, i32) nounwind
declare hidden void @gb_cpu_cluster_arrive() nounwind
declare hidden void @gb_cpu_cluster_wait() nounwind
declare hidden ptr @gb_cpu_map_shared(ptr, i32) nounwind
declare hidden i64 @gb_cpu_warp(i32, i32, i64, i32, i32) nounwind
declare hidden i32 @gb_cpu_vprintf(ptr, ptr) nounwind
declare hidden void @gb_cpu_assertfail(ptr, ptr, i32, ptr, i64) cold noreturn nounwind
declare hidden ptr @gb_cpu_malloc(i64) nounwind
declare hidden void @gb_cpu_free(ptr) nounwind
"""

_CONTEXT = ("spans", "registers", "tids", "index", "end", "patience")
_PREFIX = "gb.routine."

SELF = "%self = call ptr @gb_cpu_self()\n"


def address_of(field: str) -> str:
    """After SELF, defines `%FIELD.at` as the address of a field of gb_cpu_context."""
    return (
        f"%{field}.at = getelementptr %gb.context, ptr %self, i32 0, i32 {_CONTEXT.index(field)}\n"
    )


def read(field: str) -> str:
    """After SELF, defines `%FIELD` as the value of a field of gb_cpu_context."""
    if _CONTEXT.index(field) < _CONTEXT.index("index"):
        return address_of(field) + f"%{field} = load ptr, ptr %{field}.at, !invariant.load !{{}}\n"
    return address_of(field) + f"%{field} = load i32, ptr %{field}.at\n"


def cast_pointer(name: str, value: str, source: ir.Type | str, result: ir.Type | str) -> str:
    """Defines `name` as a pointer in another address space. On the host they are all one."""
    old, new = (t if isinstance(t, str) else llvm_type(t) for t in (source, result))
    return f"{name} = {'bitcast' if old == new else 'addrspacecast'} {old} {value} to {new}\n"


class Routines:
    """The routines that one module calls."""

    def __init__(self, module: ir.Operation) -> None:
        self._module = module
        self._names: dict[tuple[object, ...], ir.Attribute] = {}
        self._text: dict[str, None] = {_PRELUDE: None}
        self._sites = 0

    def next_site(self) -> int:
        """A number above 0 that no other place in the module has."""
        self._sites += 1
        return self._sites

    def declare(self, text: str) -> None:
        """Add declarations that routines need."""
        self._text[text] = None

    def call(
        self,
        body: str,
        operands: Sequence[ir.Value] = (),
        results: Sequence[ir.Type] = (),
        declarations: Iterable[str] = (),
    ) -> Sequence[ir.Value]:
        """Call a routine at the insertion point.

        In `body` the operands are `%a`, `%b`…, their types `$A`, `$B`…, and the result's type `$R`.
        """
        types = [operand.type for operand in operands]
        key = (body, *types, None, *results)
        if key not in self._names:
            self._names[key] = self._define(body, types, results)
            self._text.update(dict.fromkeys(declarations))
        call = ir.Operation.create(
            "llvm.call",
            list(results),
            list(operands),
            {
                "callee": self._names[key],
                "operandSegmentSizes": ir.DenseI32ArrayAttr.get([len(operands), 0]),
                "op_bundle_sizes": ir.DenseI32ArrayAttr.get([]),
            },
        )
        return list(call.results)

    def replace(
        self,
        op: ir.Operation,
        body: str,
        operands: Sequence[ir.Value] | None = None,
        declarations: Iterable[str] = (),
    ) -> None:
        """Put a routine in the place of `op`. By default it takes the op's operands."""
        with rewrite.before(op):
            given = list(op.operands) if operands is None else operands
            values = self.call(body, given, [result.type for result in op.results], declarations)
        rewrite.replace_op(op, values)

    def link(self, llvm_ir: str) -> str:
        """The translated module, with definitions in place of its declarations of routines."""
        lines = (
            line
            for line in llvm_ir.splitlines()
            if not (line.startswith("declare ") and f"@{_PREFIX}" in line)
        )
        return "\n".join((*lines, *self._text, ""))

    def _define(
        self, body: str, types: Sequence[ir.Type], results: Sequence[ir.Type]
    ) -> ir.Attribute:
        name = f"{_PREFIX}{len(self._names)}"
        names = dict(zip(ascii_lowercase, map(llvm_type, types), strict=False))
        returned = llvm_type(results[0]) if results else "void"
        parameters = ", ".join(f"{type} %{letter}" for letter, type in names.items())
        body = Template(body).substitute({k.upper(): v for k, v in names.items()}, R=returned)
        head = f"define internal {returned} @{name}({parameters}) alwaysinline nounwind"
        self._text[f"{head} {{\nentry:\n{body}\n}}"] = None
        signature = f"{results[0] if results else '!llvm.void'} ({', '.join(map(str, types))})"
        with ir.InsertionPoint(self._module.regions[0].blocks[0]), ir.Location.unknown():
            rewrite.create(
                "llvm.func",
                regions=1,
                sym_name=ir.StringAttr.get(name),
                function_type=f"!llvm.func<{signature}>",
            )
        return ir.FlatSymbolRefAttr.get(name)


def number(value: int, width: int = 32) -> ir.Value:
    """An integer constant, at the insertion point."""
    type = integer(width)
    attributes = {"value": ir.IntegerAttr.get(type, value)}
    return ir.Operation.create("llvm.mlir.constant", [type], [], attributes).result
