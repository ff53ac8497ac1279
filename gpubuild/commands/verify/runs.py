"""Runs of a program or a function, each in a process of its own, and the difference between two."""

from __future__ import annotations

import json
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gpubuild.commands.goals.functions import HARNESS, Callee
from gpubuild.commands.verify.builds import Binary
from gpubuild.harness.runner import NO_DEVICE, capture, program_environment
from gpubuild.model.diagnostics import BuildError, MissingError


class Trial(NamedTuple):
    """A call of a function, or with no `callee` a run of a program."""

    callee: Callee | None = None
    data: tuple[str, ...] = ()
    is_signed: bool = True
    integers: str = "numbers"
    sizes: str = "odd"


class Run(NamedTuple):
    folder: Path
    """It has the files `stdout`, and from a function `arrays.npz`."""
    status: int | None
    """None if it ran out of time."""
    errors: str

    @property
    def is_aborted(self) -> bool:
        """Whether a program stopped short of its end. The runtime says why, and exits with 1."""
        return self.status is None or self.status < 0 or (self.status == 1 and bool(self.errors))

    @property
    def ending(self) -> list[str]:
        if self.status is None:
            how = "runs out of time"
        elif self.status < 0:
            how = f"ends on {signal.Signals(-self.status).name}"
        else:
            how = f"ends with status {self.status}"
        return [how, *self.errors.splitlines()[-8:]]

    @property
    def contents(self) -> list[bytes]:
        files = (self.folder / name for name in ("stdout", "arrays.npz"))
        return [file.read_bytes() for file in files if file.exists()]


class Difference(NamedTuple):
    faults: Sequence[str] = ()
    loose: Sequence[str] = ()
    """The outputs that rounding alone moves so far that little can be told of them."""


class Runner:
    def __init__(self, folder: Path, device: str, timeout: int, flags: Mapping[str, Any]) -> None:
        """`flags` are the command's, for the harness."""
        self._folder, self._timeout, self._flags = folder, timeout, flags
        self._environment = program_environment(device)
        self._runs: dict[object, Run] = {}

    def run(self, binary: Binary, trial: Trial) -> Run:
        key = binary.digests, trial.callee and trial.callee.name, trial[1:]
        if key not in self._runs:
            self._runs[key] = self._run(binary, trial)
        return self._runs[key]

    def compare(self, got: Run, wanted: Run, rounded: Sequence[Run], any_order: bool) -> Difference:
        if got.status != wanted.status:
            how, *stderr = got.ending
            return Difference([f"it {how}, and the reference {wanted.ending[0]}", *stderr])
        if got.contents == wanted.contents:
            return Difference()
        near = [str(run.folder) for run in rounded if run.status == wanted.status]
        job = {"do": "compare_runs", "got": str(got.folder), "wanted": str(wanted.folder)}
        path = self._job(got.folder, {**job, "rounded": near, "prints_in_any_order": any_order})
        done = capture([*HARNESS, path], b"", None, self._environment)
        if done.returncode:
            kind = MissingError if done.returncode == MissingError.status else BuildError
            raise kind(done.stderr.decode(errors="replace").strip())
        return Difference(**json.loads(path.with_suffix(".answer").read_bytes()))

    def _run(self, binary: Binary, trial: Trial) -> Run:
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        command: list[str | Path] = [binary.goal.files["binary"]]
        if trial.callee:
            # Each build gets the same inputs, which follow from what the usual one says of them.
            choices = {name: getattr(trial, name) for name in Trial._fields[2:]}
            job = trial.callee._replace(goal=binary.goal).job("sample", trial.data, **choices)
            command = [*HARNESS, self._job(folder, job | {"into": str(folder / "arrays.npz")})]
        try:
            done = capture(command, b"", self._timeout, self._environment)
        except subprocess.TimeoutExpired:
            return Run(folder, None, "")
        errors = done.stderr[-8000:].decode(errors="replace").strip()
        if done.returncode == NO_DEVICE and errors:
            raise MissingError(errors)
        (folder / "stdout").write_bytes(done.stdout)
        return Run(folder, done.returncode, errors)

    def _job(self, folder: Path, fields: Mapping[str, Any]) -> Path:
        (path := folder / "job.json").write_text(json.dumps({**fields, **self._flags}))
        return path
