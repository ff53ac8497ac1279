"""Vectorization: a thread loads or stores neighbouring elements in one access of up to 128 bits.

Bodies with loops, atomics, transposed or shifted accesses, or hundreds of ops are not vectorized.
The kernel tests addresses and dynamic strides, and goes element by element if they forbid vectors.
"""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import analysis, frozen, rewrite
from gpubuild.api.rewrite import Flag, Number, product
from gpubuild_parallel.builders import Values
from gpubuild_parallel.indices import both, choose, size_of

MEMREF_AT = {"memref.load": 0, "memref.store": 1}
MOST_OPS = 512
"""What the copies of a body may add up to, since each takes time to compile."""

_WIDEST = 16
_PLAIN = ("arith.", "math.", "complex.", "index.", "affine.apply", "scf.if", "scf.yield")
_PLAIN_TOO = ("cf.assert", "func.call", "memref.dim", "memref.get_global", "ub.poison")


def subscripts_of(access: ir.Operation) -> Values:
    return list(access.operands)[MEMREF_AT[access.name] + 1 :]


@frozen
class ContiguousAccess:
    """An access that goes to the next element along `axis` in each iteration."""

    op: ir.Operation
    memref: ir.Value
    axis: int

    @property
    def bytes(self) -> int:
        return rewrite.byte_size(self.memref.type.element_type) or 1

    def load(self, at: Sequence[ir.Value], width: int) -> ir.Value:
        view = self._view(at, width)
        with self.op.location:
            return load_vector(view, [rewrite.constant(0)], width)

    def store(self, values: Values, at: Sequence[ir.Value]) -> None:
        view = self._view(at, len(values))
        with self.op.location:
            store_vector(values, view, [rewrite.constant(0)])

    def vector(self, width: int) -> ir.Type:
        return ir.VectorType.get([width], self.memref.type.element_type)

    def _view(self, at: Sequence[ir.Value], width: int) -> ir.Value:
        """Its type says what only a test at run time may have shown: that the stride is 1."""
        start, strides = rewrite.offset_and_strides(self.memref)
        offset = Number(start)
        for axis, (subscript, stride) in enumerate(zip(at, strides, strict=True)):
            offset += Number(subscript) * Number(1 if axis == self.axis else stride)
        layout = ir.StridedLayoutAttr.get(ir.ShapedType.get_dynamic_stride_or_offset(), [1])
        type = self.memref.type
        flat = ir.MemRefType.get([width], type.element_type, layout, type.memory_space)
        return rewrite.reinterpret(self.memref, flat, offset.folded, [width], [1])


def load_vector(memref: ir.Value, at: Sequence[ir.Value], width: int) -> ir.Value:
    """Along the last axis, whose stride is 1, from an address that is aligned for it."""
    type = ir.VectorType.get([width], memref.type.element_type)
    return rewrite.create("vector.load", [memref, *at], [type], alignment=_alignment(type)).result


def store_vector(values: Values, memref: ir.Value, at: Sequence[ir.Value]) -> None:
    type = ir.VectorType.get([len(values)], memref.type.element_type)
    vector = rewrite.create("vector.from_elements", values, [type]).result
    rewrite.create("vector.store", [vector, memref, *at], alignment=_alignment(type))


def _alignment(vector: ir.Type) -> ir.Attribute:
    size = vector.shape[0] * (rewrite.byte_size(vector.element_type) or 1)
    return ir.IntegerAttr.get(ir.IntegerType.get_signless(64), min(size, _WIDEST))


def element_of(vector: ir.Value, lane: int) -> ir.Value:
    place, type = ir.DenseI64ArrayAttr.get([lane]), vector.type.element_type
    return rewrite.create("vector.extract", [vector], [type], static_position=place).result


def find_contiguous(
    ops: Sequence[ir.Operation], variable: ir.Value, root: ir.Operation
) -> list[ContiguousAccess]:
    """None at all if vectors would put the threads of some other access further apart."""
    effects, accesses = analysis.Effects(), []
    varies = analysis.Variance.following({variable}, root, effects)

    def decides(value: ir.Value) -> bool | None:
        """A subscript that is loaded is as scattered with vectors as without."""
        op = rewrite.defining_op(value)
        is_plain = op is not None and op.name not in MEMREF_AT and rewrite.is_inside(value, root)
        return None if is_plain else bool(value == variable)

    counts = analysis.Variance(effects, decides, ~analysis.Effect.NONE)
    for op in ops:
        for inner in rewrite.find(op):
            if inner.name not in MEMREF_AT:
                takes_memref = any(rewrite.is_memref(value.type) for value in inner.operands)
                if not inner.name.startswith(_PLAIN + _PLAIN_TOO):
                    return []
                if inner.name == "func.call" and takes_memref:
                    return []
                continue
            memref, at = inner.operands[MEMREF_AT[inner.name]], subscripts_of(inner)
            if not (moves := [*filter(varies, at)]) or _is_own(memref):
                continue
            if inner == op and moves == [variable] and not rewrite.is_inside(memref, root):
                accesses.append(ContiguousAccess(op, memref, at.index(variable)))
            elif any(map(counts, at)):
                return []
    return accesses if all(map(_can_vectorize, accesses)) else []


def _is_own(memref: ir.Value) -> bool:
    """A small constant that was copied into the kernel. Not every target can tell its address."""
    return rewrite.defining_op(analysis.root_of(memref)) is not None


def _can_vectorize(access: ContiguousAccess) -> bool:
    type = access.memref.type
    element, stride = type.element_type, type.get_strides_and_offset()[0][access.axis]
    is_open = (
        stride == ir.ShapedType.get_dynamic_stride_or_offset() and access.axis == type.rank - 1
    )
    if isinstance(element, ir.IntegerType):
        is_plain = element.is_signless and element.width in (1, 8, 16, 32, 64)
    else:
        is_plain = isinstance(element, ir.F16Type | ir.BF16Type | ir.F32Type | ir.F64Type)
    return is_plain and (stride == 1 or is_open)


@frozen
class Vectorization:
    """The flags are the same in every thread."""

    width: int
    is_shaped: Flag
    """Whether the sizes and strides allow vectors."""
    is_aligned: Flag
    """Whether the addresses do too."""


def choose_vectorization(
    accesses: Sequence[ContiguousAccess], extents: Sequence[Number], ops: int
) -> Vectorization | None:
    """Emit the tests. The last of `extents` is that of the accesses, and the body has `ops` ops.

    The widest elements fill 128 bits. More would leave gaps between the threads' accesses.
    """
    width = _WIDEST // max((access.bytes for access in accesses), default=_WIDEST)
    while width * ops > MOST_OPS:
        width //= 2
    # Every bit that is set in the start of some row, counted in elements.
    starts = choose(product(extents[:-1]).equals(1), 0, extents[-1])
    is_dense: Flag = True
    layouts = {}
    for memref, axis in dict.fromkeys(
        (access.memref, access.axis) for access in accesses if width > 1
    ):
        _, strides = layouts[memref] = rewrite.offset_and_strides(memref)
        is_dense = both(is_dense, Number(strides[axis]).equals(1))
        for other, stride in enumerate(strides):
            if other != axis:
                step = choose(size_of(memref, other).equals(1), 0, Number(stride))
                starts = step if starts.known == 0 else starts | step
    while width > 1 and ((starts.known or 0) % width or extents[-1].below(width) is True):
        width //= 2
    if width < 2:
        return None
    is_aligned = is_shaped = both(is_dense, starts.is_multiple_of(width))
    for memref, size in dict.fromkeys((access.memref, access.bytes) for access in accesses):
        address = rewrite.address_of(memref) + Number(layouts[memref][0]) * size
        is_aligned = both(is_aligned, address.is_multiple_of(width * size))
    return Vectorization(width, is_shaped, is_aligned)
