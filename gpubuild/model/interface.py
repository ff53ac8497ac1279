"""What a source offers to other sources and to callers, and what it needs from them."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass
from typing import Literal

from gpubuild.model.diagnostics import Position


def identifier(name: str) -> str:
    """`name` if it is a C identifier; else one that is, and that differs for different names."""
    if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        return name
    legal = re.sub(r"[^A-Za-z0-9_]|^(?=[0-9])", "_", name)
    return f"{legal}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"


@dataclass(frozen=True)
class ValueType:
    """How a value is passed. None in a shape, stride or offset is known only at run time."""

    text: str
    kind: Literal["scalar", "pointer", "memref", "opaque"]
    element: str = ""
    """The type of a scalar, or of a memref's elements."""
    size: int = 0
    """The bytes of `element`."""
    shape: tuple[int | None, ...] | None = ()
    """None for an unranked memref."""
    strides: tuple[int | None, ...] | None = None
    """None for row-major with no gaps."""
    offset: int | None = 0


@dataclass(frozen=True)
class Symbol:
    """A public function or global that a source defines, or one that it declares."""

    name: str
    kind: Literal["function", "global"]
    declared: str
    """Its type as the source gave it. A declaration and its definition must agree on this."""
    defined: bool
    position: Position | None = None
    arguments: tuple[ValueType, ...] = ()
    results: tuple[ValueType, ...] = ()

    @property
    def entry(self) -> str:
        """The object-file symbol that calls a defined function with a pack of arguments."""
        return f"gb_entry_{identifier(self.name)}"
