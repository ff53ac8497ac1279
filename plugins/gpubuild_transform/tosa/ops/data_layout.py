"""Constants, and the ops that only move elements: reshapes, slices, gathers and scatters."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import Index, Number
from gpubuild_transform.tosa import tensors
from gpubuild_transform.tosa.conversion import Op, Rule
from gpubuild_transform.tosa.scalars import to_index
from gpubuild_transform.tosa.tensors import Tensor, is_same

_INFERRED = -1


def _constant(op: Op) -> list[Tensor]:
    value = op["values"]
    return [Tensor.of(rewrite.create("arith.constant", (), [value.type], value=value).result)]


def _product(sizes: Sequence[Index]) -> Index:
    return functools.reduce(operator.mul, sizes, Number(1)).folded


def _reshape(op: Op) -> list[Tensor]:
    (tensor,), (asked,) = op.tensors, op.shapes
    count, rest = _product(tensor.sizes), _product([n for n in asked if not is_same(n, _INFERRED)])
    sizes = [
        (Number(count) // Number(rest).at_least(1)).folded if is_same(n, _INFERRED) else n
        for n in asked
    ]
    fits = rewrite.compare_indices("eq", count, _product(sizes))
    rewrite.require(fits, f"{op.name} cannot change the number of elements")
    return [_reshaped(tensor, sizes)]


def _reshaped(tensor: Tensor, sizes: Sequence[Index]) -> Tensor:
    """Collapse and expand only the axes between those that stay the same at either end."""
    if not sizes or not tensor.rank:
        return tensors.reassociated(tensor.sized([1] * tensor.rank), [1] * len(sizes), [])
    most, front, back = min(tensor.rank, len(sizes)) - 1, 0, 0
    while front < most and is_same(tensor.sizes[front], sizes[front]):
        front += 1
    while front + back < most and is_same(tensor.sizes[-1 - back], sizes[-1 - back]):
        back += 1

    def merged(sizes: Sequence[Index]) -> tuple[list[Index], list[Sequence[int]]]:
        end, axes = len(sizes) - back, [[axis] for axis in range(len(sizes))]
        groups = [*axes[:front], range(front, end), *axes[end:]]
        return [*sizes[:front], _product(sizes[front:end]), *sizes[end:]], groups

    between, groups = merged(sizes)
    collapsed = tensors.reassociated(tensor, *merged(tensor.sizes)).sized(between)
    return tensors.reassociated(collapsed, sizes, groups)


def _slice(op: Op) -> list[Tensor]:
    (tensor,), (starts, asked) = op.tensors, op.shapes
    rests = [(Number(n) - start).folded for n, start in zip(tensor.sizes, starts, strict=True)]
    sizes = [rest if is_same(n, _INFERRED) else n for n, rest in zip(asked, rests, strict=True)]
    pairs = (*zip(starts, tensor.sizes, strict=True), *zip(sizes, rests, strict=True))
    fits = rewrite.all_of(rewrite.compare_indices("ule", *pair) for pair in pairs)
    rewrite.require(fits, f"{op.name} reaches outside its tensor")
    type = tensors.type_of(sizes, tensor.element)
    slice = rewrite.create_slice("tensor.extract_slice", [tensor.value], [type], starts, sizes)
    return [Tensor(slice.result, sizes)]


def _concat(op: Op) -> list[Tensor]:
    parts, joined = op.tensors, op["axis"].value
    axes = list(zip(*(part.sizes for part in parts), strict=True))
    sizes = [next((n for n in axis if isinstance(n, int)), axis[0]) for axis in axes]
    sizes[joined] = sum(axes[joined], Number(0)).folded
    type, values = tensors.type_of(sizes, op.element), [part.value for part in parts]
    return [Tensor(rewrite.create("tensor.concat", values, [type], dim=f"{joined}").result, sizes)]


def _transpose(op: Op) -> list[Tensor]:
    (tensor,), order = op.tensors, list(op["perms"])
    loops = tensors.loops(tensor.rank)
    result = tensors.empty([tensor.sizes[axis] for axis in order], op.element)
    read = [loops[order.index(axis)] for axis in range(tensor.rank)]
    return [tensors.generic([(tensor, read)], (result, loops), tensor.rank, lambda x, _: x)]


def _reverse(op: Op) -> list[Tensor]:
    (tensor,), axis = op.tensors, op["axis"].value

    def element(at: list[ir.Value]) -> ir.Value:
        mirrored = Number(tensor.sizes[axis]) - 1 - at[axis]
        return tensor.at([*at[:axis], mirrored.folded, *at[axis + 1 :]])

    return [tensors.generate(tensor.sizes, op.element, element)]


def _tile(op: Op) -> list[Tensor]:
    (tensor,), (counts,) = op.tensors, op.shapes
    if any(is_same(count, _INFERRED) for count in counts):
        raise op.error("needs to know how many copies to make")
    axes = list(zip(tensor.sizes, counts, strict=True))

    def element(at: list[ir.Value]) -> ir.Value:
        pairs = zip(at, axes, strict=True)
        return tensor.at(
            [i if is_same(n, 1) else (Number(i) % size).folded for i, (size, n) in pairs]
        )

    return [tensors.generate([_product(axis) for axis in axes], op.element, element)]


def _gather(op: Op) -> list[Tensor]:
    rows, indices = op.tensors
    tensors.require_equal(op.name, (rows.sizes[0], indices.sizes[0]))

    def element(at: list[ir.Value]) -> ir.Value:
        return rows.at([at[0], to_index(indices.at(at[:2])), at[2]])

    return [tensors.generate([*indices.sizes, rows.sizes[2]], op.element, element)]


def _scatter(op: Op) -> list[Tensor]:
    """The specification lets no index repeat within a batch."""
    rows, indices, updates = op.tensors
    (batch, count), width = indices.sizes, rows.sizes[2]
    pairs = zip((*updates.sizes, rows.sizes[0]), (batch, count, width, batch), strict=True)
    tensors.require_equal(op.name, *pairs)

    def subscript(at: list[ir.Value]) -> ir.Value:
        return rewrite.select(rewrite.compare("eq", at[2], 0), at[0], to_index(indices.at(at[:2])))

    places = tensors.generate([batch, count, 2], ir.IndexType.get(), subscript)
    scatter = rewrite.create(
        "tensor.scatter",
        [updates.sized([batch, count, width]).value, rows.value, places.value],
        [rows.value.type],
        scatter_dims=ir.DenseI64ArrayAttr.get([0, 1]),
        unique=ir.UnitAttr.get(),
    )
    return [Tensor(scatter.result, rows.sizes)]


RULES: dict[str, Rule] = {
    "concat": _concat,
    "const": _constant,
    "gather": _gather,
    "identity": lambda op: op.tensors,
    "pad": lambda op: [tensors.padded(op.tensors[0], op.shapes[0], op.tensors[1].scalar())],
    "reshape": _reshape,
    "reverse": _reverse,
    "scatter": _scatter,
    "slice": _slice,
    "tile": _tile,
    "transpose": _transpose,
}
