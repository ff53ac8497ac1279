"""Time the cpu device against PyTorch on the same cores, against itself with its checks, and
against another gpubuild. Each timing is a process of its own, and gives the least of its calls."""

import argparse
import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from workloads import WORKLOADS, Function, inputs


def peak_kibibytes() -> int:
    """`getrusage` would count the parent's too."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].partition("kB")[0])


def measure(name: str, folder: str, is_torch: bool) -> None:
    function = Function()
    WORKLOADS[name][0](function)
    arrays = inputs(function.arguments, np.random.default_rng(0))
    if is_torch:
        import torch

        arguments, call = [torch, *map(torch.from_numpy, arrays)], WORKLOADS[name][1]
    else:
        sys.path.insert(0, folder)
        module = importlib.import_module("work")
        arguments, call = arrays, module.f
    before = peak_kibibytes()
    if not is_torch:
        arguments = [*map(module.rt.to_device, arrays)]
    times, end = [], time.perf_counter() + 1
    while len(times) < 5 or time.perf_counter() < end:
        began = time.perf_counter()
        result = call(*arguments).numpy()
        times.append(time.perf_counter() - began)
    np.save(Path(folder, "result.npy"), result)
    grown = peak_kibibytes() - before
    print(json.dumps([min(times), 1024 * grown / sum(one.nbytes for one in (*arrays, result))]))


def timed(name: str, folder: Path, python: str, *flags: str, checks: str = "none"):
    """Seconds, how much the process grew for each byte of arguments and result, and the result."""
    folder.mkdir(parents=True, exist_ok=True)
    variables = os.environ | {"GPUBUILD_DEVICE": "cpu", "GPUBUILD_CPU_CHECKS": checks}
    command = [python, __file__, name, "--measure", folder, *flags]
    figures = json.loads(subprocess.check_output(command, env=variables))
    return *figures, np.load(folder / "result.npy")


def built(name: str, folder: Path, gpubuild: str, *flags: str) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    function = Function()
    (folder / "work.mlir").write_text(function.source(WORKLOADS[name][0](function)))
    outputs = ["-o", "libwork.so", "--python", "work.py"]
    command = [gpubuild, "compile", "-q", "work.mlir", "--target=cpu", *outputs, *flags]
    subprocess.run(command, cwd=folder, check=True)
    return folder


def compare(name: str, folder: Path, options: argparse.Namespace) -> str:
    python, ours = sys.executable, str(Path(sys.executable).with_name("gpubuild"))
    seconds, _, result = timed(name, built(name, folder / "plain", ours), python)
    marked = built(name, folder / "checked", ours, "--set=stage.lower.check-indices=true")
    checked, checked_memory, _ = timed(name, marked, python, checks="all")
    line = f"{name:12} {seconds * 1000:7.2f} ms  checked {checked / seconds:4.1f}x"
    line += f", memory {checked_memory:3.1f}x the buffers"
    others = {"PyTorch": (folder, options.torch, "--in-torch")} if options.torch else {}
    if options.other:
        others["the other"] = built(name, folder / "other", options.other), python
    for label, how in others.items():
        theirs, _, wanted = timed(name, *how)
        np.testing.assert_allclose(result, wanted, rtol=1e-3, atol=1e-3 * abs(wanted).max())
        line += f"  {seconds / theirs:6.2f}x the time of {label}"
    return line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(WORKLOADS), help=", ".join(WORKLOADS))
    parser.add_argument("--torch", metavar="PYTHON", help="a Python that has PyTorch")
    parser.add_argument("--other", metavar="GPUBUILD", help="the command of another release")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="build there")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    parser.add_argument("--in-torch", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        measure(options.names[0], options.measure, options.in_torch)
        return
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.names:
            print(compare(name, Path(options.keep or scratch, name), options), flush=True)


if __name__ == "__main__":
    main()
