"""Nested modules, merged into one as a linker would merge them.

Private symbols and `gpu.module`s that share a name are kept apart, by renaming.
"""

from __future__ import annotations

import itertools
from collections.abc import Container, Iterator
from typing import NamedTuple

from mlir import ir

from gpubuild.api import BuildError, position_of, rewrite
from gpubuild.api.kernel import WRITTEN_NAME

CHUNK = "gpubuild.chunk"
"""On the module of a `// -----` chunk, until it is merged."""

_MODULE = "builtin.module"
_LINKABLE = ("func.func", "llvm.func", "async.func", "memref.global", "llvm.mlir.global")
_TYPE_ATTRIBUTES = ("function_type", "type", "global_type")
_ALLOWED_WITHOUT_NAME = (_MODULE, "llvm.", "pdl.", "spirv.", "transform.")


class _Reference(NamedTuple):
    user: ir.Operation
    key: str
    target: ir.Operation | None
    """The symbol at the start of `path`, if it may get another name."""
    path: list[str]


def flatten(module: ir.Operation) -> None:
    """Move what inner modules hold into `module`. A transform script's module stays whole."""
    references = list(_nested_references(module))
    _merge_all(module)
    for user, key, target, path in references:
        root = path[0] if target is None else rewrite.symbol_name(target)
        user.attributes[key] = ir.SymbolRefAttr.get([root, *path[1:]])
    for op in rewrite.body_ops(module):
        if "sym_name" not in op.attributes and not op.name.startswith(_ALLOWED_WITHOUT_NAME):
            raise BuildError(
                f"`{op.name}` is outside any function",
                at=op,
                help="put it in a `func.func`; an executable starts in `@main`",
            )


def _merge_all(module: ir.Operation) -> None:
    if not (inner_modules := [op for op in rewrite.body_ops(module) if _holds_code(op)]):
        return
    for inner in inner_modules:
        _merge_all(inner)
    # All renaming comes first, while each name still has one meaning in its module.
    exported = {name for inner in inner_modules for name in _linked_names(inner)}
    taken = dict.fromkeys(exported) | rewrite.symbols_in(module)
    for name, op in rewrite.symbols_in(module).items():
        if name in exported and not _is_linked(op):
            _rename(module, op, new := _unused_name(name, taken))
            taken[new] = op
    for inner in inner_modules:
        for name, op in rewrite.symbols_in(inner).items():
            if not _is_linked(op) and not op.name.startswith("transform."):
                if name in taken:
                    name = _unused_name(name, taken.keys() | rewrite.symbols_in(inner).keys())
                    _rename(inner, op, name)
                taken[name] = op
    symbols = rewrite.symbols_in(module)
    for inner in inner_modules:
        _merge(module, inner, symbols)


def _merge(module: ir.Operation, inner: ir.Operation, symbols: dict[str, ir.Operation]) -> None:
    for op in rewrite.body_ops(inner):
        op.move_before(inner)
        if "sym_name" not in op.attributes:
            continue
        name = rewrite.symbol_name(op)
        if (earlier := symbols.setdefault(name, op)) != op:
            symbols[name] = _resolve_duplicate(earlier, op, CHUNK in inner.attributes)
    for key in inner.attributes:
        if not key.startswith(("sym_", CHUNK)) and key not in module.attributes:
            module.attributes[key] = inner.attributes[key]
    inner.erase()


def _resolve_duplicate(earlier: ir.Operation, later: ir.Operation, in_chunk: bool) -> ir.Operation:
    """Keep the definition, or else the first declaration, of two symbols with one name."""
    name = rewrite.symbol_name(later)
    if not (rewrite.is_declaration(earlier) or rewrite.is_declaration(later)):
        problem, help = "is defined twice", "rename one or make it private"
    elif _signature(earlier) != _signature(later):
        problem, help = "has two different types", "make them agree"
    else:
        kept, dropped = (earlier, later) if rewrite.is_declaration(later) else (later, earlier)
        dropped.erase()
        return kept
    parts, part = ("`// -----` chunks", "chunk") if in_chunk else ("modules", "module")
    raise BuildError(
        f"the {parts} of this file clash: `@{name}` {problem}",
        at=later,
        notes=[f"{position_of(earlier)}: the other is here"],
        help=f"they are built as one program: {help}, or give each {part} a file of its own",
    )


def _nested_references(module: ir.Operation) -> Iterator[_Reference]:
    """Each `@inner::@name` that leads into a module that will be gone."""
    inner_modules = [op for op in rewrite.body_ops(module) if _holds_code(op)]
    for inner in inner_modules:
        yield from _nested_references(inner)
    if not any("sym_name" in op.attributes for op in inner_modules):
        return
    for child in rewrite.body_ops(module):
        is_kept = child.name != _MODULE and not (
            _is_linked(child) and rewrite.is_declaration(child)
        )
        for user in rewrite.find(child) if is_kept else ():
            for key in user.attributes:
                attribute = user.attributes[key]
                if isinstance(attribute, ir.SymbolRefAttr) and len(path := attribute.value) > 1:
                    target = module
                    while path and target.name == _MODULE and path[0] in rewrite.symbols_in(target):
                        name, *path = path
                        target = rewrite.symbols_in(target)[name]
                    if target != module and target.parent != module:
                        renamed = None if _is_linked(target) else target
                        yield _Reference(user, key, renamed, [name, *path])


def _rename(table: ir.Operation, symbol: ir.Operation, new: str) -> None:
    old = rewrite.symbol_name(symbol)
    for op in rewrite.body_ops(table):
        ir.SymbolTable.replace_all_symbol_uses(old, new, op)
    symbol.attributes["sym_name"] = ir.StringAttr.get(new)
    is_foreign = symbol.name == "gpu.module" and any(
        map(rewrite.is_declaration, rewrite.body_ops(symbol))
    )
    if is_foreign and not WRITTEN_NAME.is_on(symbol):
        WRITTEN_NAME.put(symbol, old)


def _unused_name(name: str, taken: Container[str]) -> str:
    return next(new for n in itertools.count(1) if (new := f"{name}_{n}") not in taken)


def _holds_code(op: ir.Operation) -> bool:
    if op.name != _MODULE:
        return False
    names = [child.name for child in rewrite.body_ops(op)]
    return not names or not all(name.startswith("transform.") for name in names)


def _linked_names(module: ir.Operation) -> list[str]:
    return [name for name, op in rewrite.symbols_in(module).items() if _is_linked(op)]


def _is_linked(op: ir.Operation) -> bool:
    """Whether the symbol's name matters outside its module."""
    return op.name in _LINKABLE and (rewrite.is_declaration(op) or rewrite.is_public(op))


def _signature(op: ir.Operation) -> tuple[str, list[ir.Attribute]]:
    return op.name, [op.attributes[key] for key in _TYPE_ATTRIBUTES if key in op.attributes]
