"""Computations whose result has the pattern of their one sparse tensor: scaling, masking, sampling.

MLIR's sparsifier would insert the entries one after another. Here the result shares its input's
positions and coordinates, and its values are a dense linalg op over the stored ones.
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import body_arguments, body_ops, is_sparse
from gpubuild_sparse.analysis.semirings import REDUCE, UNARY, has_semiring, zeros_in
from gpubuild_sparse.analysis.structure import loops_of, trip_counts
from gpubuild_sparse.builders.scalars import Array, Scalar
from gpubuild_sparse.builders.tensors import empty, is_empty, projection, zeroed
from gpubuild_sparse.formats.parts import from_parts, parts_of
from gpubuild_sparse.formats.storage import Storage
from gpubuild_sparse.formats.tensor import stores_only_entries
from gpubuild_sparse.matmul.placeholders import Placeholder, create_placeholder


def pattern_of(op: ir.Operation) -> int | None:
    """The operand whose pattern the result has."""
    out, loops = op.operands[-1], loops_of(op)
    sparse = [n for n, value in enumerate(op.operands) if is_sparse(value.type)]
    if loops is None or len(op.results) != 1 or not is_sparse(out.type):
        return None
    source = sparse[0]
    type, arguments = op.operands[source].type, body_arguments(op)
    read = sparse[:-1] if is_empty(out) else sparse
    if not read or any(
        (op.operands[n], loops[n]) != (op.operands[source], loops[-1]) for n in read
    ):
        return None
    if type.encoding != out.type.encoding:
        return None
    storage = Storage.of(type, op)
    if not stores_only_entries(type) or storage.has_repeats:
        return None
    *body, end = body_ops(op)
    for inner in body:
        is_update = (
            not is_empty(out) and inner.name == REDUCE and rewrite.users(inner.result) == [end]
        )
        if has_semiring(inner) and not is_update and not _is_present_only(inner, arguments[source]):
            return None
    return source if end.operands[0] in zeros_in(op, [arguments[n] for n in sparse]) else None


def rewrite_on_values(op: ir.Operation, source: int, name: str) -> None:
    loops, operands = loops_of(op) or [], list(op.operands)
    storage, parts = Storage.of(operands[source].type), parts_of(operands[source])
    count, out = Array(parts[-1]).size(), operands[-1]
    coordinates = [empty([count], ir.IndexType.get()) for _ in loops[source]]
    locate = Placeholder("locate", name, storage.about.text)
    coordinates = create_placeholder(locate, parts, coordinates)

    # Each further loop gets its length from a tensor that is never read.
    counts = trip_counts(op)
    lengths = {loop: counts[loop] for loop in sorted(counts) if loop not in loops[source]}
    extents = [empty([length], out.type.element_type) for length in lengths.values()]
    is_used = bool(rewrite.find(op, "linalg.index")) or any(
        own for value, own in zip(operands, loops, strict=True) if not is_sparse(value.type)
    )
    inputs = [parts[-1], *(coordinates if is_used else ())]
    init = parts[-1]
    if is_empty(out):
        init = zeroed(empty([count], out.type.element_type))
    rank = 1 + len(extents)
    maps = [projection(rank, [n]) for n in (*[0] * len(inputs), *range(1, rank), 0)]
    new = rewrite.create_generic([*inputs, *extents], [init], maps, range(1, rank))
    with ir.InsertionPoint(block := rewrite.add_body(new)):
        arguments = list(block.arguments)
        indices = dict(zip(loops[source], map(Scalar, arguments[1 : len(inputs)]), strict=False))
        for position, loop in enumerate(lengths, 1):
            indices[loop] = Scalar(rewrite.loop_index(position))
        for n, old in enumerate(body_arguments(op)):
            if is_sparse(operands[n].type):
                value = arguments[-1 if n == len(operands) - 1 else 0]
            else:
                value = Array(operands[n]).load(*(indices[loop] for loop in loops[n])).value
            old.replace_all_uses_with(value)
    for inner in rewrite.find(op, "linalg.index"):
        rewrite.replace_op(inner, [indices[inner.attributes["dim"].value].value])
    for inner in body_ops(op):
        if inner.name in (UNARY, REDUCE):
            with ir.InsertionPoint(block):
                region, values = inner.regions[0].blocks[0], list(inner.operands)[:2]
                rewrite.replace_op(inner, rewrite.inline_block(region, values))
        else:
            block.append(inner)
    rewrite.replace_op(op, [from_parts([*parts[:-1], new.result], op.result.type)])


def _is_present_only(op: ir.Operation, stored: ir.Value) -> bool:
    if op.name != UNARY or op.operands[0] != stored:
        return False
    return [len(region.blocks) for region in op.regions] == [1, 0]
