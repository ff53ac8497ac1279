"""Matching a linalg op as SpMV, SpMM, SDDMM or SpGEMM, in any order of operands and loops."""

from __future__ import annotations

from typing import Literal

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild.api.rewrite import body_arguments, body_ops, is_sparse
from gpubuild_sparse.analysis.structure import Loops, loops_of
from gpubuild_sparse.builders.tensors import is_empty, is_zero
from gpubuild_sparse.formats.storage import Storage
from gpubuild_sparse.formats.types import with_levels


@frozen
class Matmul:
    """`out += matrix * others[0]`; for SDDMM, `matrix += others[0] * others[1]` where it is stored.

    `matrix` is taken as it is stored, with its major dimension for rows.
    """

    kind: Literal["spmv", "spmm", "sddmm", "spgemm"]
    matrix: ir.Value
    others: tuple[ir.Value, ...]
    out: ir.Value
    transposed: tuple[bool, ...]
    """Of `matrix`, `others` and `out` in SpMV and SpMM; of `others` in SDDMM."""


def match_matmul(op: ir.Operation) -> Matmul | None:
    if len(op.operands) != 3 or len(op.results) != 1 or (loops := loops_of(op)) is None:
        return None
    sparse = [value for value in op.operands if is_sparse(value.type)]
    if any(Storage.of(v.type, op).format == "other" for v in sparse):
        return None
    if not all(_is_real(value.type) for value in op.operands):
        return None
    summed, out = set(loops[0]) & set(loops[1]), op.operands[2]
    if len(summed) != 1 or set(loops[0]) ^ set(loops[1]) != set(loops[2]):
        return None
    term = _added_term(op)
    if sparse == [out]:
        is_sampled = term is not None and _multiplies_inputs(op, _where_stored(op, term))
        return _sddmm(op, loops) if is_sampled else None
    if not _multiplies_inputs(op, term):
        return None
    if len(sparse) == 3:
        return _spgemm(op, loops)
    return _spmm(op, loops, summed.pop()) if len(sparse) == 1 else None


def spgemm_types(op: ir.Operation) -> list[ir.Type] | None:
    """If `op` multiplies two sparse matrices into a third, the types that would make it SpGEMM."""
    if len(op.operands) != 3 or len(op.results) != 1 or (loops := loops_of(op)) is None:
        return None
    types = [value.type for value in op.operands]
    if not all(is_sparse(t) and _is_real(t) and t.rank == 2 for t in types):
        return None
    is_contraction = set(loops[0]) ^ set(loops[1]) == set(loops[2])
    if not is_contraction or not _multiplies_inputs(op, _added_term(op)):
        return None
    major, minor = _as_stored(op.operands[2], loops[2])
    for index, (type, own) in enumerate(zip(types, loops, strict=True)):
        format, axes = ("csr", (0, 1)) if major == own[0] or minor == own[1] else ("csc", (1, 0))
        if format != Storage.of(type, op).format:
            types[index] = with_levels(type, axes, ("dense", "compressed"))
    return types


def _is_real(type: ir.Type) -> bool:
    if not isinstance(type, ir.RankedTensorType) or type.rank not in (1, 2):
        return False
    element = type.element_type
    return isinstance(element, ir.IntegerType | ir.FloatType) and element.width in (8, 16, 32, 64)


def _as_stored(value: ir.Value, loops: Loops) -> Loops:
    return loops[::-1] if Storage.of(value.type).levels[0].dimension else loops


def _spmm(op: ir.Operation, loops: list[Loops], summed: int) -> Matmul:
    which = 0 if is_sparse(op.operands[0].type) else 1
    matrix, dense, out = op.operands[which], op.operands[1 - which], op.operands[2]
    transposed = (
        _as_stored(matrix, loops[which])[0] == summed,
        loops[1 - which][0] != summed,
        loops[2][0] not in loops[which],
    )
    return Matmul("spmv" if dense.type.rank == 1 else "spmm", matrix, (dense,), out, transposed)


def _sddmm(op: ir.Operation, loops: list[Loops]) -> Matmul | None:
    out = op.operands[2]
    major, minor = _as_stored(out, loops[2])
    left, right = (0, 1) if major in loops[0] else (1, 0)
    if len(loops[left]) != 2 or len(loops[right]) != 2 or is_empty(out):
        return None
    transposed = (loops[left][0] != major, loops[right][1] != minor)
    return Matmul("sddmm", out, (op.operands[left], op.operands[right]), out, transposed)


def _spgemm(op: ir.Operation, loops: list[Loops]) -> Matmul | None:
    """All three are CSR, or are as good as that: all CSC is the same product, transposed."""
    if any(Storage.of(value.type).format not in ("csr", "csc") for value in op.operands):
        return None
    stored = [_as_stored(value, each) for value, each in zip(op.operands, loops, strict=True)]
    left, right = (0, 1) if stored[2][0] in stored[0] else (1, 0)
    if (stored[left][0], stored[right][1]) != stored[2] or not is_empty(op.operands[2]):
        return None
    return Matmul("spgemm", op.operands[left], (op.operands[right],), op.operands[2], ())


def _added_term(op: ir.Operation) -> ir.Value | None:
    """What the body adds to the output, if it does only that."""
    *body, end = body_ops(op)
    accumulator, sum = body_arguments(op)[2], rewrite.defining_op(end.operands[0])
    if sum is None or not all(each.name.startswith(("arith.", "sparse_tensor.")) for each in body):
        return None
    terms = list(sum.operands)[:2]
    if sum.name == "sparse_tensor.reduce":
        arguments, identity = body_arguments(sum), sum.operands[2]
        sum = rewrite.defining_op(body_ops(sum)[-1].operands[0])
        if sum is None or set(sum.operands) != set(arguments) or not is_zero(identity):
            return None
    if sum.name not in ("arith.addf", "arith.addi") or accumulator not in terms:
        return None
    return terms[1 - terms.index(accumulator)]


def _where_stored(op: ir.Operation, term: ir.Value) -> ir.Value | None:
    """The value of `term` where the output has an entry, if it has none elsewhere."""
    if (unary := rewrite.defining_op(term, "sparse_tensor.unary")) is None:
        return None
    is_of_output = unary.operands[0] == body_arguments(op)[2]
    present, absent = (len(region.blocks) for region in unary.regions)
    return body_ops(unary)[-1].operands[0] if is_of_output and present and not absent else None


def _multiplies_inputs(op: ir.Operation, term: ir.Value | None) -> bool:
    multiply = None if term is None else rewrite.defining_op(term, "arith.mulf", "arith.muli")
    if multiply is None:
        return False
    return set(map(_unextended, multiply.operands)) == set(body_arguments(op)[:2])


def _unextended(value: ir.Value) -> ir.Value:
    op = rewrite.defining_op(value, "arith.extf", "arith.extsi")
    return value if op is None else op.operands[0]
