"""Transforming: the user's own passes come first, and then the module is simplified."""

from __future__ import annotations

from gpubuild.api import Source, Steps, hookimpl, rewrite


def simplify(source: Source) -> None:
    """Fold constants, and drop private functions and globals that nothing uses."""
    rewrite.run_passes(source.module.operation, "canonicalize", "symbol-dce")


@hookimpl
def gpubuild_transform(steps: Steps[Source]) -> None:
    steps.add("simplify", simplify)
