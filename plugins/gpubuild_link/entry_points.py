"""The C that leads into an artifact: `main`, or a library's exported functions."""

from __future__ import annotations

from collections.abc import Iterable

from gpubuild.api import Interface, SparseLevel, SparseType, Symbol, ValueType
from gpubuild_link import c_text
from gpubuild_link.exports import Export, entry_of, exports_of
from gpubuild_link.header import Header, fill_template


def compile_entry_points(interface: Interface) -> None:
    """Write a library's header and its exported functions, or an executable's `main`."""
    parts = ['#include "gpubuild/entry.h"']
    if interface.kind == "executable":
        entry = entry_of(interface)
        parts += [
            _description(entry),
            f"int main(void) {{ return gb_main(&{entry.entry}_about); }}",
        ]
    else:
        exports, prefix = exports_of(interface), c_text.name(interface.name)
        header = Header(prefix)
        text = header.text(exports)
        interface.outputs["header"] = text.encode()
        parts += ["#pragma GCC visibility push(default)", text, "#pragma GCC visibility pop"]
        parts.append(fill_template("library.c.in", prefix))
        for export in exports:
            parts += [_description(export.symbol), _definition(export, header)]
    interface.objects["entry_points"] = interface.cc.compile("entry_points.c", "\n".join(parts))


def _description(function: Symbol) -> str:
    """The function's `gb_function`."""
    names = (*function.argument_names, *function.result_names)
    parameters = list(map(_parameter, names, (*function.arguments, *function.results)))
    sparse = [
        _sparse_parameter(index, type.sparse)
        for index, type in enumerate(function.arguments)
        if type.sparse is not None and type.part == 0
    ]
    return (
        f"void {function.entry}(const void *, void *);\n"
        f"static const gb_function {function.entry}_about = {{"
        f"{c_text.string(function.name)}, {function.entry}, "
        f"{len(function.arguments)}, {len(function.results)}, "
        f"{c_text.array('gb_parameter', parameters)}, "
        f"{len(sparse)}, {c_text.array('gb_sparse_parameter', sparse)}}};"
    )


def _sparse_parameter(first: int, type: SparseType) -> str:
    def level(it: SparseLevel) -> str:
        parts = (-1 if part is None else part for part in (it.positions, it.coordinates))
        numbers = (
            it.dimension,
            it.divisor,
            it.modulus or 0,
            it.ordered,
            it.unique,
            it.kept,
            *parts,
        )
        fields = ", ".join(str(int(number)) for number in (*numbers, it.stride, it.offset))
        return f"{{GB_LEVEL_{it.format.upper()}, {fields}}}"

    return (
        f"{{{first}, {len(type.parts)}, {len(type.shape)}, {len(type.levels)}, "
        f"{_numbers(type.shape)}, {c_text.array('gb_sparse_level', map(level, type.levels))}}}"
    )


def _number(known: int | None) -> str:
    return "GB_DYNAMIC" if known is None else str(known)


def _numbers(known: Iterable[int | None] | None) -> str:
    return c_text.array("int64_t", map(_number, known or ()))


def _parameter(name: str, type: ValueType) -> str:
    return (
        f"{{{c_text.string(name)}, {c_text.string(type.text)}, {c_text.kind_size_rank(type)}, "
        f"{_numbers(type.shape)}, {_numbers(type.strides)}, {_number(type.offset)}}}"
    )


def _definition(export: Export, header: Header) -> str:
    function = export.symbol
    values = [
        f"(void *){'' if type.kind == 'memref' else '&'}{name}"
        for name, type in zip(function.argument_names, function.arguments, strict=True)
    ]
    values += function.result_names
    call = f"gb_call(&{function.entry}_about, {c_text.array('void *', values)})"
    return f"{header.prototype(export)} {{ return {call}; }}"
