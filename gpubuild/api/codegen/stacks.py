"""The stack that a kernel's thread needs, from the frames that its assembler reports."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from gpubuild.model.diagnostics import BuildError
from gpubuild.model.kernels import Kernel, Stack
from gpubuild.model.units import Image


def thread_stack(
    image: Image,
    kernel: Kernel,
    own: int,
    frames: Mapping[str, int],
    calls: Mapping[str, Collection[str | None]],
) -> int:
    """The bytes of stack that each thread must be given. Refuses more than the target allows.

    `own` is the kernel's frame, and `frames` has those of all functions. `calls` has the callees
    of each function of `image.code`, with None for an indirect call.
    """
    functions = calls.keys() - {each.name for each in image.kernels}

    def reachable(start: str) -> set[str]:
        found, pending = set[str](), [start]
        while pending:
            callees = calls[pending.pop()]
            new = (functions if None in callees else functions.intersection(callees)) - found
            found |= new
            pending += new
        return found

    # The assembler may add functions of its own, which any kernel may call.
    called = reachable(kernel.name) | frames.keys() - calls.keys()
    cyclic = {name for name in called & functions if name in reachable(name)}
    stack, recursive = kernel.stack or Stack(0, 0), [frames.get(name, 0) for name in cyclic]
    total = stack.reserve(own + sum(frames.get(name, 0) for name in called - cyclic), recursive)
    if total > (most := image.target.limits.private):
        deepest = (
            f"it may be {stack.depth} calls deep, in frames of {max(recursive or [0]):,} bytes"
        )
        raise BuildError(
            f"kernel {kernel.name} needs {total:,} bytes of stack in each thread; "
            f"{image.target.name} allows {most:,}",
            kernel=kernel.name,
            notes=[deepest] if recursive and stack.depth else [],
            help="lower stage.outline.thread-stack, or keep fewer values across recursive calls",
        )
    return total
