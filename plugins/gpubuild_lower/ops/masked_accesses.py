"""Masked loads and stores, element by element where LLVM's intrinsics cannot do them.

Those take the elements on the last axis of a memref to lie contiguously, and have one dimension.
"""

from __future__ import annotations

import functools
import itertools

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_lower import values

_INDEXED = ("vector.gather", "vector.scatter")
_COMPRESSED = ("vector.expandload", "vector.compressstore")
OPS = (*_INDEXED, *_COMPRESSED, "vector.maskedload", "vector.maskedstore")


def lacks_intrinsic(op: ir.Operation) -> bool:
    strides, _ = op.operands[0].type.get_strides_and_offset()
    return strides[-1:] not in ([], [1]) or (
        op.name in _COMPRESSED and op.operands[-1].type.rank > 1
    )


def scalarize(op: ir.Operation) -> None:
    """The last operands are the mask, and the stored vector or the pass-through."""
    memory, *others = op.operands
    base, shape = others[: memory.type.rank], others[-1].type.shape
    with rewrite.before(op):
        masks, elements = map(values.elements_of, others[-2:])
        indices = values.elements_of(others[-3]) if op.name in _INDEXED else []
        results, taken = [], rewrite.constant(0)
        for number, position in enumerate(itertools.product(*map(range, shape))):
            steps: list[rewrite.Index] = list(position)
            if indices:
                steps = [rewrite.cast("index_cast", indices[number], taken.type)]
            elif op.name in _COMPRESSED:
                steps[-1] = taken if position[-1] else 0
                count = rewrite.cast("index_castui", masks[number], taken.type)
                taken = rewrite.compute_index("addi", steps[-1], count)
            steps = [0] * (len(base) - len(steps)) + steps
            at = list(map(functools.partial(rewrite.compute_index, "addi"), base, steps))
            if len(op.results):
                results.append(_load(masks[number], memory, at, elements[number]))
            else:
                with rewrite.when(masks[number]):
                    rewrite.store(elements[number], memory, at)
        made = [rewrite.create("vector.from_elements", results, [t]) for t in op.results.types]
    rewrite.replace_op(op, [each.result for each in made])


def _load(mask: ir.Value, memory: ir.Value, at: list[rewrite.Index], other: ir.Value) -> ir.Value:
    arms = (lambda: [rewrite.load(memory, at)]), (lambda: [other])
    return rewrite.branch(mask, [other.type], *arms)[0]
