"""The memref arguments that a function assumes to alias no other, which each call checks."""

from __future__ import annotations

from dataclasses import replace

from mlir import ir

from gpubuild.api import Source, rewrite
from gpubuild.api.analysis import origins

_CONVERSIONS = ("bufferization.to_tensor", "bufferization.materialize_in_destination")


def find_noalias_arguments(source: Source) -> None:
    """Find the arguments that are used as `restrict` or `llvm.noalias`, in callees too."""
    symbols = rewrite.symbols_in(source.module.operation)
    functions = [op for op in symbols.values() if op.name == "func.func"]
    worklist: list[ir.Value] = []
    calls: dict[str, list[ir.Operation]] = {}
    for function in (op for op in functions if not rewrite.is_declaration(op)):
        all_attributes = function.attributes.get("arg_attrs", ())
        arguments = zip(rewrite.body_arguments(function), all_attributes, strict=False)
        worklist += [argument for argument, attributes in arguments if "llvm.noalias" in attributes]
        for op in rewrite.find(function, "func.call", "memref.distinct_objects", *_CONVERSIONS):
            if op.name == "func.call":
                calls.setdefault(op.attributes["callee"].value, []).append(op)
            elif op.name not in _CONVERSIONS or (
                "restrict" in op.attributes and not _is_copied(op)
            ):
                worklist += op.operands
    found = {function: set[int]() for function in functions}
    for value in worklist:
        for root in (origins(value) if rewrite.is_memref(value.type) else None) or ():
            if isinstance(root.owner, ir.Block) and (owner := root.owner.owner.operation) in found:
                number = ir.BlockArgument(root).arg_number
                if number not in found[owner]:
                    found[owner].add(number)
                    worklist += [
                        op.operands[number] for op in calls.get(rewrite.symbol_name(owner), ())
                    ]
    for function, numbers in found.items():
        if numbers and rewrite.is_public(function):
            source.noalias[rewrite.symbol_name(function)] = tuple(sorted(numbers))


def _is_copied(conversion: ir.Operation) -> bool:
    """A `to_tensor` that was written without `restrict` has gained one, and a copy."""
    users = [user.name for result in conversion.results for user in rewrite.users(result)]
    return conversion.name == _CONVERSIONS[0] and set(users) <= {
        "bufferization.alloc_tensor",
        "tensor.dim",
    }


def record_noalias_arguments(source: Source) -> None:
    """List in each function's symbol the arguments that `note-restricted` has found."""
    for index, symbol in enumerate(source.symbols):
        source.symbols[index] = replace(symbol, restricted=source.noalias.get(symbol.name, ()))
