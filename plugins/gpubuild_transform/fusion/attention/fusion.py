"""Replacing each attention of a function with one `linalg.generic` around an `AttentionLoop`."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.kernel import ATTENTION, AttentionLoop
from gpubuild.api.rewrite import Number, compute, convert_number
from gpubuild_transform.fusion.attention.candidates import candidates_from, is_matmul
from gpubuild_transform.fusion.attention.expressions import Node, emit, emit_form
from gpubuild_transform.fusion.attention.patterns import Attention, Product, match

_SEQUENTIAL = ("func.func", "scf.for", "scf.while", "scf.if", "builtin.module")


def fuse_attention(function: ir.Operation) -> bool:
    """Returns whether there was any. The ops that it replaces are left, with no use."""
    replaced: set[ir.Operation] = set()
    assertions = rewrite.find(function, "cf.assert")
    for first in filter(is_matmul, rewrite.find(function)):
        if first in replaced or any(op.name not in _SEQUENTIAL for op in rewrite.ancestors(first)):
            continue
        if found := [*filter(None, map(match, reversed(candidates_from(first, assertions))))]:
            attention = max(found, key=lambda each: each.has_rows)
            _replace(attention)
            replaced |= attention.candidate.ops
    return bool(replaced)


def _replace(attention: Attention) -> None:
    root = attention.candidate.root
    with ir.InsertionPoint(root), attention.candidate.second.location:
        keys = Number(emit_form(attention.key_index.data, {}))

        def element(at: list[ir.Value]) -> ir.Value:
            return _epilogue(attention, at, keys, *_attend(attention, at, keys)[1:])

        result = rewrite.generate(rewrite.empty_like(root.operands[-1]), element)
    ATTENTION.set(result.owner.operation)
    root.result.replace_all_uses_with(result)


def _attend(attention: Attention, at: list[ir.Value], keys: Number) -> list[ir.Value]:
    point, dot = dict(zip(attention.variables, at, strict=True)), attention.dot

    def operands(key: ir.Value, channel: ir.Value) -> tuple[ir.Value, ir.Value]:
        values = point | {attention.key_index: key, attention.channel: channel}
        return emit(dot.left, values), emit(dot.right, values)

    def entry(key: ir.Value, total: ir.Value) -> tuple[ir.Value, ir.Value]:
        values = point | {attention.key_index: key}
        values[dot.node] = _finish(dot, total, values)
        return emit(attention.score, values), emit(attention.weighted.right, values)

    channels = attention.channel.data.constant
    return AttentionLoop.create(keys.folded, channels, operands, entry, attention.weight_type)


def _epilogue(
    attention: Attention, at: list[ir.Value], keys: Number, weights: ir.Value, total: ir.Value
) -> ir.Value:
    values = dict(zip(attention.variables, at, strict=True))
    mean = compute("mulf", total, compute("divf", 1, weights))  # a row has one reciprocal
    if attention.quotient is not None:
        values[attention.quotient] = convert_number(mean, attention.quotient.type)
        return emit(attention.result, values)
    # With no keys there is no division either.
    is_empty = rewrite.compare("oeq", weights, 0) if attention.is_safe else keys.equals(0)
    mean = mean if is_empty is False else rewrite.select(is_empty, total, mean)
    values[attention.weighted.node] = _finish(attention.weighted, mean, values)
    return emit(attention.result, values)


def _finish(matmul: Product, total: ir.Value, values: dict[Node, ir.Value]) -> ir.Value:
    """A matmul's element, from the sum of its products in f32."""
    if matmul.initial.number != 0:
        total = compute("addf", convert_number(emit(matmul.initial, values), total.type), total)
    return convert_number(total, matmul.node.type)
