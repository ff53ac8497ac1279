"""Fusion around matrix products and convolutions on tensors.

Linalg has no op for work before and after a reduction. So a product becomes a parallel generic that
sums in loops of its own and gathers its operands, and `derive-kernels` knows it by an attribute:

    linalg.generic {gpubuild.product = "matmul"} ins(%bias) outs(%result) {
      %sum = scf.for %k … iter_args(%total = %zero) { … tensor.extract %a[%i, %k] … }
      tail
    }
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_transform.structured import (
    PRODUCT,
    is_elementwise,
    is_product,
    is_sparse,
    rereads,
)

_EXTENSIONS = ("arith.extf", "arith.extsi", "arith.extui")
_VIEWS = ("tensor.expand_shape", "tensor.cast")
_SEQUENTIAL = ("func.func", "scf.for", "scf.while", "scf.if", "builtin.module")

_Point = Sequence[ir.Value]
_Reader = Callable[[ir.Value, _Point], ir.Value]


def absorb_operands(function: ir.Operation) -> None:
    """Products read through transposes, broadcasts and extensions, and start from any fill or bias.

    It comes before other fusion, which would bury an extension in the op that makes its input.
    """
    for op in rewrite.find(function):
        if _can_gather(op):
            *factors, start = map(_under_views, op.operands)
            if any(map(_is_moved, factors)) or _is_cheap_start(start):
                _gather(op)


def absorb_tails(function: ir.Operation) -> None:
    """An elementwise op that alone reads a product, and each element once, joins it."""
    for tail in rewrite.find(function, "linalg.generic"):
        if is_elementwise(tail) and not rewrite.find(tail, "scf.for"):
            for number, operand in enumerate(tail.operands):
                if (product := _product_for(tail, number)) is not None:
                    views = _views_of(operand)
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


def _views_of(value: ir.Value) -> list[ir.Operation]:
    views = []
    while (op := rewrite.defining_op(value)) is not None and op.name in _VIEWS:
        if not isinstance(op.operands[0].type, ir.RankedTensorType):
            break
        views.append(op)
        value = op.operands[0]
    return views


def _under_views(value: ir.Value) -> ir.Value:
    return views[-1].operands[0] if (views := _views_of(value)) else value


def _body(op: ir.Operation) -> tuple[list[ir.Value], list[ir.Operation]]:
    block = op.regions[0].blocks[0]
    return list(block.arguments), [inner.operation for inner in block.operations]


def _is_moved(value: ir.Value) -> bool:
    """Whether each element is one of another tensor, at most widened."""
    op = rewrite.defining_op(value)
    if op is None or op.name != "linalg.generic" or len(op.operands) != 2:
        return False
    if not is_elementwise(op) or not isinstance(op.operands[0].type, ir.RankedTensorType):
        return False
    (element, _), (*casts, end) = _body(op)
    for cast in casts:
        if cast.name not in _EXTENSIONS or cast.operands[0] != element:
            return False
        element = cast.result
    return bool(end.operands[0] == element)


def _is_cheap_start(value: ir.Value) -> bool:
    op = rewrite.defining_op(value)
    return op is not None and (op.name == "linalg.fill" or _is_moved(value) or _is_spare(op))


def _is_spare(op: ir.Operation) -> bool:
    """Whether it is elementwise, and its one user may as well do its work."""
    if op.name != "linalg.generic" or len(op.results) != 1 or not is_elementwise(op):
        return False
    users = rewrite.users(op.result)
    is_plain = not rewrite.find(op, "scf.for", "cf.assert")
    return is_plain and len(users) == 1 and users[0].block == op.block


def _product_for(tail: ir.Operation, number: int) -> ir.Operation | None:
    operand = tail.operands[number]
    op = rewrite.defining_op(_under_views(operand))
    if op is None or op.block != tail.block or len(op.results) != 1:
        return None
    if any(len(rewrite.users(each.result)) > 1 for each in (op, *_views_of(operand))):
        return None
    if not (PRODUCT in op.attributes or _can_gather(op)) or rereads(tail, number):
        return None
    results = rewrite.indexing_maps(tail)[number].results
    is_plain = all(isinstance(e, ir.AffineDimExpr | ir.AffineConstantExpr) for e in results)
    is_output = number >= len(tail.operands) - len(tail.results)
    return op if is_plain and not (is_output and _views_of(operand)) else None


def _gather(op: ir.Operation) -> ir.Operation:
    """Replace a linalg product by the generic that sums in loops."""
    maps, start = rewrite.indexing_maps(op), op.operands[-1]
    kept = [result.position for result in maps[-1].results]
    is_fresh = _is_cheap_start(_under_views(start))
    source = rewrite.defining_op(_under_views(start))
    with rewrite.before(op):
        lengths = {n: _length(op, n) for n in range(maps[0].n_dims) if n not in kept}
        zero, one = rewrite.constant(0), rewrite.constant(1)
        ends = [(n, rewrite.index_value(length)) for n, length in lengths.items() if length != 1]
        identity = ir.AffineMap.get_identity(len(kept))
        new = rewrite.create_generic([], [_empty_like(start) if is_fresh else start], [identity])
    new.attributes[PRODUCT] = ir.StringAttr.get(op.name.removeprefix("linalg."))

    def level(depth: int, total: ir.Value) -> ir.Value:
        if depth == len(ends):
            return _inline(op, [point[n] for n in sorted(point)], _read_moved, total)

        def turn(position: ir.Value, carried: list[ir.Value]) -> list[ir.Value]:
            point[ends[depth][0]] = position
            return [level(depth + 1, carried[0])]

        return rewrite.loop((zero, ends[depth][1], one), [total], turn)[0]

    with ir.InsertionPoint(body := rewrite.add_body(new)), op.location:
        here, total = _indices(len(kept)), body.arguments[0]
        point = dict.fromkeys(lengths, zero) | dict(zip(kept, here, strict=True))
        if is_fresh and source is not None:
            total = _element_of(source, _through_views(start, here), _read_moved)
        rewrite.create("linalg.yield", [level(0, total)])
    rewrite.replace_op(op, [new.result])
    return new


def _join(product: ir.Operation, tail: ir.Operation, number: int) -> None:
    """Compute the operand `number` of `tail` inside it."""
    maps, operands = rewrite.indexing_maps(tail), list(tail.operands)
    first, body = len(operands) - len(tail.results), tail.regions[0].blocks[0]
    with ir.InsertionPoint.at_block_begin(body), product.location:
        at = _through_views(operands[number], _apply(maps[number], _indices(maps[0].n_dims)))
        body.arguments[number].replace_all_uses_with(_element_of(product, at, rewrite.load))
    with ir.InsertionPoint(tail), product.location:
        if number < first:
            del operands[number], maps[number]
            body.erase_argument(number)
            first -= 1
        else:
            operands[number] = _empty_like(product.operands[-1], product.result.type)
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


def _empty_like(tensor: ir.Value, type: ir.Type | None = None) -> ir.Value:
    type = type or tensor.type
    axes = (axis for axis in range(type.rank) if type.is_dynamic_dim(axis))
    sizes = [rewrite.index_value(rewrite.size_of(tensor, axis)) for axis in axes]
    return rewrite.create("tensor.empty", sizes, [type]).result


def _indices(count: int) -> list[ir.Value]:
    types = [ir.IndexType.get()]
    return [
        rewrite.create("linalg.index", (), types, dim=f"{n} : i64").result for n in range(count)
    ]


def _apply(map: ir.AffineMap, point: _Point) -> list[ir.Value]:
    def value(result: ir.AffineExpr) -> ir.Value:
        if isinstance(result, ir.AffineDimExpr):
            return point[result.position]
        single = ir.AffineMapAttr.get(ir.AffineMap.get(len(point), 0, [result]))
        return rewrite.create("affine.apply", point, [ir.IndexType.get()], map=single).result

    return [value(result) for result in map.results]


def _through_views(tensor: ir.Value, at: _Point) -> _Point:
    """The subscripts of the same element in the tensor under its views."""
    for view in _views_of(tensor):
        if view.name == "tensor.expand_shape":
            given, type = iter(list(view.operands)[1:]), view.result.type
            stated = view.attributes["static_output_shape"]
            sizes = [next(given) if type.is_dynamic_size(n) else n for n in stated]
            merged = []
            for group in view.attributes["reassociation"]:
                position: rewrite.Index = 0
                for axis in (axis.value for axis in group):
                    position = rewrite.compute_index("muli", position, sizes[axis])
                    position = rewrite.compute_index("addi", position, at[axis])
                merged.append(rewrite.index_value(position))
            at = merged
    return at


def _read_moved(tensor: ir.Value, at: _Point) -> ir.Value:
    if not _is_moved(source := _under_views(tensor)):
        return rewrite.load(tensor, at)
    return _element_of(source.owner.operation, _through_views(tensor, at), _read_moved)


def _element_of(op: ir.Operation, at: _Point, read: _Reader) -> ir.Value:
    """Compute one element of an elementwise op's result."""
    loops = (result.position for result in rewrite.indexing_maps(op)[-1].results)
    point = dict(zip(loops, at, strict=True))
    return _inline(op, [point[n] for n in sorted(point)], read)


def _inline(
    op: ir.Operation, point: _Point, read: _Reader, total: ir.Value | None = None
) -> ir.Value:
    """Emit a linalg op's body for one point. `total` stands for the output's element."""
    arguments, (*ops, end) = _body(op)
    mapping = {} if total is None else {arguments[-1]: total}
    for argument, operand, map in zip(
        arguments, op.operands, rewrite.indexing_maps(op), strict=True
    ):
        if argument not in mapping and rewrite.users(argument):
            is_tensor = isinstance(operand.type, ir.RankedTensorType)
            mapping[argument] = read(operand, _apply(map, point)) if is_tensor else operand
    for index in rewrite.find(op, "linalg.index"):
        mapping[index.result] = point[index.attributes["dim"].value]
    for copy in rewrite.copy_here([o for o in ops if o.name != "linalg.index"], mapping):
        for index in rewrite.find(copy, "linalg.index"):
            rewrite.replace_op(index, [point[index.attributes["dim"].value]])
    return mapping.get(end.operands[0], end.operands[0])
