"""An outside program as a step: IR goes to its stdin, and comes back from its stdout."""

from __future__ import annotations

import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.loading.manifest_steps.depfiles import prerequisites
from gpubuild.model.diagnostics import Position, message_of, position_of
from gpubuild.model.failures import ProcessExit, StepFailure
from gpubuild.model.units import ModuleUnit, Source
from gpubuild.toolchain.diagnostics import parse_diagnostics

_DEPFILE = "{depfile}"
_STDIN = ("<stdin>", "-")
_BYTECODE = b"ML\xefR"
_FILE_LOCATION = re.compile(rb'"((?:[^"\\]|\\.)*)":(\d+):(\d+)')
_KEEP_LOCATIONS = "an `*-opt` prints them with --mlir-print-debuginfo"
_Locate = Callable[[int, int], Position | None]


class Program(NamedTuple):
    step: str
    path: str
    command: tuple[str, ...]
    root: Path
    parses: bool
    """Whether it stands in for the parser."""

    def run(self, unit: ModuleUnit) -> None:
        if isinstance(unit, Source) and not unit.is_parsed:
            self._on_text(unit)
        else:
            self._on_module(unit)

    def _on_text(self, source: Source) -> None:
        def locate(line: int, column: int) -> Position:
            known = source.keeps_lines
            return Position(source.path, line, column) if known else Position(source.path)

        if (output := self._call(source, source.data, locate)) is None:
            return
        if not output.startswith(_BYTECODE):
            name = str(ir.StringAttr.get(source.path)).encode()
            kept = source.keeps_lines
            output = re.sub(
                rb'"(?:<stdin>|-)"(:\d+:\d+)', lambda m: name + (m[1] if kept else b":0:0"), output
            )
        source.data = output
        if not source.keeps_lines and b"loc(" not in output and not output.startswith(_BYTECODE):
            self._warn_of_lost_locations(source)
        if self.parses:
            source.module, source.data = self._parse(output), b""

    def _on_module(self, unit: ModuleUnit) -> None:
        text = unit.module.operation.get_asm(binary=True, enable_debug_info=True)
        if (output := self._call(unit, text, partial(_position_in, text))) is not None:
            had_locations = _has_locations(unit.module)
            unit.module = self._parse(output)
            if (
                had_locations
                and len(unit.module.body.operations)
                and not _has_locations(unit.module)
            ):
                self._warn_of_lost_locations(unit)

    def _call(self, unit: ModuleUnit, text: bytes, locate: _Locate) -> bytes | None:
        """What it prints; None if it has reported an error."""
        for word in self.command[1:]:  # a static program cannot be traced
            sys.audit("gpubuild.argument", word, self.root)
        with tempfile.TemporaryDirectory(prefix="gpubuild-") as folder:
            depfile = Path(folder, "step.d")
            try:
                done = subprocess.run(
                    [word.replace(_DEPFILE, str(depfile)) for word in self.command],
                    executable=self.root / self.path,
                    input=text,
                    capture_output=True,
                    cwd=self.root,
                )
            except OSError as error:
                raise StepFailure(f"cannot start `{self.command[0]}`: {error.strerror}") from None
            if any(_DEPFILE in word for word in self.command):
                self._follow(unit, depfile, has_failed=bool(done.returncode))
        stderr = done.stderr.decode(errors="replace")
        found = parse_diagnostics(
            stderr, lambda path, *at: locate(*at) if path in _STDIN else Position(path, *at)
        )
        unit.diagnostics += found
        if done.returncode >= 0 and any(one.severity == "error" for one in found):
            return None
        if done.returncode or not done.stdout:
            how = ProcessExit(done.returncode) if done.returncode else "printed nothing"
            last = tuple(line[:400] for line in stderr.splitlines()[-8:] if line.strip())
            raise StepFailure(f"failed: `{shlex.join(self.command)}` {how}", last, stderr)
        if not found:
            print(stderr, end="", file=sys.stderr)
        return done.stdout

    def _follow(self, unit: ModuleUnit, depfile: Path, *, has_failed: bool) -> None:
        files = prerequisites(depfile.read_bytes()) if depfile.is_file() else None
        if files is None and not has_failed:
            what = "a depfile that is not `TARGET: FILE…`" if depfile.is_file() else "no depfile"
            raise StepFailure(f"failed: `{shlex.join(self.command)}` wrote {what}")
        for file in files or ():
            unit.reads_file(self.root / file)

    def _parse(self, output: bytes) -> ir.Module:
        errors: list[str] = []

        def handle(diagnostic: ir.Diagnostic) -> bool:
            errors.append(message_of(diagnostic))
            return True

        try:
            with ir.Context.current.attach_diagnostic_handler(handle):
                module = ir.Module.parse(output)
        except ir.MLIRError:
            what = f"failed: `{self.command[0]}` printed IR that is not valid"
            raise StepFailure(what, tuple(errors[:1]), output.decode(errors="replace")) from None
        for op in rewrite.find(module.operation):
            if (position := position_of(op)) and position.path in _STDIN:
                op.location = ir.Location.unknown()  # a line of text that the user never sees
        return module

    def _warn_of_lost_locations(self, unit: ModuleUnit) -> None:
        message = f"the step {self.step} printed no locations, so later errors cannot give a line"
        unit.warn(message, help=_KEEP_LOCATIONS)


def _has_locations(module: ir.Module) -> bool:
    return any(map(position_of, module.body.operations))


def _position_in(text: bytes, line: int, _: int) -> Position | None:
    """Where the op on a line of printed IR comes from. An op's location follows its regions."""
    lines = text.split(b"\n")[max(line - 1, 0) :]
    if not lines:
        return None
    depth = len(lines[0]) - len(lines[0].lstrip())
    ends = (re.fullmatch(rb" {%d}\S.* loc\((.*)\)" % depth, one) for one in lines)
    location = next((end[1].rpartition(b" loc(")[2] for end in ends if end), b"")
    aliases = dict(re.findall(rb"(?m)^(#loc\d*) = (.*)", text))
    while not (found := _FILE_LOCATION.search(location)):
        if not (alias := re.search(rb"#loc\d*", location)):
            return None
        location = aliases.pop(alias[0], b"") + location[alias.end() :]
    return Position(
        ir.Attribute.parse(f'"{found[1].decode()}"').value, int(found[2]), int(found[3])
    )
