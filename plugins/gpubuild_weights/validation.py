"""Checks of weights, while they still have their source lines; and a model's private globals."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import BuildError, Source
from gpubuild_weights.constants import weight_of
from gpubuild_weights.raw_data import raw_bytes

_MAX_ERRORS = 5


def check(source: Source, ops: Sequence[ir.Operation]) -> None:
    for op in ops:
        if op.name == "ml_program.global" and "value" in op.attributes:
            # No op of another source can reach it, and other models give theirs the same names.
            op.attributes["sym_visibility"] = ir.StringAttr.get("private")
        constant = weight_of(op)
        if constant and constant.resource is not None and len(source.diagnostics) < _MAX_ERRORS:
            try:
                raw_bytes(constant)
            except BuildError as error:
                source.report(error)
