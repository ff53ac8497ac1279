"""The host's object file: conversion to the `llvm` dialect, and LLVM's code generation."""

from __future__ import annotations

from typing import Literal

from gpubuild.api import HostCode, Symbol, codegen, frozen, option, public_symbol, rewrite
from gpubuild_runtime_calls.call_builder import define_stubs


@frozen
class ObjectOptions:
    opt_level: Literal[0, 1, 2, 3] = option(2, "How hard LLVM optimizes host code.", debug=0)
    line_tables: bool = option(
        False, "Record the source line of each instruction.", debug=True, needs_locations=True
    )


def to_llvm(host: HostCode) -> None:
    """Convert the host's code to the `llvm` dialect, with an entry for each public function."""
    module = host.module.operation
    present = rewrite.op_names(module)
    with codegen.plain_errors(host, "on the host"):
        rewrite.run_passes(
            module,
            # A print declares functions like `printI64`, and overlooks a `func.func` of that name.
            *(["convert-func-to-llvm"] if "vector.print" in present else []),
            *(["convert-vector-to-llvm"] if "vector." in present else []),
            *(["convert-math-to-llvm", "convert-math-to-libm"] if "math." in present else []),
            "finalize-memref-to-llvm{use-generic-functions}",
            "convert-to-llvm",
            "reconcile-unrealized-casts",
        )
    if "memref.generic_atomic_rmw" in present:
        codegen.swap_floats_as_bits(module)
    rewrite.refuse_leftovers(
        host,
        module,
        lambda op: not op.name.startswith("llvm.") and op != module,
        "cannot be lowered on the host",
        help="do without it, or lower it with a step of your own in the transform stage",
    )
    if host.diagnostics:
        return
    define_stubs(module)
    functions = rewrite.symbols_in(module)
    for symbol in filter(_has_entry, host.symbols):
        codegen.define_unpacker(
            functions[public_symbol(symbol.name)], symbol.entry, len(symbol.results), optimize=False
        )


def emit_object(host: HostCode, options: ObjectOptions) -> None:
    """Compile the host's code to an object file."""
    keep = {public_symbol(symbol.name) for symbol in host.symbols if symbol.defined}
    keep |= {symbol.entry for symbol in filter(_has_entry, host.symbols)}
    module = host.module.operation
    if options.line_tables:
        codegen.add_line_tables(module)

    def compile() -> bytes:
        return codegen.host_object(codegen.to_llvm_ir(module), options.opt_level, keep)

    ops = rewrite.find(module, "llvm.inline_asm", "llvm.call_intrinsic")
    if suspects := [module, *ops] if "llvm.module_asm" in module.attributes else ops:
        from gpubuild_runtime_calls import target_specific_code

        target_specific_code.check(suspects, compile)
    host.object = compile()


def _has_entry(symbol: Symbol) -> bool:
    types = (*symbol.arguments, *symbol.results)
    return symbol.defined and symbol.kind == "function" and all(t.kind != "opaque" for t in types)
