"""`gpubuild schema`: the manifest's keys and its plugins' options as a JSON Schema."""

from __future__ import annotations

import json

from gpubuild.commands.cli.context import Context
from gpubuild.manifest.json_schema import json_schema
from gpubuild.model.diagnostics import ExitStatus


def run(context: Context) -> int:
    described = json_schema(context.catalog().options)
    context.print("schema", json.dumps(described, indent=2), schema=described)
    return ExitStatus.DONE
