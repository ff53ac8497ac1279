"""Copies between tensors' buffers, as kernels wherever the data is on the device anyway.

A driver moves a strided slice in many transfers, and a kernel in one launch.
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild.api.kernel import Tag

_SEQUENTIAL = ("func.func", "scf.for", "scf.if", "scf.while")
_HARMLESS = ("memref.copy", "memref.dim", "memref.dealloc", "func.return")
_USER_WRITTEN = Tag("users_copy", bool)


def mark_user_copies(function: ir.Operation) -> None:
    """Before bufferization, tag the copies that the user wrote."""
    for op in rewrite.find(function, "memref.copy"):
        _USER_WRITTEN.set(op)


def copy_in_kernels(function: ir.Operation) -> None:
    copies = rewrite.find(function, "memref.copy")
    has_kernels = bool(copies) and "linalg." in rewrite.op_names(function)
    known: dict[ir.Value, bool] = {}
    for op in copies:
        if _USER_WRITTEN.is_on(op):
            _USER_WRITTEN.remove(op)
        elif (
            has_kernels
            and _is_sequential(op, function)
            and all(_may_stay_on_device(v, known) for v in op.operands)
        ):
            source, target = op.operands
            with rewrite.before(op):
                identity = ir.AffineMap.get_identity(source.type.rank)
                generic = rewrite.create_generic([source], [target], [identity, identity])
                with ir.InsertionPoint(body := rewrite.add_body(generic)):
                    rewrite.create("linalg.yield", [body.arguments[0]])
            op.erase()


def _is_sequential(op: ir.Operation, function: ir.Operation) -> bool:
    around = list(rewrite.ancestors(op))
    return all(outer.name in _SEQUENTIAL for outer in around[: around.index(function) + 1])


def _may_stay_on_device(buffer: ir.Value, known: dict[ir.Value, bool]) -> bool:
    """Whether it holds plain numbers that the host has no use for."""
    if not isinstance(buffer.type, ir.MemRefType):
        return False
    if not isinstance(buffer.type.element_type, ir.IntegerType | ir.FloatType):
        return False
    root = analysis.root_of(buffer)
    if root not in known:
        uses = analysis.Uses(root).uses
        users = (op for op, _, role in uses if role is not analysis.Role.VIEW)
        known[root] = all(op.name in _HARMLESS or _is_in_linalg(op) for op in users)
    return known[root]


def _is_in_linalg(op: ir.Operation) -> bool:
    return any(outer.name.startswith("linalg.") for outer in (op, *rewrite.ancestors(op)))
