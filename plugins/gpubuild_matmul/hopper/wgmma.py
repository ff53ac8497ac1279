"""A warpgroup multiplies 64 rows of a stage by all its columns, straight from shared memory.

The layouts are the PTX manual's canonical ones for the 128-byte swizzle, which TMA writes: rows of
128 bytes in groups of 8. A K-major operand has a row for each of its rows or columns. The other
kind has one for each step in depth, and a box for each 64 rows or columns.
"""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api.rewrite import cast, compute
from gpubuild_matmul.hopper import ptx
from gpubuild_matmul.hopper.operands import SWIZZLE, TmaOperand

_DEPTH = 32  # bytes, of one instruction
_STEPS = SWIZZLE // _DEPTH
_UNIT = 4  # a descriptor counts in 16 bytes
_ADDRESS_MASK = 0x3FFFF
_LEADING_OFFSET, _STRIDE_OFFSET, _SWIZZLE_128B = 16, 32, 1 << 62  # the fields of a descriptor


def multiply(
    operands: Sequence[TmaOperand],
    tiles: Sequence[ir.Value],
    accumulators: Sequence[ir.Value],
    overwrites: bool,
    pending: int,
) -> list[ir.Value]:
    """Start the products of the tiles at these addresses, and wait until only `pending` stages are
    in flight. It is one piece of PTX, so that no register is written after the fence."""
    (left, right), count = operands, len(accumulators)
    is_float = isinstance(accumulators[0].type, ir.FloatType)
    shape = f"m64n{2 * count}k{_DEPTH // left.size}"
    name = f"wgmma.mma_async.sync.aligned.{shape}.{'f32' if is_float else 's32'}"
    registers = ", ".join(f"${number}" for number in range(count))
    immediates = ", 1, 1" if is_float else ""  # the operands' signs
    if left.size == 2:
        immediates += f", {not left.k_major:d}, {not right.k_major:d}"
    lines = ["{", ".reg .pred adds, keeps;", "setp.eq.b32 adds, 0, 0;"]
    lines += [f"setp.eq.b32 keeps, {overwrites:d}, 0;", "wgmma.fence.sync.aligned;"]
    lines += [
        f"{name}.{left.type}.{right.type} {{{registers}}}, ${count + step}, "
        f"${count + _STEPS + step}, {'adds' if step else 'keeps'}{immediates};"
        for step in range(_STEPS)
    ]
    lines += ["wgmma.commit_group.sync.aligned;", f"wgmma.wait_group.sync.aligned {pending};", "}"]
    descriptors = [d for pair in zip(operands, tiles, strict=True) for d in _descriptors(*pair)]
    return ptx.emit("\n".join(lines), descriptors, accumulators)


def finish(accumulators: Sequence[ir.Value]) -> list[ir.Value]:
    """They pass through the wait, so that LLVM moves no use of them before it."""
    return ptx.emit("wgmma.wait_group.sync.aligned 0;", updated=accumulators)


def _descriptors(operand: TmaOperand, tile: ir.Value) -> list[ir.Value]:
    """One for each step. The tile starts at a multiple of 1,024 bytes, so its base offset is 0."""
    # Only a tile of several boxes has a leading offset: that from one to the next.
    leading = 0 if operand.k_major else operand.row * SWIZZLE
    step = _DEPTH if operand.k_major else _DEPTH // operand.size * SWIZZLE
    start = compute("shrui", compute("andi", tile, _ADDRESS_MASK), _UNIT)
    high = _SWIZZLE_128B | 8 * SWIZZLE >> _UNIT << _STRIDE_OFFSET
    lows = (
        compute("addi", start, (leading >> _UNIT << _LEADING_OFFSET) + (number * step >> _UNIT))
        for number in range(_STEPS)
    )
    long = ir.IntegerType.get_signless(64)
    return [compute("ori", cast("extui", low, long), high) for low in lows]
