"""`gpubuild metadata`: the project's artifacts as JSON, for `gpubuild_import_project` and tools."""

from __future__ import annotations

import json
import os
import shlex
from typing import Any

from gpubuild.commands.cli.context import Context
from gpubuild.commands.goals.consumers import link_needs
from gpubuild.manifest.project import Project
from gpubuild.manifest.request import Goal
from gpubuild.model.diagnostics import ExitStatus


def run(context: Context) -> int:
    project = context.project()
    artifacts = [_describe(project, goal) for goal in project.artifacts()]
    documents = project.dependencies.documents.values()
    metadata = {
        "name": project.setting("project", "name", project.root.name),
        "manifests": [str(one.root / str(one.name)) for one in documents],
        "artifacts": artifacts,
    }
    context.print("metadata", json.dumps(metadata, indent=2, ensure_ascii=False), metadata=metadata)
    return ExitStatus.DONE


def _describe(project: Project, goal: Goal) -> dict[str, Any]:
    needs, options = link_needs(goal), dict[str, dict[str, Any]]()
    for layer in (layer for layer in goal.layers if not layer.function):
        for stage, table in layer.stages.items():
            options.setdefault(stage, {}).update(table)
    return {
        "name": goal.name,
        "kind": goal.kind,
        "file": str(goal.files["binary"]),
        "options": options,
        "libraries": [
            *(os.path.normpath(project.root / file) for file in needs.shared_files),
            *needs.libraries,
        ],
        "library_folders": needs.folders,
        "link_flags": shlex.join(needs.other_flags),
        "has_cxx": needs.has_cxx,
    }
