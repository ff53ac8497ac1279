"""Which functions an artifact lets the outside call, and by what names."""

from __future__ import annotations

from dataclasses import dataclass

from gpubuild.api import BuildError, Interface, Position, Symbol, identifier, suggest
from gpubuild_link import c_text

# After the library's prefix, these belong to the header's own functions and types.
_RESERVED = ("rt_", "memref_")


@dataclass(frozen=True)
class Export:
    symbol: Symbol
    c_name: str


def entry_of(interface: Interface) -> Symbol:
    functions = _public_functions(interface)
    if (entry := functions.get(interface.entry)) is None:
        raise BuildError(
            f"{interface.name} has no public function `{interface.entry}` to start in",
            at=Position(next(iter(interface.symbols))),
            help=f"define it, or set `entry`; {suggest(interface.entry, functions)}",
        )
    results = " ".join(result.text for result in entry.results)
    if entry.arguments or results not in ("", "i8", "i16", "i32", "i64", "index"):
        raise BuildError(
            f"an executable cannot start in a function of type {entry.declared}",
            at=entry.position,
            help="it must take nothing, and return nothing or an integer exit status",
        )
    return entry


def exports_of(interface: Interface) -> list[Export]:
    functions = _public_functions(interface)
    chosen = []
    for name in functions if interface.exports is None else dict.fromkeys(interface.exports):
        if (symbol := functions.get(name)) is None:
            message = f"the library {interface.name} has no public function `{name}` to export"
            raise BuildError(message, help=suggest(name, functions))
        if (obstacle := _obstacle(symbol)) is None:
            chosen.append(symbol)
        elif interface.exports is None:
            help = "make it private, or list the library's `exports`"
            interface.warn(f"`{name}` is not exported: {obstacle}", at=symbol.position, help=help)
        else:
            raise BuildError(f"`{name}` cannot be exported: {obstacle}", at=symbol.position)

    def c_name(name: str) -> str:
        """`a.b` becomes `a_b`, unless another function would too."""
        rivals = sum(c_text.name(symbol.name) == c_text.name(name) for symbol in chosen)
        return c_text.name(name) if rivals == 1 else identifier(name)

    if (prefix := c_text.name(interface.name)) == "gb":
        raise BuildError("a library cannot be called gb: its runtime's own names start with `gb_`")
    names = [s.name if identifier(s.name) == s.name else c_name(s.name) for s in chosen]
    return [Export(symbol, f"{prefix}_{n}") for symbol, n in zip(chosen, names, strict=True)]


def _public_functions(interface: Interface) -> dict[str, Symbol]:
    symbols = (symbol for listed in interface.symbols.values() for symbol in listed)
    return {s.name: s for s in symbols if s.defined and s.kind == "function"}


def _obstacle(symbol: Symbol) -> str | None:
    for type in (*symbol.arguments, *symbol.results):
        if type.kind == "opaque":
            return f"C has no type for {type.text}"
    if any(type.shape is None for type in symbol.results):
        return "it returns an unranked memref"
    if c_text.name(symbol.name).startswith(_RESERVED):
        return f"names that start with {' or '.join(_RESERVED)} are the header's own"
    return None
