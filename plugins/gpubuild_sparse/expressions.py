"""Writing IR as Python expressions, at the current insertion point and location."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from mlir import ir

from gpubuild.api import rewrite

_PREDICATES = {"eq": 0, "ne": 1, "lt": 2, "le": 3}


@dataclass(frozen=True)
class Number:
    """A scalar value. Division and remainder are for numbers that are not negative."""

    value: ir.Value

    @property
    def type(self) -> ir.Type:
        return self.value.type

    def __add__(self, other: Operand) -> Number:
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
        return self._compare("lt", other)

    def __le__(self, other: Operand) -> Number:
        return self._compare("le", other)

    def equals(self, other: Operand) -> Number:
        return self._compare("eq", other)

    def differs(self, other: Operand) -> Number:
        return self._compare("ne", other)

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

    def _compare(self, name: str, other: Operand) -> Number:
        operands = [self.value, number(other, self.type).value]
        predicate = f"{_PREDICATES[name]} : i64"
        return Number(rewrite.create("arith.cmpi", operands, [bits(1)], predicate=predicate).result)


Operand = Number | int
Numbers = Sequence[Number]


@dataclass(frozen=True)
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
        if not self.value.type.is_dynamic_dim(axis):
            return number(self.value.type.shape[axis])
        dialect = "memref" if rewrite.is_memref(self.value.type) else "tensor"
        return make(f"{dialect}.dim", [self, number(axis)], ir.IndexType.get())

    def load(self, *indices: Operand) -> Number:
        name = "memref.load" if rewrite.is_memref(self.value.type) else "tensor.extract"
        return make(name, [self, *map(number, indices)], self.element)

    def index(self, at: Operand) -> Number:
        """A position or a coordinate, which is unsigned whatever its width."""
        return self.load(at).to(ir.IndexType.get())

    def store(self, value: Number, *indices: Operand) -> None:
        places = [number(index).value for index in indices]
        rewrite.create("memref.store", [value.value, self.value, *places])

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
    if isinstance(type, ir.FloatType):
        attribute = ir.FloatAttr.get(type, value)
        return Number(rewrite.create("arith.constant", (), [type], value=attribute).result)
    return Number(rewrite.constant(value, type))


def choose(condition: Number, chosen: Number, otherwise: Operand) -> Number:
    return make("arith.select", [condition, chosen, number(otherwise, chosen.type)], chosen.type)


def require(condition: Number, message: str) -> None:
    rewrite.create("cf.assert", [condition.value], msg=ir.StringAttr.get(message))


@contextmanager
def when(condition: Number) -> Iterator[None]:
    with ir.InsertionPoint(
        rewrite.create("scf.if", [condition.value], regions=2).regions[0].blocks.append()
    ):
        yield
        rewrite.create("scf.yield")


def branch(
    condition: Number,
    then: Callable[[], Numbers | None],
    otherwise: Callable[[], Numbers | None],
    types: Sequence[ir.Type] = (),
) -> list[Number]:
    """An `scf.if` with results of these types."""
    op = rewrite.create("scf.if", [condition.value], types, regions=2)
    for region, body in zip(op.regions, (then, otherwise), strict=True):
        with ir.InsertionPoint(region.blocks.append()):
            _yield(body())
    return [*map(Number, op.results)]


def loop(
    bounds: tuple[Operand, Operand, Operand],
    body: Callable[..., Numbers | None],
    carried: Numbers = (),
) -> list[Number]:
    """An `scf.for`. `body` takes the index and then the carried values, and gives the next ones."""
    types = [each.type for each in carried]
    operands = [number(each).value for each in (*bounds, *carried)]
    op = rewrite.create("scf.for", operands, types, regions=1)
    with ir.InsertionPoint(block := op.regions[0].blocks.append(ir.IndexType.get(), *types)):
        _yield(body(*map(Number, block.arguments)))
    return [*map(Number, op.results)]


def repeat(
    carried: Numbers, test: Callable[..., Number], body: Callable[..., Numbers]
) -> list[Number]:
    """An `scf.while`."""
    types = [each.type for each in carried]
    op = rewrite.create("scf.while", [each.value for each in carried], types, regions=2)
    with ir.InsertionPoint(block := op.regions[0].blocks.append(*types)):
        rewrite.create(
            "scf.condition", [test(*map(Number, block.arguments)).value, *block.arguments]
        )
    with ir.InsertionPoint(block := op.regions[1].blocks.append(*types)):
        _yield(body(*map(Number, block.arguments)))
    return [*map(Number, op.results)]


def _yield(values: Numbers | None) -> None:
    rewrite.create("scf.yield", [each.value for each in values or ()])
