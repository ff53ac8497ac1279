"""The lowerings of `vector` ops that no pass of MLIR has."""

from __future__ import annotations

import itertools
import math

from mlir import ir

from gpubuild.api import BuildError, codegen, rewrite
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
ROW_OPS = ("vector.load", "vector.store", "vector.maskedload", "vector.maskedstore")
ONE_DIMENSIONAL_OPS = (
    *("vector.scatter", "math.absi", "math.fma", "math.ctlz", "math.cttz"),
    *("arith.addui_extended", "arith.mulsi_extended", "arith.mului_extended"),
)
"""These are lowered only for vectors of one dimension."""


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
    raise BuildError(message, at=op, help="make it in a step that runs before `legalize`")


def is_scalable(op: ir.Operation) -> bool:
    types = (value.type for value in (*op.results, *op.operands))
    return op.name == "vector.vscale" or any(getattr(type, "scalable", False) for type in types)


def refuse_wide_operands(assembly: ir.Operation) -> None:
    """Host code is built for any machine of its kind, and LLVM would end the process."""
    for type in (value.type for value in (*assembly.operands, *assembly.results)):
        if isinstance(type, ir.VectorType) and math.prod(type.shape) * values.width_of(type) > 128:
            message = f"`{assembly.name}` needs a register for {type}, and the host's have 128 bits"
            raise BuildError(message, at=assembly, help="write it with the vector dialect")


def _has_rows(value: ir.Value) -> bool:
    return isinstance(value.type, ir.VectorType) and value.type.rank > 1


def needs_flattening(op: ir.Operation) -> bool:
    type = op.operands[-1].type
    return isinstance(type, ir.VectorType) and type.rank != 1


def flatten(op: ir.Operation) -> None:
    """Have an op that treats all elements alike work on vectors of one dimension."""

    def flat(type: ir.Type) -> ir.Type:
        return ir.VectorType.get([math.prod(type.shape)], type.element_type)

    def reshape(value: ir.Value, type: ir.Type) -> ir.Value:
        return rewrite.create("vector.shape_cast", [value], [type]).result

    with rewrite.before(op):
        operands = [
            reshape(v, flat(v.type)) if isinstance(v.type, ir.VectorType) else v
            for v in op.operands
        ]
        new = op.clone(ir.InsertionPoint(op)).operation
        for index, value in enumerate(operands):
            new.operands[index] = value
        for result in new.results:
            result.set_type(flat(result.type))
        results = [reshape(a, b.type) for a, b in zip(new.results, op.results, strict=True)]
    rewrite.replace_op(op, results)


def has_dynamic_row(op: ir.Operation) -> bool:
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
                    result = rewrite.select(rewrite.compare("eq", index, number), row, result)
                return result
        static = ir.DenseI64ArrayAttr.get([n if isinstance(n, int) else _DYNAMIC for n in position])
        operands = [*data, *(n for n in position if isinstance(n, ir.Value))]
        return rewrite.create(op.name, operands, [op.result.type], static_position=static).result

    with rewrite.before(op):
        result = at([next(given) if n == _DYNAMIC else n for n in op.attributes["static_position"]])
    rewrite.replace_op(op, [result])


def spans_rows(op: ir.Operation) -> bool:
    """For one of ROW_OPS: whether LLVM needs it split."""
    memory = next(value for value in op.operands if rewrite.is_memref(value.type))
    vectors = (*op.results, *op.operands)
    return any(_has_rows(value) and value.type != memory.type.element_type for value in vectors)


def split_rows(op: ir.Operation) -> None:
    whole = next(value.type for value in (*op.results, *op.operands) if _has_rows(value))
    axes = [n for n, value in enumerate(op.operands) if isinstance(value.type, ir.IndexType)]

    def row_type(type: ir.Type) -> ir.Type:
        return ir.VectorType.get(type.shape[-1:], type.element_type)

    with rewrite.before(op):
        loaded = [rewrite.create("ub.poison", (), [whole]).result for _ in op.results]
        for row in itertools.product(*map(range, whole.shape[:-1])):
            at, operands = ir.DenseI64ArrayAttr.get(list(row)), list(op.operands)
            for n, value in enumerate(operands):
                if _has_rows(value):
                    types = [row_type(value.type)]
                    part = rewrite.create("vector.extract", [value], types, static_position=at)
                    operands[n] = part.result
            for n, offset in zip(axes[-whole.rank :], row, strict=False):
                operands[n] = rewrite.compute("addi", operands[n], offset)
            part = rewrite.create(op.name, operands, [row_type(whole) for _ in loaded])
            if loaded:
                operands = [part.result, *loaded]
                insert = rewrite.create("vector.insert", operands, [whole], static_position=at)
                loaded = [insert.result]
    rewrite.replace_op(op, loaded)


def extend_operands(op: ir.Operation) -> None:
    """Give the operands of a `vector.contract` the type of its accumulator."""
    element = values.element_of(op.result.type)
    extension = "extf" if isinstance(element, ir.FloatType) else "extsi"
    with rewrite.before(op.parent if op.parent.name == "vector.mask" else op):
        for index in (0, 1):
            op.operands[index] = rewrite.cast(extension, op.operands[index], element)


def has_other_kind(op: ir.Operation) -> bool:
    """Whether a `vector.contract` combines by anything but `add`, the one kind that MLIR lowers."""
    return codegen.case_of(op, "kind") != "add"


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

    whole = op.parent if op.parent.name == "vector.mask" else op
    lengths = [sizes[axis] for axis in sorted(sizes)]
    with rewrite.before(whole):
        left, right, accumulators = map(by_position, op.operands, shapes)
        masks = by_position(whole.operands[0], lengths) if whole != op else {}
        for point in itertools.product(*map(range, lengths)):
            i, j, k = (tuple(point[axis] for axis in used) for used in axes)
            old, product = accumulators[k], values.combine("mul", left[i], right[j])
            combined = values.combine(codegen.case_of(op, "kind"), old, product)
            accumulators[k] = rewrite.select(masks[point], combined, old) if masks else combined
        results = list(accumulators.values())
        if isinstance(op.result.type, ir.VectorType):
            results = [rewrite.create("vector.from_elements", results, [op.result.type]).result]
    rewrite.replace_op(whole, results)
