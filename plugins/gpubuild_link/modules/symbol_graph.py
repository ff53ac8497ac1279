"""Which symbols of a module use which, and what each is called in the artifact."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Container, Iterable

from mlir import ir

from gpubuild.api import Source, rewrite

FUNCTIONS = ("func.func", "llvm.func", "async.func")
GLOBALS = ("memref.global", "llvm.mlir.global")
_STATE = ("ml_program.global_load", "ml_program.global_load_const", "ml_program.global_store")


class SymbolGraph:
    def __init__(self, table: ir.Operation) -> None:
        self.symbols = rewrite.symbols_in(table)
        self._uses: dict[str, list[str]] = {}

    def uses(self, name: str) -> list[str]:
        if name not in self._uses:
            op = self.symbols[name]
            used = [] if op.name == "gpu.module" else [*rewrite.symbols_used(op)]
            used += [access.attributes["global"].value for access in rewrite.find(op, *_STATE)]
            self._uses[name] = [other for other in used if other in self.symbols]
        return self._uses[name]

    def closure(
        self, roots: Iterable[str], enters: Callable[[ir.Operation], bool] = lambda op: True
    ) -> list[str]:
        """The roots and all that they use, but not through a symbol for which `enters` is false."""
        found = dict.fromkeys(roots)
        pending = list(found)
        for name in pending:  # which grows
            new = [other for other in self.uses(name) if other not in found]
            found.update(dict.fromkeys(new))
            pending += [other for other in new if enters(self.symbols[other])]
        return list(found)


def public_definitions(module: ir.Operation) -> dict[str, ir.Operation]:
    return {n: op for n, op in rewrite.symbols_in(module).items() if is_public_definition(op)}


def is_public_definition(op: ir.Operation) -> bool:
    is_linkable = op.name in (*FUNCTIONS, *GLOBALS) and not _is_on_chip(op)
    return is_linkable and rewrite.is_public(op) and not rewrite.is_declaration(op)


def is_variable(op: ir.Operation) -> bool:
    """Whether a copy of it would be another thing. Each kernel has its own on-chip memory."""
    if op.name == "ml_program.global":
        return "is_mutable" in op.attributes
    return op.name in GLOBALS and "constant" not in op.attributes and not _is_on_chip(op)


def _is_on_chip(op: ir.Operation) -> bool:
    if op.name == "memref.global":
        return rewrite.space_of(op.attributes["type"].value) != "global"
    return "addr_space" in op.attributes and op.attributes["addr_space"].value == 3


def linked_name(source: Source, name: str) -> str:
    return source.renames.get(name, name)


def forget_rename(source: Source, name: str) -> None:
    """For a symbol that other sources no longer see."""
    source.renames = {old: new for old, new in source.renames.items() if old != name}


def unused_name(name: str, taken: Container[str]) -> str:
    numbered = (f"{name}_{number}" for number in itertools.count(1))
    return next(new for new in itertools.chain([name], numbered) if new not in taken)


def make_private(op: ir.Operation) -> None:
    op.attributes["sym_visibility"] = ir.StringAttr.get("private")


def make_declaration(op: ir.Operation) -> ir.Operation:
    """Replace a definition with its declaration."""
    kept = {key: op.attributes[key] for key in op.attributes}
    kept = {key: value for key, value in kept.items() if key not in ("initial_value", "value")}
    with rewrite.before(op):
        declaration = rewrite.create(op.name, regions=len(op.regions), **kept)
    if not op.name.startswith("llvm."):
        make_private(declaration)
    op.erase()
    return declaration


def signature_of(function: ir.Operation) -> str:
    return str(function.attributes["function_type"].value)
