"""Writing IR as Python expressions, at the current insertion point and location."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from mlir import ir

from gpubuild.api import frozen, rewrite


@frozen
class Number:
    """A scalar value. Division and remainder are for numbers that are not negative."""

    value: ir.Value

    @property
    def type(self) -> ir.Type:
        return self.value.type

    def __add__(self, other: Operand) -> Number:
        if isinstance(self.type, ir.ComplexType):
            return make("complex.add", [self, number(other, self.type)], self.type)
        return self.apply("addf" if isinstance(self.type, ir.FloatType) else "addi", other)

    def __mul__(self, other: Operand) -> Number:
        return self.apply("mulf" if isinstance(self.type, ir.FloatType) else "muli", other)

    def __sub__(self, other: Operand) -> Number:
        return self.apply("subi", other)

    def __floordiv__(self, other: Operand) -> Number:
        return self.apply("divui", other)

    def __mod__(self, other: Operand) -> Number:
        return self.apply("remui", other)

    def __and__(self, other: Operand) -> Number:
        return self.apply("andi", other)

    def __or__(self, other: Operand) -> Number:
        return self.apply("ori", other)

    def __lt__(self, other: Operand) -> Number:
        return self._compare("slt", other)

    def __le__(self, other: Operand) -> Number:
        return self._compare("sle", other)

    def equals(self, other: Operand) -> Number:
        return self._compare("eq", other)

    def differs(self, other: Operand) -> Number:
        return self._compare("ne", other)

    def is_nonzero(self) -> Number:
        if isinstance(self.type, ir.ComplexType):
            return make("complex.neq", [self, number(0, self.type)], bits(1))
        return self._compare("une" if isinstance(self.type, ir.FloatType) else "ne", 0)

    def times_checked(self, other: Number) -> Number:
        """For sizes, whose product must be one too."""
        most = number((1 << 63) - 1) // other.apply("maxui", 1)
        require(self.is_below(most + 1), "the tensor has too many elements")
        return self * other

    def is_below(self, limit: Operand) -> Number:
        """And not negative."""
        return self._compare("ult", limit)

    def at_most(self, other: Operand) -> Number:
        return self.apply("minsi", other)

    def in_units_of(self, unit: Operand) -> Number:
        """Rounded up."""
        return (self + unit - 1) // unit

    def plus_product(self, left: Number, right: Number) -> Number:
        if isinstance(self.type, ir.FloatType):
            return make("math.fma", [left, right, self], self.type)
        return self + left * right

    def apply(self, name: str, other: Operand) -> Number:
        return make(f"arith.{name}", [self, number(other, self.type)], self.type)

    def to(self, type: ir.Type, *, signed: bool = False) -> Number:
        """As another float type, or another integer type."""
        if type == self.type:
            return self
        if isinstance(type, ir.IndexType) or isinstance(self.type, ir.IndexType):
            return make("arith.index_castui", [self], type)
        if isinstance(type, ir.FloatType):
            return make(
                "arith.extf" if type.width > self.type.width else "arith.truncf", [self], type
            )
        widening = "arith.extsi" if signed else "arith.extui"
        return make(widening if type.width > self.type.width else "arith.trunci", [self], type)

    def _compare(self, predicate: str, other: Operand) -> Number:
        return Number(rewrite.compare(predicate, self.value, number(other, self.type).value))


Operand = Number | int
Numbers = Sequence[Number]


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

    def size(self, axis: int = 0) -> Number:
        return Number(rewrite.index_value(rewrite.size_of(self.value, axis)))

    def load(self, *indices: Operand) -> Number:
        return Number(rewrite.load(self.value, values_of(*map(number, indices))))

    def index(self, at: Operand) -> Number:
        """A position or a coordinate, which is unsigned whatever its width."""
        return self.load(at).to(ir.IndexType.get())

    def store(self, value: Number, *indices: Operand) -> None:
        rewrite.store(value.value, self.value, values_of(*map(number, indices)))

    def add_atomically(self, value: Number, *indices: Operand) -> None:
        self.update_atomically(0 if isinstance(self.element, ir.FloatType) else 1, value, *indices)

    def update_atomically(self, kind: int, value: Number, *indices: Operand) -> None:
        operands = [value.value, self.value, *(number(index).value for index in indices)]
        rewrite.create("memref.atomic_rmw", operands, [self.element], kind=f"{kind} : i64")


def bits(width: int) -> ir.Type:
    return ir.IntegerType.get_signless(width)


def values_of(*operands: Number | Array) -> list[ir.Value]:
    return [operand.value for operand in operands]


def make(name: str, operands: Sequence[Number | Array], type: ir.Type) -> Number:
    return Number(rewrite.create(name, values_of(*operands), [type]).result)


def number(value: Operand, type: ir.Type | None = None) -> Number:
    """A constant, by default an `index`. A Number stays as it is."""
    if isinstance(value, Number):
        return value
    if isinstance(type, ir.ComplexType):
        halves = ir.ArrayAttr.get([ir.FloatAttr.get(type.element_type, n) for n in (value, 0)])
        return Number(rewrite.create("complex.constant", (), [type], value=halves).result)
    return Number(rewrite.constant(value, type))


def choose(condition: Number, chosen: Number, otherwise: Operand) -> Number:
    return make("arith.select", [condition, chosen, number(otherwise, chosen.type)], chosen.type)


def require(condition: Number, message: str) -> None:
    rewrite.require(condition.value, message)


def call_runtime(
    name: str, arguments: Sequence[Number | Array], results: Sequence[ir.Type]
) -> list[Number]:
    """Call a C function, which takes a memref by its descriptor's address."""
    operands, callee = values_of(*arguments), ir.FlatSymbolRefAttr.get(name)
    call = rewrite.create("func.call", operands, results, callee=callee)
    module = next(op for op in rewrite.ancestors(call) if op.name == "builtin.module")
    if name not in ir.SymbolTable(module):
        type = ir.FunctionType.get([value.type for value in operands], list(results))
        by_address = any(isinstance(argument, Array) for argument in arguments)
        attributes = "attributes {llvm.emit_c_interface}" if by_address else ""
        rewrite.declare(module, f"func.func private @{name}{type} {attributes}")
    return [*map(Number, call.results)]


def when(condition: Number) -> AbstractContextManager[None]:
    return rewrite.when(condition.value)


def branch(
    condition: Number,
    then: Callable[[], Numbers | None],
    otherwise: Callable[[], Numbers | None],
    types: Sequence[ir.Type] = (),
) -> list[Number]:
    """An `scf.if` with results of these types."""
    results = rewrite.branch(condition.value, types, _on_values(then), _on_values(otherwise))
    return [*map(Number, results)]


def loop(
    bounds: tuple[Operand, Operand, Operand],
    body: Callable[..., Numbers | None],
    carried: Numbers = (),
) -> list[Number]:
    """An `scf.for`. `body` takes the index and then the carried values, and gives the next ones."""
    start, end, step = values_of(*map(number, bounds))
    turn, initial = _on_values(body), values_of(*carried)
    results = rewrite.loop((start, end, step), initial, lambda at, rest: turn(at, *rest))
    return [*map(Number, results)]


def repeat(
    carried: Numbers, test: Callable[..., Number], body: Callable[..., Numbers]
) -> list[Number]:
    """An `scf.while`."""
    results = rewrite.repeat(
        values_of(*carried), lambda *now: test(*map(Number, now)).value, _on_values(body)
    )
    return [*map(Number, results)]


def _on_values(body: Callable[..., Numbers | None]) -> Callable[..., list[ir.Value]]:
    return lambda *values: values_of(*(body(*map(Number, values)) or ()))
