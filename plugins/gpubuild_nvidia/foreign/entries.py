"""A kernel as its code defines it, and the checks of MLIR's declarations and launches."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from gpubuild.api import (
    BuildError,
    ForeignCode,
    Kernel,
    Launch,
    Position,
    Usage,
    ValueType,
    codegen,
    suggest,
)
from gpubuild_nvidia.foreign.signatures import SCALARS

_TENSOR_MAP_BYTES = 128


class Parameter(NamedTuple):
    size: int
    text: str
    """Its type, as the code writes it."""
    kind: Literal["pointer", "integer", "float", "unknown"] = "unknown"
    c_type: str = ""
    """One of `SCALARS`, or a pointer to one, or neither."""


class Entry(NamedTuple):
    parameters: tuple[Parameter, ...]
    usage: Usage
    position: Position | None = None
    block: tuple[int, ...] = ()
    """The only one that it may be launched with."""
    threads: int = 0
    """The most in a block; 0 for any number."""
    cluster: tuple[int, ...] = ()
    may_print: bool = False


def describe(foreign: ForeignCode, entries: Mapping[str, Entry], owner: str) -> list[Kernel]:
    """A descriptor for each name. What disagrees with the `entries` of `owner` is reported."""
    kernels: dict[str, Kernel] = {}
    undeclared = (Kernel(name, (), source=foreign.path) for name in entries)
    for declared in foreign.kernels or undeclared:
        if (entry := entries.get(declared.name)) is None:
            foreign.report(_missing(declared, list(entries), owner))
            continue
        if (kernel := kernels.get(declared.name)) is None:
            # What MLIR's own `gpu-module-to-binary` has made takes whole descriptors.
            words = len(codegen.parameter_types(declared))
            is_expanded = len(declared.arguments) < words == len(entry.parameters)
            kernel = replace(
                declared,
                launches=(),
                position=entry.position,
                shared=entry.usage.shared,
                may_print=entry.may_print,
                by_address=not (foreign.binary and is_expanded),
            )
        kernels[declared.name] = replace(kernel, launches=kernel.launches + declared.launches)
        problems = [(declared.position, p) for p in _mismatches(declared, entry, kernel.by_address)]
        problems += [(one.position, p) for one in declared.launches for p in _launch(one, entry)]
        notes = [f"{entry.position}: it is defined here"] if entry.position else []
        for at, problem in problems if foreign.kernels else ():
            message = f"kernel {declared.name} of {owner} {problem}"
            foreign.report(BuildError(message, at=at, notes=notes, kernel=declared.name))
    return list(kernels.values())


def _missing(declared: Kernel, names: Sequence[str], owner: str) -> BuildError:
    name, help = declared.name, suggest(declared.name, names)
    if any(other.startswith("_Z") and f"{len(name)}{name}" in other for other in names):
        help = 'it has one with a C++ name; declare that `extern "C"`'
    return BuildError(f"{owner} has no kernel {name}", at=declared.position, help=help, kernel=name)


def _mismatches(declared: Kernel, entry: Entry, by_address: bool) -> Iterator[str]:
    types = [argument.type for argument in declared.arguments]
    types = types if by_address else codegen.parameter_types(declared)
    if len(types) != len(entry.parameters):
        listed = ", ".join(parameter.text for parameter in entry.parameters)
        count = f"{len(entry.parameters)} parameter{'s' * (len(entry.parameters) != 1)}"
        yield f"has {count} ({listed}), and not {len(types)}"
        return
    for number, (type, parameter) in enumerate(zip(types, entry.parameters, strict=True), 1):
        is_word = type.kind == "memref" and not by_address
        if not (parameter.size == 8 if is_word else _fits(type, parameter)):
            yield f"takes `{parameter.text}` as its parameter {number}, and not {type.text}"


def _fits(type: ValueType, parameter: Parameter) -> bool:
    if type.kind == "tensor-map":
        return parameter.size == _TENSOR_MAP_BYTES
    if type.kind == "scalar":
        return type.size == parameter.size and _scalar_fits(type.element, parameter)
    pointee, is_pointer, _ = parameter.c_type.partition(" *")
    if parameter.size != 8 or parameter.kind == "float" or (pointee in SCALARS and not is_pointer):
        return False
    return type.kind == "pointer" or _element_fits(type.element, pointee)


def _scalar_fits(element: str, parameter: Parameter) -> bool:
    if parameter.kind == "pointer" and parameter.c_type:
        return False
    if parameter.c_type in SCALARS:
        return _storage(element) in _stand_ins(SCALARS[parameter.c_type])
    wanted = {"float": ("f16", "bf16", "f32", "f64"), "pointer": ("i64",)}.get(parameter.kind)
    if parameter.kind == "integer":
        return _storage(element) in _stand_ins(f"i{8 * parameter.size}")
    return wanted is None or _storage(element) in wanted


def _element_fits(element: str, pointee: str) -> bool:
    """Bytes and structures may hold anything, and any buffer of bytes may be any array."""
    scalar = _storage(re.sub(r"^(vector<(\d+x)*|complex<)|>$", "", element))
    if pointee not in SCALARS or pointee.endswith("char") or element == "i8":
        return True
    return scalar in _stand_ins(SCALARS[pointee])


def _storage(element: str) -> str:
    """An integer type by its size alone. Floats of 8 bits or fewer are bytes to C++."""
    if found := re.fullmatch(r"[su]?i(\d+)", element):
        return f"i{max(8, 1 << (int(found[1]) - 1).bit_length())}"
    return "i64" if element == "index" else "i8" if re.match(r"f[468]E", element) else element


def _stand_ins(type: str) -> tuple[str, ...]:
    """Kernels often hold the bits of a 16-bit float in a `short`."""
    return (type, "f16", "bf16") if type == "i16" else (type,)


def _launch(launch: Launch, entry: Entry) -> Iterator[str]:
    for what, sizes, required in (
        ("block", launch.block, entry.block),
        ("cluster", launch.cluster, entry.cluster),
    ):
        if sizes and any(a not in (None, b) for a, b in zip(sizes, required, strict=False)):
            yield f"must be launched with a {what} of {_format(required)}, and not {_format(sizes)}"
    if 0 < entry.threads < (threads := math.prod(size or 1 for size in launch.block)):
        yield f"allows {entry.threads} threads in a block, and this launch has {threads}"
    if any(size and size % part for size, part in zip(launch.grid, entry.cluster, strict=False)):
        cluster, grid = _format(entry.cluster), _format(launch.grid)
        yield f"has clusters of {cluster}, which do not divide this grid of {grid}"


def _format(sizes: Sequence[int | None]) -> str:
    return "x".join("?" if size is None else str(size) for size in sizes)
