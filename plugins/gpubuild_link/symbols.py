"""Symbol resolution: sources must agree on the symbols that they share."""

from __future__ import annotations

from gpubuild.api import BuildError, Interface, Symbol

_RENAME = "make one private, or give it another name with `rename` or --rename"
_IN_VARIANTS = "make it private, or put each `${NAME}` of the matrix into its name"


def check_symbols(interface: Interface) -> None:
    """Refuse a symbol that is defined twice, or declared with another type than it has."""
    symbols = [symbol for listed in interface.symbols.values() for symbol in listed]
    first: dict[str, Symbol] = {}
    for symbol in sorted(symbols, key=lambda symbol: not symbol.defined):
        known = first.setdefault(symbol.name, symbol)
        if known is symbol:
            continue
        if symbol.defined:
            error = BuildError(
                f"`{symbol.name}` is defined twice",
                at=symbol.position,
                notes=[f"it is also defined at {known.position}"],
                help=_IN_VARIANTS if _are_variants(symbol, known) else _RENAME,
            )
            interface.report(error)
        elif known.defined and (known.kind, symbol.kind) == ("device function", "function"):
            error = BuildError(
                f"the host calls `{symbol.name}`, which can run only in a kernel",
                at=symbol.position,
                notes=[f"it is defined at {known.position}"],
                help="call it from a `gpu.launch`, a linalg op or a parallel loop",
            )
            interface.report(error)
        elif symbol.declared != known.declared and known.defined:
            error = BuildError(
                f"this declaration of `{symbol.name}` disagrees with its definition",
                at=symbol.position,
                notes=[
                    f"it is declared as {symbol.declared}",
                    f"it is defined as  {known.declared} at {known.position}",
                ],
            )
            interface.report(error)


def _are_variants(*symbols: Symbol) -> bool:
    """Whether they are in one file. A variant's path has its values in front."""
    paths = {symbol.position.path for symbol in symbols if symbol.position}
    return len(paths) > 1 and len({path.rpartition("] ")[2] for path in paths}) == 1
