"""Arithmetic, on scalars and elementwise on tensors and vectors."""

import operator

import numpy as np

from ..values import BITS, PRECISION, defined, exact_limit, fit, listed, require, unsigned
from .registry import rule


def truncated(x, y):
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


SIGNED = {
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "andi": operator.and_,
    "ori": operator.or_,
    "xori": operator.xor,
    "maxsi": max,
    "minsi": min,
    "divsi": truncated,
    "remsi": lambda x, y: x - truncated(x, y) * y,
    "floordivsi": operator.floordiv,
    "ceildivsi": lambda x, y: -(-x // y),
    "shli": operator.lshift,
    "shrsi": operator.rshift,
}
UNSIGNED = {
    "maxui": max,
    "minui": min,
    "divui": operator.floordiv,
    "remui": operator.mod,
    "ceildivui": lambda x, y: -(-x // y),
    "shrui": operator.rshift,
}
FLOATING = {
    "addf": operator.add,
    "subf": operator.sub,
    "mulf": operator.mul,
    "maximumf": max,
    "minimumf": min,
    "maxnumf": max,
    "minnumf": min,
}
DIVISIONS = ("divsi", "remsi", "floordivsi", "ceildivsi", "divui", "remui", "ceildivui")
SHIFTS = ("shli", "shrsi", "shrui")
ORDERS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


def meaning(name, element):
    """Of a binary op of `arith`."""
    if name in UNSIGNED:
        function = UNSIGNED[name]
        return lambda x, y: fit(function(unsigned(x, element), unsigned(y, element)), element)
    function = FLOATING.get(name) or SIGNED[name]
    return lambda x, y: fit(function(x, y), element)


def pointwise(function, *arrays):
    require(len({array.shape for array in arrays}) == 1)
    columns = (defined(array).ravel().tolist() for array in arrays)
    return np.array(list(map(function, *columns)), np.int64).reshape(arrays[0].shape)


def lifted(b, text, function, operands, element=None):
    """An elementwise op, whose operands are of one kind."""
    model = operands[-1]

    def run(v):
        if model.kind == "scalar":
            return function(*v[operands])
        v.spend(v[model].size // 4)
        return pointwise(function, *v[operands])

    return b.op(text, run, model.type.but(element=element or model.element), model.shape)


def binary(b, name, x, y):
    return lifted(b, f"arith.{name} {x}, {y} : {x.type}", meaning(name, x.element), [x, y])


def arith_name(name, element):
    """`add` as `addi` or `addf`."""
    return name + ("f" if element in PRECISION else "i")


def combine(b, x, y):
    """Mostly by ops that keep what both operands say."""
    common = [arith_name(name, x.element) for name in ("add", "add", "sub", "mul")]
    rare = FLOATING if x.element in PRECISION else {*SIGNED, *UNSIGNED} - {*DIVISIONS, *SHIFTS}
    if b.chance(0.1):
        return select(b, compare(b, x, y), *b.rng.sample([x, y], 2))
    return binary(b, b.choice(common if b.chance(0.75) else sorted(rare)), x, y)


def splat(b, number, model):
    """A constant of the model's type, if that is static."""
    if model.kind == "scalar":
        return b.known(number, model.element)
    require(None not in model.type.dims)
    data = np.full(model.shape, fit(number, model.element), np.int64)
    return b.value(model.type, model.shape, data=data, constant=True)


def unary(b, x):
    element = x.element
    if element in PRECISION:
        name, function = b.choice([("arith.negf", operator.neg), ("math.absf", abs)])
        return lifted(b, f"{name} {x} : {x.type}", function, [x])
    if element == "i1" or None in x.type.dims:
        return combine(b, x, x)
    if b.chance(0.25):
        narrow = b.choice(("i8", "i16", "i32", "i64", "index", "i4"))
        return convert(b, convert(b, x, narrow), element)
    if b.chance(0.3):
        return binary(b, b.choice(SHIFTS), x, splat(b, b.between(0, 3), x))
    return binary(b, b.choice(DIVISIONS), x, splat(b, b.choice((1, 2, 3, 4, 7, -2, -3)), x))


def compare(b, x, y, order=None):
    order, element = order or b.choice(list(ORDERS)), x.element
    if element in PRECISION:
        op, sign = "cmpf", b.choice("ou")
    else:
        op, sign = "cmpi", "" if order in ("eq", "ne") else b.choice("ssu")

    def function(p, q):
        if (op, sign) == ("cmpi", "u"):
            p, q = unsigned(p, element), unsigned(q, element)
        return -ORDERS[order](p, q)

    return lifted(b, f"arith.{op} {sign}{order}, {x}, {y} : {x.type}", function, [x, y], "i1")


def select(b, condition, x, y):
    text = f"arith.select {condition}, {x}, {y} : {condition.type}, {x.type}"
    return lifted(b, text, lambda c, p, q: p if c else q, [condition, x, y])


def convert(b, x, element):
    source = x.element
    if source == element:
        return x
    floats = (source in PRECISION, element in PRECISION)
    if any(floats) and {source, element} & {"index", "i1", "i4"}:
        return convert(b, convert(b, x, "i32"), element)
    if {source, element} == {"f16", "bf16"}:
        return convert(b, convert(b, x, "f32"), element)
    if all(floats):
        name = "extf" if PRECISION[element] > PRECISION[source] else "truncf"
    elif any(floats):
        name = "fptosi" if floats[0] else "sitofp"
    elif "index" in (source, element):
        name = b.choice(("index_cast", "index_cast", "index_castui"))
    else:
        name = b.choice(("extsi", "extui")) if BITS[element] > BITS[source] else "trunci"

    def function(number):
        result = fit(unsigned(number, source) if name.endswith("ui") else number, element)
        require(name != "fptosi" or result == number)
        return result

    text = f"arith.{name} {x} : {x.type} to {x.type.but(element=element)}"
    return lifted(b, text, function, [x], element)


def scalar(b, element):
    found = b.pick("scalar", element if b.chance(0.7) else None, where=lambda x: x.data is None)
    if found and b.chance(0.85):
        return convert(b, found, element)
    return b.known(int(b.numbers_of(element, ())), element)


def condition(b):
    x = b.pick("scalar", where=lambda x: x.data is None)
    if not x or b.chance(0.2):
        return b.known(b.between(0, 1), "i1", constant=b.chance(0.15))
    return x if x.element == "i1" else compare(b, x, b.known(b.between(0, 2), x.element))


def expression(b, element, inputs=()):
    """A scalar that depends on all the inputs."""
    terms = [convert(b, x, element) for x in inputs]
    if not terms or b.chance(0.6 if len(terms) == 1 else 0.2):
        terms.append(scalar(b, element))
    b.rng.shuffle(terms)
    result = terms[0]
    for term in terms[1:]:
        result = combine(b, result, term)
    if element in PRECISION and b.chance(0.05):
        operands = [result, b.choice(terms), b.choice(terms)]
        text = f"math.fma {listed(operands)} : {element}"
        return lifted(b, text, lambda x, y, z: fit(fit(x * y, element) + z, element), operands)
    return unary(b, result) if b.chance(0.2) else result


def combiner(b, element):
    """An op that may reduce in any order."""
    if element in PRECISION:
        return b.choice(("addf", "addf", "addf", "maximumf", "minnumf"))
    return b.choice(("addi",) * 5 + ("muli", "maxsi", "minsi", "maxui", "minui", "xori", "ori"))


def summable(x, element, terms):
    """Sums of so many such floats are exact in any order."""
    require(element not in PRECISION or abs(x) * terms <= exact_limit(element))
    return x


def reduce_step(b, name, total, x, terms):
    function, element = meaning(name, x.element), x.element
    first, second = (x, total) if name[:3] != "sub" and b.chance(0.5) else (total, x)

    def run(v):
        return function(v[total], summable(v[x], element, terms))

    return b.op(f"arith.{name} {first}, {second} : {element}", run, x.type)


def accumulate(b, total, x, terms):
    """The next value of a loop's accumulator. Some depend on the order."""
    element = total.element
    if element not in PRECISION and b.chance(0.12):
        return binary(b, "addi", binary(b, "muli", total, b.constant(3, element)), x)
    if element not in PRECISION and b.chance(0.05):
        return combine(b, *b.rng.sample([total, x], 2))
    name = arith_name("sub", element) if b.chance(0.1) else combiner(b, element)
    result = reduce_step(b, name, total, x, terms)
    if b.chance(0.1):
        return select(b, compare(b, x, b.constant(1, element)), result, total)
    return result


@rule(cheap=True)
def arithmetic(b):
    expression(b, b.element(), [scalar(b, b.element())])
