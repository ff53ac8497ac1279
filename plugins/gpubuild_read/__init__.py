"""The read stage: a source file of any kind becomes one flat, verified module.

A new kind of source is a reader in `source_kinds`, and a line in `_read`. One that needs a package
of its own is a plugin instead, with a step before `parse` that sets `Source.data` to MLIR.
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api import Position, Source, Steps, hookimpl
from gpubuild_read.nested_modules import flatten
from gpubuild_read.source_kinds import mlir_bytecode, mlir_text, unsupported


def run_generator(source: Source) -> None:
    """Run a Python source, and take what it prints for the source's text."""
    from gpubuild_read.source_kinds.python_generator import generate

    generate(source)


def parse(source: Source) -> None:
    """Parse MLIR text or bytecode, and flatten its modules into one."""
    if not source.is_parsed:
        source.module = _read(source)
    source.data = b""
    flatten(source.module.operation)
    if not len(source.module.body.operations):
        source.warn("this source defines nothing", at=Position(source.path))


def _read(source: Source) -> ir.Module:
    if source.data.startswith(mlir_bytecode.MAGIC):
        return mlir_bytecode.read(source)
    unsupported.refuse(source)
    return mlir_text.read(source)


@hookimpl
def gpubuild_read(steps: Steps[Source]) -> None:
    steps.add("run-generator", run_generator, only=".py", runs_python=True)
    steps.add("parse", parse, after="run-generator")
