"""A transform script in a file of its own."""

from __future__ import annotations

import contextlib
from pathlib import Path

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.model.diagnostics import BuildError, Position

_ENTRY = "__transform_main"
_HOLDS_SCRIPT = "transform.with_named_sequence"
_TAG = "transform.target_tag"


def apply_script(module: ir.Module, root: Path, path: str) -> None:
    """Run `@__transform_main` of the file `path` on the module."""
    with contextlib.chdir(root):  # so that its locations name it as sources are named
        script = ir.Module.parseFile(path)
    sequences = rewrite.find(script.operation, "transform.named_sequence")
    if _ENTRY not in map(rewrite.symbol_name, sequences):
        raise BuildError(
            f"this transform script has no `@{_ENTRY}` to start from",
            at=Position(path),
            help=f"write `transform.named_sequence @{_ENTRY}(%root: !transform.any_op)` "
            f"in a `module attributes {{{_HOLDS_SCRIPT}}}`",
        )
    # Side by side, so that the script cannot match its own ops. It comes first, so that its entry
    # is found before that of a script in the source.
    both = ir.Module.create()
    script.operation.clone(ip=ir.InsertionPoint(both.body))
    with ir.InsertionPoint(both.body), module.operation.location:
        payload = rewrite.create("builtin.module", regions=1)
    payload.regions[0].blocks.append()
    _move(module.operation, payload)
    payload.attributes[_TAG] = ir.StringAttr.get("gpubuild.payload")
    interpreter = "transform-interpreter{debug-payload-root-tag=gpubuild.payload}"
    rewrite.run_passes(both.operation, interpreter)
    payload = both.body.operations[len(both.body.operations) - 1].operation
    del payload.attributes[_TAG]
    _move(payload, module.operation)


def _move(source: ir.Operation, destination: ir.Operation) -> None:
    for op in list(source.regions[0].blocks[0].operations):
        destination.regions[0].blocks[0].append(op)
    for name in list(source.attributes):
        destination.attributes[name] = source.attributes[name]
        del source.attributes[name]
