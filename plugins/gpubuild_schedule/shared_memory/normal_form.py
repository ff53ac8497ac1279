"""Pipelining and swizzling read `scf` loops, loads and stores, so other ops become those."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import DeviceCode, rewrite
from gpubuild.api.rewrite import Index


def normalize(code: DeviceCode) -> bool:
    """Returns whether there is any shared memory. If not, nothing is changed."""
    module = code.module.operation
    if not any(rewrite.space_of(type) == "workgroup" for type in rewrite.memref_types(module)):
        return False
    for op in rewrite.find(module, "memref.copy"):
        if all(isinstance(value.type, ir.MemRefType) for value in op.operands):
            with rewrite.before(op):
                _copy(op.operands[0], op.operands[1], [])
            op.erase()
    names = rewrite.op_names(module)
    if "linalg." in names:
        rewrite.run_passes(module, "convert-linalg-to-loops")
    if names & {"affine.delinearize_index", "affine.linearize_index"}:
        rewrite.run_passes(module, "affine-expand-index-ops")
    if names & {"affine.", "linalg."}:
        rewrite.run_passes(module, "lower-affine")
    return True


def _copy(source: ir.Value, target: ir.Value, at: list[Index]) -> list[ir.Value]:
    if len(at) == source.type.rank:
        rewrite.store(rewrite.load(source, at), target, at)
        return []
    size = rewrite.size_of(source, len(at))
    return rewrite.loop((0, size, 1), [], lambda index, _: _copy(source, target, [*at, index]))
