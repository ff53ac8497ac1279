"""Placeholders for the kernels and calls that can be written only after bufferization.

A launch that writes a tensor's buffer would be hidden from bufferization, which could then neither
do it in place nor keep it from overwriting a tensor in use. So until the `memref` stage has
bufferized, a `linalg.generic` with the same inputs and outputs holds its place.
"""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Literal

from mlir import ir

from gpubuild.api import BuildError, frozen, rewrite
from gpubuild.api.kernel import Tag
from gpubuild_sparse.builders.tensors import projection

_PLACEHOLDER, _BODY = Tag("sparse", str), Tag("sparse_body", bool)
_CAST = "builtin.unrealized_conversion_cast"


@frozen
class Placeholder:
    kind: Literal["spmv", "spmm", "sddmm", "locate", "compress"]
    name: str
    """Of its kernel, and the stem of any others'."""
    type: str
    """Of the sparse matrix, whose parts are the first operands."""
    routes: Sequence[str] = ("kernels",)
    transposed: Sequence[bool] = ()
    prunes: bool = False


def create_placeholder(
    placeholder: Placeholder, inputs: Sequence[ir.Value], outputs: Sequence[ir.Value]
) -> list[ir.Value]:
    """The new values of `outputs`."""
    ranks = [getattr(value.type, "rank", 0) for value in (*inputs, *outputs)]
    starts = list(itertools.accumulate(ranks, initial=0))
    maps = [projection(starts[-1], range(*span)) for span in itertools.pairwise(starts)]
    op = rewrite.create_generic(inputs, outputs, maps, range(starts[len(inputs)]))
    _PLACEHOLDER.put(op, json.dumps(asdict(placeholder)))
    with ir.InsertionPoint(body := rewrite.add_body(op)):
        types = [output.type.element_type for output in outputs]
        reads_all = rewrite.create(_CAST, list(body.arguments), types)
        _BODY.set(reads_all)
        rewrite.create("linalg.yield", list(reads_all.results))
    return list(op.results)


def take_placeholders(module: ir.Operation) -> Iterator[tuple[Placeholder, list[ir.Value]]]:
    """Each placeholder and its operands, with the insertion point in its place."""
    for op in rewrite.find(module, "linalg.generic"):
        if (text := _PLACEHOLDER.get(op)) is not None:
            with rewrite.before(op):
                yield Placeholder(**json.loads(text)), list(op.operands)
            op.erase()
    for op in rewrite.find(module, _CAST):
        if _BODY.is_on(op):
            help = "order it before the `sparse` stage, or after the step `expand-products`"
            raise BuildError("a pass has rewritten this sparse computation", at=op, help=help)
