"""Fusion of the ops that dequantize a matmul's operand, or pad it with zeros, into its body.

The schedule then does their work as it loads tiles. A reshape on the way becomes divisions in the
indexing maps, so that the matmul keeps its loops.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.analysis import Provenance
from gpubuild.api.kernel import FUSED_MATMUL
from gpubuild.api.rewrite import Number
from gpubuild_transform.fusion.elements import apply_map
from gpubuild_transform.fusion.matmul import can_fuse, name_of
from gpubuild_transform.fusion.op_kinds import is_elementwise, rereads

_RESHAPES = ("tensor.expand_shape", "tensor.collapse_shape", "tensor.cast")
_SCALAR_CODE = ("arith.", "affine.apply", "linalg.index", "linalg.yield", "tensor.extract")
_MOST_OPS, _MOST_PRODUCERS = 24, 3
_INTEGERS = ("i8", "i16", "i32", "i64")
_LEVELS = (*_INTEGERS, "f8E4M3FN", "f8E5M2")
_SCALES = ("f16", "bf16", "f32")


def fuse_operand_producers(function: ir.Operation) -> None:
    for op in [*filter(_sums_products, rewrite.find(function))]:
        # Each fusion keeps the other inputs in order, and puts the producer's after them.
        number, left, plain = 0, _MOST_PRODUCERS, len(op.operands) - 1
        while left and number < len(op.operands) - 1:
            if (new := _fuse(op, number, may_pad=number < plain)) is None:
                number += 1
            else:
                op, left, plain = new, left - 1, plain - (number < plain)


def pads_matmul(generic: ir.Operation) -> bool:
    """Whether it is padding that is read only by matmuls, into which it will be fused."""
    users = [(generic.results[0], user) for user in rewrite.users(generic.results[0])]
    return _is_padding(generic) and all(
        _sums_products(user) and value != user.operands[-1] for value, user in users
    )


def _sums_products(op: ir.Operation) -> bool:
    """As a pooling does not."""
    return can_fuse(op) and bool(rewrite.find(op, "arith.mulf", "arith.muli"))


def _is_padding(generic: ir.Operation) -> bool:
    """Whether it chooses between another tensor's element and zero, by subscripts alone."""
    *ops, end = rewrite.body_ops(generic)
    choice = rewrite.defining_op(end.operands[0], "scf.if")
    if choice is None or choice not in ops or len(generic.operands) > 1:
        return False
    (*inner, then), (*others, otherwise) = (rewrite.body_ops(r.blocks[0]) for r in choice.regions)
    read, zero = (rewrite.defining_op(side.operands[0]) for side in (then, otherwise))
    if read is None or read.name != "tensor.extract" or read not in inner or others:
        return False
    if str(read.result.type) not in (*_INTEGERS, *_SCALES, "f64"):
        return False
    if zero is None or zero.name != "arith.constant" or len(choice.results) > 1:
        return False
    linear = ("linalg.index", *(f"arith.{name}" for name in ("addi", "subi", "cmpi", "andi")))
    return (
        str(getattr(zero.attributes["value"], "value", None)) in ("0", "0.0")
        and all(op.name in linear for op in (*ops, *inner) if op not in (choice, read))
        and not any(map(Provenance().comes_from_data, list(read.operands)[1:]))
    )


def _is_dequantization(generic: ir.Operation) -> bool:
    """Whether it makes numbers from integers or fp8, and from less memory than it fills."""
    ops, element = rewrite.body_ops(generic), generic.result.type.element_type
    if len(ops) > _MOST_OPS or not all(op.name.startswith(_SCALAR_CODE) for op in ops):
        return False
    reads = []
    for number, argument in enumerate(rewrite.body_arguments(generic)[:-1]):
        if rewrite.users(argument) and hasattr(generic.operands[number].type, "shape"):
            reads.append((argument.type, rereads(generic, number)))
    for op in rewrite.find(generic, "tensor.extract"):
        if any(map(Provenance().comes_from_data, list(op.operands)[1:])):
            return False  # Its bounds are checked, which tiles cannot do.
        reads.append((op.result.type, True))
    if not all(str(type) in _LEVELS + _SCALES for type in (element, *(t for t, _ in reads))):
        return False
    is_less = all(repeats or type.width < element.width for type, repeats in reads)
    return is_less and any(str(type) in _LEVELS for type, _ in reads)


def _fuse(matmul: ir.Operation, number: int, may_pad: bool) -> ir.Operation | None:
    """Replace the matmul with one that computes this input, if it should."""
    operand, maps = matmul.operands[number], rewrite.indexing_maps(matmul)
    source = rewrite.source_through(operand, *_RESHAPES)
    producer = rewrite.defining_op(source, "linalg.generic")
    if producer is None or len(producer.results) != 1 or not is_elementwise(producer):
        return None
    *arguments, old_element = rewrite.body_arguments(producer)
    if rewrite.users(old_element) or any(rewrite.is_memref(v.type) for v in producer.operands):
        return None
    if (at := _through_reshapes(operand, list(maps[number].results))) is None:
        return None
    is_linear = not any(word in str(e) for e in at for word in ("floordiv", "mod"))
    if not (_is_dequantization(producer) or (may_pad and is_linear and _is_padding(producer))):
        return None

    *input_maps, output_map = rewrite.indexing_maps(producer)
    count, order = maps[0].n_dims, [result.position for result in output_map.results]
    loops = ir.AffineMap.get(count, 0, [at[order.index(n)] for n in range(len(at))])
    reads = [n for n, v in enumerate(arguments) if hasattr(producer.operands[n].type, "shape")]
    reads = [n for n in reads if rewrite.users(arguments[n])]
    kept = [n for n in range(len(maps) - 1) if n != number]
    inputs = [*(matmul.operands[n] for n in kept), *(producer.operands[n] for n in reads)]
    composed = [[e.compose(loops) for e in input_maps[n].results] for n in reads]
    new_maps = [*(maps[n] for n in kept), *(ir.AffineMap.get(count, 0, c) for c in composed)]
    operands = [*zip([*inputs, matmul.operands[-1]], [*new_maps, maps[-1]], strict=True)]
    if (axes := _loop_axes(operands)) is None:
        return None

    with rewrite.before(matmul):
        _require_fit(name_of(matmul), operand, maps[number], axes)
        own = [(source, order.index(n)) for n in range(len(at))]
        for n in reads if not is_linear else ():
            _require_fit("generic", producer.operands[n], input_maps[n], own)
        reduced = rewrite.reduction_loops(matmul)
        new = rewrite.create_generic(inputs, [matmul.operands[-1]], [*new_maps, maps[-1]], reduced)
        FUSED_MATMUL.put(new, name_of(matmul))
        with ir.InsertionPoint(body := rewrite.add_body(new)):
            olds = rewrite.body_arguments(matmul)
            taken = [*(olds[n] for n in kept), *(arguments[n] for n in reads), olds[-1]]
            mapping = dict(zip(arguments, producer.operands, strict=False))
            mapping |= zip(taken, body.arguments, strict=True)
            *ops, end = rewrite.body_ops(producer)
            indices = rewrite.find(producer, "linalg.index")
            point = apply_map(loops, [*map(rewrite.loop_index, range(count))]) if indices else []
            mapping |= {op.result: point[op.attributes["dim"].value] for op in indices}
            for copy in rewrite.copy_here([op for op in ops if op not in indices], mapping):
                for index in rewrite.find(copy, "linalg.index"):
                    rewrite.replace_op(index, [point[index.attributes["dim"].value]])
            mapping[olds[number]] = mapping.get(end.operands[0], end.operands[0])
            rewrite.copy_here(rewrite.body_ops(matmul), mapping)
    rewrite.replace_op(matmul, [new.result])
    return new


def _through_reshapes(tensor: ir.Value, at: list[ir.AffineExpr]) -> list[ir.AffineExpr] | None:
    """None if a subscript would be multiplied or divided by a dynamic size."""
    while (op := rewrite.defining_op(tensor, *_RESHAPES)) is not None:
        tensor = op.operands[0]
        if not isinstance(tensor.type, ir.RankedTensorType):
            return None
        if op.name == "tensor.cast":
            continue
        is_collapse = op.name == "tensor.collapse_shape"
        shape, new = (tensor if is_collapse else op.result).type.shape, []
        for number, group in enumerate(op.attributes["reassociation"]):
            axes = [axis.value for axis in group]
            if any(shape[axis] < 1 for axis in axes[1:]):
                return None
            strides = [math.prod(shape[n] for n in axes if n > axis) for axis in axes]
            if not is_collapse:
                terms = [at[axis] * stride for axis, stride in zip(axes, strides, strict=True)]
                new.append(sum(terms[1:], terms[0]))
                continue
            for axis, stride in zip(axes, strides, strict=True):
                digit = ir.AffineFloorDivExpr.get(at[number], ir.AffineConstantExpr.get(stride))
                is_first = all(shape[n] == 1 for n in axes if n < axis)
                new.append(digit if is_first and shape[axis] != 1 else digit % shape[axis])
        if len(new) != tensor.type.rank:
            return None
        at = new
    return at


def _loop_axes(
    operands: Sequence[tuple[ir.Value, ir.AffineMap]],
) -> list[tuple[ir.Value, int]] | None:
    """An axis that is as long as each loop. Linalg needs one, and that they all agree."""
    found: dict[int, list[tuple[ir.Value, int]]] = {}
    for tensor, map in operands:
        for axis, result in enumerate(map.results):
            if isinstance(result, ir.AffineDimExpr):
                found.setdefault(result.position, []).append((tensor, axis))
    sizes = (
        {tensor.type.shape[n] for tensor, n in axes if not tensor.type.is_dynamic_dim(n)}
        for axes in found.values()
    )
    if len(found) < operands[0][1].n_dims or any(len(each) > 1 for each in sizes):
        return None
    return [found[loop][0] for loop in sorted(found)]


def _require_fit(
    name: str, tensor: ir.Value, map: ir.AffineMap, axes: Sequence[tuple[ir.Value, int]]
) -> None:
    """Check the dynamic sizes of an operand that later steps will no longer see as it was."""
    if tensor.type.has_static_shape and not any(v.type.is_dynamic_dim(n) for v, n in axes):
        return
    extents = [Number(rewrite.size_of(*axis)) for axis in axes]
    lasts = apply_map(map, [(extent - 1).value for extent in extents])
    for axis, (result, last) in enumerate(zip(map.results, lasts, strict=True)):
        size, where = Number(rewrite.size_of(tensor, axis)), f"axis {axis} of its {tensor.type}"
        if isinstance(result, ir.AffineDimExpr):
            message = f"linalg.{name} needs the size of its other operands on {where}"
            rewrite.require(size.equals(extents[result.position]), message)
        else:
            fits = rewrite.any_of([Number(last).below(size), *(n.equals(0) for n in extents)])
            rewrite.require(fits, f"linalg.{name} is out of bounds on {where}")
