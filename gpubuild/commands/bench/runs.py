"""What `bench` has found for a function, and the file that `--save` writes."""

from __future__ import annotations

import os
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from gpubuild.commands.goals.functions import Callee
from gpubuild.engine.outputs import write_output
from gpubuild.model.diagnostics import UsageError
from gpubuild.model.values import frozen

FORMAT, VERSION = "gpubuild-bench", 1
"""Within a version, fields may be added, with defaults. Files of every version stay readable."""


@frozen
class Input:
    name: str
    element: str
    shape: tuple[int, ...]
    value: str | None
    """Of a scalar."""
    digest: str

    def __str__(self) -> str:
        sizes = "".join(f"{size}x" for size in self.shape)
        return f"{self.name}={sizes + self.element if self.value is None else self.value}"


@frozen
class KernelCounts:
    """The sums over one call. Only the cpu device counts more than launches."""

    kernel: str
    launches: int = 0
    transactions: int | None = None
    fewest_transactions: int | None = None
    shared_accesses: int | None = None
    bank_conflicts: int | None = None
    worst_transactions_at: str | None = None
    worst_conflicts_at: str | None = None


@frozen
class Run:
    """Times are in seconds."""

    function: str
    source: str
    device: str
    model: str
    target: str
    is_gpu: bool
    clock: str
    inputs: tuple[Input, ...]
    inputs_on_device: bool
    checked: bool
    runs: int
    median: float
    lower_quartile: float
    upper_quartile: float
    minimum: float
    maximum: float
    kernels: tuple[KernelCounts, ...] | None = None


@frozen
class _Head:
    format: str
    version: int


@frozen
class _File(_Head):
    functions: tuple[Run, ...]


def summarize(callee: Callee, answer: Mapping[str, Any]) -> Run:
    seconds = answer["seconds"]
    points = seconds if len(seconds) > 1 else 2 * seconds  # `quantiles` needs two
    lower, median, upper = statistics.quantiles(points, method="inclusive")
    return Run(
        function=callee.name,
        source=callee.signature["source"],
        **{name: answer[name] for name in ("device", "model", "target", "is_gpu", "clock")},
        inputs=msgspec.convert(answer["inputs"], tuple[Input, ...]),
        inputs_on_device=not answer["refusal"],
        checked=answer["checked"],
        runs=len(seconds),
        median=median,
        lower_quartile=lower,
        upper_quartile=upper,
        minimum=min(seconds),
        maximum=max(seconds),
    )


def with_kernels(run: Run, trace: Iterable[Mapping[str, Any]]) -> Run:
    sums: dict[str, dict[str, Any]] = {}
    most: dict[tuple[str, str], int] = {}
    for event in (event for event in trace if event["op"] in ("launch", "counts")):
        fields = sums.setdefault(name := event["name"], {"launches": 0})
        if event["op"] == "launch":
            fields["launches"] += 1
            continue
        for key in ("transactions", "fewest_transactions", "shared_accesses", "bank_conflicts"):
            fields[key] = fields.get(key, 0) + event[key]
        for key, waste in (
            ("worst_transactions_at", event["transactions"] - event["fewest_transactions"]),
            ("worst_conflicts_at", event["bank_conflicts"]),
        ):
            if key in event and waste > most.get((name, key), -1):
                fields[key], most[name, key] = event[key], waste
    return replace(run, kernels=tuple(KernelCounts(name, **sums[name]) for name in sums))


def check_destination(path: str) -> None:
    """A slip of the hand must not replace a source."""
    if os.path.isdir(path):
        raise UsageError(f"--save {path} is a folder")
    if os.path.isfile(path) and os.path.getsize(path) and not path.endswith(".json"):
        _head(path, Path(path).read_bytes(), "name a new file for --save")


def save_runs(path: Path, runs: Sequence[Run]) -> None:
    text = msgspec.json.format(msgspec.json.encode(_File(FORMAT, VERSION, tuple(runs))), indent=1)
    write_output(path, text + b"\n")


def load_runs(path: str) -> Sequence[Run]:
    help = "`gpubuild bench --save FILE` writes one"
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}", help=help) from None
    if (version := _head(path, data, help).version) > VERSION:
        message = f"{path} has version {version} of the format, and this gpubuild knows {VERSION}"
        raise UsageError(message, help="update gpubuild")
    try:
        return msgspec.json.decode(data, type=_File).functions
    except msgspec.DecodeError as error:
        raise UsageError(f"{path} is damaged: {error}", help=help) from None


def _head(path: str, data: bytes, help: str) -> _Head:
    try:
        head = msgspec.json.decode(data, type=_Head)
    except (ValueError, RecursionError, msgspec.DecodeError):
        head = None
    if head is None or head.format != FORMAT:
        raise UsageError(f"{path} is not a saved run of `gpubuild bench`", help=help)
    return head
