"""Folding, and dropping what has no effect."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import Source, rewrite


def simplify(source: Source) -> None:
    """Fold constants, and drop private functions and globals that nothing uses."""
    module = source.module.operation
    for wait in rewrite.find(module, "gpu.wait"):
        if not len(wait.operands) and not len(wait.results):
            _wait_for_any_token(wait)
    rewrite.run_passes(module, "canonicalize", "symbol-dce")


def _wait_for_any_token(wait: ir.Operation) -> None:
    # MLIR drops a bare `gpu.wait`, but people write one to wait for everything, and here it does.
    with rewrite.before(wait):
        token = rewrite.create("ub.poison", (), [ir.Type.parse("!gpu.async.token")])
        rewrite.create("gpu.wait", [token.result])
    wait.erase()
