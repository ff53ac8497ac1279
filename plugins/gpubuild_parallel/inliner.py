"""Opening up the calls that hide a loop's accesses, or its parallel work."""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.analysis import Effects, Symbols
from gpubuild.api.rewrite import copy_here
from gpubuild_parallel.builders import body_of
from gpubuild_parallel.obstacles import starts_device_work
from gpubuild_parallel.regions import is_region

_MOST_CALLS, _MOST_INLINED = 64, 1024


def inline_accesses(loop: ir.Operation, symbols: dict[str, ir.Operation], effects: Effects) -> None:
    pending = rewrite.find(loop, "func.call")
    for call in pending:
        callee = symbols[call.attributes["callee"].value]
        accesses = effects.accesses(call)
        if len(pending) <= _MOST_CALLS and accesses and _fits_in_a_loop(callee):
            *ops, end = rewrite.body_ops(callee)
            mapping = dict(zip(body_of(callee).arguments, call.operands, strict=True))
            with rewrite.before(call):
                copies = copy_here(ops, mapping)
            rewrite.replace_op(call, [mapping[value] for value in end.operands])
            pending += [inner for op in copies for inner in rewrite.find(op, "func.call")]


def inline_calls(
    root: ir.Operation, symbols: Symbols, is_wanted: Callable[[ir.Operation, Symbols], bool]
) -> ir.Operation | None:
    """Such calls in `root`, and in what they bring in. Returns the first for which that fails."""
    pending, count = rewrite.find(root, "func.call"), 0
    for call in pending:  # the list grows
        callee = symbols.target_of(call)
        if callee is None or rewrite.is_declaration(callee) or not is_wanted(call, symbols):
            continue
        copy = callee.clone(ir.InsertionPoint(callee)).operation
        rewrite.run_passes(copy, "lower-affine", "lift-cf-to-scf")
        if (count := count + 1) > _MOST_INLINED or len(copy.regions[0].blocks) > 1:
            copy.erase()
            return call
        ops = rewrite.body_ops(copy)[:-1]
        with rewrite.before(call):
            rewrite.replace_op(call, rewrite.inline_block(body_of(copy), list(call.operands)))
        copy.erase()
        pending += [inner for op in ops for inner in rewrite.find(op, "func.call")]
    return None


def _fits_in_a_loop(function: ir.Operation) -> bool:
    """An affine op needs its function's scope, and a stack buffer its function's end."""
    if len(function.regions[0].blocks) != 1 or "no_inline" in function.attributes:
        return False
    return not any(
        op.name.startswith(("affine.", "memref.alloca")) or is_region(op) or starts_device_work(op)
        for op in rewrite.find(function)
    )
