"""Type checks of declarations that the linker binds to exports of other gpubuild libraries.

An export takes pointers to its results and returns a status, so a call by its MLIR type would give
garbage. Each library therefore has a record of each export's C type. The build reads those of the
libraries that it links. At run time the artifact reads those of any other in its process.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from gpubuild.api import Artifact, BuildError, Export, Interface, Symbol, ValueType
from gpubuild_link import c_syntax

_HELP = "list its source in `sources`, or declare it with its C type and test the status"


def signature_record(prefix: str, export: Export) -> str:
    """The C definition of an export's record."""
    symbol = export.symbol
    types = [*map(_as_exported, symbol.arguments), *["!llvm.ptr"] * len(symbol.results)]
    text = c_syntax.string(_record(f"{prefix}_{export.name}", _signature(types, ["i32"])))
    visible = '__attribute__((visibility("default")))'
    return f"{visible} const char {prefix}_rt_export_{export.name}[] = {text};"


def check_imports(artifact: Artifact) -> None:
    """Refuse a declaration of a linked library's export, unless it has the export's C type."""
    libraries = artifact.user_code.libraries
    for symbol in _imports(s for source in artifact.sources for s in source.symbols):
        pattern = re.compile(_record(symbol.name, "([ -~]+)\0").encode())
        for name, contents in libraries:
            if (found := pattern.search(contents)) and found[1].decode() != _as_declared(symbol):
                error = BuildError(
                    f"`{symbol.name}` is an export of {name}, and cannot be called with this type",
                    at=symbol.position,
                    notes=[f"its C type is {found[1].decode()}, where the result is a status"],
                    help=_HELP,
                )
                artifact.report(error)


def import_checks(interface: Interface) -> list[str]:
    """The C that refuses the same at run time. A record that no library defines is NULL."""
    records, checks = [], []
    for symbol in _imports(s for listed in interface.symbols.values() for s in listed):
        name, wanted = symbol.name, c_syntax.string(_record(symbol.name, _as_declared(symbol)))
        for split in re.finditer("_", name):
            record = f"{name[: split.start()]}_rt_export{name[split.start() :]}"
            records.append(f"extern const char {record}[] __attribute__((weak));")
            checks.append(f"  gb_check_import({record}, {wanted});")
    if not checks:
        return []
    message = f"MLIR declares a function with another type than that of the %s; {_HELP}"
    return [
        '#include "gpubuild/support.h"',
        *records,
        "static void gb_check_import(const char *record, const char *wanted) {",
        "  if (record && __builtin_strcmp(record, wanted))",
        f"    gb_fail(GB_BAD_ARGUMENT, {c_syntax.string(message)}, record);",
        "}",
        "void gb_check_imports(void) {",
        *checks,
        "}",
    ]


def _imports(symbols: Iterable[Symbol]) -> Iterator[Symbol]:
    """The declarations that no source defines, and whose names an export could have."""
    symbols = list(symbols)
    defined = {symbol.name for symbol in symbols if symbol.defined}
    for symbol in symbols:
        is_foreign = symbol.kind == "function" and symbol.name not in defined
        if (
            is_foreign
            and not symbol.has_c_interface
            and c_syntax.sanitize(symbol.name) == symbol.name
        ):
            yield symbol


def _record(name: str, type: str) -> str:
    return f"gpubuild export {name}: {type}"


def _signature(inputs: Iterable[str], results: Iterable[str]) -> str:
    return f"({', '.join(inputs)}) -> {', '.join(results)}"


def _as_declared(symbol: Symbol) -> str:
    return _signature(map(_abi_type, symbol.arguments), map(_abi_type, symbol.results))


def _abi_type(type: ValueType) -> str:
    if type.kind == "pointer":
        return "!llvm.ptr"
    return f"i{8 * type.size}" if re.fullmatch(r"index|[su]?i\d+", type.text) else type.text


def _as_exported(type: ValueType) -> str:
    """The header passes a narrow float as its bits, and any other odd type in a struct."""
    if type.kind == "memref":
        return "!llvm.ptr"
    if type.kind == "pointer" or type.text in ("f32", "f64"):
        return _abi_type(type)
    is_struct = type.size > 8 or type.text.startswith(("complex", "vector"))
    return f"struct of {type.text}" if is_struct else f"i{8 * type.size}"
