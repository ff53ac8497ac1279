"""Reading a derived kernel's op as a batch of matmuls.

    for batch, rows, columns:
        … the sum over depth of left[batch, rows, depth] * right[batch, depth, columns] …

Each of the four is a group of any number of the kernel's dimensions, which are numbered as in its
`Work`: the parallel ones, and then the reduced ones. A convolution is the same with no copy of its
image: the rows are its pixels, and the depth is the window and the channels.

A structured op says all this in its indexing maps. Only loops that the user wrote are analysed.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild.api.analysis import Provenance
from gpubuild.api.kernel import (
    FusedMatmul,
    Nest,
    StructuredOp,
    Work,
    is_fused_matmul,
    is_structured,
)
from gpubuild.api.rewrite import Number, product
from gpubuild_matmul.indices import coordinates
from gpubuild_matmul.recognition.accesses import Access, is_plain_number

# Each leaves a zero a zero, so that tiles can be padded.
_CASTS = tuple(
    f"arith.{name}" for name in ("extf", "extsi", "extui", "sitofp", "uitofp", "truncf", "trunci")
)
_CHECKS = ("cf.assert", "func.call")  # once outlined, an assertion is a call
_HARMLESS = ("arith.", "affine.apply", "math.fma", "memref.dim", "memref.load", "scf.", *_CHECKS)

Point = dict[int, Number]


@frozen
class Group:
    """Dimensions that count as one, the last of which runs fastest."""

    dimensions: list[int]
    extents: list[Number]

    @property
    def known(self) -> int | None:
        return None if any(size.known is None for size in self.extents) else self.least

    @property
    def least(self) -> int:
        """Its size, unless a dynamic extent is 0 or more than 1."""
        return math.prod(1 if size.known is None else size.known for size in self.extents)

    def size(self) -> Number:
        return product(self.extents)

    def is_multiple_of(self, tile: int) -> bool:
        """Whether its size is known to be."""
        return self.least % tile == 0

    def at(self, position: Number) -> Point:
        return dict(zip(self.dimensions, coordinates(position, self.extents), strict=True))


@frozen
class Conversion:
    """The casts from an element in memory to what is multiplied: names, types and attributes."""

    casts: list[tuple[str, ir.Type, dict[str, ir.Attribute]]]

    def apply(self, element: ir.Value, accumulator: ir.Type) -> ir.Value:
        for name, type, attributes in self.casts:
            element = rewrite.create(name, [element], [type], regions=0, **attributes).result
        return rewrite.cast("extf", element, accumulator)

    @property
    def is_exact(self) -> bool:
        """Whether it leaves the very number that is in memory."""
        return all(name == "arith.extf" for name, _, _ in self.casts)


@frozen
class Operand:
    access: Access
    conversion: Conversion


@frozen
class Matmul:
    left: Operand
    right: Operand
    batch: Group
    rows: Group
    columns: Group
    """They hold the dimension along which the output's elements lie closest."""
    depth: Group
    units: list[int]
    """The dimensions of size 1."""
    element: ir.Type
    """The type of the sums, as written."""
    is_checked: bool
    """Whether assertions or calls come before its loads, which tiles would move past them."""

    @property
    def accumulator(self) -> ir.Type:
        """The type in which it sums."""
        is_half = isinstance(self.element, ir.F16Type | ir.BF16Type)
        return ir.F32Type.get() if is_half else self.element

    @property
    def is_half(self) -> bool:
        """Whether it is of the types that tensor cores multiply exactly."""
        return self.is_of(ir.F16Type.get()) or self.is_of(ir.BF16Type.get())

    def is_of(self, element: ir.Type) -> bool:
        operands = self.left, self.right
        alike = all(o.conversion.is_exact and o.access.element == element for o in operands)
        return alike and isinstance(self.accumulator, ir.F32Type)


@frozen
class _Reduction:
    """What a structured op and a nest have in common."""

    body: ir.Operation
    """Its block has the accumulator as its last argument, and yields the next value."""
    is_element: Callable[[ir.Value], bool]
    """Whether a value of the body is an element that is read from memory."""
    access_of: Callable[[ir.Value], Access | None]
    output: Access | None
    is_checked: Callable[[list[ir.Value]], bool]
    """Given the two elements."""


def read_matmul(op: ir.Operation, work: Work) -> Matmul | str | None:
    """None if it is no sum of products of two elements; or why it cannot be tiled if it is."""
    is_loops = not is_structured(op) and not is_fused_matmul(op)
    if (reduction := _of_nest(Nest(op)) if is_loops else _of_structured(op)) is None:
        return None
    *ops, end = rewrite.body_ops(reduction.body)
    accumulator = rewrite.body_arguments(reduction.body)[-1]
    multiplied = multiplicands(accumulator, end.operands[0])
    if multiplied is None or not all(reduction.is_element(element) for element, _ in multiplied):
        return None
    if not all(inner.name.startswith(_HARMLESS) for op in ops for inner in rewrite.find(op)):
        return None
    if not is_plain_number(accumulator.type):
        return f"it sums in {accumulator.type}"
    if work.is_ordered:
        return 'reduction-order is "written"'
    operands = []
    for element, conversion in multiplied:
        if not is_plain_number(element.type):
            return f"an operand is of {element.type}"
        if (access := reduction.access_of(element)) is None:
            return "an operand's subscripts are not linear"
        operands.append(Operand(access, conversion))
    left, right = operands

    def group(dimensions: list[int]) -> Group:
        return Group(dimensions, [sizes[n] for n in dimensions])

    sizes = work.extents + work.lengths
    units = [n for n, size in enumerate(sizes) if size.known == 1]
    parallel = [n for n in range(len(work.extents)) if n not in units]
    if (output := reduction.output) is not None:
        parallel.sort(key=lambda n: -output.stride(n))
    own = [n for n in parallel if left.access.uses(n) != right.access.uses(n)]
    if own and left.access.uses(own[-1]):
        left, right = right, left
    rows, columns = ([n for n in own if operand.access.uses(n)] for operand in (left, right))
    batch = [n for n in parallel if n not in own]
    depth = [n for n in range(len(work.extents), len(sizes)) if n not in units]
    groups = group(batch), group(rows), group(columns), group(depth)
    is_checked = reduction.is_checked([element for element, _ in multiplied])
    return Matmul(left, right, *groups, units, accumulator.type, is_checked)


def multiplicands(
    accumulator: ir.Value, next: ir.Value
) -> list[tuple[ir.Value, Conversion]] | None:
    """If `next` is the accumulator plus a product: each factor before its casts, and those."""
    if (step := rewrite.defining_op(next)) is None or rewrite.users(accumulator) != [step]:
        return None
    values = [value for value in step.operands if value != accumulator]
    if step.name in ("arith.addf", "arith.addi"):
        if (times := rewrite.defining_op(values[0], "arith.mulf", "arith.muli")) is None:
            return None
        values = list(times.operands)
    elif step.name != "math.fma" or step.operands[2] != accumulator:
        return None
    found = []
    for value in values:
        casts = []
        while (op := rewrite.defining_op(value, *_CASTS)) is not None:
            casts.append((op.name, value.type, {key: op.attributes[key] for key in op.attributes}))
            value = op.operands[0]
        found.append((value, Conversion(casts[::-1])))
    return found


def _of_structured(op: ir.Operation) -> _Reduction | None:
    fused = FusedMatmul(op) if is_fused_matmul(op) else None
    matmul = fused.matmul if fused else StructuredOp(op)
    if len(matmul.outputs) != 1 or not matmul.parallel:
        return None
    loops, elements = matmul.parallel + matmul.reduced, rewrite.body_arguments(matmul.op)
    writer, its_loops = (
        (fused.epilogue, fused.loops_of(fused.epilogue)) if fused else (matmul, loops)
    )
    return _Reduction(
        matmul.op,
        lambda v: v in elements and rewrite.is_memref(matmul.op.operands[elements.index(v)].type),
        lambda v: Access.of_operand(matmul, elements.index(v), loops),
        Access.of_operand(writer, len(writer.op.operands) - 1, its_loops),
        lambda _: bool(rewrite.find(matmul.op, *_CHECKS)),
    )


def _of_nest(nest: Nest) -> _Reduction | None:
    loops, ops = nest.loops, nest.ops
    if not loops or len(loops[0].results) != 1:
        return None

    def is_element(value: ir.Value) -> bool:
        load = rewrite.defining_op(value, "memref.load")
        return load is not None and load.parent == loops[-1]

    def is_checked(elements: list[ir.Value]) -> bool:
        """The check of a gathered initial value does not count, if no operand is gathered."""
        is_data = Provenance().comes_from_data
        gathers = any(is_data(index) for element in elements for index in element.owner.operands)
        return any(
            rewrite.find(op, *_CHECKS)
            for op in ops[: ops.index(loops[0]) + 1]
            if gathers or op.name != "scf.if" or len(op.results) or not is_data(op.operands[0])
        )

    stores = (Access.of_op(op, nest) for op in reversed(ops) if op.name == "memref.store")
    return _Reduction(
        loops[-1],
        is_element,
        lambda value: Access.of_op(value.owner.operation, nest),
        next(filter(None, stores), None),
        is_checked,
    )
