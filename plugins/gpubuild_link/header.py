"""A library's C header."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from gpubuild.api import Export, ValueType
from gpubuild_link import c_syntax

_SCALARS = {"i1": "bool", "index": "int64_t", "f32": "float", "f64": "double"}


def flat_names(export: Export) -> list[str]:
    """A name for each parameter in C: `x`, or `x_values` for a part of a sparse tensor."""
    return [
        f"{name}_{type.sparse.parts[type.part]}" if type.sparse else name
        for name, types in export.parameters
        for type in types
    ]


def fill_template(name: str, prefix: str) -> str:
    """One of the C files beside this one, for the library with this prefix."""
    text = Path(__file__).with_name(name).read_text()
    names = {"library": prefix, "LIBRARY": prefix.upper()}
    return re.sub(r"\b(library|LIBRARY)(?=_)", lambda word: names[word[0]], text)


class Header:
    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._typedefs: dict[str, str] = {}
        # The keywords of C and C++, and the standard macros that look like names.
        self._reserved = set(Path(__file__).with_name("reserved.txt").read_text().split())

    def text(self, exports: Sequence[Export]) -> str:
        functions = [
            f"/* {c_syntax.comment(f'{export.symbol.name}: {export.symbol.declared}')} */\n"
            f"{self.prototype(export, self._parameter_names(export))};"
            for export in exports
        ]
        body = "\n\n".join([*self._typedefs.values(), *functions])
        return fill_template("library.h.in", self._prefix).replace("/* FUNCTIONS */", body)

    def prototype(self, export: Export, names: Sequence[str]) -> str:
        symbol = export.symbol
        formats = ["const {} *" if type.kind == "memref" else "{} " for type in symbol.arguments]
        formats += ["{} *"] * len(symbol.results)
        types = map(self._type, (*symbol.arguments, *symbol.results))
        parameters = (f.format(t) + name for f, t, name in zip(formats, types, names, strict=True))
        function = c_syntax.unique(f"{self._prefix}_{export.name}", self._reserved)
        return f"int {function}({', '.join(parameters).replace('* ', '*') or 'void'})"

    def _parameter_names(self, export: Export) -> list[str]:
        wanted, names = flat_names(export), list[str]()
        prefixes = (f"{self._prefix}_rt_", f"{self._prefix}_memref_", f"{self._prefix.upper()}_")
        for name in wanted:
            is_type_or_macro = name.startswith(prefixes) or c_syntax.TYPE_OR_LIMIT.fullmatch(name)
            if is_type_or_macro or name in self._reserved or name in names:
                name = c_syntax.unique(name, [*wanted, *names])
            names.append(name)
        return names

    def _type(self, type: ValueType) -> str:
        element = self._element(type)
        if type.kind != "memref":
            return element
        fields = [f"{element} *data;".replace("* ", "*")]
        if type.shape is None:
            fields += ["int64_t rank;", "const int64_t *sizes;", "const int64_t *strides;"]
        elif rank := len(type.shape):
            fields += [f"int64_t sizes[{rank}];", f"int64_t strides[{rank}];"]
        ranked = "unranked" if type.shape is None else f"{len(type.shape)}d"
        return self._struct(f"memref_{ranked}_{_mangle(type.element)}", fields)

    def _element(self, type: ValueType) -> str:
        text, size = type.element, type.size
        if text.startswith("!llvm.ptr"):
            return "void *"
        if scalar := _scalar(text, size):
            return scalar
        name = f"rt_{_mangle(text)}"
        inner = re.fullmatch(
            r"(complex|vector)<(?:\d+x)*(f32|f64|index|[su]?i(?:8|16|32|64))>", text
        )
        if inner:
            width = 8 if inner[2] == "index" else int(inner[2].lstrip("suif")) // 8
            parts = "real, imag" if inner[1] == "complex" else f"lanes[{size // width}]"
            return self._struct(name, [f"{_scalar(inner[2], width)} {parts};"])
        bits = f"uint{8 * size}_t bits;" if size in (1, 2, 4, 8) else f"uint8_t bytes[{size}];"
        return self._struct(name, [bits])

    def _struct(self, name: str, fields: Sequence[str]) -> str:
        name, body = f"{self._prefix}_{name}", "".join(f"  {field}\n" for field in fields)
        self._typedefs.setdefault(name, f"typedef struct {name} {{\n{body}}} {name};")
        return name


def _scalar(text: str, size: int) -> str | None:
    if text not in _SCALARS and re.fullmatch(r"[su]?i\d+", text) and size <= 8:
        return f"{'u' if text.startswith('u') else ''}int{8 * size}_t"
    return _SCALARS.get(text)


def _mangle(type: str) -> str:
    return re.sub(r"\W+", "_", type).strip("_")
