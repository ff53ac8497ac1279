"""One part of a source: some public functions, with their own copies of its private code."""

from __future__ import annotations

from collections.abc import Iterable

from mlir import ir

from gpubuild.api import BuildError, Part, Source, rewrite
from gpubuild_link.modules.symbol_graph import (
    FUNCTIONS,
    SymbolGraph,
    forget_rename,
    is_public_definition,
    is_variable,
    linked_name,
    make_declaration,
    public_definitions,
)


def keep_part(source: Source, part: Part) -> None:
    """What the other parts define is then only declared, as if it were in another source."""
    graph = SymbolGraph(module := source.module.operation)
    public = public_definitions(module)
    own = {
        name: linked_name(source, name) in part.functions if op.name in FUNCTIONS else part.is_rest
        for name, op in public.items()
    }
    ours, theirs = (
        graph.closure(
            (n for n in public if own[n] == side), lambda op: not is_public_definition(op)
        )
        for side in (True, False)
    )
    _refuse_shared(graph, (name for name in set(ours).intersection(theirs) if name not in public))
    launched = [
        _launched(graph.symbols[name] for name in names if own.get(name, side) == side)
        for names, side in ((ours, True), (theirs, False))
    ]
    kept = set(ours)
    for name, op in graph.symbols.items():
        if op.name == "gpu.module":
            _keep_kernels(op, launched[0].get(name, []), launched[1].get(name, []), part.is_rest)
        elif name not in kept and op.name.endswith((".func", ".global")):
            op.erase()
            forget_rename(source, name)
        elif not own.get(name, True):
            make_declaration(op)


def _launched(functions: Iterable[ir.Operation]) -> dict[str, list[str]]:
    """The kernels, by their module."""
    found: dict[str, list[str]] = {}
    for function in functions:
        for launch in rewrite.find(function, "gpu.launch_func"):
            module, *_, kernel = launch.attributes["kernel"].value
            found.setdefault(module, []).append(kernel)
    return found


def _keep_kernels(module: ir.Operation, ours: list[str], theirs: list[str], is_rest: bool) -> None:
    graph = SymbolGraph(module)
    others = graph.closure(theirs)
    kept = graph.closure([*ours, *(n for n in graph.symbols if is_rest and n not in others)])
    _refuse_shared(graph, set(kept).intersection(others))
    for name in graph.symbols.keys() - kept:
        graph.symbols[name].erase()
    if not kept:
        module.erase()


def _refuse_shared(graph: SymbolGraph, names: Iterable[str]) -> None:
    for name in sorted(names):
        if is_variable(op := graph.symbols[name]) and not rewrite.is_declaration(op):
            raise BuildError(
                f"functions with different options cannot share the variable `{name}`",
                at=op,
                help="give them the same options, or make it a public `memref.global` of the host",
            )
