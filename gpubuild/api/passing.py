"""Running MLIR's passes."""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir
from mlir.passmanager import PassManager

from gpubuild.model.units import ModuleUnit


def run_passes(root: ir.Operation, *pipeline: str) -> None:
    """Run passes on `root`, each spelled as inside `builtin.module(…)` for `mlir-opt`."""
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
