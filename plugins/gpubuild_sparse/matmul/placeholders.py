"""Work on buffers that is placed while the program is still on tensors.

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

from gpubuild.api import frozen, rewrite
from gpubuild_sparse.builders.tensors import selection

_WORK = "gpubuild.sparse"


@frozen
class Work:
    kind: Literal["spmv", "spmm", "sddmm", "locate", "compress"]
    name: str
    """Of its kernel, and the stem of any others'."""
    type: str
    """Of the sparse matrix, whose parts are the first operands."""
    routes: Sequence[str] = ("kernels",)
    transposed: Sequence[bool] = ()
    prunes: bool = False


def defer(work: Work, inputs: Sequence[ir.Value], outputs: Sequence[ir.Value]) -> list[ir.Value]:
    """The new values of `outputs`."""
    ranks = [getattr(value.type, "rank", 0) for value in (*inputs, *outputs)]
    starts = list(itertools.accumulate(ranks, initial=0))
    maps = [selection(starts[-1], range(*span)) for span in itertools.pairwise(starts)]
    op = rewrite.create_generic(inputs, outputs, maps, range(starts[len(inputs)]))
    op.attributes[_WORK] = ir.StringAttr.get(json.dumps(asdict(work)))
    with ir.InsertionPoint(body := rewrite.add_body(op)):
        types = [output.type.element_type for output in outputs]
        reads_all = rewrite.create(
            "builtin.unrealized_conversion_cast", list(body.arguments), types
        )
        rewrite.create("linalg.yield", list(reads_all.results))
    return list(op.results)


def take_deferred(module: ir.Operation) -> Iterator[tuple[Work, list[ir.Value]]]:
    """Each piece of work and its operands, with the insertion point in its place."""
    for op in rewrite.find(module, "linalg.generic"):
        if _WORK in op.attributes:
            with rewrite.before(op):
                yield Work(**json.loads(op.attributes[_WORK].value)), list(op.operands)
            op.erase()
