"""Shape inference: the sizes of an op's results, from those of its operands."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_memref.checks.facts import Facts
from gpubuild_memref.ir import indices
from gpubuild_memref.ir.indices import Index

ELEMENTWISE = ("arith.", "math.", "complex.")
SLICES = {
    **dict.fromkeys(("tensor.extract_slice", "memref.subview"), 0),
    **dict.fromkeys(("tensor.insert_slice", "tensor.parallel_insert_slice"), 1),
}
"""Each op that takes a slice, and which of its operands is the whole."""

_LIKE_OPERAND = {
    **dict.fromkeys(("tensor.cast", "tensor.bitcast", "sparse_tensor.convert"), 0),
    **dict.fromkeys(("memref.cast", "memref.memory_space_cast", "memref.assume_alignment"), 0),
    **dict.fromkeys(("bufferization.to_tensor", "bufferization.to_buffer"), 0),
    **dict.fromkeys(("tensor.insert", "tensor.insert_slice", "tensor.scatter"), 1),
    **dict.fromkeys(("vector.transfer_write", "bufferization.materialize_in_destination"), 1),
    **dict.fromkeys(("linalg.pack", "linalg.unpack", "linalg.softmax"), 1),
}


def is_shaped(value: ir.Value) -> bool:
    type = value.type
    return isinstance(type, ir.ShapedType) and not isinstance(type, ir.VectorType)


def is_dynamic(value: ir.Value) -> bool:
    return is_shaped(value) and not value.type.has_static_shape


def has_map(value: ir.Value) -> bool:
    """Whether it is a memref whose layout may give it other axes once it is normalized."""
    return isinstance(value.type, ir.MemRefType) and "affine_map" in str(value.type)


def define_results(op: ir.Operation, facts: Facts) -> None:
    """Record each dynamic size of the op's results that can be inferred, and emit what it takes."""
    for result in filter(is_dynamic, op.results):
        if (like := _shape_source(result)) is not None:
            is_reshaped = has_map(like) and not result.type.has_rank
            if facts.has_rank(like) and not is_reshaped:
                _define(result, facts.sizes(like), facts)
        elif op.name in SIZES and result.type.has_rank:
            _define(result, SIZES[op.name](op, facts), facts)
        if op.name in ("scf.for", "affine.for", "scf.forall") and like is not None:
            _define(_iter_arg(result), facts.sizes(result) if facts.has_rank(result) else [], facts)


def _define(value: ir.Value, sizes: Sequence[Index], facts: Facts) -> None:
    if not value.type.has_rank:
        if sizes:
            facts.define(value, sizes)
    elif len(sizes) == value.type.rank:
        pairs = zip(indices.static(value.type.shape), sizes, strict=True)
        facts.define(value, [size if known is None else known for known, size in pairs])


def _shape_source(result: ir.Value) -> ir.Value | None:
    """The operand whose sizes it has."""
    op, number = result.owner.operation, ir.OpResult(result).result_number
    if op.name in _LIKE_OPERAND:
        return op.operands[_LIKE_OPERAND[op.name]]
    if op.name.startswith(ELEMENTWISE):
        shaped = list(filter(is_shaped, op.operands))
        return shaped[0] if shaped and not is_whole_select(op) else None
    if op.name == "bufferization.alloc_tensor":
        return next(iter(rewrite.operand_groups(op)[1]), None)
    if op.name in ("scf.for", "affine.for"):
        value = op.regions[0].blocks[0].operations[-1].operands[number]
        while value != _iter_arg(result):
            if rewrite.defining_op(value) is None or (value := _shape_source(value)) is None:
                return None
    elif op.name != "scf.forall" and not (op.name.startswith("linalg.") and len(op.regions)):
        return None
    return op.operands[len(op.operands) - len(op.results) + number]


def is_whole_select(op: ir.Operation) -> bool:
    """Whether it selects one of two whole values, whose sizes may differ."""
    return bool(op.name == "arith.select") and not is_shaped(op.operands[0])


def _iter_arg(result: ir.Value) -> ir.Value:
    loop, number = result.owner.operation, ir.OpResult(result).result_number
    return rewrite.body_arguments(loop)[number - len(loop.results)]


def extents_of(op: ir.Operation, facts: Facts) -> list[Index] | None:
    """The trip counts of a `tensor.generate`, or of a linalg op whose operands give them all."""
    if op.name == "tensor.generate":
        return SIZES[op.name](op, facts)
    if not op.name.startswith("linalg.") or not (maps := rewrite.indexing_maps(op)):
        return None
    found: dict[int, Index] = {}
    for value, map in zip(op.operands, maps, strict=True):
        for result, size in zip(
            map.results, facts.sizes(value) if is_shaped(value) else (), strict=True
        ):
            is_loop = isinstance(result, ir.AffineDimExpr)
            if is_loop and (result.position not in found or isinstance(size, int)):
                found[result.position] = size
    return [found[loop] for loop in sorted(found)] if len(found) == maps[0].n_dims else None


def slice_of(op: ir.Operation, facts: Facts) -> Iterator[list[Index]]:
    """The offsets, sizes and strides of a slice or a view."""
    keys = ("static_offsets", "static_sizes", "static_strides")
    return map(facts.mixed, (op.attributes[key] for key in keys), rewrite.operand_groups(op)[-3:])


def groups_of(reshape: ir.Operation) -> list[list[int]]:
    return [[axis.value for axis in group] for group in reshape.attributes["reassociation"]]


def _given(first: int) -> Callable[[ir.Operation, Facts], list[Index]]:
    """For an op that takes its dynamic sizes from this operand on."""

    def sizes(op: ir.Operation, facts: Facts) -> list[Index]:
        return facts.mixed(op.results[0].type.shape, list(op.operands)[first:])

    return sizes


def _sliced(op: ir.Operation, facts: Facts) -> list[Index]:
    dynamic, shape = rewrite.operand_groups(op)[2], op.result.type.shape
    fits = len(dynamic) == indices.static(shape).count(None)
    return facts.mixed(shape, dynamic) if fits else []


def _expanded(op: ir.Operation, facts: Facts) -> list[Index]:
    return facts.mixed(op.attributes["static_output_shape"], list(op.operands)[1:])


def _collapsed(op: ir.Operation, facts: Facts) -> list[Index]:
    sizes = facts.sizes(op.operands[0])
    return [facts.product(sizes[axis] for axis in group) for group in groups_of(op)]


def _concatenated(op: ir.Operation, facts: Facts) -> list[Index]:
    sizes, axis = facts.sizes(op.operands[0]), op.attributes["dim"].value
    sizes[axis] = facts.total(facts.sizes(part)[axis] for part in op.operands)
    return sizes


def _padded(op: ir.Operation, facts: Facts) -> list[Index]:
    (source,), low, high = rewrite.operand_groups(op)
    lows = facts.mixed(op.attributes["static_low"], low)
    highs = facts.mixed(op.attributes["static_high"], high)
    return list(map(facts.total, zip(facts.sizes(source), lows, highs, strict=True)))


def _gathered(op: ir.Operation, facts: Facts) -> list[Index]:
    whole, positions = op.operands
    return gathered_sizes(whole, positions, op.attributes["gather_dims"], op.result, facts)


def gathered_sizes(
    whole: ir.Value, positions: ir.Value, axes: ir.Attribute, parts: ir.Value, facts: Facts
) -> list[Index]:
    """The sizes of the `parts` that a gather takes from `whole`, or that a scatter puts there."""
    batch, indexed = facts.sizes(positions)[:-1], list(axes)
    keeps_units = parts.type.rank == len(batch) + whole.type.rank
    sizes = enumerate(facts.sizes(whole))
    return batch + [1 if a in indexed else n for a, n in sizes if keeps_units or a not in indexed]


SIZES: dict[str, Callable[[ir.Operation, Facts], list[Index]]] = {
    **dict.fromkeys(("tensor.empty", "tensor.generate", "bufferization.alloc_tensor"), _given(0)),
    **dict.fromkeys(("memref.alloc", "memref.alloca"), _given(0)),
    **dict.fromkeys(("tensor.extract_slice", "memref.subview", "memref.reinterpret_cast"), _sliced),
    **dict.fromkeys(("tensor.expand_shape", "memref.expand_shape"), _expanded),
    **dict.fromkeys(("tensor.collapse_shape", "memref.collapse_shape"), _collapsed),
    "tensor.splat": _given(1),
    "memref.view": _given(2),
    "tensor.concat": _concatenated,
    "tensor.pad": _padded,
    "tensor.gather": _gathered,
}
"""The sizes that an op's operands give its result, whatever its type claims."""
