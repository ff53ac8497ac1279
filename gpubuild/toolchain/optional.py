"""The tools that only some steps need, looked for when a job first has such a step."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence

from gpubuild.cache.states import stamps
from gpubuild.model.diagnostics import MissingError
from gpubuild.model.targets import OptionalTool


class OptionalTools:
    def __init__(self, tools: Sequence[OptionalTool]) -> None:
        self.tools = tools
        self._versions: dict[str, str] = {}
        self.files: dict[str, list[int]] = {}
        """With `variables`, what the searches so far have depended on."""
        self.variables: dict[str, str | None] = {}

    def fingerprints(self, steps: Collection[str]) -> dict[str, str]:
        return {f"tool {t.name}": self._version(t) for t in self.tools if t.step in steps}

    def _version(self, tool: OptionalTool) -> str:
        if tool.name not in self._versions:
            self.files |= stamps(tool.places())
            self.variables |= {name: os.environ.get(name) for name in tool.variables}
            try:
                found = tool.find()
            except MissingError:
                self._versions[tool.name] = "missing"
            else:
                self._versions[tool.name] = found.version
                self.files |= stamps(found.files)
        return self._versions[tool.name]
