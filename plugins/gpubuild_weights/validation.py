"""Weights and a model's globals, while they still have their lines."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import BuildError, Source
from gpubuild_weights.constants import weight_of
from gpubuild_weights.raw_data import written_bytes

_MOST_ERRORS = 5


def check(source: Source, holders: Sequence[ir.Operation]) -> None:
    for op in holders:
        if op.name == "ml_program.global" and "value" in op.attributes:
            # No op of another source can reach it, and other models give theirs the same names.
            op.attributes["sym_visibility"] = ir.StringAttr.get("private")
        constant = weight_of(op)
        if constant and constant.resource is not None and len(source.diagnostics) < _MOST_ERRORS:
            try:
                written_bytes(constant)
            except BuildError as error:
                source.report(error)
