"""`--bundle`: a folder of built tests that runs on a machine with Python and no gpubuild."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from gpubuild.commands.cli.context import Context
from gpubuild.engine.clashes import identity
from gpubuild.engine.outputs import write_output
from gpubuild.engine.results import Built
from gpubuild.harness import runner
from gpubuild.harness.runner import Case, Conditions
from gpubuild.model.diagnostics import ExitStatus, UsageError
from gpubuild.model.events import Notice
from gpubuild.model.weights import weights_file
from gpubuild.reporting.text import count
from gpubuild.toolchain.file_check import find_file_check

_CALLER = b"""import sys
from pathlib import Path

from harness.__main__ import main

sys.exit(main(Path(sys.argv[1])))
"""


def check_bundle_folder(folder: Path, junit: str | None) -> None:
    if junit:
        raise UsageError("--bundle runs no test", help="pass --junit to the bundle's run.py")
    is_ours = (folder / "bundle.json").is_file()
    if folder.exists() and not is_ours and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is neither an empty folder nor a bundle")


def bundle_files(folder: Path) -> list[str]:
    """What a new bundle would replace or remove."""
    parts = ("calls/**/*", "harness/*.py", "programs/[0-9]*-*", "programs/[0-9]*-*/*")
    found = (file for part in (*runner.BUNDLE_FILES, *parts) for file in folder.glob(part))
    return [str(file) for file in {identity(f): f for f in found if f.is_file()}.values()]


def write_bundle(
    context: Context, built: Built, cases: Sequence[Case], conditions: Conditions
) -> int:
    folder, tests = Path(context.flags.bundle), []
    for stale in (folder / "programs").glob("[0-9]*-*"):
        shutil.rmtree(stale) if stale.is_dir() else stale.unlink()
    shutil.rmtree(folder / "calls", ignore_errors=True)
    for index, case in enumerate(cases):
        if case.harness:
            _copy_call(case, folder, program := f"calls/{index}.json")
        else:
            program = f"programs/{index}-{case.program.name}"
            weights = case.program.with_name(weights_file(case.program.name))
            if weights.exists():  # in a folder, since another program's may have the same name
                write_output(folder / program / weights.name, weights.read_bytes())
                program += f"/{case.program.name}"
            write_output(folder / program, case.program.read_bytes(), executable=True)
        kind = {"checks": case.checks, "is_call": bool(case.harness)}
        tests.append({"name": case.name, "artifact": case.artifact, "program": program, **kind})
    # `auto` could pass on the cpu device, when the point of a bundle is the GPU.
    device = context.flags.device or next(iter(built.record.gpu_platforms), "cpu")
    index_file = {
        "format": runner.BUNDLE_FORMAT,
        "device": device,
        "targets": built.record.targets[0],
        **conditions._asdict(),
        "tests": tests,
    }
    write_output(folder / "FileCheck", find_file_check().read_bytes(), executable=True)
    write_output(folder / "run.py", Path(runner.__file__).read_bytes(), executable=True)
    write_output(folder / "bundle.json", json.dumps(index_file, indent=1).encode())
    command = f"python3 {os.path.join(folder, 'run.py')}"
    context.report(Notice("Bundled", f"{count(len(cases), 'test')}; run them with `{command}`"))
    return ExitStatus.DONE


def _copy_call(case: Case, folder: Path, name: str) -> None:
    """Copy the case's job to `name` in the bundle, with all that it needs."""
    job, path = json.loads(case.program.read_text(encoding="utf-8")), folder / name
    library = Path(job["module"]).parent
    home = f"{library.parent.name}-{library.name}" if library.name.isdecimal() else library.name
    for file in library.iterdir():
        write_output(path.parent / home / file.name, file.read_bytes())
    ((shown, data),) = job["data"]
    write_output(path.with_suffix(".npz"), Path(data).read_bytes())
    job |= {"module": f"{home}/module.py", "data": [(shown, path.with_suffix(".npz").name)]}
    write_output(path, json.dumps(job).encode())
    for file in Path(runner.__file__).parent.glob("*.py"):
        write_output(folder / "harness" / file.name, file.read_bytes())
    write_output(folder / "call.py", _CALLER)
