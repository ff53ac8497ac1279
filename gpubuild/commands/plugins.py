"""`gpubuild plugins`: who provides each step and command, and the options."""

from __future__ import annotations

import json
from collections.abc import Collection

from gpubuild.commands.cli.context import Session
from gpubuild.loading.catalog import Catalog
from gpubuild.loading.discovery import load_remote
from gpubuild.manifest.project import Project
from gpubuild.model.diagnostics import ExitStatus
from gpubuild.model.options import type_name
from gpubuild.model.stages import PHASES


def list_plugins(session: Session, reserved: Collection[str]) -> ExitStatus:
    catalog = Catalog(Project.find(session.choices, required=False).request([]))
    plugins = [*catalog.plugins.values(), *load_remote()]
    session.show("plugin", [{"plugin": p.name, "from": p.origin} for p in plugins])
    steps = [
        {
            "stage": PHASES[phase][0],
            "step": step.name,
            "plugin": step.plugin,
            "only": step.only,
            "description": f"Around the next: {step.summary}" if step.inner else step.summary,
        }
        for phase, ordered in catalog.steps.items()
        for outermost in ordered
        for step in outermost.layers()
    ]
    session.show("step", steps)

    def spelled(value: object) -> object:
        return value if session.json else json.dumps(value)

    options = [
        {
            "option": f"stage.{stage}.{key}",
            "type": type_name(option.type),
            "default": spelled(option.default),
            "debug": spelled(option.debug),
            "description": option.help,
        }
        for stage, known in catalog.options.items()
        for key, option in known.items()
    ]
    session.show("option", options)
    commands = [
        {"command": name, "plugin": plugin.name, "description": command.help}
        for name, (plugin, command) in catalog.hooks.commands(reserved).items()
    ]
    session.show("command", commands)
    return ExitStatus.DONE
