"""The source's public and declared symbols, for `link` to compare and to export."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from mlir import ir

from gpubuild.api import Source, Symbol, ValueType, codegen, position_of, rewrite
from gpubuild.api.kernel import DECLARED_TYPE

_FUNCTIONS = ("func.func", "llvm.func", "async.func")
_GLOBALS = {"memref.global": "type", "llvm.mlir.global": "global_type"}


def record_declared_types(source: Source) -> None:
    """Record each symbol's type as it was written, before any step changes it."""
    for op in _visible_symbols(source):
        if not DECLARED_TYPE.is_on(op):
            DECLARED_TYPE.put(op, str(_type_of(op)))


def describe_interface(source: Source) -> None:
    """List what the source defines for others and what it needs from them."""
    for op in _visible_symbols(source):
        type = _type_of(op)
        declared = DECLARED_TYPE.get(op) or str(type)
        is_function = op.name in _FUNCTIONS
        arguments, results = _describe_function(type, declared) if is_function else ((), ())
        source.symbols.append(
            Symbol(
                name=rewrite.symbol_name(op),
                kind="function" if is_function else "global",
                declared=declared,
                defined=not rewrite.is_declaration(op),
                position=position_of(op),
                arguments=arguments,
                results=results,
                has_c_interface="llvm.emit_c_interface" in op.attributes,
            )
        )
        DECLARED_TYPE.remove(op)


def _describe_function(type: ir.Type, declared: str) -> Iterator[tuple[ValueType, ...]]:
    """The arguments and then the results. For messages, a tensor keeps its declared type."""
    written = ir.Type.parse(declared) if "tensor<" in declared else type
    for now, before in ((type.inputs, written.inputs), (type.results, written.results)):
        described = map(rewrite.describe_type, now)
        if len(now) == len(before):
            described = map(_as_declared, described, before)
        yield tuple(described)


def _as_declared(type: ValueType, declared: ir.Type) -> ValueType:
    return replace(type, text=str(declared)) if str(declared).startswith("tensor<") else type


def _visible_symbols(source: Source) -> Iterator[ir.Operation]:
    for op in rewrite.symbols_in(source.module.operation).values():
        if op.name == "memref.global" and rewrite.space_of(_type_of(op)) != "global":
            continue  # it lives on the device, in each kernel that uses it
        if op.name in (*_FUNCTIONS, *_GLOBALS) and (
            rewrite.is_declaration(op) or rewrite.is_public(op)
        ):
            yield op


def _type_of(op: ir.Operation) -> ir.Type:
    if op.name == "llvm.func":
        return ir.FunctionType.get(*codegen.signature_of(op))
    return op.attributes[_GLOBALS.get(op.name, "function_type")].value
