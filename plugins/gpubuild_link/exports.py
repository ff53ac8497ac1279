"""Which functions an artifact exports, and under what names."""

from __future__ import annotations

from collections import Counter

from gpubuild.api import BuildError, Export, Interface, Position, Symbol, identifier, suggest
from gpubuild_link import c_syntax

# After the library's prefix, these belong to the header's own functions and types.
_RESERVED = ("rt_", "memref_")
_ON_DEVICE = "outside any `gpu.launch`, it uses what only a kernel has"


def entry_of(interface: Interface) -> Symbol | None:
    """The function that an executable starts in. None if its C sources must define `main`."""
    functions = _public_functions(interface)
    entry = functions.get(interface.entry)
    if interface.has_c and interface.entry == "main" and not (entry and _is_valid_entry(entry)):
        return None
    if entry is None:
        raise BuildError(
            f"{interface.name} has no public function `{interface.entry}` to start in",
            at=next(map(Position, interface.symbols), None),
            help=f"define it, or set `entry`; {suggest(interface.entry, functions)}",
        )
    if entry.kind == "device function":
        raise BuildError(
            f"an executable cannot start in `{entry.name}`: {_ON_DEVICE}", at=entry.position
        )
    if not _is_valid_entry(entry):
        raise BuildError(
            f"an executable cannot start in a function of type {entry.declared}",
            at=entry.position,
            help="it must take nothing, and return nothing or an integer exit status",
        )
    return entry


def _is_valid_entry(function: Symbol) -> bool:
    results = " ".join(result.text for result in function.results)
    return not function.arguments and results in ("", "i8", "i16", "i32", "i64", "index")


def has_header(interface: Interface) -> bool:
    return interface.kind != "executable" or interface.has_c


def choose_exports(interface: Interface) -> None:
    """Decide which functions can be called from outside, and name their arguments and results."""
    functions = _public_functions(interface)
    for name in (name for name in interface.names if name not in functions):
        message = f"{interface.name} has no public function `{name}` for [function.{name}] to name"
        raise BuildError(message, help=suggest(name, functions))
    if not has_header(interface):
        return
    if c_syntax.sanitize(interface.name) == "gb":
        raise BuildError("a library cannot be called gb: its runtime's own names start with `gb_`")
    chosen = []
    for name in _own(interface) if interface.exports is None else dict.fromkeys(interface.exports):
        if (symbol := functions.get(name)) is None:
            message = f"the library {interface.name} has no public function `{name}` to export"
            raise BuildError(message, help=suggest(name, functions))
        if (reason := _why_not_exportable(symbol, interface.name)) is None:
            chosen.append(symbol)
        elif interface.exports is not None:
            raise BuildError(f"`{name}` cannot be exported: {reason}", at=symbol.position)
        elif interface.kind != "executable":
            help = "make it private, or list the library's `exports`"
            interface.warn(f"`{name}` is not exported: {reason}", at=symbol.position, help=help)

    # `a.b` becomes `a_b`, unless another function would too.
    counts = Counter(c_syntax.sanitize(symbol.name) for symbol in chosen)
    for symbol in chosen:
        plain = c_syntax.sanitize(symbol.name)
        name = plain if counts[plain] == 1 else identifier(symbol.name)
        interface.exported.append(Export(symbol, name, *_names(interface, symbol)))


def _names(interface: Interface, function: Symbol) -> tuple[tuple[str, ...], tuple[str, ...]]:
    given = interface.names.get(function.name, {})
    taken = [name for names in given.values() for name in names]

    def names_of(side: str, stem: str, count: int) -> tuple[str, ...]:
        if side not in given:
            names = ["out"] if (stem, count) == ("out", 1) else [f"{stem}{n}" for n in range(count)]
            return tuple(c_syntax.unique(name, taken) for name in names)
        if len(given[side]) != count:
            raise BuildError(
                f"`{function.name}` has {count} {side if count != 1 else side[:-1]}, "
                f"and the manifest names {len(given[side])}",
                at=function.position,
            )
        return given[side]

    return (
        names_of("arguments", "arg", sum(type.part == 0 for type in function.arguments)),
        names_of("results", "out", sum(type.part == 0 for type in function.results)),
    )


def _public_functions(interface: Interface) -> dict[str, Symbol]:
    symbols = (symbol for listed in interface.symbols.values() for symbol in listed)
    return {s.name: s for s in symbols if s.defined and s.kind != "global"}


def _own(interface: Interface) -> list[str]:
    """The public functions, but for its dependencies' and the device functions that kernels use."""
    symbols = [(path, s) for path, listed in interface.symbols.items() for s in listed]
    called = {s.name for _, s in symbols if s.kind == "device function" and not s.defined}
    return [
        s.name
        for path, s in symbols
        if s.defined and path not in interface.borrowed
        if s.kind == "function" or (s.kind == "device function" and s.name not in called)
    ]


def _why_not_exportable(symbol: Symbol, library: str) -> str | None:
    if symbol.kind == "device function":
        return _ON_DEVICE
    for type in (*symbol.arguments, *symbol.results):
        if type.kind == "opaque":
            return f"C has no type for {type.text}"
    if any(type.shape is None for type in symbol.results):
        return "it returns an unranked memref"
    if c_syntax.sanitize(symbol.name).startswith(_RESERVED):
        return f"names that start with {' or '.join(_RESERVED)} are the header's own"
    name = f"{c_syntax.sanitize(library)}_{c_syntax.sanitize(symbol.name)}"
    if c_syntax.is_standard(name):
        return f"its name in C, {name}, is one of the C library's"
    return None
