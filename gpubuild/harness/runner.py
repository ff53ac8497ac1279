#!/usr/bin/env python3
"""Runs test programs and matches what they print with their `// CHECK` lines.

A test bundle holds a copy of this file as `run.py`, so it uses the standard library alone.
"""

from __future__ import annotations

import argparse
import contextlib
import fcntl
import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

BUNDLE_FORMAT = 1
NO_DEVICE = 3
CHECK = re.compile(r"(?<![\w-])CHECK(-[A-Z]+(-\d+)?)?(\{LITERAL\})?:")
BUNDLE_FILES = ("run.py", "call.py", "bundle.json", "FileCheck")
_CHECKS = "GPUBUILD_CPU_CHECKS"
_NAN = re.compile(rb"\bnans?\b", re.IGNORECASE)
_running: set[subprocess.Popen[bytes]] = set()
_starting = threading.Lock()


class Case(NamedTuple):
    name: str
    program: Path
    checks: str
    """The text that holds its CHECK lines."""
    harness: Sequence[str] = ()
    """For a test with data, the command that does the job in `program`."""
    artifact: str = ""
    """Whose code it runs, where several artifacts build that differently."""

    @property
    def title(self) -> str:
        return f"{self.name} [{self.artifact}]" if self.artifact else self.name


class Conditions(NamedTuple):
    timeout: float
    is_checked: bool
    """Whether the cpu device watches each access."""


class Result(NamedTuple):
    name: str
    seconds: float
    failure: str | None
    status: int = 1
    """The program's exit status."""


def program_environment(device: str) -> dict[str, str]:
    """A program finds vendors' libraries in this Python's environment, activated or not."""
    return {"VIRTUAL_ENV": sys.prefix, **os.environ, "GPUBUILD_DEVICE": device}


@contextlib.contextmanager
def tethered(command: Sequence[str | Path], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """A program that the kernel kills if this process dies, and so closes its end of a pipe.

    The program is tied before it starts, or a death just then would leave it running.
    """
    theirs, ours = os.pipe()

    def tie() -> None:  # two system calls, which take no lock that another thread may hold
        fcntl.fcntl(theirs, fcntl.F_SETOWN, os.getpid())

    with open(theirs, "rb", buffering=0), open(ours, "wb", buffering=0):
        fcntl.fcntl(theirs, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(theirs, fcntl.F_SETFL, os.O_ASYNC)
        with subprocess.Popen(command, pass_fds=[theirs], preexec_fn=tie, **options) as process:
            try:
                yield process
            finally:
                process.kill()


def run_case(case: Case, device: str, conditions: Conditions, file_check: Path) -> Result:
    checks = (os.environ.get(_CHECKS) or "all") if conditions.is_checked else "none"
    environment, timeout = program_environment(device) | {_CHECKS: checks}, conditions.timeout
    began = time.perf_counter()
    try:
        ran = capture([*case.harness, case.program], b"", timeout, environment)
    except subprocess.TimeoutExpired:
        return Result(case.title, timeout, f"it was still running after {timeout} s")
    seconds, failure = time.perf_counter() - began, _failure(case, ran, file_check)
    if (
        failure
        and device.partition(":")[0] in ("cpu", "auto")
        and _NAN.search(ran.stdout + ran.stderr)
    ):
        failure = "\n".join([failure.rstrip(), *_find_first_nan(case, timeout, environment)])
    return Result(case.title, seconds, failure, ran.returncode)


def _find_first_nan(case: Case, timeout: float, environment: dict[str, str]) -> list[str]:
    """Looking for it is slow, so that takes a second run."""
    try:
        ran = capture([*case.harness, case.program], b"", timeout, environment | {_CHECKS: "nan"})
    except subprocess.TimeoutExpired:
        return []
    lines = ran.stderr.decode(errors="replace").splitlines()
    return [line for line in lines if "made the first NaN" in line]


def _failure(case: Case, ran: subprocess.CompletedProcess[bytes], file_check: Path) -> str | None:
    if case.harness and 0 < ran.returncode <= NO_DEVICE:
        return ran.stderr[-8000:].decode(errors="replace").strip() or "it ended the process"
    if ran.returncode:
        ending = "exit status" if ran.returncode > 0 else "signal"
        output = (ran.stdout[-2000:] + ran.stderr[-4000:]).decode(errors="replace")
        return f"it ended with {ending} {abs(ran.returncode)}\n{output}"
    return _mismatch(case, ran.stdout, file_check)


def _mismatch(case: Case, output: bytes, file_check: Path) -> str | None:
    if not CHECK.search(case.checks):
        return None
    with open(os.memfd_create("checks"), "wb", buffering=0) as checks:
        checks.write(case.checks.encode())
        path = f"/proc/{os.getpid()}/fd/{checks.fileno()}"
        command = [str(file_check), path, "--allow-empty", "--dump-input=never"]
        matched = capture(command, output, None, None)
    if matched.returncode == 0:
        return None
    complaint = matched.stderr.decode(errors="replace").replace(path, case.name)
    printed = output[:2000].decode(errors="replace") + ("…" if len(output) > 2000 else "")
    return f"{complaint.replace('<stdin>', 'output')}it printed:\n{printed}"


def capture(
    command: Sequence[str | Path], input: bytes, timeout: float | None, env: dict[str, str] | None
) -> subprocess.CompletedProcess[bytes]:
    pipe = subprocess.PIPE
    with contextlib.ExitStack() as stack:
        with _starting:
            started = tethered(command, stdin=pipe, stdout=pipe, stderr=pipe, env=env)
            _running.add(process := stack.enter_context(started))
        stack.callback(_running.discard, process)
        output = process.communicate(input, timeout)
    return subprocess.CompletedProcess(command, process.returncode, *output)


def kill_running() -> None:
    """End the programs that other threads wait for."""
    with _starting:
        for process in list(_running):
            process.kill()


def junit(results: Sequence[Result]) -> bytes:
    def legal(text: str) -> str:
        return re.sub("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]", "\ufffd", text)

    failures = sum(result.failure is not None for result in results)
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        suites, "testsuite", name="gpubuild", tests=str(len(results)), failures=str(failures)
    )
    for result in results:
        names = {"classname": "gpubuild", "name": legal(result.name)}
        case = ElementTree.SubElement(suite, "testcase", names, time=f"{result.seconds:.3f}")
        if result.failure is not None:
            text = legal(result.failure)
            ElementTree.SubElement(case, "failure", message=text.partition("\n")[0]).text = text
    return bytes(ElementTree.tostring(suites, encoding="utf-8", xml_declaration=True))


def tally(results: Sequence[Result]) -> tuple[str, int]:
    """The closing line and the exit status."""
    failed = [result for result in results if result.failure is not None]
    status = NO_DEVICE if all(result.status == NO_DEVICE for result in results) else 1
    return f"{len(results) - len(failed)} passed, {len(failed)} failed", status if failed else 0


def _run_bundle(folder: Path) -> int:
    bundle = json.loads((folder / "bundle.json").read_text(encoding="utf-8"))
    parser = argparse.ArgumentParser(description="Run the tests of this gpubuild bundle.")
    device = os.environ.get("GPUBUILD_DEVICE") or bundle["device"]
    parser.add_argument("--device", default=device, help="default: %(default)s")
    parser.add_argument("--junit", type=Path, metavar="FILE", help="write the results as JUnit XML")
    options = parser.parse_args()
    for file in folder.rglob("*") if options.junit and options.junit.exists() else ():
        is_report = file.parent == folder and file.name not in BUNDLE_FILES
        if not is_report and file.exists() and file.samefile(options.junit):
            parser.error(f"--junit {options.junit} is a part of the bundle")
    file_check = folder / "FileCheck"
    harness = (sys.executable, str(folder / "call.py"))
    cases = [
        Case(t["name"], folder / t["program"], t["checks"], harness * t["is_call"], t["artifact"])
        for t in bundle["tests"]
    ]
    for program in (file_check, *(case.program for case in cases if not case.harness)):
        if not os.access(program, os.X_OK):  # some ways of copying a folder lose the modes
            program.chmod(0o755)
    results, conditions = [], Conditions(bundle["timeout"], bundle["is_checked"])
    for case in cases:
        results.append(result := run_case(case, options.device, conditions, file_check))
        failure = f"\n{result.failure}" if result.failure else ""
        print(
            f"{'FAILED' if failure else 'passed'} {case.title} on {options.device}{failure}",
            flush=True,
        )
    if options.junit:
        options.junit.write_bytes(junit(results))
    line, status = tally(results)
    print(line)
    return status


if __name__ == "__main__":
    sys.exit(_run_bundle(Path(__file__).resolve().parent))
