"""An elementwise op writes over an input that it is the last to read, instead of a new buffer.

A loop that updates a tensor then allocates nothing, whatever `outs` it was written with.
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.kernel import FUSED_MATMUL
from gpubuild_memref.bufferization.tensors import block_of, only_reads

SUBSET_WRITES = (
    "tensor.insert_slice",
    "tensor.parallel_insert_slice",
    "bufferization.materialize_in_destination",
)
"""An empty tensor that ends up in one of these is better replaced by the destination."""


def overwrite_dead_input(generic: ir.Operation) -> None:
    if len(generic.results) != 1 or rewrite.reduction_loops(generic):
        return
    *inputs, output = generic.operands
    *maps, output_map = generic.attributes["indexing_maps"]
    if rewrite.defining_op(output, "tensor.empty") is None or not output_map.value.is_permutation:
        return
    if any(user.name in SUBSET_WRITES for user in rewrite.users(generic.result)):
        return
    for value, map in zip(inputs, maps, strict=True):
        fits = value.type == output.type and map == output_map and inputs.count(value) == 1
        is_dead = fits and _is_temporary(value) and _dies_at(value, generic)
        if is_dead and not _is_in_use(value, generic):
            generic.operands[len(inputs)] = value
            return


def _is_in_use(value: ir.Value, epilogue: ir.Operation) -> bool:
    """Whether a matmul that shares the op's kernel makes or reads it."""
    ops = filter(None, (rewrite.defining_op(value), *rewrite.users(value)))
    fused = (op for op in ops if FUSED_MATMUL.is_on(op) and rewrite.reduction_loops(op))
    return FUSED_MATMUL.is_on(epilogue) and any(fused)


def _is_temporary(value: ir.Value) -> bool:
    origin = rewrite.defining_op(value)
    if origin is None:
        return block_of(value).owner.operation.name in ("scf.for", "scf.while")
    return str(origin.name).startswith(("linalg.", "func.call"))


def _dies_at(value: ir.Value, op: ir.Operation) -> bool:
    """Whether all else that uses `value` only reads it, and does so before `op`."""

    def reads_earlier(use: ir.OpOperand) -> bool:
        user = use.owner.operation
        reads = only_reads(user, use.operand_number)
        is_earlier = user.block == op.block and (user == op or user.is_before_in_block(op))
        return bool(reads and is_earlier)

    uses = (use for use in value.uses if use.owner.operation.name != "tensor.dim")
    return block_of(value) == op.block and all(map(reads_earlier, uses))
