"""Reading: from text or bytecode to one flat, verified module."""

from __future__ import annotations

from gpubuild.api import Source, Steps, hookimpl
from gpubuild_read.source_kinds.mlir_text import parse


@hookimpl
def gpubuild_read(steps: Steps[Source]) -> None:
    steps.add("parse", parse)
