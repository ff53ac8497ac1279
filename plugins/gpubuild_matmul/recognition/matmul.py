"""Reading a nest as a batch of matrix products, whose operands are gathered by their subscripts.

    for batch, rows, columns:
        … the sum over depth of left[batch, rows, depth] * right[batch, depth, columns] …

Each of the four is a group of any number of loops. In a convolution, the image's rows are its
pixels, and the depth is the window and the channels.
"""

from __future__ import annotations

import math

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild.api.analysis import Provenance
from gpubuild.api.rewrite import Number
from gpubuild_matmul.indices import coordinates, product_of
from gpubuild_matmul.marks import Candidate, Size
from gpubuild_matmul.nests import Nest, arguments_of, ops_in
from gpubuild_matmul.recognition.accesses import Access, is_plain_number

# Each leaves a zero a zero, so that tiles can be padded.
_CASTS = tuple(
    f"arith.{name}" for name in ("extf", "extsi", "extui", "sitofp", "uitofp", "truncf", "trunci")
)
_CHECKS = ("cf.assert", "func.call")  # once outlined, an assertion is a call
_HARMLESS = ("arith.", "affine.apply", "math.fma", "memref.dim", "memref.load", "scf.", *_CHECKS)


@frozen
class Group:
    """Loops that count as one, the last of which runs fastest."""

    variables: list[ir.Value]
    sizes: list[Size]

    @property
    def extents(self) -> list[Number]:
        return [Number(size.folded) for size in self.sizes]

    @property
    def known(self) -> int | None:
        return None if any(size.known is None for size in self.sizes) else self.least

    @property
    def least(self) -> int:
        """Its size, unless a dynamic extent is 0 or more than 1."""
        return math.prod(1 if size.known is None else size.known for size in self.sizes)

    def size(self) -> Number:
        return product_of(self.extents)

    def is_covered_by(self, tile: int) -> bool:
        """Whether its size is known to be a multiple of `tile`."""
        return self.least % tile == 0

    def at(self, position: Number) -> dict[ir.Value, Number]:
        return dict(zip(self.variables, coordinates(position, self.extents), strict=True))


@frozen
class Factor:
    load: ir.Operation
    access: Access
    casts: list[ir.Operation]

    def convert(self, element: ir.Value, total: ir.Type) -> ir.Value:
        """From what is in memory to what is multiplied."""
        for op in self.casts:
            element = rewrite.copy_here([op], {op.operands[0]: element})[0].result
        return rewrite.cast("extf", element, total)

    @property
    def is_exact(self) -> bool:
        """Whether it multiplies the very number that is in memory."""
        return all(op.name == "arith.extf" for op in self.casts)


@frozen
class Product:
    nest: Nest
    left: Factor
    right: Factor
    batch: Group
    rows: Group
    columns: Group
    """They hold the loop along which the output's elements lie closest."""
    depth: Group
    units: list[ir.Value]
    """The variables of the loops that have one turn."""

    @property
    def total(self) -> ir.Type:
        """The type in which it sums."""
        type = self.nest.loops[0].result.type
        return ir.F32Type.get() if isinstance(type, ir.F16Type | ir.BF16Type) else type

    @property
    def is_half(self) -> bool:
        """Whether it is of the types that tensor cores multiply exactly."""
        return self.is_of(ir.F16Type.get()) or self.is_of(ir.BF16Type.get())

    @property
    def is_checked(self) -> bool:
        """Whether assertions or calls come before its loads, which tiles would move past them.

        The check of a gathered initial value does not count, if no operand is gathered.
        """
        ops, is_data = ops_in(self.nest.root), Provenance().comes_from_data
        gathers = any(map(is_data, (*self.left.load.operands, *self.right.load.operands)))
        return any(
            rewrite.find(op, *_CHECKS)
            for op in ops[: ops.index(self.nest.loops[0]) + 1]
            if gathers or op.name != "scf.if" or len(op.results) or not is_data(op.operands[0])
        )

    def is_of(self, element: ir.Type) -> bool:
        alike = all(f.is_exact and f.access.element == element for f in (self.left, self.right))
        return alike and isinstance(self.total, ir.F32Type)


def find_product(candidate: Candidate, nest: Nest | None) -> Product | str | None:
    """None if it is no sum of products of two loads; or why it cannot be tiled although it is."""
    if nest is None or not nest.loops or len(nest.loops[0].results) != 1:
        return None
    sizes = candidate.extents + candidate.lengths
    if len(sizes) != len(nest.variables) or (chains := _multiplied(nest.loops[-1])) is None:
        return None
    if not all(op.name.startswith(_HARMLESS) for op in rewrite.find(nest.loops[-1])):
        return None
    if not is_plain_number(type := nest.loops[0].result.type):
        return f"it sums in {type}"
    if candidate.is_ordered:
        return 'reduction-order is "written"'
    factors = []
    for load, *casts in chains:
        if not is_plain_number(load.result.type):
            return f"an operand is of {load.result.type}"
        if (access := Access.of(load, nest.root, nest.variables)) is None:
            return "an operand's subscripts are not linear"
        factors.append(Factor(load, access, casts))
    return _group(nest, dict(zip(nest.variables, sizes, strict=True)), *factors)


def _multiplied(loop: ir.Operation) -> list[list[ir.Operation]] | None:
    """For each factor, its load and then its casts."""
    total, step = arguments_of(loop)[1], rewrite.defining_op(ops_in(loop)[-1].operands[0])
    if step is None or rewrite.users(total) != [step]:
        return None
    values = [value for value in step.operands if value != total]
    if step.name in ("arith.addf", "arith.addi"):
        times = rewrite.defining_op(values[0])
        if times is None or times.name not in ("arith.mulf", "arith.muli"):
            return None
        values = list(times.operands)
    elif step.name != "math.fma" or step.operands[2] != total:
        return None
    chains = []
    for value in values:
        chain: list[ir.Operation] = []
        while (op := rewrite.defining_op(value)) is not None and op.name in _CASTS:
            chain.insert(0, op)
            value = op.operands[0]
        if op is None or op.name != "memref.load" or op.parent != loop:
            return None
        chains.append([op, *chain])
    return chains


def _group(nest: Nest, sizes: dict[ir.Value, Size], left: Factor, right: Factor) -> Product:
    def group(variables: list[ir.Value]) -> Group:
        return Group(variables, [sizes[variable] for variable in variables])

    units = [variable for variable, size in sizes.items() if size.known == 1]
    parallel = [variable for variable in arguments_of(nest.root) if variable not in units]
    stores = (op for op in reversed(ops_in(nest.root)) if op.name == "memref.store")
    outputs = (Access.of(op, nest.root, nest.variables) for op in stores)
    if (output := next(filter(None, outputs), None)) is not None:
        parallel.sort(key=lambda variable: -output.pace(variable))
    own = [v for v in parallel if left.access.uses(v) != right.access.uses(v)]
    if own and left.access.uses(own[-1]):
        left, right = right, left
    rows, columns = ([v for v in own if factor.access.uses(v)] for factor in (left, right))
    batch = [variable for variable in parallel if variable not in own]
    depth = [v for v in nest.variables[-len(nest.loops) :] if v not in units]
    return Product(
        nest, left, right, group(batch), group(rows), group(columns), group(depth), units
    )
