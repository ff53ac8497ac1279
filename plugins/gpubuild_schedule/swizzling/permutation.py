"""The step `swizzle`: every access to a shared buffer has its address permuted in the same way."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from mlir import ir

from gpubuild.api import DeviceCode, Kernel, analysis, frozen, rewrite
from gpubuild.api.analysis import Polynomial, divisor_of, offset_of, strides_of
from gpubuild.api.kernel import SWIZZLE
from gpubuild_schedule.kernels import kernels_of
from gpubuild_schedule.loops import constant_range
from gpubuild_schedule.shared_memory import buffers
from gpubuild_schedule.shared_memory.buffers import SharedBuffer
from gpubuild_schedule.shared_memory.effects import ASYNC_COPY
from gpubuild_schedule.shared_memory.match_failure import MatchFailure
from gpubuild_schedule.shared_memory.normal_form import normalize
from gpubuild_schedule.swizzling import banks
from gpubuild_schedule.swizzling.lane_samples import WARP, Warp

_SCALAR = ("memref.load", "memref.store", "memref.atomic_rmw")
_VECTOR = tuple(
    f"vector.{name}"
    for name in ("load", "store", "maskedload", "maskedstore", "transfer_read", "transfer_write")
)
_WIDEST = 16  # bytes, and those of a row of `ldmatrix`
_SAMPLED_ITERATIONS = 3
_GUESSED_TRIP_COUNT = 8


@frozen
class _Access:
    op: ir.Operation
    operand: int
    offset: Polynomial
    count: int
    """Like `offset`, in elements."""
    lanes: int = WARP
    """How many lanes give an address."""


def swizzle_kernels(code: DeviceCode, is_requested: bool) -> None:
    if is_requested and not normalize(code):
        return
    for kernel, function in kernels_of(code):
        is_wanted = is_requested and not kernel.tensor_maps  # TMA has a swizzle of its own
        if function.name == "gpu.func" and (is_wanted or SWIZZLE.is_on(function)):
            warps = [Warp(_block_of(kernel, function), n) for n in range(_SAMPLED_ITERATIONS)]
            for buffer in _swizzled_buffers(function):
                try:
                    _swizzle(buffer, warps)
                except MatchFailure as failure:
                    if is_requested:
                        failure.warn(code, "a shared buffer is not swizzled", function)


def _block_of(kernel: Kernel, function: ir.Operation) -> tuple[int, ...]:
    if kernel.shape is not None:
        return kernel.shape.block
    if "known_block_size" in function.attributes:
        return tuple(function.attributes["known_block_size"])
    block = kernel.launches[0].block if kernel.launches else (None,) * 3
    return tuple(size or WARP for size in block)


def _swizzled_buffers(function: ir.Operation) -> Iterator[SharedBuffer]:
    """The shared buffers. One that is cut into disjoint `memref.view`s counts as those views."""
    dynamic = tuple(op.result for op in rewrite.find(function, "gpu.dynamic_shared_memory"))
    has_others = len(rewrite.find(function.parent, "gpu.dynamic_shared_memory")) > len(dynamic)
    for buffer in (*buffers.buffers_of(function), SharedBuffer(dynamic, None, has_others)):
        users = [user for value in buffer.values for user in rewrite.users(value)]
        parts: dict[tuple[int, ir.Type], list[ir.Value]] = {}
        for op in users:
            start = rewrite.constant_of(op.operands[1]) if op.name == "memref.view" else None
            if start is not None and start % _WIDEST == 0 and buffers.bytes_of(op.result.type):
                parts.setdefault((start, op.result.type), []).append(op.result)
        spans = sorted((start, start + buffers.bytes_of(type)) for start, type in parts)
        are_disjoint = all(one[1] <= other[0] for one, other in pairwise(spans))
        if are_disjoint and sum(map(len, parts.values())) == len(users):
            for views in parts.values():
                yield SharedBuffer(tuple(views), None, buffer.is_used_elsewhere)
        else:
            yield buffer


def _swizzle(buffer: SharedBuffer, warps: list[Warp]) -> None:
    uses = [(value, use) for value in buffer.values for use in buffers.uses_of(value)]
    if not uses:
        return
    if buffer.is_used_elsewhere:
        raise MatchFailure("another function uses it too", uses[0][1][0])
    if not buffer.bytes:
        raise MatchFailure("it has no static size and plain layout", uses[0][1][0])
    found = [(root, _access(root, *use)) for root, use in uses]
    size = rewrite.byte_size(buffer.values[0].type.element_type) or 1
    phases: Counter[banks.Phase] = Counter()
    for _, access in found:
        weight = _weight(access.op)
        for warp in warps:
            addresses = [size * n for n in warp.total(access.offset)[: access.lanes]]
            for phase in banks.phases_of(addresses, size * access.count):
                phases[phase] += weight
    widest = max((access for _, access in found), key=lambda access: access.count)
    swizzle, had_conflicts = banks.choose(phases, buffer.bytes, size * widest.count)
    if swizzle is not None:
        for root, access in found:
            _permute(root, access, swizzle, size)
    elif had_conflicts:
        reason = f"no permutation of runs of {size * widest.count} bytes lessens its bank conflicts"
        raise MatchFailure(reason, widest.op, "make its rows a power of two long, or pad them")


def _access(root: ir.Value, op: ir.Operation, operand: int) -> _Access:
    memref = op.operands[operand]
    element = root.type.element_type
    size = rewrite.byte_size(element) or 1
    lanes, is_aligned = WARP, True
    if op.name in _SCALAR and not (op.name == "memref.store" and operand == 0):
        count = 1
    elif op.name == ASYNC_COPY and operand == 0:
        count = op.attributes["dstElements"].value
    elif op.name == "nvgpu.ldmatrix":
        count, lanes = _WIDEST // size, 8 * op.attributes["numTiles"].value
    elif op.name in _VECTOR:
        count = _vector_length(op, operand)
        is_aligned = (
            "alignment" in op.attributes and op.attributes["alignment"].value >= count * size
        )
    else:
        help = "use loads and stores of elements or of vectors, ldmatrix, or async copies"
        raise MatchFailure(f"`{op.name}` relies on its layout", op, help)
    views = analysis.view_chain(memref)
    for view in views[: len(views) - len(analysis.view_chain(root))]:
        if view.name == "memref.view":
            raise MatchFailure("it is viewed as buffers that may overlap", view)
    offset = offset_of(memref, list(op.operands)[operand + 1 : operand + 1 + memref.type.rank])
    if offset is None or (count > 1 and (strides_of(memref) or [0])[-1] != 1):
        raise MatchFailure("the strides of this view of it are not known, or leave gaps", op)
    if getattr(element, "width", 8) < 8 or (count * size).bit_count() != 1:
        raise MatchFailure("this access is not a power of two bytes wide", op)
    if not is_aligned and divisor_of(offset) < count:
        help = "give the access an `alignment`, or make its index a multiple of its length"
        reason = "this vector is not known to start at a multiple of its length"
        raise MatchFailure(reason, op, help)
    return _Access(op, operand, offset, count, lanes)


def _vector_length(op: ir.Operation, operand: int) -> int:
    stored = op.operands[0 if operand else len(op.operands) - 1]
    type = op.result.type if len(op.results) else stored.type
    if type == op.operands[operand].type.element_type:
        return 1
    is_plain = type.rank == 1
    if is_plain and op.name.startswith("vector.transfer"):
        rank = op.operands[operand].type.rank
        is_plain = op.attributes["permutation_map"].value == ir.AffineMap.get_minor_identity(
            rank, 1
        )
        is_plain = is_plain and op.attributes["in_bounds"][0].value
    if not is_plain:
        raise MatchFailure("this vector is not a part of one row that is sure to be in bounds", op)
    return int(type.shape[0])


def _weight(op: ir.Operation) -> int:
    """How often it runs."""
    loops = (constant_range(outer) for outer in rewrite.ancestors(op) if outer.name == "scf.for")
    return math.prod(_GUESSED_TRIP_COUNT if loop is None else len(loop) for loop in loops)


def _permute(root: ir.Value, access: _Access, swizzle: banks.Swizzle, size: int) -> None:
    op, operand, offset = access.op, access.operand, access.offset
    # Whole periods are added afterwards, so that accesses that differ by them share the work.
    period = swizzle.period // size
    terms = (
        (term, n) for term, n in offset.terms.items() if term and n * divisor_of(*term) % period
    )
    within = Polynomial(terms) + offset.constant % period
    with rewrite.before(op):
        low = rewrite.index_value(within.emit())
        flips = rewrite.compute("shrui", low, swizzle.shift)
        low = rewrite.compute("xori", low, rewrite.compute("andi", flips, swizzle.mask // size))
        index = rewrite.compute_index("addi", low, (offset - within).emit())
        type, length = root.type, math.prod(root.type.shape)
        flat_type = ir.MemRefType.get([length], type.element_type, memory_space=type.memory_space)
        flat = rewrite.reinterpret(root, flat_type, 0, [length], [1])
        new = _redirect(op, operand, [flat, index], min(size * access.count, _WIDEST))
    rewrite.replace_op(op, list(new.results))


def _redirect(op: ir.Operation, operand: int, place: list[ir.Value], width: int) -> ir.Operation:
    """The same access at another place, which is aligned to `width` bytes and no more."""
    name, operands = op.name, list(op.operands)
    operands[operand : operand + 1 + operands[operand].type.rank] = place
    attributes = dict(op.attributes)
    if "operandSegmentSizes" in attributes:
        sizes = list(attributes["operandSegmentSizes"])
        sizes[operand + 1] = 1
        attributes["operandSegmentSizes"] = sizes
    if name.startswith("vector.transfer"):
        attributes["permutation_map"] = ir.AffineMapAttr.get(ir.AffineMap.get_identity(1))
        if not rewrite.operand_groups(op)[-1]:  # With no mask it can state its alignment.
            name = "vector.store" if operand else "vector.load"
            operands, attributes = operands[: operand + 2], {}
    if "alignment" in attributes or name in ("vector.load", "vector.store"):
        attributes["alignment"] = f"{width} : i64"
    return rewrite.create(name, operands, list(op.results.types), **attributes)
