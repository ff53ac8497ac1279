"""The handler of each instruction."""

from __future__ import annotations

from collections.abc import Callable

from gpubuild_cpu.instructions import (
    atomics,
    bits,
    comparisons,
    control,
    conversions,
    copies,
    floats,
    integers,
    matrices,
    memory,
    synchronization,
)
from gpubuild_cpu.translator.builder import Builder

Handler = Callable[[Builder], None]

_OTHERS = (
    atomics,
    bits,
    comparisons,
    control,
    conversions,
    copies,
    matrices,
    memory,
    synchronization,
)
_HANDLERS: dict[str, Handler] = {
    **integers.HANDLERS,
    **{name: handler for module in _OTHERS for name, handler in module.HANDLERS.items()},
}


def handler_of(opcode: str) -> tuple[Handler | None, list[str]]:
    """That of the longest name that the opcode starts with, and the modifiers after the name."""
    words = opcode.split(".")
    if words[0] in floats.HANDLERS and not floats.TYPES.isdisjoint(words):
        return floats.HANDLERS[words[0]], words[1:]
    for count in range(min(len(words), 4), 0, -1):
        if (handler := _HANDLERS.get(".".join(words[:count]))) is not None:
            return handler, words[count:]
    return None, []
