"""What `bench` prints: a run, its kernels, and how it compares with a saved one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from gpubuild.commands.bench.runs import KernelCounts, Run
from gpubuild.commands.cli.context import Context
from gpubuild.commands.inspect import for_display
from gpubuild.model.diagnostics import Diagnostic
from gpubuild.model.inventory import kernel_rows
from gpubuild.model.kernels import BuiltKernel
from gpubuild.reporting.text import count


def show_run(context: Context, run: Run, built: Sequence[BuiltKernel]) -> None:
    inputs = " ".join(map(str, run.inputs))
    lines = [
        context.paint(f"@{run.function} {inputs}".strip(), "bold"),
        f"median {_time(run.median)} on {_device(run)}",
        f"{count(run.runs, 'run')} by {run.clock}; the middle half took "
        f"{_time(run.lower_quartile)} to {_time(run.upper_quartile)}, "
        f"and all {_time(run.minimum)} to {_time(run.maximum)}",
    ]
    lines += [] if run.is_gpu else ["this is not a GPU's time: the host stands in for one"]
    lines += ["the results match the data"] * run.checked
    lines += ["it launches no kernel of its own"] * (run.kernels == ())
    text = "\n  ".join([lines[0], *map(context.paint, lines[1:])]) + "\n"
    context.print("timing", text, **{k: v for k, v in asdict(run).items() if k != "kernels"})

    named = {"function": run.function} if context.json else {}
    context.show("kernel", [named | row for row in _usage(run, built, context.json)])
    counted = [one for one in run.kernels or () if one.transactions is not None]
    form = asdict if context.json else _for_people
    context.show("counts", [named | form(one) for one in counted])
    if counted and not context.json:
        print("no race on shared memory was seen\n")


def _usage(run: Run, built: Sequence[BuiltKernel], exact: bool) -> Iterator[dict[str, Any]]:
    """For the device's own target; the cpu device has no figures, so there for the GPUs'."""
    launches: dict[str, int | None] = {kernel.kernel.name: None for kernel in built}
    if run.kernels is not None:
        launches = {one.kernel: one.launches for one in run.kernels}
    for name, times in launches.items():
        own = (one for one in built if one.kernel.name == name)
        rows = for_display((row for one in own for row in kernel_rows(one)), exact)
        if run.device == "cpu":
            chosen = [row for row in rows if row["registers"] is not None]
        else:
            chosen = [row for row in rows if row["target"] == run.target]
        yield from ({"kernel": name, "launches": times} | row for row in chosen or rows)


def _for_people(counts: KernelCounts) -> dict[str, Any]:
    fewest, needed = counts.fewest_transactions or 0, counts.transactions
    return {
        "kernel": counts.kernel,
        "transactions": needed,
        "fewest": fewest,
        "efficiency": f"{fewest / needed:.0%}" if needed else None,
        "shared accesses": counts.shared_accesses,
        "bank conflicts": counts.bank_conflicts,
        "worst transactions": counts.worst_transactions_at,
        "worst conflicts": counts.worst_conflicts_at,
    }


def show_comparison(context: Context, runs: Sequence[Run], saved: Sequence[Run], path: str) -> None:
    rows = []
    for run in runs:
        candidates = [old for old in saved if old.function == run.function]
        old = next((one for one in candidates if one.source == run.source), None)
        if (old := old or next(iter(candidates), None)) is None:
            context.report(Diagnostic("warning", f"{path} has no run of @{run.function}"))
            continue
        differences = dict(_differences(old, run))
        for what, note in differences.items():
            message = f"the saved run of @{run.function} differs in its {what}"
            context.report(Diagnostic("warning", message, notes=(note,)))
        rows.append(_comparison(old, run, list(differences), context.json))
    context.show("comparison", rows)


def _differences(old: Run, new: Run) -> Iterator[tuple[str, str]]:
    def machine(run: Run) -> tuple[object, ...]:
        return run.device.partition(":")[0], run.model, run.is_gpu

    def inputs(run: Run) -> str:
        return " ".join(map(str, run.inputs)) + " on the host" * (not run.inputs_on_device)

    if machine(old) != machine(new):
        yield "device", f"it ran on {_device(old)}, and this one on {_device(new)}"
    if inputs(old) != inputs(new):
        yield "inputs", f"it had {inputs(old) or 'none'}, and this one has {inputs(new) or 'none'}"
    elif changed := [a.name for a, b in zip(old.inputs, new.inputs, strict=True) if a != b]:
        yield "inputs", f"it had other values in {', '.join(changed)}"


def _comparison(old: Run, new: Run, differs: Sequence[str], exact: bool) -> dict[str, Any]:
    ratio = new.median / old.median if old.median > 0 else None
    verdict = "same"
    if new.lower_quartile > old.upper_quartile or new.upper_quartile < old.lower_quartile:
        verdict = "slower" if new.median > old.median else "faster"
    row: dict[str, Any] = {
        "function": new.function,
        "saved": old.median if exact else f"{_time(old.median)} on {old.device}",
        "now": new.median if exact else f"{_time(new.median)} on {new.device}",
        "ratio": ratio if exact or ratio is None else f"{ratio:.2f}",
        "verdict": "incomparable" if differs else verdict,
        "differs": differs if exact else ", ".join(differs) or None,
    }
    for key in ("transactions", "bank_conflicts"):
        before, after = _total(old, key), _total(new, key)
        if exact:
            row |= {f"saved_{key}": before, key: after}
        else:
            both = None if before is None or after is None else f"{before:,} to {after:,}"
            row[key.replace("_", " ")] = both
    return row


def _total(run: Run, key: str) -> int | None:
    counts = [getattr(kernel, key) for kernel in run.kernels or ()]
    return sum(counts) if counts and None not in counts else None


def _device(run: Run) -> str:
    return f"{'the cpu device' if run.device == 'cpu' else run.device} ({run.model})"


def _time(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.4g} {unit}"
