"""Matrix products and convolutions that share a kernel with the ops around them."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_parallel.control import body_of, ops_of
from gpubuild_parallel.nests import Nest
from gpubuild_parallel.regions import is_structured
from gpubuild_parallel.structured import Structured

_FUSED = "gpubuild.product"
_HARMLESS = ("arith.", "memref.dim", "memref.alloc", "memref.get_global")


def fused_name(op: ir.Operation) -> str | None:
    """For a generic that `fuse` made of a product, the name of the product's op."""
    return str(op.attributes[_FUSED].value) if _FUSED in op.attributes else None


def find_sum(nest: Nest) -> None:
    """Make the loops in the body of such a generic the reducing loops of its nest."""
    loops = [op for op in nest.ops if op.name == "scf.for"][:1]
    while loops and (first := ops_of(body_of(loops[-1]))[0]).name == "scf.for":
        loops.append(first)
    if loops and not any(rewrite.is_inside(op.operands[1], nest.root) for op in loops):
        nest.mark_reduction(loops)


def product_after(fill: ir.Operation) -> Structured | None:
    """The product on memrefs that starts from what `fill` writes, if nothing comes between."""
    value, memref = fill.operands
    ops = ops_of(fill.block)
    for op in ops[ops.index(fill) + 1 :]:
        if op.name.startswith(_HARMLESS) and not len(op.regions):
            continue
        if len(op.results) == 1 and rewrite.view_source(op.result) is not None:
            continue
        if not is_structured(op) or len(op.operands) != 3 or op.operands[2] != memref:
            return None
        structured = Structured(op)
        covers = structured.maps[2].is_projected_permutation and structured.is_regular()
        is_plain = all(inner.name.startswith("arith.") for inner in rewrite.find(op)[:-2])
        fits = structured.inputs == 2 and value.type == memref.type.element_type
        return structured if covers and is_plain and fits and structured.reduced else None
    return None


def start_from(nest: Nest, value: ir.Value) -> None:
    """Have the nest of such a product start from `value`, and not from its output's element."""
    rewrite.replace_op(nest.loops[0].operands[3].owner.operation, [value])
