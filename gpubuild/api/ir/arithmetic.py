"""Arithmetic on scalars and vectors. A Python number is a constant of the other operands' type."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api.ir.builders import constant, create
from gpubuild.api.ir.types import with_element

_PREDICATES = {
    "arith.cmpi": ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"),
    "arith.cmpf": (
        *("false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord"),
        *("ueq", "ugt", "uge", "ult", "ule", "une", "uno", "true"),
    ),
}


def compute(name: str, *operands: ir.Value | float) -> ir.Value:
    """An op whose operands and result have one type, like `math.fma`, or `addi` for `arith.addi`.

    Here and in `compare` and `select`, a Python number is a constant of the other operands' type.
    """
    values = _values(operands)
    return create(name if "." in name else f"arith.{name}", values, [values[0].type]).result


def compare(predicate: str, left: ir.Value | float, right: ir.Value | float) -> ir.Value:
    """An `arith.cmpi` or an `arith.cmpf`, with a predicate such as `slt` or `oeq`."""
    values = _values([left, right])
    type = values[0].type
    is_float = isinstance(getattr(type, "element_type", type), ir.FloatType)
    name = "arith.cmpf" if is_float else "arith.cmpi"
    number = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), _PREDICATES[name].index(predicate))
    result = with_element(type, ir.IntegerType.get_signless(1))
    return create(name, values, [result], predicate=number).result


def predicate_of(op: ir.Operation) -> str:
    """The predicate of an `arith.cmpi` or an `arith.cmpf`, as `compare` takes it."""
    return _PREDICATES[op.name][int(op.attributes["predicate"].value)]


def select(condition: ir.Value, chosen: ir.Value | float, otherwise: ir.Value | float) -> ir.Value:
    """An `arith.select`."""
    values = _values([chosen, otherwise])
    return create("arith.select", [condition, *values], [values[0].type]).result


def cast(name: str, value: ir.Value, element: ir.Type) -> ir.Value:
    """A cast of `arith`, like `extf`, unless there is nothing to change. A shape is kept."""
    type = with_element(value.type, element)
    return value if type == value.type else create(f"arith.{name}", [value], [type]).result


def convert_number(value: ir.Value, element: ir.Type, *, signed: bool = True) -> ir.Value:
    """Whichever casts lead from one integer, index or float type to another. A shape is kept."""
    source = getattr(value.type, "element_type", value.type)
    from_float, to_float = (isinstance(type, ir.FloatType) for type in (source, element))
    if source == element:
        return value
    if ir.IndexType.get() in (source, element):
        if from_float or to_float:
            word = convert_number(value, ir.IntegerType.get_signless(64), signed=signed)
            return convert_number(word, element, signed=signed)
        return cast("index_cast" if signed else "index_castui", value, element)
    sign = "s" if signed else "u"
    if from_float != to_float:
        return cast(f"{sign}itofp" if to_float else f"fpto{sign}i", value, element)
    if not to_float:
        return cast(f"ext{sign}i" if element.width > source.width else "trunci", value, element)
    if source.width == element.width:  # such as f16 and bf16
        return cast("truncf", cast("extf", value, ir.F32Type.get()), element)
    return cast("extf" if element.width > source.width else "truncf", value, element)


def _values(operands: Sequence[ir.Value | float]) -> list[ir.Value]:
    type = next(operand.type for operand in operands if isinstance(operand, ir.Value))
    return [each if isinstance(each, ir.Value) else constant(each, type) for each in operands]
