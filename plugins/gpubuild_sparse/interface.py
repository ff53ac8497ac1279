"""The `describe-parts` step, which tells `link` which arguments and results are sparse parts."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from mlir import ir

from gpubuild.api import Symbol, ValueType
from gpubuild.api.rewrite import is_sparse
from gpubuild_sparse.formats.storage import Storage


def with_parts_described(symbol: Symbol) -> Symbol:
    declared = ir.Type.parse(symbol.declared)
    return replace(
        symbol,
        arguments=_described(symbol.arguments, declared.inputs),
        results=_described(symbol.results, declared.results),
    )


def _described(flat: tuple[ValueType, ...], declared: Iterable[ir.Type]) -> tuple[ValueType, ...]:
    values, described = iter(flat), []
    for type in declared:
        if is_sparse(type):
            about = Storage.of(type).about
            described += [
                replace(next(values), sparse=about, part=n) for n in range(len(about.parts))
            ]
        elif str(type).startswith("tensor<"):
            described.append(replace(next(values), text=str(type)))
        else:
            described.append(next(values))
    return tuple(described)
