"""Inline assembly on the host. LLVM ends the process over any that it cannot compile."""

from __future__ import annotations

import bisect
import faulthandler
import functools
import os
import resource
from collections.abc import Callable, Sequence

from mlir import ir

from gpubuild.api import BuildError, rewrite


def check(statements: Sequence[ir.Operation], compile: Callable[[], object]) -> None:
    """Raise an error at the first `llvm.inline_asm` with which `compile` would end the process."""
    failure = functools.cache(lambda count: _failure_without(statements[count:], compile))
    if failure(len(statements)) is None or failure(0) is not None:
        return
    count = bisect.bisect(range(len(statements)), False, key=lambda n: failure(n) is not None)
    raise BuildError(
        "this inline assembly cannot be compiled for the host",
        at=statements[count - 1],
        notes=(failure(count) or "").splitlines()[:1],
        help="PTX and other device assembly must be in a `gpu.launch` or a `gpu.func`",
    )


def _failure_without(omitted: Sequence[ir.Operation], compile: Callable[[], object]) -> str | None:
    """Compile in a child process. Returns LLVM's output if that ends it."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            faulthandler.disable()
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            os.dup2(writing, 2)
            for statement in omitted:
                _omit(statement)
            compile()
        finally:
            os._exit(0)  # the parent will meet any exception itself
    os.close(writing)
    with open(reading, encoding="utf-8", errors="replace") as pipe:
        output = pipe.read()
    return output if os.waitpid(child, 0)[1] else None


def _omit(statement: ir.Operation) -> None:
    """A volatile load stands for its result, so that no other statement becomes dead code."""
    with rewrite.before(statement):
        null = rewrite.create("llvm.mlir.zero", (), [ir.Type.parse("!llvm.ptr")]).result
        types = statement.results.types
        loads = [rewrite.create("llvm.load", [null], [type], volatile_="unit") for type in types]
    rewrite.replace_op(statement, [load.result for load in loads])
