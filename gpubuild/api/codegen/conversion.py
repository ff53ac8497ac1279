"""What every conversion to the `llvm` dialect needs around MLIR's passes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from mlir import ir

from gpubuild.api.rewrite import before, create, find, replace_op, users
from gpubuild.model.diagnostics import BuildError, Position, position_of
from gpubuild.model.units import ModuleUnit

_HELP = "do without it, or lower it with a step of your own in the transform stage"
_ILLEGAL = re.compile(r"failed to legalize operation '([\w.]+)'")


@contextmanager
def plain_errors(unit: ModuleUnit, where: str) -> Iterator[None]:
    """Report the errors of passes in the user's terms. `where` is like "on the host"."""
    errors: list[tuple[str, Position | None]] = []

    def collect(diagnostic: ir.Diagnostic) -> bool:
        if diagnostic.severity != ir.DiagnosticSeverity.ERROR:
            return False
        errors.append((" ".join(str(diagnostic.message).split()), position_of(diagnostic.location)))
        return True

    with unit.module.context.attach_diagnostic_handler(collect):
        try:
            yield
        except (ir.MLIRError, ValueError):
            if not errors:
                raise
    if errors:
        text, position = next((e for e in errors if _ILLEGAL.search(e[0])), errors[0])
        notes = [other for other, _ in errors if other != text][:2]
        raise BuildError(
            _reworded(text, where), at=position or _first_function(unit), help=_HELP, notes=notes
        )


def _reworded(text: str, where: str) -> str:
    if illegal := _ILLEGAL.search(text):
        return f"`{illegal[1]}` cannot be lowered {where}"
    if "unresolved materialization" in text:
        types = " to ".join(re.findall(r"\('(.*?)'\)", text)[:2])
        return f"this value cannot be lowered {where}: nothing converts {types}"
    return f"this cannot be lowered {where}: {text}"


def _first_function(unit: ModuleUnit) -> Position | None:
    functions = find(unit.module.operation, "gpu.func", "func.func", "llvm.func")
    return next(filter(None, map(position_of, functions)), None)


def case_of(op: ir.Operation, name: str) -> str:
    """The case of an enum attribute, which prints as `#gpu<dim x>` or `#nvvm.mma_layout<row>`."""
    return str(op.attributes[name]).rstrip(">").replace("<", " ").split()[-1]


def llvm_call(
    callee: str | None, operands: Sequence[ir.Value], results: Sequence[ir.Type], **attributes: Any
) -> ir.Operation:
    """An `llvm.call`. With no `callee`, it calls its first operand."""
    if callee is not None:
        attributes["callee"] = ir.FlatSymbolRefAttr.get(callee)
    attributes["operandSegmentSizes"] = [len(operands), 0]
    attributes["op_bundle_sizes"] = ir.DenseI32ArrayAttr.get([])
    return create("llvm.call", operands, results, **attributes)


def swap_floats_as_bits(module: ir.Operation) -> None:
    """MLIR lowers a `memref.generic_atomic_rmw` of floats to a `cmpxchg` that LLVM refuses."""
    for op in find(module, "llvm.cmpxchg"):
        real = op.operands[1].type
        if not isinstance(real, ir.FloatType):
            continue
        bits = ir.IntegerType.get_signless(real.width)
        with before(op):
            for index in (1, 2):
                op.operands[index] = create("llvm.bitcast", [op.operands[index]], [bits]).result
        op.result.set_type(ir.Type.parse(f"!llvm.struct<({bits}, i1)>"))
        for user in users(op.result):
            if user.result.type == real:
                with before(user):
                    position = user.attributes["position"]
                    old = create("llvm.extractvalue", [op.result], [bits], position=position)
                    value = create("llvm.bitcast", [old.result], [real]).result
                replace_op(user, [value])
