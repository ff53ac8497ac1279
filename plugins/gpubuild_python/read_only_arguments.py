"""Which arguments a function never writes, and so can take a read-only array for."""

from __future__ import annotations

from dataclasses import replace

from gpubuild.api import Source, analysis, rewrite


def find_read_only_arguments(source: Source) -> None:
    """Find the memref arguments that each public function only reads."""
    functions, symbols = rewrite.symbols_in(source.module.operation), analysis.Symbols()
    for index, symbol in enumerate(source.symbols):
        if symbol.defined and any(type.kind == "memref" for type in symbol.arguments):
            values = rewrite.body_arguments(functions[symbol.name])
            unwritten = tuple(
                number
                for number, type in enumerate(symbol.arguments)
                if type.kind == "memref"
                and (type.is_tensor or not analysis.Uses(values[number], symbols=symbols).writes)
            )
            source.symbols[index] = replace(symbol, unwritten=unwritten)
