"""An artifact's entry points, in C: `main`, or a library's exported functions."""

from __future__ import annotations

from collections.abc import Iterable

from gpubuild.api import Export, Interface, SparseLevel, SparseType, Symbol, ValueType
from gpubuild_link import c_syntax
from gpubuild_link.exports import entry_of, has_header
from gpubuild_link.header import Header, fill_template, flat_names
from gpubuild_link.imports import import_checks, signature_record


def compile_entry_points(interface: Interface) -> None:
    """Write a library's header and its exported functions, or an executable's `main`."""
    entry = entry_of(interface) if interface.kind == "executable" else None
    exports, prefix = interface.exported, c_syntax.sanitize(interface.name)
    called = [*(export.symbol for export in exports), *([entry] if entry else [])]
    parts = ['#include "gpubuild/entry.h"']
    parts += [f"void {function.entry}(const void *, void *);" for function in called]
    if has_header(interface):
        header = Header(prefix)
        text = header.text(exports)
        interface.outputs["header"] = text.encode()
        parts += ["#pragma GCC visibility push(default)", text, "#pragma GCC visibility pop"]
        parts.append(fill_template("library.c.in", prefix))
        descriptors = "".join(f"  {_descriptor(e.symbol, flat_names(e))},\n" for e in exports)
        parts.append(f"static const gb_function gb_exports[] = {{\n{descriptors}  {{0}}}};")
        parts += [_definition(index, export, header) for index, export in enumerate(exports)]
        parts += [signature_record(prefix, export) for export in exports]
    parts += import_checks(interface)
    if entry:
        descriptor = _descriptor(entry, ["status"] * len(entry.results))
        parts.append(f"static const gb_function gb_start = {descriptor};")
        weak = "__attribute__((weak)) " if interface.has_c and entry.name == "main" else ""
        parts.append(f"{weak}int main(void) {{ return gb_main(&gb_start); }}")
    source = "\n".join([*parts, *interface.c_code])
    interface.objects["entry_points"] = interface.cc.compile("entry_points.c", source)


def _descriptor(function: Symbol, names: Iterable[str]) -> str:
    """The function's `gb_function`."""
    types = (*function.arguments, *function.results)
    usages = [_usage(function, index, type) for index, type in enumerate(types)]
    parameters = list(map(_parameter, names, types, usages))
    sparse = [
        _sparse_parameter(index, type.sparse)
        for index, type in enumerate(function.arguments)
        if type.sparse is not None and type.part == 0
    ]
    equal = [f"{{{', '.join(map(str, pair))}}}" for pair in function.equal_sizes]
    return (
        f"{{{c_syntax.string(function.name)}, {function.entry}, "
        f"{len(function.arguments)}, {len(function.results)}, "
        f"{c_syntax.array('gb_parameter', parameters)}, "
        f"{len(sparse)}, {c_syntax.array('gb_sparse_parameter', sparse)}, "
        f"{len(equal)}, {c_syntax.array('gb_equal_sizes', equal)}}}"
    )


def _sparse_parameter(first: int, type: SparseType) -> str:
    levels = c_syntax.array("gb_sparse_level", map(_sparse_level, type.levels))
    counts = f"{len(type.parts)}, {len(type.shape)}, {len(type.levels)}"
    return f"{{{first}, {counts}, {_sizes(type.shape)}, {levels}}}"


def _sparse_level(level: SparseLevel) -> str:
    mapping = level.dimension, level.divisor, level.modulus or 0
    parts = (-1 if part is None else part for part in (level.positions, level.coordinates))
    fields = *mapping, level.ordered, level.unique, level.kept, *parts, level.stride, level.offset
    return f"{{GB_LEVEL_{level.format.upper()}, {', '.join(f'{field:d}' for field in fields)}}}"


def _size(size: int | None) -> str:
    return "GB_DYNAMIC" if size is None else str(size)


def _sizes(sizes: Iterable[int | None] | None) -> str:
    return c_syntax.array("int64_t", map(_size, sizes or ()))


def _usage(function: Symbol, index: int, type: ValueType) -> str:
    if type.is_tensor:
        return "GB_TENSOR"
    if type.kind != "memref" or index >= len(function.arguments):
        return "0"
    usage = "GB_READ" if index in function.unwritten else "GB_WRITTEN"
    return f"{usage} | GB_RESTRICTED" if index in function.restricted else usage


def _parameter(name: str, type: ValueType, usage: str) -> str:
    return (
        f"{{{c_syntax.string(name)}, {c_syntax.string(type.text)}, "
        f"{c_syntax.kind_size_rank(type)}, {_sizes(type.shape)}, {_sizes(type.strides)}, "
        f"{_size(type.offset)}, {usage}}}"
    )


def _definition(index: int, export: Export, header: Header) -> str:
    function = export.symbol
    names = [f"gb_{n}" for n in range(len(function.arguments) + len(function.results))]
    by_value = [type.kind != "memref" for type in function.arguments]
    values = [f"(void *){'&' * value}{name}" for name, value in zip(names, by_value, strict=False)]
    values += names[len(values) :]
    call = f"gb_call(&gb_exports[{index}], {c_syntax.array('void *', values)})"
    return f"{header.prototype(export, names)} {{ return {call}; }}"
