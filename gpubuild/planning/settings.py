"""Stage options: the manifest's tables, checked against what the steps declare."""

from __future__ import annotations

from typing import Any

from gpubuild.loading.catalog import Catalog
from gpubuild.manifest.document import Key
from gpubuild.manifest.request import Goal, Request
from gpubuild.manifest.schema import wrong_value
from gpubuild.model.diagnostics import suggest


class Settings(dict[str, dict[str, Any]]):
    """The value of every option, by stage and key."""

    project = ""
    """The folder of the dependency whose steps they are for, if it has a catalog of its own."""


def resolve_settings(
    request: Request, catalog: Catalog, goal: Goal, function: str | None = None
) -> Settings:
    catalog, settings = catalog.of_project(goal.project), Settings()
    settings.project = catalog.request.document.folder
    for stage, options in catalog.options.items():
        settings[stage] = {k: o.debug if request.debug else o.default for k, o in options.items()}
    for layer in (layer for layer in goal.layers if layer.function in (None, function)):
        for stage, table in layer.stages.items():
            settings[stage].update(table)
    return settings


def check_settings(request: Request, catalog: Catalog) -> None:
    """Check every table of options in the manifest, also those that this build does not use."""
    document = request.document
    owners: list[Key] = [("stage",), ("test", "stage")]
    for kind in ("library", "executable", "profile"):
        owners += [(kind, name, "stage") for name in document.table_at((kind,))]
        for name in document.table_at((kind,)):
            key = (kind, name, "function")
            owners += [(*key, function, "stage") for function in document.table_at(key)]
    for owner in owners:
        for stage, table in document.table_at(owner).items():
            for name, value in table.items():
                if (*owner, name) != ("stage", "steps"):
                    _check_option(request, catalog, (*owner, stage, name), value)


def _check_option(request: Request, catalog: Catalog, key: Key, value: Any) -> None:
    stage, name = key[-2:]
    options = catalog.options[stage]
    if name not in options:
        elsewhere = [other for other, known in catalog.options.items() if name in known]
        help = f"it belongs to the stage {elsewhere[0]}" if elsewhere else suggest(name, options)
        raise request.document.error(key, f"the stage {stage} has no option `{name}`", help=help)
    if expected := options[name].fault(value):
        raise request.document.error(key, wrong_value(name, expected, value))
