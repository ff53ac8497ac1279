"""Canonicalization and dead-code elimination that keep launches and bare waits."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import Source, analysis, rewrite
from gpubuild.api.kernel import Tag

_PIN = Tag("pin", bool)


def simplify(source: Source) -> None:
    """Fold constants, and drop private functions and globals that nothing uses."""
    module = source.module.operation
    for wait in rewrite.find(module, "gpu.wait"):
        if not len(wait.operands) and not len(wait.results):
            _wait_for_any_token(wait)
    launches = rewrite.find(module, "gpu.launch")
    for launch in launches:
        _pin(launch)
    rewrite.run_passes(module, "canonicalize", "symbol-dce")
    for call in rewrite.find(module, "func.call_indirect") if launches else ():
        if _PIN.is_on(call):
            callee = call.operands[0]
            call.erase()
            if not rewrite.users(callee):
                callee.owner.erase()


def _pin(launch: ir.Operation) -> None:
    """Add opaque calls that keep a dead launch, which may still be too large or out of bounds."""
    for op in [*rewrite.find(launch, "memref.store"), rewrite.body_ops(launch)[-1]]:
        kept = [op.operands[1]] if op.name == "memref.store" else []
        if not kept or _is_allocation(kept[0]):
            with rewrite.before(op):
                type = ir.FunctionType.get([value.type for value in kept], [])
                callee = rewrite.create("ub.poison", (), [type]).result
                _PIN.set(rewrite.create("func.call_indirect", [callee, *kept]))


def _is_allocation(memref: ir.Value) -> bool:
    return analysis.is_allocation(analysis.root_of(memref))


def _wait_for_any_token(wait: ir.Operation) -> None:
    # MLIR drops a bare `gpu.wait`, but people write one to wait for everything, and here it does.
    with rewrite.before(wait):
        token = rewrite.create("ub.poison", (), [ir.Type.parse("!gpu.async.token")])
        rewrite.create("gpu.wait", [token.result])
    wait.erase()
