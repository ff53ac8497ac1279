"""Whether a tensor may be computed in the memref that it is materialized in.

With `restrict`, MLIR does that from the first op that writes the tensor, and goes on taking
the memref for the tensor's own buffer afterwards.
"""

from __future__ import annotations

from collections import Counter

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild_memref.bufferization.tensors import only_reads
from gpubuild_memref.ir.buffers import MATERIALIZE, is_tensor, uses_tensors

_UPDATING = ("linalg.", "scf.for", "scf.while", "vector.mask")


def guard_destinations(function: ir.Operation, ops: list[ir.Operation]) -> None:
    """Keep `restrict` only where nothing else can see the destination change."""
    writes = [op for op in ops if _is_restricted(op)]
    if not writes:
        return
    body = [op.operation for block in function.regions[0].blocks for op in block.operations]
    on_tensors = [n for n, op in enumerate(body) if any(map(uses_tensors, rewrite.find(op)))]
    is_straight = len(function.regions[0].blocks) == 1
    accesses = analysis.Effects().accesses(
        *(body[on_tensors[0] : on_tensors[-1] + 1] if is_straight else body)
    )
    own = [access for access in accesses if _is_restricted(access.op)]
    converted = [access for access in accesses if access.op.name.startswith("bufferization.")]
    others = [access for access in accesses if not access.op.name.startswith("bufferization.")]
    disturbed = {access.root for access, _ in analysis.conflicts(own, others)}
    # Among conversions, `restrict` promises that two arguments are apart.
    counts = Counter(buffer for access in converted for buffer in buffer_keys(access.memref))
    for op in writes:
        buffers = buffer_keys(op.operands[1])
        is_shared = any(counts[buffer] > 1 for buffer in buffers)
        is_shared |= len(converted) > 1 and (None in buffers or None in counts)
        if is_shared or analysis.root_of(op.operands[1]) in disturbed or not _is_only_for(op):
            del op.attributes["restrict"]


def buffer_keys(memref: ir.Value) -> set[ir.Value | str | None]:
    """The allocations, arguments and names of globals that it may be in; None if not known."""
    found: set[ir.Value | str | None] = set()
    for origin in analysis.origins(memref) or ():
        get_global = rewrite.defining_op(origin, "memref.get_global")
        found.add(origin if get_global is None else get_global.attributes["name"].value)
    return found or {None}


def _is_restricted(op: ir.Operation) -> bool:
    return op.name == MATERIALIZE and "restrict" in op.attributes


def _is_only_for(materialize: ir.Operation) -> bool:
    """Whether its tensor is computed only when it runs, in a buffer that all else only reads."""
    links = [(materialize, 0)]
    for user, operand in links:  # the list grows
        tensor = user.operands[operand]
        if (producer := rewrite.defining_op(tensor)) is None or producer.name == "tensor.empty":
            continue
        if sum(not only_reads(u.owner.operation, u.operand_number) for u in tensor.uses) > 1:
            return False
        is_whole_select = len(producer.regions) and not producer.name.startswith(_UPDATING)
        if producer.block != materialize.block or is_whole_select:
            return False
        updated = (n for n, value in enumerate(producer.operands) if is_tensor(value.type))
        links += [
            (producer, n)
            for n in updated
            if not only_reads(producer, n) and (producer, n) not in links
        ]
    return True
