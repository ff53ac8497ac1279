"""A small real project, in which a test runs the real `gpubuild`."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gpubuild.testing.step_tests import StepTest

_SECONDS = 300


class Completed(subprocess.CompletedProcess[str]):
    """A command that has ended, with its `returncode`, `stdout` and `stderr`."""

    trace: list[dict[str, Any]]
    """For a built program, each launch, copy and allocation, as GPUBUILD_TRACE gives them."""


class Project:
    """A folder in which to write files and run the real `gpubuild`. `project / name` is a path.

    Each method that runs something fails the test unless that ends with `status`; None allows any.
    """

    root: Path
    env: dict[str, str]
    """Environment variables for every command."""
    plugins: list[str]
    """Plugins for every `gpubuild` command, in the place of the manifest's."""
    command: Path | str
    """The `gpubuild` program: by default this Python's, or else the one on PATH."""

    def __init__(self, root: Path) -> None:
        self.root, self.env, self.plugins = root, {}, []
        beside = Path(sys.executable).with_name("gpubuild")
        self.command = beside if beside.exists() else "gpubuild"
        root.mkdir(parents=True, exist_ok=True)

    def __truediv__(self, name: str | Path) -> Path:
        return self.root / name

    def write(self, name: str | Path, content: str | bytes) -> Path:
        """Write a file. Text loses its common indentation and its leading blank lines."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = textwrap.dedent(content).lstrip("\n").encode()
        path.write_bytes(content)
        return path

    def call(
        self, *command: object, status: int | None = 0, env: Mapping[str, str] | None = None
    ) -> Completed:
        """Run any command in the folder."""
        __tracebackhide__ = True
        done = subprocess.run(
            [str(part) for part in command],
            cwd=self.root,
            env={**os.environ, **self.env, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_SECONDS,
        )
        if status not in (None, done.returncode):
            raise AssertionError(
                f"the status is {done.returncode}, not {status}\n{done.stdout}{done.stderr}"
            )
        return Completed(done.args, done.returncode, done.stdout, done.stderr)

    def gpubuild(
        self, *arguments: object, status: int | None = 0, env: Mapping[str, str] | None = None
    ) -> Completed:
        """Run `gpubuild`, which must print no traceback."""
        __tracebackhide__ = True
        if self.plugins:
            arguments += (f"--set=project.plugins={json.dumps(self.plugins, ensure_ascii=False)}",)
        done = self.call(self.command, *arguments, status=status, env=env)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def rebuilt(self, *flags: str) -> dict[str, str]:
        """Run `gpubuild build`. Returns each job that the cache lacked, and why it did."""
        lines = self.gpubuild("build", "--message-format=json", *flags).stdout.splitlines()
        events = map(json.loads, lines)
        return {e["job"]: e["reason"] for e in events if e["event"] == "job-started"}

    def compile(
        self,
        source: str | bytes,
        *flags: str,
        output: str = "program",
        targets: Sequence[str] = ("cpu",),
        status: int | None = 0,
    ) -> Completed:
        """Write `source` to main.mlir, and compile it."""
        self.write("main.mlir", source)
        chosen = [f"--target={target}" for target in targets]
        return self.gpubuild("compile", "main.mlir", "-o", output, *chosen, *flags, status=status)

    def execute(
        self,
        program: str | Path = "program",
        status: int | None = 0,
        env: Mapping[str, str] | None = None,
    ) -> Completed:
        """Run a built program on the cpu device."""
        trace = self.root / "trace.jsonl"
        trace.unlink(missing_ok=True)
        chosen = {"GPUBUILD_DEVICE": "cpu", "GPUBUILD_TRACE": str(trace), **(env or {})}
        done = self.call(self.root / program, status=status, env=chosen)
        lines = trace.read_text().splitlines() if trace.exists() else []
        done.trace = [json.loads(line) for line in lines]
        return done

    def run(
        self,
        source: str | bytes,
        *flags: str,
        status: int | None = 0,
        targets: Sequence[str] = ("cpu",),
    ) -> Completed:
        """Compile `source`, and run it on the cpu device."""
        self.compile(source, *flags, targets=targets)
        return self.execute(status=status)

    def refusal(
        self, source: str, *flags: str, output: str = "program", targets: Sequence[str] = ("cpu",)
    ) -> str:
        """Compile a wrong `source`. Returns the first error, which must be at its `// HERE`."""
        done = self.compile(source, *flags, output=output, targets=targets, status=1)
        lines = (self.root / "main.mlir").read_text().splitlines()
        (marked,) = [number for number, line in enumerate(lines, 1) if "// HERE" in line]
        first = re.search(r"^(\S+?):(\d+):\d+: error: (.*)", done.stderr, re.MULTILINE)
        assert first and first.group(1, 2) == ("main.mlir", str(marked)), done.stderr
        return first[3]

    def check_step(self, path: str | Path) -> None:
        """Run a step's test: a small input, with what the step makes of it in FileCheck's notation.

        `// STEP: outline:sink` names the step, after its stage, or after `packing` or `interface`.
        `// FLAGS: …` may add flags to the build of a library for the `cpu` device. A line
        `//--- NAME` ends main.mlir and starts another file, such as gpubuild.toml.

        The `// CHECK` lines must match the step's output, and must not match its input. Each is the
        unit's IR and then its other fields, as `name = value`. The step's warnings and errors come
        last, as `main.mlir:LINE: error: MESSAGE`. The build stops after the step.
        """
        __tracebackhide__ = True
        test = StepTest(Path(path).absolute())
        for name, text in test.files().items():
            self.write(name, text.encode())
        plugins = json.dumps([*self.plugins, test.PROBE], ensure_ascii=False)
        flags = "--message-format=json", f"--set=project.plugins={plugins}", *test.flags
        done = self.call(self.command, test.command, *flags, status=None)
        test.check([json.loads(line) for line in done.stdout.splitlines()], done.stderr)
