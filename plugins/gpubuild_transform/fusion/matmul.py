"""Fusion around matrix products and convolutions on tensors.

Linalg has no op for work before and after a reduction. So a product becomes a parallel generic that
sums in loops of its own and gathers its operands, and `derive-kernels` knows it by an attribute:

    linalg.generic {gpubuild.product = "matmul"} ins(%bias) outs(%result) {
      %sum = scf.for %k … iter_args(%total = %zero) { … tensor.extract %a[%i, %k] … }
      tail
    }
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_transform.fusion.elements import (
    apply,
    element_of,
    indices,
    inline,
    is_moved,
    is_widened,
    read_moved,
    through_views,
    under_views,
    views_of,
)
from gpubuild_transform.fusion.op_kinds import (
    PRODUCT,
    is_elementwise,
    is_product,
    is_sparse,
    rereads,
)

_SEQUENTIAL = ("func.func", "scf.for", "scf.while", "scf.if", "builtin.module")


def absorb_operands(function: ir.Operation) -> None:
    """Products read through transposes, broadcasts and extensions, and start from any fill or bias.

    It comes before other fusion, which would bury an extension in the op that makes its input.
    """
    for op in rewrite.find(function):
        if _can_gather(op):
            *factors, start = map(under_views, op.operands)
            if any(is_moved(f) or is_widened(f) for f in factors) or _is_cheap_start(start):
                _gather(op)


def absorb_tails(function: ir.Operation) -> None:
    """An elementwise op that alone reads a product, and each element once, joins it."""
    for tail in rewrite.find(function, "linalg.generic"):
        if is_elementwise(tail) and not rewrite.find(tail, "scf.for"):
            for number, operand in enumerate(tail.operands):
                if (product := _product_for(tail, number)) is not None:
                    views = views_of(operand)
                    product = product if PRODUCT in product.attributes else _gather(product)
                    _join(product, tail, number)
                    for spent in (*views, product):
                        spent.erase()
                    break


def _can_gather(op: ir.Operation) -> bool:
    if not op.name.startswith("linalg.") or len(op.results) != 1 or not len(op.regions):
        return False
    if not all(isinstance(value.type, ir.RankedTensorType) for value in op.operands):
        return False
    if not is_product(op) or is_sparse(op) or rewrite.find(op, "linalg.index"):
        return False
    is_on_host = all(outer.name in _SEQUENTIAL for outer in rewrite.ancestors(op))
    kept = rewrite.indexing_maps(op)[-1]
    return is_on_host and kept.is_projected_permutation and len(kept.results) > 0


def _is_cheap_start(value: ir.Value) -> bool:
    op = rewrite.defining_op(value)
    if op is None:
        return False
    return op.name in ("linalg.fill", "arith.constant") or is_moved(value) or _is_spare(op)


def _is_spare(op: ir.Operation) -> bool:
    """Whether it is elementwise, and its one user may as well do its work."""
    if op.name != "linalg.generic" or len(op.results) != 1 or not is_elementwise(op):
        return False
    users = rewrite.users(op.result)
    is_plain = not rewrite.find(op, "scf.for", "cf.assert")
    return is_plain and len(users) == 1 and users[0].block == op.block


def _product_for(tail: ir.Operation, number: int) -> ir.Operation | None:
    operand = tail.operands[number]
    op = rewrite.defining_op(under_views(operand))
    if op is None or op.block != tail.block or len(op.results) != 1:
        return None
    if any(len(rewrite.users(each.result)) > 1 for each in (op, *views_of(operand))):
        return None
    if not (PRODUCT in op.attributes or _can_gather(op)) or rereads(tail, number):
        return None
    results = rewrite.indexing_maps(tail)[number].results
    is_plain = all(isinstance(e, ir.AffineDimExpr | ir.AffineConstantExpr) for e in results)
    is_output = number >= len(tail.operands) - len(tail.results)
    return op if is_plain and not (is_output and views_of(operand)) else None


def _gather(op: ir.Operation) -> ir.Operation:
    """Replace a linalg product by the generic that sums in loops."""
    maps, start = rewrite.indexing_maps(op), op.operands[-1]
    kept = [result.position for result in maps[-1].results]
    is_fresh = _is_cheap_start(under_views(start))
    source = rewrite.defining_op(under_views(start))
    with rewrite.before(op):
        lengths = {n: _length(op, n) for n in range(maps[0].n_dims) if n not in kept}
        zero, one = rewrite.constant(0), rewrite.constant(1)
        ends = [(n, rewrite.index_value(length)) for n, length in lengths.items() if length != 1]
        identity = ir.AffineMap.get_identity(len(kept))
        new = rewrite.create_generic(
            [], [rewrite.empty_like(start) if is_fresh else start], [identity]
        )
    new.attributes[PRODUCT] = ir.StringAttr.get(op.name.removeprefix("linalg."))

    def level(depth: int, total: ir.Value) -> ir.Value:
        if depth == len(ends):
            return inline(op, [point[n] for n in sorted(point)], read_moved, total)

        def turn(position: ir.Value, carried: list[ir.Value]) -> list[ir.Value]:
            point[ends[depth][0]] = position
            return [level(depth + 1, carried[0])]

        return rewrite.loop((zero, ends[depth][1], one), [total], turn)[0]

    with ir.InsertionPoint(body := rewrite.add_body(new)), op.location:
        here, total = indices(len(kept)), body.arguments[0]
        point = dict.fromkeys(lengths, zero) | dict(zip(kept, here, strict=True))
        if source is not None and source.name == "arith.constant":
            total = rewrite.load(start, here)
        elif is_fresh and source is not None:
            total = element_of(source, through_views(start, here), read_moved)
        rewrite.create("linalg.yield", [level(0, total)])
    rewrite.replace_op(op, [new.result])
    return new


def _join(product: ir.Operation, tail: ir.Operation, number: int) -> None:
    """Compute the operand `number` of `tail` inside it."""
    maps, operands = rewrite.indexing_maps(tail), list(tail.operands)
    first, body = len(operands) - len(tail.results), tail.regions[0].blocks[0]
    with ir.InsertionPoint.at_block_begin(body), product.location:
        at = through_views(operands[number], apply(maps[number], indices(maps[0].n_dims)))
        body.arguments[number].replace_all_uses_with(element_of(product, at, rewrite.load))
    with ir.InsertionPoint(tail), product.location:
        if number < first:
            del operands[number], maps[number]
            body.erase_argument(number)
            first -= 1
        else:
            operands[number] = rewrite.empty_like(product.operands[-1], product.result.type)
        new = rewrite.create_generic(operands[:first], operands[first:], maps)
    new.attributes[PRODUCT] = product.attributes[PRODUCT]
    body.append_to(new.regions[0])
    rewrite.replace_op(tail, list(new.results))


def _length(op: ir.Operation, loop: int) -> rewrite.Index:
    places = [
        (operand.type.is_dynamic_dim(axis), number, axis)
        for number, (operand, map) in enumerate(
            zip(op.operands, rewrite.indexing_maps(op), strict=True)
        )
        for axis, result in enumerate(map.results)
        if isinstance(result, ir.AffineDimExpr) and result.position == loop
    ]
    _, number, axis = min(places)
    return rewrite.size_of(op.operands[number], axis)
