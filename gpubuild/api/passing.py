"""Running MLIR's passes."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from gpubuild.model.units import ModuleUnit

if TYPE_CHECKING:
    from mlir import ir


def run_passes(root: ir.Operation, *pipeline: str) -> None:
    """Run passes on `root`, each spelled as inside `builtin.module(…)` for `mlir-opt`."""
    from mlir.passmanager import PassManager  # a reporter or a command needs no MLIR

    manager = PassManager(root.name)
    for text in pipeline:
        manager.add(text)
    # Verifying after each pass is quadratic in the kernels; the core verifies after each stage.
    manager.enable_verifier(False)
    manager.run(root)


def passes(*pipeline: str) -> Callable[[ModuleUnit], None]:
    """A step that runs these passes on the unit's module."""

    def run(unit: ModuleUnit) -> None:
        run_passes(unit.module.operation, *pipeline)

    run.__doc__ = f"Run {', '.join(pipeline)}."
    return run
