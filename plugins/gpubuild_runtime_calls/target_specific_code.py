"""Inline assembly and intrinsics on the host. LLVM ends the process if it cannot compile one."""

from __future__ import annotations

import bisect
import faulthandler
import functools
import os
import resource
from collections.abc import Callable, Sequence

from mlir import ir

from gpubuild.api import BuildError, rewrite


def check(ops: Sequence[ir.Operation], compile: Callable[[], object]) -> None:
    """Raise an error at the first of these ops with which `compile` fails, if one is to blame."""
    failure = functools.cache(lambda count: _failure_without(ops[count:], compile))
    if failure(len(ops)) is None or failure(0) is not None:
        return
    count = bisect.bisect(range(len(ops)), False, key=lambda n: failure(n) is not None)
    op, notes = ops[count - 1], (failure(count) or "").splitlines()[:1]
    what = "this inline assembly"
    help = "PTX and other device assembly must be in a `gpu.launch` or a `gpu.func`"
    if op.name == "llvm.call_intrinsic":
        what = f"`{op.attributes['intrin'].value}`"
        help = "host code is built for any processor of this one's kind, with no extensions"
    raise BuildError(f"{what} cannot be compiled for the host", at=op, notes=notes, help=help)


def _failure_without(omitted: Sequence[ir.Operation], compile: Callable[[], object]) -> str | None:
    """Compile in a child process. Returns LLVM's output if that fails."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            faulthandler.disable()
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            os.dup2(writing, 2)
            for op in omitted:
                _omit(op)
            compile()
            os._exit(0)
        except Exception as error:
            os.write(2, str(error).encode())
        finally:
            os._exit(1)
    os.close(writing)
    with open(reading, encoding="utf-8", errors="replace") as pipe:
        output = pipe.read()
    return output if os.waitpid(child, 0)[1] else None


def _omit(op: ir.Operation) -> None:
    """A volatile load stands for its result, so that no other op becomes dead code."""
    if op.name == "builtin.module":
        del op.attributes["llvm.module_asm"]
        return
    with rewrite.before(op):
        null = rewrite.create("llvm.mlir.zero", (), [ir.Type.parse("!llvm.ptr")]).result
        types = op.results.types
        loads = [rewrite.create("llvm.load", [null], [type], volatile_="unit") for type in types]
    rewrite.replace_op(op, [load.result for load in loads])
