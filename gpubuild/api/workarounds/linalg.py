"""Workarounds for the folds of `linalg`."""

from __future__ import annotations

import itertools

from mlir import ir

from gpubuild.api.ir.builders import after, before, constant, create, replace_op
from gpubuild.api.ir.indices import load
from gpubuild.api.ir.linalg import (
    add_body,
    generalize,
    indexing_maps,
    loop_index,
    map_elements,
    reduction_loops,
)
from gpubuild.api.ir.queries import (
    ancestors,
    body_ops,
    defining_op,
    operand_groups,
    source_through,
    users,
    uses_of,
)
from gpubuild.api.ir.tensors import empty_like
from gpubuild.api.tags import Tag
from gpubuild.api.workarounds.values import opaque

_DEPTH = Tag("depth", int)
_MAX_CHAIN = 32


def compute_in_generic(op: ir.Operation) -> None:
    """For an op of `arith` on tensors whose shape no constant can have."""
    type = op.result.type
    if isinstance(type, ir.RankedTensorType) and not type.has_static_shape:
        attributes = {name: op.attributes[name] for name in op.attributes}

        def compute(*scalars: ir.Value) -> ir.Value:
            return create(op.name, scalars, [type.element_type], **attributes).result

        with before(op):
            replace_op(op, [map_elements(compute, list(op.operands), type)])


def hide_packed_splat(pack: ir.Operation) -> None:
    """Where the padding is no constant, pack a copy, which no fold takes for a constant."""
    (source,), _, padding, _ = operand_groups(pack)
    if (
        not padding
        or defining_op(padding[0], "arith.constant")
        or defining_op(source, "linalg.copy")
    ):
        return
    if isinstance(source.type, ir.RankedTensorType):
        with before(pack):
            pack.operands[0] = _copy(source)


def hide_pack(unpack: ir.Operation) -> None:
    if len(unpack.results) and not unpack.result.type.has_static_shape:
        _hide_source(unpack, "linalg.pack")


def hide_inserted_pad(insertion: ir.Operation) -> None:
    _hide_source(insertion, "tensor.pad")


def _hide_source(op: ir.Operation, name: str) -> None:
    """Give `op` a copy of its first operand, if that is a result of `name` or a cast of one."""
    if defining_op(source_through(op.operands[0], "tensor.cast"), name):
        with before(op):
            op.operands[0] = _copy(op.operands[0])


def cast_for_transpose(op: ir.Operation) -> bool:
    """Only with a dynamic size can the types differ, or come to."""
    source = op.operands[0]
    if not len(op.results) or (source.type.has_static_shape and op.result.type.has_static_shape):
        return False
    if list(op.attributes["permutation"]) != list(range(source.type.rank)):
        return True
    with before(op):
        replace_op(op, [create("tensor.cast", [source], [op.result.type]).result])
    return False


def copy_result(op: ir.Operation) -> None:
    """Give the users a copy, so that none of their patterns sees `op`."""
    uses = uses_of(op.result)
    with after(op):
        copy = _copy(op.result)
    for user, position in uses:
        user.operands[position] = copy


def _copy(tensor: ir.Value) -> ir.Value:
    operands = [tensor, empty_like(tensor)]
    copy = create("linalg.copy", operands, [tensor.type], regions=1, operandSegmentSizes=[1, 1])
    with ir.InsertionPoint(body := add_body(copy)):
        create("linalg.yield", [body.arguments[0]])
    return copy.result


def touches_memory(op: ir.Operation) -> bool:
    from gpubuild.api.analysis import Effects

    return not Effects().is_pure(op)


def extract_read_outputs(op: ir.Operation) -> None:
    """If fusion may compute a point several times, read each output with a `tensor.extract`."""
    body, count = op.regions[0].blocks[0], len(op.results)
    read = [position for position in range(-count, 0) if users(body.arguments[position])]
    if not read or _has_encoding(op) or reduction_loops(op) or not _may_be_recomputed(op):
        return
    maps, index = indexing_maps(op), ir.IndexType.get()
    loops = range(maps[0].n_dims)
    for position in read:
        indexing = maps[position]
        if not all(ir.AffineDimExpr.get(loop) in list(indexing.results) for loop in loops):
            continue  # several points share an element, so it is an accumulator
        with before(body.operations[0].operation):
            point = [*map(loop_index, loops)]
            parts = (indexing.get_submap([axis]) for axis in range(len(indexing.results)))
            axes = map(ir.AffineMapAttr.get, parts)
            indices = [create("affine.apply", point, [index], map=axis).result for axis in axes]
            body.arguments[position].replace_all_uses_with(load(op.operands[position], indices))


def _may_be_recomputed(producer: ir.Operation) -> bool:
    """Whether it leads, through ops that fuse, to one that may read an element more than once."""
    chain = [producer]
    for op in chain:  # the list grows
        for user, number in (use for result in op.results for use in uses_of(result)):
            if user.name == "linalg.generic" and number < len(operand_groups(user)[0]):
                if not indexing_maps(user)[number].is_permutation:
                    return True
                chain += [] if reduction_loops(user) else [user]
            elif user.name in ("tensor.cast", "tensor.collapse_shape", "tensor.expand_shape"):
                chain.append(user)
        if len(chain) > _MAX_CHAIN:
            return True
    return False


def _has_encoding(op: ir.Operation) -> bool:
    return any(getattr(operand.type, "encoding", None) for operand in op.operands)


def read_partial_outputs(op: ir.Operation) -> None:
    """Make the body seem to read each output of which the loops may leave something unwritten."""
    body, count = op.regions[0].blocks[0], len(op.results)
    for position in range(-count, 0):
        output, element = op.operands[position], body.arguments[position]
        if users(element) or defining_op(output, "tensor.empty"):
            continue
        if _has_encoding(op) and indexing_maps(op)[position].is_projected_permutation:
            continue
        if not _covers(op, position):
            end = body_ops(body)[-1]
            with before(end):
                end.operands[position] = opaque(end.operands[position], element)


def _covers(op: ir.Operation, position: int) -> bool:
    maps = indexing_maps(op)
    pairs = zip(maps[position].results, op.operands[position].type.shape, strict=True)
    axes = [
        each for each, size in pairs if size != 1 or not isinstance(each, ir.AffineConstantExpr)
    ]
    loops = {each.position for each in axes if isinstance(each, ir.AffineDimExpr)}
    # A loop that does not move through the output must run at least once.
    running = {
        each.position
        for map, operand in zip(maps, op.operands, strict=True)
        for each, size in zip(map.results, getattr(operand.type, "shape", ()), strict=False)
        if isinstance(each, ir.AffineDimExpr) and size > 0
    }
    return len(loops) == len(axes) and len(loops | running) == maps[0].n_dims


def generalize_reader(op: ir.Operation) -> None:
    if len(op.results) and users(op.regions[0].blocks[0].arguments[-1]):
        generalize(op)


def generalize_conversion(copy: ir.Operation) -> None:
    source, target = copy.regions[0].blocks[0].arguments
    if len(copy.results) and source.type != target.type:
        generalize(copy)


def insert_elements(op: ir.Operation) -> None:
    """For elements that are no numbers, of which MLIR cannot make a constant tensor."""
    type = op.result.type
    if isinstance(type.element_type, ir.IntegerType | ir.FloatType | ir.IndexType | ir.ComplexType):
        return
    with before(op):
        tensor = create("tensor.empty", (), [type]).result
        for value, at in zip(op.operands, itertools.product(*map(range, type.shape)), strict=True):
            tensor = create("tensor.insert", [value, tensor, *map(constant, at)], [type]).result
    replace_op(op, [tensor])


def tag_index_depth(index: ir.Operation) -> None:
    """Give a `linalg.index` its depth among linalg ops, which makes it differ from an outer one."""
    depth = sum(outer.name.startswith("linalg.") for outer in ancestors(index))
    if depth > 1 or _DEPTH.is_on(index):
        _DEPTH.put(index, depth)
