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
from dataclasses import replace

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
from gpubuild_matmul.recognition.accesses import Access, Scope, is_fp8, is_loadable, is_plain_number
from gpubuild_matmul.recognition.conversions import Conversion, before_casts
from gpubuild_matmul.recognition.operands import Computation, PaddedAccess, backward_slice

_CHECKS = ("cf.assert", "func.call")  # once outlined, an assertion is a call
_HARMLESS = (
    *("arith.", "affine.apply", "linalg.index", "math.fma", "memref.dim", "memref.load", "scf."),
    *_CHECKS,
)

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
class Operand:
    access: Access | PaddedAccess | Computation
    conversion: Conversion
    factor: int
    """Which of the `multiplicands` it is."""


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
    splits: Number
    """Into how many parts the host has split the depth. See `Work.role`."""

    @property
    def accumulator(self) -> ir.Type:
        """The type in which it sums."""
        is_half = isinstance(self.element, ir.F16Type | ir.BF16Type)
        return ir.F32Type.get() if is_half else self.element

    @property
    def is_half(self) -> bool:
        """Whether it is of the types that tensor cores multiply exactly."""
        return self.is_of(ir.F16Type.get()) or self.is_of(ir.BF16Type.get())

    @property
    def is_int8(self) -> bool:
        """Whether it sums products of bytes in `i32`. Each conversion has their `signedness`."""
        operands = self.left, self.right
        alike = all(o.conversion.signedness and o.access.element_size == 1 for o in operands)
        return alike and self.accumulator == ir.IntegerType.get_signless(32)

    @property
    def is_fp8(self) -> bool:
        """Whether it sums products of fp8 in f32. The two formats may differ."""
        operands = self.left, self.right
        alike = all(o.conversion.is_exact and is_fp8(o.access.element) for o in operands)
        return alike and isinstance(self.accumulator, ir.F32Type)

    @property
    def is_computed(self) -> bool:
        return any(isinstance(operand.access, Computation) for operand in (self.left, self.right))

    def as_halves(self) -> Matmul:
        """With operands that are converted to f16 or bf16 as they are loaded, if that is exact."""
        for half in () if self.is_half else (ir.F16Type.get(), ir.BF16Type.get()):
            left, right = (
                self._converted(one, one.conversion.to_half(one.access.element, half))
                for one in (self.left, self.right)
            )
            if (new := replace(self, left=left, right=right)).is_half:
                return new
        return self

    def as_tiled(self, uses_mma: bool) -> Matmul:
        """With the elements that its tiles hold. Those of fp8 would be converted at each use."""
        if uses_mma:
            return self.as_halves()
        left, right = (
            self._converted(one, one.conversion) if is_fp8(one.access.element) else one
            for one in (self.left, self.right)
        )
        return replace(self, left=left, right=right)

    def _converted(self, operand: Operand, casts: Conversion | None) -> Operand:
        access = operand.access
        if casts is None or not casts.casts or isinstance(access, PaddedAccess):
            return operand
        if isinstance(access, Computation):
            casts = Conversion(access.casts.casts + casts.casts)
        used = filter(access.uses, range(1 + max(self.depth.dimensions, default=0)))
        computation = Computation(casts.casts[-1][1], frozenset(used), casts)
        return Operand(computation, Conversion([]), operand.factor)

    def is_of(self, element: ir.Type) -> bool:
        operands = self.left, self.right
        alike = all(o.conversion.is_exact and o.access.element == element for o in operands)
        return alike and isinstance(self.accumulator, ir.F32Type)


@frozen
class _Reduction:
    """What a structured op and a nest have in common."""

    body: ir.Operation
    """Its block has the accumulator as its last argument, and yields the next value."""
    scope: Scope
    is_element: Callable[[ir.Value], bool]
    """Whether a value of the body is an element that is read from memory."""
    access_of: Callable[[ir.Value], Access | None]
    source_of: Callable[[ir.Value], tuple[ir.Value, set[int]]]
    """An element's memref, and the dimensions in its map, if it has one."""
    output: Access | None
    is_checked: Callable[[], bool]


def read_matmul(op: ir.Operation, work: Work) -> Matmul | str | None:
    """None if it is no sum of products of two elements; or why it cannot be tiled if it is."""
    is_loops = not is_structured(op) and not is_fused_matmul(op)
    if (reduction := _of_nest(Nest(op)) if is_loops else _of_structured(op)) is None:
        return None
    *ops, end = rewrite.body_ops(reduction.body)
    accumulator = rewrite.body_arguments(reduction.body)[-1]
    multiplied = multiplicands(accumulator, end.operands[0])
    if multiplied is None:
        return None
    derived = [_derived(reduction, element) for element, _ in multiplied]
    if not all(d or reduction.is_element(e) for d, (e, _) in zip(derived, multiplied, strict=True)):
        return None
    if not all(inner.name.startswith(_HARMLESS) for op in ops for inner in rewrite.find(op)):
        return None
    if not is_plain_number(accumulator.type):
        return f"it sums in {accumulator.type}"
    if work.is_ordered:
        return 'reduction-order is "written"'
    operands = []
    for factor, ((element, conversion), known) in enumerate(zip(multiplied, derived, strict=True)):
        if isinstance(known, Computation) and not is_loadable(element.type):
            known = replace(known, element=accumulator.type, casts=conversion)
            conversion = Conversion([])
        elif not is_loadable(element.type):
            return f"an operand is of {element.type}"
        if (access := known or reduction.access_of(element)) is None:
            return "an operand's subscripts are not linear"
        if isinstance(access, PaddedAccess) and is_fp8(element.type):
            return "it pads fp8"
        operands.append(Operand(access, conversion, factor))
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
    is_checked = reduction.is_checked()
    matmul = Matmul(left, right, *groups, units, accumulator.type, is_checked, work.splits)
    spare = [n for n in units if n < len(work.extents)]
    if spare and not rows and matmul.is_computed and matmul.as_halves().is_half:
        # Even for one row, tiles are what reads packed weights in whole vectors.
        return replace(matmul, rows=group(spare[-1:]))
    return matmul


def _derived(reduction: _Reduction, value: ir.Value) -> PaddedAccess | Computation | None:
    """If a factor is a padded element, or is computed from integers or fp8 in memory."""
    scope = reduction.scope
    if reduction.is_element(value):
        return None
    if (padded := PaddedAccess.of(value, scope)) is not None:
        return padded if value.owner.operation.parent == reduction.body else None
    dimensions, is_quantized = set(), False
    for each in backward_slice(value, scope) or ():
        if each in scope.variables:
            dimensions.add(scope.variables[each])
        elif reduction.is_element(each) or _is_load_in(reduction.body, each):
            memref, used = reduction.source_of(each)
            if rewrite.is_inside(memref, scope.root) or Access.of_memref(memref) is None:
                return None
            dimensions |= used
            is_quantized |= isinstance(each.type, ir.IntegerType) or is_fp8(each.type)
        elif (op := rewrite.defining_op(each)) is not None and op.name == "memref.load":
            return None
    return Computation(value.type, frozenset(dimensions), Conversion([])) if is_quantized else None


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
    return [*map(before_casts, values)]


def _of_structured(op: ir.Operation) -> _Reduction | None:
    fused = FusedMatmul(op) if is_fused_matmul(op) else None
    matmul = fused.matmul if fused else StructuredOp(op)
    if len(matmul.outputs) != 1 or not matmul.parallel:
        return None
    loops, elements = matmul.parallel + matmul.reduced, rewrite.body_arguments(matmul.op)
    writer, its_loops = (
        (fused.epilogue, fused.loops_of(fused.epilogue)) if fused else (matmul, loops)
    )
    indices = rewrite.find(matmul.op, "linalg.index")
    scope = Scope(matmul.op, {i.result: loops.index(i.attributes["dim"].value) for i in indices})

    def is_element(value: ir.Value) -> bool:
        return value in elements and rewrite.is_memref(
            matmul.op.operands[elements.index(value)].type
        )

    def source_of(value: ir.Value) -> tuple[ir.Value, set[int]]:
        if value not in elements:
            return value.owner.operands[0], set()
        results = matmul.maps[number := elements.index(value)].results
        return matmul.op.operands[number], {loops.index(n) for e in results for n in _loops_in(e)}

    return _Reduction(
        matmul.op,
        scope,
        is_element,
        lambda value: Access.of_operand(matmul, elements.index(value), loops),
        source_of,
        Access.of_operand(writer, len(writer.op.operands) - 1, its_loops),
        lambda: bool(rewrite.find(matmul.op, *_CHECKS)),
    )


def _loops_in(expression: ir.AffineExpr) -> set[int]:
    expression = expression.maybe_downcast()
    if isinstance(expression, ir.AffineBinaryExpr):
        return _loops_in(expression.lhs) | _loops_in(expression.rhs)
    return {expression.position} if isinstance(expression, ir.AffineDimExpr) else set()


def _is_load_in(body: ir.Operation, value: ir.Value) -> bool:
    load = rewrite.defining_op(value, "memref.load")
    return load is not None and load.parent == body


def _of_nest(nest: Nest) -> _Reduction | None:
    loops, ops = nest.loops, nest.ops
    if not loops or len(loops[0].results) != 1:
        return None

    def is_checked() -> bool:
        """The check of a gathered initial value does not count, if no operand is gathered."""
        is_data = Provenance().comes_from_data
        loads = rewrite.find(loops[-1], "memref.load")
        gathers = any(is_data(index) for load in loads for index in load.operands)
        return any(
            rewrite.find(op, *_CHECKS)
            for op in ops[: ops.index(loops[0]) + 1]
            if gathers or op.name != "scf.if" or len(op.results) or not is_data(op.operands[0])
        )

    stores = (Access.of_op(op, nest) for op in reversed(ops) if op.name == "memref.store")
    return _Reduction(
        loops[-1],
        Scope.of_nest(nest),
        lambda value: _is_load_in(loops[-1], value),
        lambda value: Access.of_op(value.owner.operation, nest),
        lambda value: (value.owner.operands[0], set()),
        next(filter(None, stores), None),
        is_checked,
    )
