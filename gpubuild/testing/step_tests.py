"""The file that `Project.check_step` runs: its directives, its parts and its FileCheck lines."""

from __future__ import annotations

import re
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gpubuild.model.stages import PHASES, SOURCE_STAGES
from gpubuild.toolchain.file_check import find_file_check

_MANIFEST = """\
[project]
name = "main"
targets = ["cpu"]

[library.main]
sources = ["*.mlir"]
"""


class StepTest:
    PROBE = "~probe.py"  # the last plugin by name, so that it is around a step's other wrappers

    def __init__(self, path: Path) -> None:
        self._path, self._text = path, path.read_text(encoding="utf-8")
        named = re.search(r"(?m)^// STEP: *([\w-]+):(\S+)", self._text)
        assert named and named[1] in PHASES, f"{path} needs a line `// STEP: STAGE:NAME`"
        self.phase, self.step = named.groups()
        self.command = "check" if self.phase in (*SOURCE_STAGES, "schedule") else "build"
        self.flags = shlex.split(" ".join(re.findall(r"(?m)^// FLAGS:(.*)", self._text)))

    def files(self) -> dict[str, str]:
        """The project: the test's own files, and the plugin that shows the step's unit."""
        main, *rest = re.split(r"(?m)^//--- *(\S+)\n", self._text)
        stage, parameter = PHASES[self.phase]
        hook = f"def gpubuild_{stage.replace('-', '_')}({parameter}):"
        wrap = f"{parameter}.wrap({self.step!r}, show)"
        probe = Path(__file__).with_name("probe.py").read_text(encoding="utf-8")
        probe += f"\nfrom gpubuild.api import hookimpl\n@hookimpl\n{hook} {wrap}\n"
        files = {"gpubuild.toml": _MANIFEST, "main.mlir": main, self.PROBE: probe}
        return files | dict(zip(rest[::2], rest[1::2], strict=True))

    def check(self, events: Sequence[dict[str, Any]], log: str) -> None:
        __tracebackhide__ = True
        diagnostics = [event for event in events if event["event"] == "diagnostic"]
        own = [d for d in diagnostics if d["step"] == self.step]
        assert own, "\n".join([f"the step {self.step} never ran", *map(_line, diagnostics), log])
        before, after = (
            "".join(d["notes"][0] for d in own if d["message"] == when)
            for when in ("before", "after")
        )
        after += "".join(_line(d) for d in own if d["message"] not in ("before", "after"))
        mismatch = self._file_check(after)
        assert not mismatch, f"{mismatch}\nThe step's output:\n{after}"
        assert self._file_check(before), f"{self._path}: the step's input passes its checks too"

    def _file_check(self, text: str) -> str:
        """Why the text does not match; empty if it does."""
        command = [str(find_file_check()), "--allow-empty", "--dump-input=never", str(self._path)]
        done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8")
        return done.stderr if done.returncode else ""


def _line(diagnostic: dict[str, Any]) -> str:
    place = f"{diagnostic['path']}:{diagnostic['line']}: " if diagnostic["path"] else ""
    return f"{place}{diagnostic['severity']}: {diagnostic['message']}\n"
