"""The memref arguments that a function takes to alias no other, for callers to be held to."""

from __future__ import annotations

from dataclasses import replace

from mlir import ir

from gpubuild.api import Source, rewrite
from gpubuild.api.analysis import origins

_NOTE = "gpubuild.restricted"
_BRIDGES = ("bufferization.to_tensor", "bufferization.materialize_in_destination")


def note_restricted(source: Source) -> None:
    """Find the arguments that are used as `restrict` or `llvm.noalias`, in callees too."""
    symbols = rewrite.symbols_in(source.module.operation)
    functions = [op for op in symbols.values() if op.name == "func.func"]
    pending: list[ir.Value] = []
    calls: dict[str, list[ir.Operation]] = {}
    for function in (op for op in functions if not rewrite.is_declaration(op)):
        tables = function.attributes.get("arg_attrs", ())
        arguments = zip(function.regions[0].blocks[0].arguments, tables, strict=False)
        pending += [argument for argument, table in arguments if "llvm.noalias" in table]
        for op in rewrite.find(function, "func.call", "memref.distinct_objects", *_BRIDGES):
            if op.name == "func.call":
                calls.setdefault(op.attributes["callee"].value, []).append(op)
            elif op.name not in _BRIDGES or ("restrict" in op.attributes and not _is_copied(op)):
                pending += op.operands
    found = {function: set[int]() for function in functions}
    for value in pending:
        for root in (origins(value) if rewrite.is_memref(value.type) else None) or ():
            if isinstance(root.owner, ir.Block) and (owner := root.owner.owner.operation) in found:
                number = ir.BlockArgument(root).arg_number
                if number not in found[owner]:
                    found[owner].add(number)
                    pending += [
                        op.operands[number] for op in calls.get(rewrite.symbol_name(owner), ())
                    ]
    for function, numbers in found.items():
        if numbers and rewrite.is_public(function):
            function.attributes[_NOTE] = ir.DenseI64ArrayAttr.get(sorted(numbers))


def _is_copied(bridge: ir.Operation) -> bool:
    """A `to_tensor` that was written without `restrict` has gained one, and a copy."""
    users = [user.name for result in bridge.results for user in rewrite.users(result)]
    return bridge.name == _BRIDGES[0] and set(users) <= {"bufferization.alloc_tensor", "tensor.dim"}


def list_restricted(source: Source) -> None:
    """Move what was noted into each function's symbol."""
    functions = rewrite.symbols_in(source.module.operation)
    for index, symbol in enumerate(source.symbols):
        if (function := functions.get(symbol.name)) and _NOTE in function.attributes:
            source.symbols[index] = replace(symbol, restricted=tuple(function.attributes[_NOTE]))
            del function.attributes[_NOTE]
