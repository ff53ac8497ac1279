"""The new names that the manifest gives to a source's functions."""

from __future__ import annotations

import itertools

from gpubuild.api import BuildError, Position, Source, rewrite, suggest

_NAMEABLE = ("func.func", "llvm.func", "async.func", "memref.global", "llvm.mlir.global")


def rename(source: Source) -> None:
    """Rename the functions that the manifest lists, whether defined or declared, and their uses."""
    if not source.renames:
        return
    module = source.module.operation
    symbols = rewrite.symbols_in(module)
    known = [name for name, op in symbols.items() if op.name in _NAMEABLE]
    names = dict(source.renames)
    for old, new in source.renames.items():
        if old not in known:
            message = f"there is no function `{old}` to rename in this source"
            raise BuildError(message, at=Position(source.path), help=suggest(old, known))
        clashes = (n for n in symbols if n != old and source.renames.get(n, n) == new)
        if (clash := next(clashes, None)) is None:
            continue
        op = symbols[clash]
        is_visible = rewrite.is_public(op) or rewrite.is_declaration(op)
        if is_visible or clash in source.renames or clash not in known:
            message = f"`{old}` cannot be renamed to `{new}`: that is the name of this too"
            raise BuildError(message, at=op, help="choose another name, or rename both")
        taken = {*symbols, *names.values()}
        names[clash] = next(n for i in itertools.count(1) if (n := f"{new}_{i}") not in taken)
    rewrite.rename_symbols(module, names)
