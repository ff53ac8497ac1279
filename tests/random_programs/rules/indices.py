"""Subscripts and slices that stay in bounds."""

from dataclasses import dataclass

from ..builder import need
from ..values import INDEX, listed, require, static
from .scalars import binary, convert


@dataclass
class Affine:
    """An affine expression. In `text`, each of the `operands` is a `{}`."""

    text: str
    operands: list
    function: object

    def __call__(self, v):
        return self.function(*v[self.operands])

    def inline(self):
        """As `affine.load` writes it."""
        shown = (f"symbol({x})" if x.affine == "symbol" else x for x in self.operands)
        return self.text.format(*shown)

    def applied(self, wrapper="affine_map<{} -> ({})>"):
        names = {}
        dims, symbols = [], []
        for x in dict.fromkeys(self.operands):
            group, letter = (symbols, "s") if x.affine == "symbol" else (dims, "d")
            names[x] = f"{letter}{len(group)}"
            group.append(x)
        head = f"({listed(names[x] for x in dims)})[{listed(names[x] for x in symbols)}]"
        body = self.text.format(*(names[x] for x in self.operands))
        return f"{wrapper.format(head, body)}({listed(dims)})[{listed(symbols)}]"

    def modulo(self, size):
        return Affine(
            f"({self.text}) mod {size}", self.operands, lambda *xs: self.function(*xs) % size
        )


def counter(b, affine=False):
    """An induction variable, or an index that follows from one."""
    return b.pick(
        "scalar", "index", where=lambda x: x.span and x.data is None and (x.affine or not affine)
    )


def affine_subscript(b, size, i, affine=False):
    """An expression of `i` below `size`. With `affine`, its operands are valid in affine ops."""
    need(size)
    if i is None:
        number = b.between(0, size - 1)
        if b.chance(0.3):
            return Affine("{}", [b.known(number)], lambda s: s)
        return Affine(str(number), [], lambda: number)
    if not i.span:  # its loop never runs
        return Affine("{}", [i], lambda x: x)
    low, high = i.span[0], i.span[-1]
    j = counter(b, affine) or i
    k, c, s = b.between(2, 4), b.choice((-2, -1, -1, 1, 1, 2)), b.known(b.between(0, 2))
    width = j.span[-1] + 1
    forms = [
        Affine(f"{{}} + {c}", [i], lambda x: x + c),
        Affine(f"{{}} + {c}", [i], lambda x: x + c),
        Affine(f"{size - 1} - {{}}", [i], lambda x: size - 1 - x),
        Affine(f"{{}} * {k}", [i], lambda x: x * k),
        Affine(f"{{}} floordiv {k}", [i], lambda x: x // k),
        Affine(f"({{}} + {c}) ceildiv {k}", [i], lambda x: -(-(x + c) // k)),
        Affine(
            f"{{}} + (({{}} floordiv {k}) * {k} + {c})", [i, i], lambda x, y: x + y // k * k + c
        ),
        Affine("{} + {}", [i, s], lambda x, y: x + y),
        Affine("{} + {}", [i, j], lambda x, y: x + y),
        Affine("{} - {}", [i, j], lambda x, y: x - y),
        Affine(f"{{}} * {width} + {{}}", [i, j], lambda x, y: x * width + y),
    ]
    plain = Affine("{}", [i], lambda x: x)
    for form in [plain] * b.chance(0.55) + b.rng.sample(forms, 3):
        ends = [
            form.function(*({j: y, s: s.data, i: x}[operand] for operand in form.operands))
            for x in (low, high)
            for y in (j.span[0], j.span[-1])
        ]
        if min(ends) >= 0 and max(ends) < size:
            return form
    return b.choice([plain, *forms]).modulo(size)


def subscript(b, size, i=None):
    """An index below `size`: from a counter, from data, or known."""
    need(size)
    i = i or (counter(b) if b.chance(0.85) else None)
    data = b.pick("scalar", where=lambda x: x.data is None and x.element[0] == "i")
    if data and b.chance(0.12 if i else 0.4):
        return binary(b, "remui", convert(b, data, "index"), b.known(size))
    if i is None:
        return b.known(b.between(0, size - 1))
    if b.chance(0.15):
        moved = binary(b, b.choice(("addi", "muli")), i, b.known(b.between(0, 3)))
        return binary(b, "remui", moved, b.known(size))
    form = affine_subscript(b, size, i)
    if form.text == "{}":
        return i
    affine = "dim" if all(x.affine for x in form.operands) else ""
    return b.op(f"affine.apply {form.applied()}", form, INDEX, span=range(size), affine=affine)


def subscripts(b, shape, counters=()):
    """If there is a counter for each dimension, they are likely used in order."""
    if len(counters) == len(shape) and b.chance(0.8):
        return [subscript(b, size, i) for size, i in zip(shape, counters, strict=True)]
    return [subscript(b, size) for size in shape]


@dataclass
class Slice:
    """Each offset, size and stride is a number or a value."""

    offsets: list
    sizes: list
    strides: list
    extent: list
    """The sizes as numbers."""
    dropped: tuple = ()

    def __str__(self):
        return " ".join(f"[{listed(part)}]" for part in (self.offsets, self.sizes, self.strides))

    def kept(self, items):
        return tuple(item for axis, item in enumerate(items) if axis not in self.dropped)

    @property
    def shape(self):
        return self.kept(self.extent)

    @property
    def dims(self):
        return self.kept(map(static, self.sizes))

    def of(self, v, array):
        """A NumPy view."""
        at = []
        parts = zip(array.shape, v[self.offsets], v[self.sizes], v[self.strides], strict=True)
        for axis, (whole, offset, size, stride) in enumerate(parts):
            last = offset + (size - 1) * stride
            require(size >= 0 and offset >= 0 and (last < whole if size else offset <= whole))
            at.append(offset if axis in self.dropped else slice(offset, max(last + 1, 0), stride))
        return array[(*at, ...)]


def random_slice(b, whole, shape=None):
    """Of an array of the shape `whole`. It has the `shape`, if one is given."""
    if shape is None:
        extent = [b.choice([n, n, min(n, 1), min(n, b.size()), max(n - 1, 0)]) for n in whole]
        dropped = [axis for axis, size in enumerate(extent) if size == 1 and b.chance(0.6)]
    else:
        dropped = sorted(b.rng.sample(range(len(whole)), len(whole) - len(shape)))
        sizes = iter(shape)
        extent = [1 if axis in dropped else next(sizes) for axis in range(len(whole))]
    offsets, strides = [], []
    for size, available in zip(extent, whole, strict=True):
        need(size <= available and available)
        stride = b.choice([s for s in (1, 1, 1, 2, 3) if (size - 1) * s < available])
        places = available - max(size - 1, 0) * stride
        moves = places > 1 and counter(b) and b.chance(0.7)
        offsets.append(subscript(b, places) if moves else b.mixed(b.between(0, places - 1)))
        strides.append(b.mixed(stride) if b.chance(0.4) else stride)
    sizes = [1 if axis in dropped else b.mixed(size) for axis, size in enumerate(extent)]
    return Slice(offsets, sizes, strides, extent, tuple(dropped))


def tile(b, whole, axis, offset, size, extent, drop=False):
    """All of an array, but along one axis."""

    def along(item, others):
        return [item if n == axis else other for n, other in enumerate(others)]

    sizes = along(size, [b.mixed(n) for n in whole])
    offsets = along(offset, [0] * len(whole))
    return Slice(offsets, sizes, [1] * len(whole), along(extent, whole), (axis,) * drop)
