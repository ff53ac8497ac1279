"""Builds many programs as one library, calls each, and compares it with its oracle."""

import pickle
import re
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .program import Window
from .values import DTYPES, POISON

CALLS = Path(__file__).with_name("calls.py")
BUILD = ("-q", "-o", "libprograms.so", "--python=programs.py", "--target=cpu")
# In their usual order, threads would run a loop with a dependence just as it was written.
ENVIRONMENT = {
    "GPUBUILD_DEVICE": "cpu",
    "GPUBUILD_CPU_CHECKS": "bounds,races",
    "OPENBLAS_NUM_THREADS": "1",
}


@dataclass(frozen=True)
class Failure:
    kind: str
    """Is "build", "call" or "value"."""
    message: str

    @property
    def signature(self):
        """What stays the same while a program shrinks."""
        if self.kind == "value":
            return "wrong value"
        lines = re.findall(r"Assertion.*|stage: .*", self.message)
        line = " ".join([self.message.splitlines()[0][:100], *lines])
        line = re.sub(r"\S+\.mlir\S*|\bp\d+\w*|(memref|tensor|vector)<.*>|-?\d+", "", line)
        return f"{self.kind}: {' '.join(line.split())[:200]}"


def check(project, programs, flags=()):
    """For each program, its `Failure` or None."""
    named = {f"p{number}": program for number, program in enumerate(programs)}
    for name, program in named.items():
        project.write(f"{name}.mlir", program.text(name))
    failures = build(project, list(named), flags)
    built = {name: program for name, program in named.items() if name not in failures}
    if built:
        project.write("calls.pickle", pickle.dumps({n: inputs(p) for n, p in built.items()}))
        project.call(sys.executable, "-P", CALLS, env=ENVIRONMENT)
    for name, program in built.items():
        failures[name] = compare(program, pickle.loads((project / f"{name}.pickle").read_bytes()))
    return [failures[name] for name in named]


def build(project, names, flags):
    """Returns the failures, and leaves a library of the rest. A retry finds most in the cache."""
    failures = {}
    while names := [name for name in names if name not in failures]:
        sources = [f"{name}.mlir" for name in names]
        done = project.call(project.command, "compile", *sources, *BUILD, *flags, status=None)
        if not done.returncode:
            break
        reports = re.findall(r"(?m)^(p\d+)\.mlir\S* (error: .*\n(?: .*\n)*)", done.stderr)
        for name, report in reversed(reports):
            failures[name] = Failure("build", report)
        if not reports and len(names) == 1:
            failures[names[0]] = Failure("build", done.stderr)
        elif not reports:  # an error that names no source, such as the linker's
            found = build(project, names[::2], flags) | build(project, names[1::2], flags)
            assert found, done.stderr
            failures |= found
    return failures


def inputs(program):
    flats = [window.flat for window in program.windows]
    arrays, arguments = [None] * len(flats), []
    for value in program.arguments:
        dtype, data = DTYPES[value.element], value.data
        if isinstance(data, Window):
            number = next(n for n, flat in enumerate(flats) if flat is data.flat)
            arrays[number] = data.flat.astype(dtype)
            arguments.append((number, data.offset, value.shape, data.strides))
        else:
            data = np.asarray(data).astype(dtype)
            arguments.append(data if value.kind == "tensor" else data.item())
    return arrays, arguments


def compare(program, outcome):
    if isinstance(outcome, str):
        return Failure("call", outcome)
    names = [f"result {value}" for value in program.results]
    names += [f"array {number}" for number in range(len(program.windows))]
    for name, expected, actual in zip(names, program.expected, outcome, strict=True):
        actual = -actual.astype(int) if actual.dtype == bool else actual
        if actual.shape != expected.shape or ((actual != expected) & (expected != POISON)).any():
            return Failure("value", f"{name} is\n{actual}\nand should be\n{expected}")
    return None


def reproducer(program, failure, flags):
    """The program, under a comment that says how it was built and called, and what happened."""
    arrays, arguments = inputs(program)
    lines = [f"Seed {program.seed}, built with: {' '.join(flags)}", failure.message]
    for value, argument in zip(program.arguments, arguments, strict=True):
        view = "in array {}, at offset {} with sizes {} and strides {}"
        lines.append(
            f"{value} is {view.format(*argument) if type(argument) is tuple else argument}"
        )
    lines += [f"array {number} starts as {array}" for number, array in enumerate(arrays)]
    return textwrap.indent("\n".join(lines), "// ") + "\n\n" + program.text("program")
