"""The lowerings of `vector` ops that no pass of MLIR has."""

from __future__ import annotations

import functools
import itertools
import math

from mlir import ir

from gpubuild.api import BuildError, rewrite
from gpubuild_lower import values

_DYNAMIC = -(2**63)
_PATTERNS = (
    "lower_masked_transfers",
    "transfer_permutation_patterns",
    'lower_multi_reduction lowering_strategy = "innerreduction"',
    "lower_scan",
)
PATTERN_OPS = tuple(
    f"vector.{name}"
    for name in ("mask", "multi_reduction", "scan", "transfer_read", "transfer_write")
)
ONE_DIMENSIONAL_OPS = (
    *("vector.scatter", "math.absi", "math.ctlz", "math.cttz"),
    *("arith.addui_extended", "arith.mulsi_extended", "arith.mului_extended"),
)
"""MLIR lowers these for no vector of more dimensions."""


def apply_patterns(module: ir.Operation) -> None:
    from mlir._mlir_libs._mlirTransformInterpreter import apply_named_sequence

    patterns = "\n".join(f"transform.apply_patterns.vector.{name}" for name in _PATTERNS)
    script = ir.Module.parse(f"""
        module attributes {{transform.with_named_sequence}} {{
          transform.named_sequence @lower(%root: !transform.any_op {{transform.readonly}}) {{
            transform.apply_patterns to %root {{ {patterns} }} : !transform.any_op
            transform.yield
          }}
        }}""")
    apply_named_sequence(module, script.body.operations[0], script.operation)


def refuse_scalable(op: ir.Operation, where: str) -> None:
    message = f"`{op.name}` needs scalable vectors, and there are none {where}"
    raise BuildError(message, at=op, help="give the vector a fixed size")


def is_scalable(op: ir.Operation) -> bool:
    types = (value.type for value in (*op.results, *op.operands))
    return op.name == "vector.vscale" or any(getattr(type, "scalable", False) for type in types)


def _has_rows(value: ir.Value) -> bool:
    return isinstance(value.type, ir.VectorType) and value.type.rank > 1


def needs_flattening(op: ir.Operation) -> bool:
    return _has_rows(op.operands[-1])


def flatten(op: ir.Operation) -> None:
    """Have an op that treats all elements alike work on vectors of one dimension."""

    def flat(type: ir.Type) -> ir.Type:
        return ir.VectorType.get([math.prod(type.shape)], type.element_type)

    def reshape(value: ir.Value, type: ir.Type) -> ir.Value:
        return rewrite.create("vector.shape_cast", [value], [type]).result

    with rewrite.before(op):
        operands = [reshape(v, flat(v.type)) if _has_rows(v) else v for v in op.operands]
        new = op.clone(ir.InsertionPoint(op)).operation
        for index, value in enumerate(operands):
            new.operands[index] = value
        for result in new.results:
            result.set_type(flat(result.type))
        results = [reshape(a, b.type) for a, b in zip(new.results, op.results, strict=True)]
    rewrite.replace_op(op, results)


def picks_row_late(op: ir.Operation) -> bool:
    """For a `vector.extract` or `vector.insert`. LLVM indexes only the last dimension that way."""
    vector = op.operands[op.name == "vector.insert"]
    return _DYNAMIC in list(op.attributes["static_position"])[: vector.type.rank - 1]


def select_row(op: ir.Operation) -> None:
    """Do it for each row that the op may mean, and select among the results."""
    count = 1 + (op.name == "vector.insert")
    data, given = list(op.operands)[:count], iter(list(op.operands)[count:])
    shape = data[-1].type.shape

    def at(position: list[ir.Value | int]) -> ir.Value:
        for axis, index in enumerate(position[: len(shape) - 1]):
            if isinstance(index, ir.Value):
                rows = [
                    at([*position[:axis], n, *position[axis + 1 :]]) for n in range(shape[axis])
                ]
                result = rows[0]
                for number, row in enumerate(rows[1:], 1):
                    result = values.select(values.compare("eq", index, number), row, result)
                return result
        static = ir.DenseI64ArrayAttr.get([n if isinstance(n, int) else _DYNAMIC for n in position])
        operands = [*data, *(n for n in position if isinstance(n, ir.Value))]
        return rewrite.create(op.name, operands, [op.result.type], static_position=static).result

    with rewrite.before(op):
        result = at([next(given) if n == _DYNAMIC else n for n in op.attributes["static_position"]])
    rewrite.replace_op(op, [result])


def spans_rows(op: ir.Operation) -> bool:
    """For a `vector.load` or `vector.store`: whether LLVM needs it split."""
    is_load = op.name == "vector.load"
    vector, memory = (op.result if is_load else op.operands[0]), op.operands[not is_load]
    return bool(vector.type.rank > 1 and vector.type != memory.type.element_type)


def split_rows(op: ir.Operation) -> None:
    is_load = op.name == "vector.load"
    vector, (memory, *start) = (
        (op.result, op.operands) if is_load else (op.operands[0], op.operands[1:])
    )
    *rows, length = vector.type.shape
    type = ir.VectorType.get([length], vector.type.element_type)
    with rewrite.before(op):
        loaded = rewrite.create("ub.poison", (), [vector.type]).result if is_load else vector
        for row in itertools.product(*map(range, rows)):
            offsets = [0] * (len(start) - len(row) - 1) + [*row, 0]
            place = [memory, *map(functools.partial(values.compute, "addi"), start, offsets)]
            position = ir.DenseI64ArrayAttr.get(list(row))
            if is_load:
                operands = [rewrite.create("vector.load", place, [type]).result, loaded]
                insert = rewrite.create(
                    "vector.insert", operands, [vector.type], static_position=position
                )
                loaded = insert.result
            else:
                part = rewrite.create("vector.extract", [vector], [type], static_position=position)
                rewrite.create("vector.store", [part.result, *place])
    rewrite.replace_op(op, [loaded] if is_load else [])


def widen_factors(op: ir.Operation) -> None:
    """Give the factors of a `vector.contract` the type that it sums in."""
    element = values.element_of(op.result.type)
    extension = "extf" if isinstance(element, ir.FloatType) else "extsi"
    with rewrite.before(op.parent if op.parent.name == "vector.mask" else op):
        for index in (0, 1):
            op.operands[index] = values.cast(extension, op.operands[index], element)


def is_unusual_contraction(op: ir.Operation) -> bool:
    """MLIR lowers only those that add."""
    return values.case_of(op.attributes["kind"]) != "add" and op.parent.name != "vector.mask"


def unroll_contraction(op: ir.Operation) -> None:
    axes = [
        [ir.AffineDimExpr(result).position for result in map.value.results]
        for map in op.attributes["indexing_maps"]
    ]
    shapes = [getattr(operand.type, "shape", []) for operand in op.operands]
    sizes = dict(zip(itertools.chain(*axes), itertools.chain(*shapes), strict=True))

    def by_position(operand: ir.Value, shape: list[int]) -> dict[tuple[int, ...], ir.Value]:
        is_vector = isinstance(operand.type, ir.VectorType)
        scalars = values.elements_of(operand) if is_vector else [operand]
        return dict(zip(itertools.product(*map(range, shape)), scalars, strict=True))

    with rewrite.before(op):
        left, right, totals = map(by_position, op.operands, shapes)
        for point in itertools.product(*(range(sizes[axis]) for axis in sorted(sizes))):
            i, j, k = (tuple(point[axis] for axis in used) for used in axes)
            product = values.combine("mul", left[i], right[j])
            totals[k] = values.combine(values.case_of(op.attributes["kind"]), totals[k], product)
        results = list(totals.values())
        if isinstance(op.result.type, ir.VectorType):
            results = [rewrite.create("vector.from_elements", results, [op.result.type]).result]
    rewrite.replace_op(op, results)
