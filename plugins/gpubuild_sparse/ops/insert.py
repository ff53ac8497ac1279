"""`tensor.insert` into a sparse tensor, in any order, and `sparse_tensor.expand` and `compress`.

MLIR inserts in place, and correctly only in the order of the levels. So a tensor that goes from an
empty one through insertions, with no earlier state used again, is a *list* (unsorted COO) until
something else uses it. Any other insertion builds a new tensor.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild.api.rewrite import body_arguments, body_ops, is_sparse
from gpubuild_sparse.builders.buffers import new_buffer, zeros
from gpubuild_sparse.builders.scalars import (
    Array,
    Scalar,
    Scalars,
    any_of,
    boolean,
    loop,
    require,
    scalar,
    values_of,
)
from gpubuild_sparse.builders.tensors import array_type, is_empty
from gpubuild_sparse.formats.construction import construct
from gpubuild_sparse.formats.entries import Entries, chained, entries_of
from gpubuild_sparse.formats.parts import from_parts, sizes_of
from gpubuild_sparse.formats.storage import Storage, is_slice
from gpubuild_sparse.formats.tensor import size_of_level
from gpubuild_sparse.formats.types import coo_type
from gpubuild_sparse.sparsifier.bridge import from_sparsifier

_FOREACH = "sparse_tensor.foreach"


def lower_expansions(function: ir.Operation) -> None:
    """An expansion is plain buffers, and compressing them is a loop of insertions."""
    for op in rewrite.find(function, "sparse_tensor.expand"):
        storage, (values, filled, added, _) = Storage.of(op.operands[0].type, op), op.results
        with rewrite.before(op):
            length = [size_of_level(storage.levels[-1], sizes_of(op.operands[0]))]
            arrays = [zeros(length, each.type.element_type) for each in (values, filled)]
            arrays.append(new_buffer(length, added.type.element_type))
            rewrite.replace_op(op, [*(array.value for array in arrays), scalar(0).value])
    for op in rewrite.find(function, "sparse_tensor.compress"):
        with rewrite.before(op):
            rewrite.replace_op(op, [_compressed(op).value])


def _compressed(op: ir.Operation) -> Scalar:
    values, filled, added = map(Array, list(op.operands)[:3])
    count, tensor, *outer = map(Scalar, list(op.operands)[3:])

    def step(k: Scalar, tensor: Scalar) -> Scalars:
        at, indices = added.load(k), [scalar(0)] * tensor.type.rank
        for level, key in zip(Storage.of(tensor.type).levels, [*outer, at], strict=True):
            indices[level.dimension] += key * level.divisor
        operands = values_of(values.load(at), tensor, *indices)
        values.store(scalar(0, values.element), at)
        filled.store(boolean(False), at)
        return [Scalar(rewrite.create("tensor.insert", operands, [tensor.type]).result)]

    return loop((0, count, 1), step, [tensor])[0]


def make_lists(function: ir.Operation) -> None:
    """Give each tensor that can be a list that type, in a tuple so that nothing else lowers it."""
    refused: set[ir.Value] = set()
    for op in rewrite.find(function, "tensor.insert"):
        if is_sparse(op.result.type) and op.result not in refused:
            web = _web_of(op.result)
            if all(map(_is_linear, web)):
                _make_list(web)
            else:
                refused.update(web)


def is_list(type: ir.Type) -> bool:
    return isinstance(type, ir.TupleType) and type.num_types == 1 and is_sparse(type.get_type(0))


def unwrap_lists(function: ir.Operation) -> None:
    """Leave the lists to MLIR, which makes them buffers that grow."""
    rewrite.retype(function, lambda type: type.get_type(0) if is_list(type) else type)


def from_list(load: ir.Operation) -> ir.Value:
    """The tensor that a list stands for."""
    listed = load.operands[0].type.get_type(0)
    whole = rewrite.create(load.name, [load.operands[0]], [listed], hasInserts="unit").result
    tensor = from_parts(from_sparsifier(whole), listed)
    return _updated(entries_of(tensor), sizes_of(tensor), load.result.type)


def inserted(op: ir.Operation) -> ir.Value:
    """A new tensor with one entry more."""
    value, tensor, *indices = op.operands
    place, sizes = [*map(Scalar, indices)], sizes_of(tensor)
    _require_inside(place, sizes)

    def is_elsewhere(others: Scalars, _: Scalar) -> Scalar:
        return any_of(map(Scalar.differs, place, others))

    new = Entries(lambda visitor, carried: visitor(place, Scalar(value), carried), scalar(1))
    return construct(chained([entries_of(tensor).where(is_elsewhere), new]), sizes, tensor.type)


def _updated(entries: Entries, sizes: Scalars, type: ir.Type) -> ir.Value:
    """A later entry replaces an earlier one, unless the type lets them repeat."""

    def checked(indices: Scalars) -> Scalars:
        _require_inside(indices, sizes)
        return indices

    merge = None if Storage.of(type).has_repeats else lambda _, later: later
    return construct(replace(entries.moved(checked), has_repeats=True), sizes, type, merge)


def _require_inside(indices: Scalars, sizes: Scalars) -> None:
    for index, size in zip(indices, sizes, strict=True):
        require(index.is_below(size), "an entry is inserted out of the tensor's bounds")


def _web_of(value: ir.Value) -> list[ir.Value]:
    """The def-use web of a tensor: the values that are its states, apart from casts."""
    web = {value: None}
    pending = [value]
    for member in pending:
        later = (each for use in _uses(member) for each in _destinations(use))
        for other in (*_sources(member), *later):
            if (each := rewrite.source_through(other, "tensor.cast")) not in web:
                web[each] = None
                pending.append(each)
    return pending


def _sources(value: ir.Value) -> list[ir.Value]:
    op = (value.owner.owner if isinstance(value.owner, ir.Block) else value.owner).operation
    if op.name == "tensor.insert":
        return [op.operands[1]]
    if op.name == _FOREACH:
        return next(states for states in _states(op) if value in states[2:])[:2]
    return [] if op.name == "arith.select" else analysis.sources(value) or []


def _destinations(use: ir.OpOperand) -> list[ir.Value]:
    op, index = use.owner.operation, use.operand_number
    if op.name == "tensor.insert":
        return [op.result]
    if op.name == _FOREACH:
        return _states(op)[index - 1][2:] if index else []
    if op.name == "sparse_tensor.yield" and op.parent.name == _FOREACH:
        return _states(op.parent)[index][2:]
    return [] if op.name == "arith.select" else analysis.destinations(op, index) or []


def _states(foreach: ir.Operation) -> list[list[ir.Value]]:
    """For each value that it carries: its start, what is yielded, its argument and its result."""
    arguments = body_arguments(foreach)[foreach.operands[0].type.rank + 1 :]
    sides = (list(foreach.operands)[1:], body_ops(foreach)[-1].operands, arguments, foreach.results)
    return [*map(list, zip(*sides, strict=True))]


def _uses(value: ir.Value) -> Iterator[ir.OpOperand]:
    """The uses of its entries, also through casts."""
    for use in value.uses:
        if (user := use.owner.operation).name == "tensor.cast":
            yield from _uses(user.result)
        elif user.name != "tensor.dim":
            yield use


def _is_linear(value: ir.Value) -> bool:
    """Whether it comes from an empty tensor, and is either only read or passed on just once."""
    block = value.owner if isinstance(value.owner, ir.Block) else value.owner.operation.block
    if is_slice(value.type) or not (_sources(value) or is_empty(value)):
        return False
    uses = list(_uses(value))
    if not all(map(_destinations, uses)):
        return not any(map(_destinations, uses))
    paths: list[dict[ir.Operation, ir.Block]] = []  # the side of each branch that leads to a use
    for use in uses:
        path, inner = {}, use.owner.operation
        while inner.block != block:
            if not analysis.runs_once(inner.parent):
                return False
            path[inner.parent], inner = inner.block, inner.parent
        if not all(
            any(other.get(op, side) != side for op, side in path.items()) for other in paths
        ):
            return False
        paths.append(path)
    return True


def _make_list(web: list[ir.Value]) -> None:
    listed = coo_type(array_type(web[0].type.element_type, web[0].type.rank), is_unsorted=True)
    wrapped, producers = ir.TupleType.get_tuple([listed]), [*map(rewrite.defining_op, web)]
    for value, producer in zip(web, producers, strict=True):
        if any(map(_destinations, _uses(value))):
            while casts := [op for op in rewrite.users(value) if op.name == "tensor.cast"]:
                rewrite.replace_op(casts[0], [value])
        else:
            with rewrite.after_definition(value):
                load = rewrite.create("sparse_tensor.load", [value], [value.type])
            value.replace_all_uses_except(load.result, load)
        if producer is not None and is_empty(value):
            with rewrite.before(producer):
                sizes = values_of(*sizes_of(value))
                empty = rewrite.create("tensor.empty", sizes, [wrapped])
            rewrite.replace_op(producer, [empty.result])
        else:
            value.set_type(wrapped)
