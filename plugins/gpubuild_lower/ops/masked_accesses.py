"""Masked loads and stores, element by element where LLVM's intrinsics cannot do them.

Those take the elements on the last axis of a memref to lie side by side, and have one dimension.
"""

from __future__ import annotations

import functools
import itertools

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_lower import values

_INDEXED = ("vector.gather", "vector.scatter")
_PACKED = ("vector.expandload", "vector.compressstore")
OPS = (*_INDEXED, *_PACKED, "vector.maskedload", "vector.maskedstore")


def is_beyond_llvm(op: ir.Operation) -> bool:
    strides, _ = op.operands[0].type.get_strides_and_offset()
    return strides[-1:] not in ([], [1]) or (op.name in _PACKED and op.operands[-1].type.rank > 1)


def scalarize(op: ir.Operation) -> None:
    """The last operands are the mask, and what is stored or stands in for what is not loaded."""
    memory, *others = op.operands
    base, shape = others[: memory.type.rank], others[-1].type.shape
    with rewrite.before(op):
        masks, elements = map(values.elements_of, others[-2:])
        picks = values.elements_of(others[-3]) if op.name in _INDEXED else []
        results, taken = [], rewrite.constant(0)
        for number, position in enumerate(itertools.product(*map(range, shape))):
            steps: list[rewrite.Index] = list(position)
            if picks:
                steps = [rewrite.cast("index_cast", picks[number], taken.type)]
            elif op.name in _PACKED:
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
    return rewrite.branch(mask, [other.type], lambda: [rewrite.load(memory, at)], lambda: [other])[
        0
    ]
