"""The tree of a PTX module."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

BITS = {
    "pred": 1,
    **dict.fromkeys(("b8", "u8", "s8"), 8),
    **dict.fromkeys(("b16", "u16", "s16", "f16", "bf16", "e4m3x2", "e5m2x2"), 16),
    **dict.fromkeys(("b32", "u32", "s32", "f32", "tf32", "f16x2", "bf16x2", "u16x2", "s16x2"), 32),
    **dict.fromkeys(("b64", "u64", "s64", "f64", "f32x2"), 64),
    "b128": 128,
}
"""Of each type."""
MASK = "mask"
"""In an initializer, `0xFF00(x)` is the second byte of x. Its group has the mask, and then x."""


class Place(NamedTuple):
    """Where a `.loc` says that code comes from."""

    path: str
    line: int
    column: int
    caller: Place | None = None
    """The outermost call that it was inlined at."""


class PtxError(Exception):
    def __init__(self, message: str, line: int = 0, place: Place | None = None) -> None:
        super().__init__(message)
        self.message, self.line, self.place = message, line, place
        self.kernel: str | None = None


class Name(NamedTuple):
    """A register, a variable, a function or a label."""

    text: str
    offset: int = 0
    is_negated: bool = False


class Number(NamedTuple):
    value: int | float
    bits: int = 0
    """32 or 64 if `value` is the bits of a float of that width."""


class Address(NamedTuple):
    base: Name | Number
    coordinates: tuple[Operand, ...] = ()


class Group(NamedTuple):
    """A vector, a call's arguments, or two results."""

    opening: str
    """One of `{`, `(`, `|` and MASK."""
    items: tuple[Operand, ...]


Operand: TypeAlias = Name | Number | Address | Group


@dataclass(eq=False, slots=True)
class Variable:
    name: str
    space: str
    type: str
    line: int
    vector: int = 1
    shape: tuple[int, ...] = ()
    """A size of 0 is left open."""
    alignment: int = 0
    is_extern: bool = False
    initializer: Operand | None = None

    @property
    def element_bytes(self) -> int:
        return -(-BITS[self.type] // 8)


@dataclass(eq=False, slots=True)
class Scope:
    parent: Scope | None = None
    variables: dict[str, Variable] = field(default_factory=dict)
    ranges: dict[str, tuple[Variable, int]] = field(default_factory=dict)
    """Registers such as `%r<9>`, by their prefix."""
    labels: dict[str, Label] = field(default_factory=dict)

    def variable(self, name: str) -> Variable | None:
        prefix = name.rstrip("0123456789")
        scope: Scope | None = self
        while scope is not None:
            if (found := scope.variables.get(name)) is not None:
                return found
            if prefix != name and len(name) - len(prefix) < 12 and prefix in scope.ranges:
                found, count = scope.ranges[prefix]
                if int(name[len(prefix) :]) < count:
                    return found
            scope = scope.parent
        return None

    def label(self, name: str) -> Label | None:
        scope: Scope | None = self
        while scope is not None and name not in scope.labels:
            scope = scope.parent
        return scope.labels[name] if scope else None


@dataclass(eq=False, slots=True)
class Label:
    targets: tuple[str, ...] = ()
    """Those of a `.branchtargets` that it names."""


class Instruction(NamedTuple):
    opcode: str
    """With its modifiers, as in `add.s32`."""
    operands: tuple[Operand, ...]
    guard: Name | None
    scope: Scope
    line: int
    location: int
    """The number of its `.loc` among the module's places."""


@dataclass(eq=False, slots=True)
class Function:
    name: str
    is_kernel: bool
    line: int
    results: list[Variable]
    parameters: list[Variable]
    directives: dict[str, list[int]]
    """Such as `maxntid`."""
    body: list[Instruction | Label] | None


@dataclass(eq=False, slots=True)
class Module:
    scope: Scope = field(default_factory=Scope)
    functions: dict[str, Function] = field(default_factory=dict)
    places: list[Place | None] = field(default_factory=lambda: [None])
