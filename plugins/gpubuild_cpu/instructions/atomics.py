"""Atomics and fences."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from gpubuild_cpu.instructions import formats, memory
from gpubuild_cpu.ptx.syntax import BITS, Operand
from gpubuild_cpu.translator.builder import Builder
from gpubuild_cpu.translator.code import Kind, Location, Register, Role, Use
from gpubuild_cpu.translator.frames import Flags

# As c/instructions/atomics.h numbers them.
UPDATES = ("", "exch", "cas", "add", "min", "max", "and", "or", "xor", "inc", "dec")
TYPES = (
    "b16",
    "b32",
    "b64",
    "u32",
    "u64",
    "s32",
    "s64",
    "f16",
    "f16x2",
    "bf16",
    "bf16x2",
    "f32",
    "f64",
)


def number_of(b: Builder, update: str, element: str) -> int:
    """Its gb_cpu_number."""
    number = {"s": 1, "f": 2}.get(element[0], 3 * (element == "bf16"))
    allowed = ("add", "min", "max") if BITS[element] == 16 else ("add",)
    if number >= 2 and update not in allowed:
        raise b.refusal()
    return number


def update_each(
    b: Builder, location: Location, kind: Kind, operands: list[Operand], result: Operand | None
) -> int:
    """Each element of a vector or a pair is atomic by itself. Returns the bytes of all."""
    update, type = b.need(UPDATES[1:]), b.need(TYPES)
    count, (element, bits) = memory.take_vector(b, type), formats.element_of(type)
    b.ignore("noftz")
    if len(operands) != 1 + (update == "cas"):
        raise b.misuse("number of operands")
    expected = b.read(operands[0], type) if update == "cas" else None
    kind |= Kind.WRITES | (Kind.WHOLE_WORD if update == "cas" and bits == 32 else 0)
    how = bits // 8, UPDATES.index(update), number_of(b, update, element)
    olds, offset = [], location.offset
    for item in b.items(operands[-1], count):
        parts = []
        for value in formats.raw_parts(b, item, type):
            parts.append(old := Register(value.bits))
            at, given = replace(location, offset=offset), result and Use(Role.OUTPUT, old)
            b.act("atomic", at, kind, *how, value, expected, given or None)
            offset += bits // 8
        olds.append(parts)
    for operand, parts in zip(b.items(result, count) if result else (), olds, strict=False):
        b.write(operand, b.join(parts, bits), type)
    return offset - location.offset


def _atomic(has_result: bool, b: Builder) -> None:
    space, kind, hints = memory.take_space(b), memory.take_order(b, True), memory.take_hints(b)
    operands = list(b.operands(2 + has_result + hints, 3 + has_result + hints))
    result = operands.pop(0) if has_result else None
    update_each(
        b, b.location(operands[0], space), kind, operands[1 : len(operands) - hints], result
    )


def _fence(b: Builder) -> None:
    b.ignore(
        "sc", "acq_rel", "release", "sync_restrict::shared::cta", "sync_restrict::shared::cluster"
    )
    is_near = b.need((*memory.SCOPES, "gl")) in memory.SCOPES[:2]
    # A strong read acquires by itself, and the cluster's barrier releases an mbarrier.init.
    if not b.take("acquire", "mbarrier_init"):
        b.kernel.flags |= Flags.RELEASES
        b.act("fence", is_near)


def _proxy_fence(b: Builder) -> None:
    if b.need(("alias", "async", "async::generic", "tensormap::generic")).startswith("async"):
        b.act("proxy_fence")
    memory.hint(b)


HANDLERS: dict[str, Callable[[Builder], None]] = {
    "atom": partial(_atomic, True),
    "red": partial(_atomic, False),
    **dict.fromkeys(("fence", "membar"), _fence),
    **dict.fromkeys(("fence.proxy", "membar.proxy"), _proxy_fence),
}
