"""`gpubuild plugins`: who provides each step and command, and the options."""

from __future__ import annotations

import json

from gpubuild.commands.cli.context import Context
from gpubuild.commands.cli.parser import RESERVED
from gpubuild.loading.discovery import load_remote
from gpubuild.model.diagnostics import ExitStatus
from gpubuild.model.options import type_name
from gpubuild.model.stages import PHASES


def run(context: Context) -> int:
    catalog = context.catalog()
    plugins = [*catalog.plugins.values(), *load_remote()]
    context.show("plugin", [{"plugin": p.name, "from": p.origin} for p in plugins])
    steps = [
        {
            "stage": PHASES[phase][0],
            "step": step.name,
            "plugin": step.plugin,
            "only": step.only,
            "description": f"Around the next: {step.summary}" if step.inner else step.summary,
        }
        for phase, step in catalog.layers
    ]
    context.show("step", steps)

    def shown(value: object) -> object:
        return value if context.json else json.dumps(value)

    options = [
        {
            "option": f"stage.{stage}.{key}",
            "type": type_name(option.type),
            "default": shown(option.default),
            "debug": shown(option.debug),
            "description": option.help,
        }
        for stage, known in catalog.options.items()
        for key, option in known.items()
    ]
    context.show("option", options)
    commands = [
        {"command": name, "plugin": plugin.name, "description": command.help}
        for name, (plugin, command) in catalog.hooks.commands(RESERVED).items()
    ]
    context.show("command", commands)
    return ExitStatus.DONE
