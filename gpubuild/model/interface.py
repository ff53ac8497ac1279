"""What a source offers to other sources and to callers, and what it needs from them."""

from __future__ import annotations

import hashlib
import re
from typing import Literal

from gpubuild.model.diagnostics import Position
from gpubuild.model.values import frozen


def identifier(name: str) -> str:
    """`name` if it is a C identifier; else one that is, and that differs for different names."""
    if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        return name
    legal = re.sub(r"[^A-Za-z0-9_]|^(?=[0-9])", "_", name)
    return f"{legal}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"


@frozen
class SparseLevel:
    """One level of a sparse tensor. Its coordinate is `index // divisor`, or `index % modulus`."""

    format: Literal["dense", "compressed", "singleton", "loose", "structured"]
    dimension: int
    divisor: int = 1
    modulus: int | None = None
    ordered: bool = True
    unique: bool = True
    kept: int = 0
    """How many of each `modulus` elements a structured level stores."""
    positions: int | None = None
    """The index of a part. An outermost compressed level has none: it spans all its coordinates."""
    coordinates: int | None = None
    """The index of a part, in which those of entry `n` are at `n * stride + offset`."""
    stride: int = 1
    offset: int = 0


@frozen
class SparseType:
    """A sparse tensor, which is passed as its parts: its sizes, its levels' arrays, its values."""

    text: str
    format: Literal["csr", "csc", "coo", "bsr", "2:4", "other"]
    """The levels say whether rows or columns come first in the last three kinds of matrix."""
    shape: tuple[int | None, ...]
    block: tuple[int, int]
    """The rows and columns of a BSR block; else (1, 1)."""
    levels: tuple[SparseLevel, ...]
    parts: tuple[str, ...]
    """Their names, such as rows, columns, positions, coordinates, values."""


@frozen
class ValueType:
    """How a value is passed. None in a shape, stride or offset is known only at run time."""

    text: str
    kind: Literal["scalar", "pointer", "memref", "tensor-map", "opaque"]
    """Only a kernel takes a `tensor-map`, which is TMA's descriptor."""
    element: str = ""
    """The type of a scalar, or of a memref's elements."""
    size: int = 0
    """The bytes of `element`."""
    shape: tuple[int | None, ...] | None = ()
    """None for an unranked memref."""
    strides: tuple[int | None, ...] | None = None
    """None for row-major with no gaps."""
    offset: int | None = 0
    sparse: SparseType | None = None
    """The tensor of which this is the part number `part`. Its parts come one after another."""
    part: int = 0

    @property
    def is_tensor(self) -> bool:
        """Whether the memref stands for a tensor, or for a part of one."""
        return self.kind == "memref" and (
            self.sparse is not None or self.text.startswith("tensor<")
        )


@frozen
class Symbol:
    """A public function or global that a source defines, or one that it declares."""

    name: str
    kind: Literal["function", "global", "device function"]
    """A `device function` is in no object file: only kernels can run it, or they have a copy."""
    declared: str
    """Its type as the source gave it. A declaration and its definition must agree on this."""
    defined: bool
    position: Position | None = None
    arguments: tuple[ValueType, ...] = ()
    results: tuple[ValueType, ...] = ()
    unwritten: tuple[int, ...] = ()
    """The indices of the memrefs among `arguments` that it is known never to write."""
    equal_sizes: tuple[tuple[int, int, int, int], ...] = ()
    """An argument and its axis, then an earlier such pair whose size it must have."""
    result_sizes: tuple[tuple[str | None, ...], ...] = ()
    """If a result has a dynamic size: each size of each, as Python in which argument `n` is `a[n]`.
    None for one that depends on the data."""
    restricted: tuple[int, ...] = ()
    """The indices of the memrefs among `arguments` that it takes to alias no other."""
    has_c_interface: bool = False
    """Whether it has `llvm.emit_c_interface`, so that C would define it as `_mlir_ciface_NAME`."""

    @property
    def entry(self) -> str:
        """The object-file symbol that calls a defined function with packed arguments."""
        return f"gb_entry_{identifier(self.name)}"


def public_symbol(name: str) -> str:
    """The object-file symbol of a public function or global."""
    return f"gb_public_{identifier(name)}"


@frozen
class Export:
    """A function that callers outside the artifact can call. Its names are C identifiers."""

    symbol: Symbol
    name: str
    arguments: tuple[str, ...]
    """A name for each argument of the declared type."""
    results: tuple[str, ...]

    @property
    def parameters(self) -> list[tuple[str, tuple[ValueType, ...]]]:
        """Each argument and then each result, with the values that stand for it: one, or parts."""
        groups: list[list[ValueType]] = []
        for type in (*self.symbol.arguments, *self.symbol.results):
            groups += [] if type.part else [[]]
            groups[-1].append(type)
        return list(zip((*self.arguments, *self.results), map(tuple, groups), strict=True))
