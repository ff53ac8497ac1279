"""Matrix products and convolutions that share a kernel with the ops around them."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import Flag
from gpubuild_parallel.control import body_of, ops_of
from gpubuild_parallel.nests import Nest
from gpubuild_parallel.overlap import may_clash
from gpubuild_parallel.regions import is_structured
from gpubuild_parallel.structured import Structured

_FUSED = "gpubuild.product"
_FUSABLE = "gpubuild.fusable"
# A tail is computed even where its result is dropped, so it must not be able to fail.
_SAFE = ("arith.", "math.", "linalg.index", "linalg.yield")
_UNSAFE = ("divsi", "divui", "remsi", "remui", "ipowi")
_HARMLESS = ("arith.", "memref.dim", "memref.alloc", "memref.get_global")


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
    names = [inner.name for inner in ops_of(body_of(after))]
    is_safe = all(name.startswith(_SAFE) and not name.endswith(_UNSAFE) for name in names)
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
    ops = ops_of(op.block)
    for after in ops[ops.index(op) + 1 :]:
        is_view = len(after.results) > 0 and rewrite.view_source(after.results[0]) is not None
        if not is_view and (len(after.regions) or not after.name.startswith(_HARMLESS)):
            return after
    return None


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
