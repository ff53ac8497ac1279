"""The calls among the functions of a device module."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from mlir import ir

from gpubuild.api import BuildError, rewrite


def reachable(symbols: dict[str, ir.Operation], root: str) -> list[str]:
    """`root`, and each function and global that it uses, however indirectly."""
    found = [root]
    for name in found:
        found += [n for n in rewrite.symbols_used(symbols[name]) if n in symbols and n not in found]
    return found


def hand_down(
    module: ir.Operation, users: Iterable[ir.Operation], types: Sequence[ir.Type]
) -> dict[str, list[ir.Value]]:
    """Give more arguments to each function with one of `users` in it, and to all its callers.

    Returns the new arguments by function. Those of kernels are for the host to fill.
    """
    uses = rewrite.symbols_used(module)
    added: dict[str, list[ir.Value]] = {}
    calls: list[ir.Operation] = []
    pending = list(users)
    for op in pending:
        function = rewrite.function_of(op)
        if (name := rewrite.symbol_name(function)) in added:
            continue
        indirect = [use for use in uses.get(name, ()) if use.name != "func.call"]
        if indirect or function.name == "llvm.func":
            help = "only a `gpu.func`, or a `func.func` that is called directly, can"
            raise BuildError(f"`{op.name}` cannot be used in {name} on a device", at=op, help=help)
        added[name] = rewrite.add_arguments(function, types)
        calls += uses.get(name, ())
        pending += uses.get(name, ())
    for call in calls:
        operands = [*call.operands, *added[rewrite.symbol_name(rewrite.function_of(call))]]
        with rewrite.before(call):
            results = [result.type for result in call.results]
            new = rewrite.create("func.call", operands, results, callee=call.attributes["callee"])
        rewrite.replace_op(call, new.results)
    return added
