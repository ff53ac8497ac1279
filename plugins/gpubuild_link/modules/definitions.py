"""A source's public functions, each in a module of its own for other sources to import."""

from __future__ import annotations

import io
from collections.abc import Mapping

from mlir import ir

from gpubuild.api import Definition, Source, rewrite
from gpubuild_link.modules.device_code import has_kernels
from gpubuild_link.modules.symbol_graph import (
    FUNCTIONS,
    SymbolGraph,
    is_public_definition,
    is_variable,
    linked_name,
    make_declaration,
    signature_of,
)


def plain_functions(
    module: ir.Operation, functions: Mapping[str, ir.Operation]
) -> dict[str, ir.Operation]:
    """Those that kernels are likely to call, and that are cheap to offer before any asks."""

    def is_plain(op: ir.Operation) -> bool:
        return op.name in FUNCTIONS and "tensor<" not in signature_of(op) and not has_kernels(op)

    found = {name: op for name, op in functions.items() if is_plain(op)}
    graph = SymbolGraph(module)
    return {
        name: op
        for name, op in found.items()
        if all(is_plain(graph.symbols[used]) for used in graph.closure([rewrite.symbol_name(op)]))
    }


def definitions_of(source: Source, functions: Mapping[str, ir.Operation]) -> dict[str, Definition]:
    graph = SymbolGraph(source.module.operation)
    return {n: _definition(source, graph, rewrite.symbol_name(op)) for n, op in functions.items()}


def _definition(source: Source, graph: SymbolGraph, name: str) -> Definition:
    members = {other: graph.symbols[other] for other in graph.closure([name])}
    if obstacle := next(filter(None, map(_obstacle, members.values())), None):
        return Definition(source.path, name, b"", {}, f"is defined in {source.path} and {obstacle}")
    module, declared = ir.Module.create(), {}
    for other, op in members.items():
        copy = op.clone(ir.InsertionPoint(module.body)).operation
        if is_variable(op) and not rewrite.is_declaration(op):
            copy = make_declaration(copy)
        if rewrite.is_declaration(copy) and (is_variable(op) or not _is_shared_memory(op)):
            declared[other] = linked_name(source, other)
    module.operation.write_bytecode(file := io.BytesIO())
    return Definition(source.path, name, file.getvalue(), declared)


def _is_shared_memory(op: ir.Operation) -> bool:
    return op.name.endswith(".global") and "constant" not in op.attributes


def _obstacle(op: ir.Operation) -> str | None:
    name = rewrite.symbol_name(op)
    if op.name == "ml_program.global":
        return f"uses the model state `{name}`"
    if is_variable(op) and not rewrite.is_declaration(op) and not is_public_definition(op):
        return f"uses the private variable `{name}`"
    for inner in rewrite.find(op):
        if inner.name in ("gpu.launch", "gpu.launch_func"):
            return "launches a kernel"
        # Each function of a model would get a copy of its weights.
        values = (inner.attributes[k] for k in ("value", "initial_value") if k in inner.attributes)
        if any(isinstance(value, ir.DenseResourceElementsAttr) for value in values):
            return "uses a `dense_resource`"
    return None
