"""Building arithmetic at the insertion point. A Python number stands for a constant."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import TypeAlias

from mlir import ir

from gpubuild.api import rewrite

Operand: TypeAlias = ir.Value | int | float

_INTEGER_TESTS = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
_FLOAT_TESTS = {"oeq": 1, "oge": 3, "olt": 4, "uno": 14}


def integer(width: int) -> ir.Type:
    return ir.IntegerType.get_signless(width)


def element_of(type: ir.Type) -> ir.Type:
    return type.element_type if isinstance(type, ir.VectorType) else type


def shaped_like(type: ir.Type, element: ir.Type) -> ir.Type:
    return ir.VectorType.get(type.shape, element) if isinstance(type, ir.VectorType) else element


def number(value: float, type: ir.Type) -> ir.Value:
    """A constant; for a vector type, in every element."""
    element = element_of(type)
    if isinstance(element, ir.FloatType):
        attribute = ir.FloatAttr.get(element, float(value))
    else:
        attribute = ir.Attribute.parse(f"{int(value) % 2 ** width_of(element)} : {element}")
    if isinstance(type, ir.VectorType):
        attribute = ir.DenseElementsAttr.get_splat(type, attribute)
    return rewrite.create("arith.constant", (), [type], value=attribute).result


def width_of(type: ir.Type) -> int:
    """The bits of a scalar, or of a vector's element."""
    return int(getattr(element_of(type), "width", 64))


def _values(operands: Sequence[Operand]) -> list[ir.Value]:
    type = next(operand.type for operand in operands if isinstance(operand, ir.Value))
    return [o if isinstance(o, ir.Value) else number(o, type) for o in operands]


def compute(name: str, *operands: Operand) -> ir.Value:
    """An op whose operands and result have one type. By default it is one of `arith`."""
    values = _values(operands)
    return rewrite.create(name if "." in name else f"arith.{name}", values, [values[0].type]).result


def combine(kind: str, left: ir.Value, right: ir.Value) -> ir.Value:
    """By a kind of reduction of `gpu` or `vector`, such as `add` or `maxsi`."""
    if kind in ("add", "mul", "and", "or", "xor"):
        kind += "f" if isinstance(element_of(left.type), ir.FloatType) else "i"
    return compute(kind, left, right)


def compare(test: str, left: Operand, right: Operand) -> ir.Value:
    values, is_float = _values([left, right]), test in _FLOAT_TESTS
    predicate = _FLOAT_TESTS[test] if is_float else _INTEGER_TESTS.index(test)
    return rewrite.create(
        "arith.cmpf" if is_float else "arith.cmpi",
        values,
        [shaped_like(values[0].type, integer(1))],
        predicate=ir.IntegerAttr.get(integer(64), predicate),
    ).result


def select(condition: ir.Value, chosen: Operand, otherwise: Operand) -> ir.Value:
    values = _values([chosen, otherwise])
    return rewrite.create("arith.select", [condition, *values], [values[0].type]).result


def cast(name: str, value: ir.Value, element: ir.Type) -> ir.Value:
    """One of the casts of `arith`, unless there is nothing to change."""
    type = shaped_like(value.type, element)
    return value if type == value.type else rewrite.create(f"arith.{name}", [value], [type]).result


def resize(value: ir.Value, width: int) -> ir.Value:
    """An unsigned integer in another width."""
    return cast("extui" if width > width_of(value.type) else "trunci", value, integer(width))


def to_bits(value: ir.Value, width: int) -> ir.Value:
    """The bits of an integer, index or float, in an integer that is at least as wide."""
    name = "index_cast" if isinstance(element_of(value.type), ir.IndexType) else "bitcast"
    return resize(cast(name, value, integer(width_of(value.type))), width)


def from_bits(bits: ir.Value, element: ir.Type) -> ir.Value:
    name = "index_cast" if isinstance(element, ir.IndexType) else "bitcast"
    return cast(name, resize(bits, width_of(element)), element)


def elements_of(vector: ir.Value) -> list[ir.Value]:
    """In row-major order."""
    return [
        rewrite.create(
            "vector.extract",
            [vector],
            [vector.type.element_type],
            static_position=ir.DenseI64ArrayAttr.get(list(position)),
        ).result
        for position in itertools.product(*map(range, vector.type.shape))
    ]


def for_each_element(function: Callable[..., ir.Value], *operands: ir.Value) -> ir.Value:
    """Apply a function of scalars to scalars, or to vectors of one shape."""
    if not isinstance(operands[0].type, ir.VectorType):
        return function(*operands)
    results = [function(*scalars) for scalars in zip(*map(elements_of, operands), strict=True)]
    type = shaped_like(operands[0].type, results[0].type)
    return rewrite.create("vector.from_elements", results, [type]).result


def when(condition: ir.Value) -> ir.InsertionPoint:
    """An `scf.if`, and the place in it for what happens when `condition` is true."""
    branch = rewrite.create("scf.if", [condition], regions=2)
    with ir.InsertionPoint(branch.regions[0].blocks.append()):
        return ir.InsertionPoint(rewrite.create("scf.yield"))


def repeat(
    start: Sequence[ir.Value],
    test: Callable[..., ir.Value],
    step: Callable[..., Sequence[ir.Value]],
) -> list[ir.Value]:
    """An `scf.while` that applies `step` to the values for as long as `test` holds of them."""
    types = [value.type for value in start]
    loop = rewrite.create("scf.while", start, types, regions=2)
    head, body = (region.blocks.append(*types) for region in loop.regions)
    with ir.InsertionPoint(head):
        rewrite.create("scf.condition", [test(*head.arguments), *head.arguments])
    with ir.InsertionPoint(body):
        rewrite.create("scf.yield", step(*body.arguments))
    return list(loop.results)


def call(name: str, operands: Sequence[ir.Value], results: Sequence[ir.Type]) -> ir.Operation:
    """Call a function that is defined elsewhere, and declare it if the module has not."""
    op = rewrite.create("func.call", operands, results, callee=ir.FlatSymbolRefAttr.get(name))
    module = module_of(op)
    if name not in ir.SymbolTable(module):
        type = ir.FunctionType.get([operand.type for operand in operands], list(results))
        rewrite.declare(module, f"func.func private @{name}{type}")
    return op


def module_of(op: ir.Operation) -> ir.Operation:
    return next(outer for outer in rewrite.ancestors(op) if outer.name.endswith(".module"))


def case_of(attribute: ir.Attribute) -> str:
    """The case of an enum attribute, which prints as `#gpu<shuffle_mode up>`."""
    return str(attribute).rstrip(">").replace("<", " ").split()[-1]
