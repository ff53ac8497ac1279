"""Matrix products and convolutions that share a kernel with the ops around them."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild.api.analysis import Effect
from gpubuild.api.rewrite import Flag
from gpubuild_parallel.builders import body_of, ops_of
from gpubuild_parallel.nests import Nest
from gpubuild_parallel.overlap import may_clash
from gpubuild_parallel.regions import is_passable, is_structured
from gpubuild_parallel.structured import Structured

_FUSED = "gpubuild.product"
_FUSABLE = "gpubuild.fusable"


def fused_name(op: ir.Operation) -> str | None:
    """For a generic that `fuse` made of a product, the name of the product's op."""
    return str(op.attributes[_FUSED].value) if _FUSED in op.attributes else None


def find_sum(nest: Nest) -> Nest:
    """Make the loops in the body of such a generic the reducing loops of its nest."""
    loops = [op for op in nest.ops if op.name == "scf.for"][:1]
    while loops and (first := ops_of(body_of(loops[-1]))[0]).name == "scf.for":
        loops.append(first)
    if loops and not any(rewrite.is_inside(op.operands[1], nest.root) for op in loops):
        nest.mark_reduction(loops)
    return nest


def partner_of(op: ir.Operation) -> ir.Operation | None:
    """On memrefs, the product after a fill, or the tail after a product, if it can join `op`."""
    is_fill = op.name == "linalg.fill"
    if not (is_fill or _is_fusable(op)) or (after := _next_work(op)) is None:
        return None
    memref = op.operands[-1]
    if not is_structured(after) or after.operands[-1] != memref:
        return None
    if is_fill:
        fits = op.operands[0].type == memref.type.element_type and _is_fusable(after)
        return after if fits else None
    if after.name == "linalg.fill":
        return None
    tail = Structured(after)
    own = [map for map, value in zip(tail.maps, after.operands, strict=True) if value == memref]
    # A tail is computed even where its result is dropped, so it must not be able to fail.
    is_safe = all(map(analysis.can_speculate, ops_of(body_of(after))))
    is_in_place = all(map == own[0] and map.is_permutation for map in own)
    is_single = tail.inputs == len(after.operands) - 1 and tail.is_regular()
    return after if is_safe and is_in_place and is_single else None


def _is_fusable(op: ir.Operation) -> bool:
    if _FUSABLE not in op.attributes:
        return False
    product = Structured(op)
    covers = product.maps[-1].is_projected_permutation
    return bool(covers and product.reduced and product.is_regular())


def _next_work(op: ir.Operation) -> ir.Operation | None:
    """The next op that may touch memory."""
    after = rewrite.next_op(op)
    while after is not None and is_passable(after, Effect.ALLOCATE | Effect.FAIL):
        after = rewrite.next_op(after)
    return after


def may_disturb(op: ir.Operation) -> Flag:
    """Emit a test of whether the output overlaps an input, but for a tail's reading it in place."""
    *inputs, output = op.operands
    if _FUSABLE not in op.attributes:
        inputs = [value for value in inputs if value != output]
    memrefs = (value for value in inputs if rewrite.is_memref(value.type))
    return rewrite.any_of(may_clash(memref, output, False) for memref in memrefs)


def start_from(nest: Nest, value: ir.Value) -> None:
    """Have a product's nest start from `value`, and not from its output's element."""
    rewrite.replace_op(nest.loops[0].operands[3].owner.operation, [value])


def end_with(nest: Nest, tail: ir.Operation, unless: Flag) -> None:
    """Have a product's nest store what `tail` makes of each sum."""
    store, structured = nest.ops[-1], Structured(tail)
    total, memref, *indices = store.operands
    at = {e.position: index for e, index in zip(structured.maps[-1].results, indices, strict=True)}
    held = {number: total for number, value in enumerate(tail.operands) if value == memref}
    with rewrite.before(store):
        (value,) = structured.body(at, held)
        store.operands[0] = value if unless is False else rewrite.select(unless, total, value)
