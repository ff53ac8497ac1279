"""Symbol resolution: sources must agree on the symbols that they share."""

from __future__ import annotations

from gpubuild.api import BuildError, Interface, Symbol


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
                help="make one private, or give it another name with `rename` or --rename",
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
