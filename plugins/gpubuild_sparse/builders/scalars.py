"""Scalars and arrays with Python's operators, and control flow over them.

Unlike `rewrite.Number`, a scalar may have any type, and nothing folds.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from functools import reduce

from mlir import ir

from gpubuild.api import frozen, rewrite


@frozen
class Scalar:
    """A scalar value. Division and remainder are for numbers that are not negative."""

    value: ir.Value

    @property
    def type(self) -> ir.Type:
        return self.value.type

    def __add__(self, other: Operand) -> Scalar:
        if isinstance(self.type, ir.ComplexType):
            return emit("complex.add", [self, scalar(other, self.type)], self.type)
        return self.apply("addf" if isinstance(self.type, ir.FloatType) else "addi", other)

    def __mul__(self, other: Operand) -> Scalar:
        return self.apply("mulf" if isinstance(self.type, ir.FloatType) else "muli", other)

    def __sub__(self, other: Operand) -> Scalar:
        return self.apply("subi", other)

    def __floordiv__(self, other: Operand) -> Scalar:
        return self.apply("divui", other)

    def __mod__(self, other: Operand) -> Scalar:
        return self.apply("remui", other)

    def __and__(self, other: Operand) -> Scalar:
        return self.apply("andi", other)

    def __or__(self, other: Operand) -> Scalar:
        return self.apply("ori", other)

    def __lt__(self, other: Operand) -> Scalar:
        return self._compare("slt", other)

    def __le__(self, other: Operand) -> Scalar:
        return self._compare("sle", other)

    def equals(self, other: Operand) -> Scalar:
        return self._compare("eq", other)

    def differs(self, other: Operand) -> Scalar:
        return self._compare("ne", other)

    def is_nonzero(self) -> Scalar:
        if isinstance(self.type, ir.ComplexType):
            return emit("complex.neq", [self, scalar(0, self.type)], bits(1))
        return self._compare("une" if isinstance(self.type, ir.FloatType) else "ne", 0)

    def is_below(self, limit: Operand) -> Scalar:
        """Whether it is in `range(limit)`."""
        return self._compare("ult", limit)

    def at_most(self, other: Operand) -> Scalar:
        return self.apply("minsi", other)

    def ceil_div(self, unit: Operand) -> Scalar:
        return (self + unit - 1) // unit

    def fma(self, left: Scalar, right: Scalar) -> Scalar:
        if isinstance(self.type, ir.FloatType):
            return emit("math.fma", [left, right, self], self.type)
        return self + left * right

    def apply(self, name: str, other: Operand) -> Scalar:
        return emit(f"arith.{name}", [self, scalar(other, self.type)], self.type)

    def to(self, type: ir.Type, *, signed: bool = False) -> Scalar:
        return Scalar(rewrite.convert_number(self.value, type, signed=signed))

    def _compare(self, predicate: str, other: Operand) -> Scalar:
        return Scalar(rewrite.compare(predicate, self.value, scalar(other, self.type).value))


Operand = Scalar | int
Scalars = Sequence[Scalar]


@frozen
class Array:
    """A memref, or a tensor that is only read."""

    value: ir.Value

    @property
    def element(self) -> ir.Type:
        return self.value.type.element_type

    @property
    def rank(self) -> int:
        return int(self.value.type.rank)

    def size(self, axis: int = 0) -> Scalar:
        return Scalar(rewrite.index_value(rewrite.size_of(self.value, axis)))

    def load(self, *indices: Operand) -> Scalar:
        return Scalar(rewrite.load(self.value, values_of(*map(scalar, indices))))

    def index(self, at: Operand) -> Scalar:
        """A position or a coordinate, which is unsigned whatever its width."""
        return self.load(at).to(ir.IndexType.get())

    def store(self, value: Scalar, *indices: Operand) -> None:
        rewrite.store(value.value, self.value, values_of(*map(scalar, indices)))

    def add_atomically(self, value: Scalar, *indices: Operand) -> None:
        self.update_atomically(0 if isinstance(self.element, ir.FloatType) else 1, value, *indices)

    def update_atomically(self, kind: int, value: Scalar, *indices: Operand) -> None:
        operands = [value.value, self.value, *values_of(*map(scalar, indices))]
        rewrite.create("memref.atomic_rmw", operands, [self.element], kind=f"{kind} : i64")


def bits(width: int) -> ir.Type:
    return ir.IntegerType.get_signless(width)


def values_of(*operands: Scalar | Array) -> list[ir.Value]:
    return [operand.value for operand in operands]


def emit(name: str, operands: Sequence[Scalar | Array], type: ir.Type) -> Scalar:
    return Scalar(rewrite.create(name, values_of(*operands), [type]).result)


def scalar(value: Operand, type: ir.Type | None = None) -> Scalar:
    """A constant, by default an `index`. A Scalar stays as it is."""
    if isinstance(value, Scalar):
        return value
    if isinstance(type, ir.ComplexType):
        halves = ir.ArrayAttr.get([ir.FloatAttr.get(type.element_type, n) for n in (value, 0)])
        return Scalar(rewrite.create("complex.constant", (), [type], value=halves).result)
    return Scalar(rewrite.constant(value, type))


def boolean(value: bool) -> Scalar:
    return scalar(value, bits(1))


def all_of(conditions: Iterable[Scalar]) -> Scalar:
    return reduce(Scalar.__and__, conditions, boolean(True))


def any_of(conditions: Iterable[Scalar]) -> Scalar:
    return reduce(Scalar.__or__, conditions, boolean(False))


def select(condition: Scalar, chosen: Scalar, otherwise: Operand) -> Scalar:
    return emit("arith.select", [condition, chosen, scalar(otherwise, chosen.type)], chosen.type)


def require(condition: Scalar, message: str) -> None:
    rewrite.require(condition.value, message)


def call_runtime(
    name: str, arguments: Sequence[Scalar | Array], results: Sequence[ir.Type]
) -> list[Scalar]:
    """Call a C function, which takes a memref by its descriptor's address."""
    operands, callee = values_of(*arguments), ir.FlatSymbolRefAttr.get(name)
    call = rewrite.create("func.call", operands, results, callee=callee)
    module = next(op for op in rewrite.ancestors(call) if op.name == "builtin.module")
    if name not in ir.SymbolTable(module):
        type = ir.FunctionType.get([value.type for value in operands], list(results))
        by_address = any(isinstance(argument, Array) for argument in arguments)
        attributes = "attributes {llvm.emit_c_interface}" if by_address else ""
        rewrite.declare(module, f"func.func private @{name}{type} {attributes}")
    return [*map(Scalar, call.results)]


def when(condition: Scalar) -> AbstractContextManager[None]:
    return rewrite.when(condition.value)


def branch(
    condition: Scalar,
    then: Callable[[], Scalars | None],
    otherwise: Callable[[], Scalars | None],
    types: Sequence[ir.Type] = (),
) -> list[Scalar]:
    """An `scf.if` with results of these types."""
    results = rewrite.branch(condition.value, types, _on_values(then), _on_values(otherwise))
    return [*map(Scalar, results)]


def loop(
    bounds: tuple[Operand, Operand, Operand],
    body: Callable[..., Scalars | None],
    carried: Scalars = (),
) -> list[Scalar]:
    """An `scf.for`. `body` takes the index and then the carried values, and gives the next ones."""
    start, end, step = values_of(*map(scalar, bounds))
    iteration, initial = _on_values(body), values_of(*carried)
    results = rewrite.loop((start, end, step), initial, lambda at, rest: iteration(at, *rest))
    return [*map(Scalar, results)]


def repeat(
    carried: Scalars, test: Callable[..., Scalar], body: Callable[..., Scalars]
) -> list[Scalar]:
    """An `scf.while`."""
    results = rewrite.repeat(
        values_of(*carried), lambda *now: test(*map(Scalar, now)).value, _on_values(body)
    )
    return [*map(Scalar, results)]


def _on_values(body: Callable[..., Scalars | None]) -> Callable[..., list[ir.Value]]:
    return lambda *values: values_of(*(body(*map(Scalar, values)) or ()))
