"""Pass pipelines. Every pass runs through here, so that MLIR's faults are worked around."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from gpubuild.model.units import ModuleUnit

if TYPE_CHECKING:
    from mlir import ir
    from mlir.passmanager import PassManager

_Pass = tuple[tuple[str, ...], str]


def run_passes(root: ir.Operation, *pipeline: str) -> None:
    """Run passes on `root`, each written as inside `builtin.module(…)` for `mlir-opt`.

    Before each, ops that it would fold or lower to a wrong value are rewritten.
    """
    from gpubuild.api import workarounds  # a reporter or a command needs no MLIR

    with root.context:
        for nesting, text in _expand(root.name, ",".join(pipeline)):
            manager = _manager(root.name, _nested(nesting, workarounds.prepare(root, text)))
            # Verifying after each pass is quadratic in the kernels. Each stage ends with it.
            manager.enable_verifier(False)
            manager.run(root)
        workarounds.repair(root)


def passes(*pipeline: str) -> Callable[[ModuleUnit], None]:
    """A step that runs these passes on the unit's module."""

    def run(unit: ModuleUnit) -> None:
        run_passes(unit.module.operation, *pipeline)

    run.__doc__ = f"Run {', '.join(pipeline)}."
    return run


def _manager(anchor: str, text: str) -> PassManager:
    from mlir.passmanager import PassManager

    manager = PassManager(anchor)
    manager.add(text)
    return manager


def _nested(nesting: tuple[str, ...], text: str) -> str:
    return "".join(f"{name}(" for name in nesting) + text + ")" * len(nesting)


@functools.cache
def _expand(anchor: str, pipeline: str) -> list[_Pass]:
    """Each pass, with the ops that it is nested in. A hidden `canonicalize` is made explicit."""
    from gpubuild.api.workarounds import CANONICALIZE

    found: list[_Pass] = []
    for nesting, text in _split(pipeline):
        printed = str(_manager(anchor, _nested(nesting, text)))
        if re.search(CANONICALIZE, printed):  # in a named pipeline, or the default of `inline`
            found += _split(printed[len(anchor) + 1 : -1])
        else:
            found.append((nesting, text))
    return found


def _split(pipeline: str) -> Iterator[_Pass]:
    nesting: list[str] = []
    start = braces = 0
    for token in re.finditer(r"[{}(),]|\Z", pipeline):
        braces += {"{": 1, "}": -1}.get(token[0], 0)
        if token[0] and (braces or token[0] == "}"):
            continue
        text, start = pipeline[start : token.start()].strip(), token.end()
        if token[0] == "(":
            nesting.append(text)
        elif text:
            yield tuple(nesting), text
        if token[0] == ")":
            del nesting[-1:]
