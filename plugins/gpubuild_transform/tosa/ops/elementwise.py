"""The ops that compute each element of their result from one element of each operand."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.rewrite import compare, compute, select
from gpubuild_transform.tosa import scalars
from gpubuild_transform.tosa.conversion import Op, Rule
from gpubuild_transform.tosa.scalars import arithmetic, convert, integer
from gpubuild_transform.tosa.tensors import Tensor, broadcast, require_equal

_Body = Callable[..., ir.Value]

_ON_FLOATS: dict[str, str | _Body] = {
    **{n: f"math.{n}" for n in ("ceil", "cos", "erf", "exp", "floor", "log", "rsqrt", "sin")},
    "abs": "math.absf",
    "add": "addf",
    "pow": "math.powf",
    "sub": "subf",
    "tanh": "math.tanh",
    "reciprocal": lambda x: compute("divf", 1, x),
    "sigmoid": lambda x: compute(
        "divf", 1, compute("addf", compute("math.exp", compute("negf", x)), 1)
    ),
}
_ON_INTEGERS: dict[str, str | _Body] = {
    **{f"{k}_{n}": f"{n}i" for k in ("bitwise", "logical") for n in ("and", "or", "xor")},
    **dict.fromkeys(("bitwise_not", "logical_not"), lambda x: compute("xori", x, -1)),
    "abs": "math.absi",
    "add": "addi",
    "clz": "math.ctlz",
    "intdiv": "divsi",
    "sub": "subi",
    "logical_left_shift": "shli",
    "logical_right_shift": "shrui",
}
_PREDICATES = {"equal": "eq", "greater": "gt", "greater_equal": "ge"}


def _map(op: Op, body: _Body, tensors: Sequence[Tensor] | None = None) -> list[Tensor]:
    return [broadcast(op.name, op.tensors if tensors is None else tensors, op.element, body)]


def _plain(op: Op) -> list[Tensor]:
    name, first = op.name.removeprefix("tosa."), op.tensors[0]
    if name == "abs" and first.is_unsigned:
        return [first]
    if (body := (_ON_FLOATS if first.is_float else _ON_INTEGERS).get(name)) is None:
        raise op.error(f"is not defined for {first.element}")
    return _map(op, (lambda *values: compute(body, *values)) if isinstance(body, str) else body)


def _compare(op: Op) -> list[Tensor]:
    predicate, first = _PREDICATES[op.name.removeprefix("tosa.")], op.tensors[0]
    if first.is_float or predicate != "eq":
        predicate = ("o" if first.is_float else "u" if first.is_unsigned else "s") + predicate
    return _map(op, lambda left, right: compare(predicate, left, right))


def extremum(op: Op, kind: str) -> str:
    """The op of `arith` for the `max` or `min` of the elements of the first operand."""
    if op.tensors[0].is_float:
        return kind + ("numf" if op.has_case("nan_mode", "IGNORE") else "imumf")
    return kind + ("ui" if op.tensors[0].is_unsigned else "si")


def _clamp(op: Op) -> list[Tensor]:
    def body(value: ir.Value) -> ir.Value:
        raised = compute(extremum(op, "max"), value, op["min_val"].value)
        return compute(extremum(op, "min"), raised, op["max_val"].value)

    return _map(op, body)


def _shift_right(op: Op) -> list[Tensor]:
    def body(value: ir.Value, shift: ir.Value) -> ir.Value:
        result = compute("shrsi", value, shift)
        if not op["round"].value:
            return result
        lost = compute("andi", value, compute("shrui", compute("shli", 1, shift), 1))
        return compute("addi", result, convert(compare("ne", lost, 0), value.type, True))

    if op.tensors[0].is_float:
        raise op.error(f"is not defined for {op.element}")
    return _map(op, body)


def _multiply(op: Op) -> list[Tensor]:
    *operands, shift = op.tensors

    def body(*values: ir.Value) -> ir.Value:
        pairs = zip(values, operands, strict=True)
        left, right = (convert(value, op.element, t.is_unsigned) for value, t in pairs)
        if operands[0].is_float or shift.splat == 0:
            return arithmetic("mul", left, right)
        return convert(scalars.scale(left, right, shift.scalar()), op.element)

    return _map(op, body, operands)


def _negate(op: Op) -> list[Tensor]:
    tensor, *zeros = op.tensors

    def body(value: ir.Value) -> ir.Value:
        if tensor.is_float:
            return compute("negf", value)
        wide = integer(32 if tensor.element.width <= 16 else 64)
        terms = (value, *(zero.scalar() for zero in zeros))
        value, before, after = (convert(term, wide, tensor.is_unsigned) for term in terms)
        result = compute("subi", compute("addi", before, after), value)
        return scalars.saturate(result, op.element, tensor.is_unsigned)

    return _map(op, body, [tensor])


def _cast(op: Op) -> list[Tensor]:
    (tensor,), type = op.tensors, op.element

    def body(value: ir.Value) -> ir.Value:
        if type == integer(1):
            return compare("une" if tensor.is_float else "ne", value, 0)
        if tensor.is_float and not isinstance(type, ir.FloatType):
            return scalars.round_to_integer(value, type)
        return convert(value, type, tensor.is_unsigned)

    return [tensor] if type == tensor.element else _map(op, body)


def _rescale(op: Op) -> list[Tensor]:
    tensor, multipliers, shifts, before, after = op.tensors
    if tensor.is_float or isinstance(op.element, ir.FloatType):
        raise op.error("is defined only for integers")
    from_unsigned = op["input_unsigned"].value or tensor.is_unsigned
    to_unsigned = op["output_unsigned"].value or op.element.is_unsigned
    length = tensor.sizes[-1] if op["per_channel"].value else 1
    require_equal(op.name, *((each.sizes[0], length) for each in (multipliers, shifts)))

    def body(value: ir.Value, multiplier: ir.Value, shift: ir.Value) -> ir.Value:
        terms = (convert(term, integer(64), from_unsigned) for term in (value, before.scalar()))
        rounds_twice = op.has_case("rounding_mode", "DOUBLE")
        result = scalars.scale(compute("subi", *terms), multiplier, shift, rounds_twice)
        result = compute("addi", result, convert(after.scalar(), integer(64), to_unsigned))
        return scalars.saturate(result, op.element, to_unsigned)

    if not tensor.rank:
        return _map(op, lambda x: body(x, multipliers.scalar(), shifts.scalar()), [tensor])
    return _map(op, body, [tensor, multipliers.sized([length]), shifts.sized([length])])


def _apply_scale(op: Op) -> Sequence[Tensor | ir.Value]:
    type = op.operation.result.type

    def body(value: ir.Value, multiplier: ir.Value, shift: ir.Value) -> ir.Value:
        result = scalars.scale(value, multiplier, shift, op.has_case("rounding_mode", "DOUBLE"))
        return convert(result, getattr(type, "element_type", type))

    is_tensor = isinstance(type, ir.RankedTensorType | ir.UnrankedTensorType)
    return _map(op, body) if is_tensor else [body(*op.operation.operands)]


def _look_up(op: Op) -> list[Tensor]:
    """An 8-bit value has an entry of its own. One of 16 bits lies between two."""
    (tensor, table), word = op.tensors, integer(32)
    if tensor.is_float or table.is_float or (width := tensor.element.width) not in (8, 16):
        raise op.error("is defined only for integers of 8 and 16 bits")
    fits = rewrite.compare_indices("uge", table.sizes[0], count := 256 if width == 8 else 513)
    rewrite.require(fits, f"{op.name} needs a table of {count} entries")

    def entry(position: ir.Value) -> ir.Value:
        return convert(table.at([scalars.to_index(position)]), word, table.is_unsigned)

    def body(value: ir.Value) -> ir.Value:
        lowest, _ = scalars.limits(tensor.element, tensor.is_unsigned)
        position = compute("subi", convert(value, word, tensor.is_unsigned), lowest)
        if width == 8:
            return convert(entry(position), op.element)
        below = compute("shrui", position, 7)
        base, next = entry(below), entry(compute("addi", below, 1))
        rise = compute("muli", compute("subi", next, base), compute("andi", position, 127))
        return convert(compute("addi", compute("shli", base, 7), rise), op.element)

    return _map(op, body, [tensor])


RULES: dict[str, Rule] = {
    **dict.fromkeys((*_ON_FLOATS, *_ON_INTEGERS), _plain),
    **dict.fromkeys(_PREDICATES, _compare),
    "apply_scale": _apply_scale,
    "arithmetic_right_shift": _shift_right,
    "cast": _cast,
    "clamp": _clamp,
    "maximum": lambda op: _map(op, lambda *pair: compute(extremum(op, "max"), *pair)),
    "minimum": lambda op: _map(op, lambda *pair: compute(extremum(op, "min"), *pair)),
    "mul": _multiply,
    "negate": _negate,
    "rescale": _rescale,
    "select": lambda op: _map(op, select),
    "table": _look_up,
}
