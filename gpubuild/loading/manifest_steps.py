"""The steps of passes that a manifest adds."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from gpubuild.manifest.document import Document, Key
from gpubuild.model.diagnostics import suggest
from gpubuild.model.steps import Step, Steps
from gpubuild.model.units import ModuleUnit
from gpubuild.planning.request import Request

MANIFEST_PLUGIN = "the manifest"


def add_manifest_steps(request: Request, stage: str, offered: list[Step]) -> None:
    """Add them to the steps that the plugins have offered."""
    document, tables = request.document, request.steps.get(stage, ())
    names = [step.name for step in offered] + [table["name"] for table in tables]
    for index, table in enumerate(tables):
        key, name = ("stage", stage, "steps", str(index)), table["name"]
        if stage in ("serialize", "link"):
            raise document.error(key, f"the stage {stage} has no IR to run passes on")
        if any(step.name == name for step in offered):
            raise document.error((*key, "name"), f"the stage {stage} already has a step `{name}`")
        others = [other for other in names if other != name]
        placing = {side: table.get(side, ()) for side in ("before", "after")}
        for side, neighbours in placing.items():
            for unknown in (other for other in neighbours if other not in others):
                message = f"the stage {stage} has no other step `{unknown}`"
                help = suggest(unknown, others)
                raise document.error((*key, side), message, help=help, value=unknown)
        run = _passes(document, (*key, "passes"), table["passes"])
        Steps[ModuleUnit](MANIFEST_PLUGIN, offered).add(name, run, **placing)


def _passes(document: Document, key: Key, pipeline: Sequence[str]) -> Callable[[ModuleUnit], None]:
    from mlir.passmanager import PassManager

    from gpubuild.api import passes

    checked = passes(*pipeline)

    def run(unit: ModuleUnit) -> None:
        for text in pipeline:
            try:
                PassManager("builtin.module").add(text)
            except ValueError as error:
                reason = str(error).partition("\n")[0].rpartition("error: ")[2]
                message = f"cannot run `{text}`: {reason}"
                raise document.error(key, message, value=text) from None
        checked(unit)

    run.__doc__ = checked.__doc__
    return run
